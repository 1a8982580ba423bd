"""Fleetgauge's own shapes."""

from models.sources.native.attempts import read_frames, read_jobs
from models.sources.native.queues import read_queues
from models.sources.native.workers import read_devices, read_workers

__all__ = ["read_devices", "read_frames", "read_jobs", "read_queues", "read_workers"]
