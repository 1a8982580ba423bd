"""The PostgreSQL that Fleetgauge runs by itself when it is given no database URL."""

from storage.embedded.cluster import Cluster
from storage.embedded.lifetime import attach, default_data_dir, supervise
from storage.embedded.programs import Programs

__all__ = ["Cluster", "Programs", "attach", "default_data_dir", "supervise"]
