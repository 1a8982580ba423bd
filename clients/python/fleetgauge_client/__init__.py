"""The Python SDK of Fleetgauge."""

from fleetgauge_client._client import AsyncClient, Client
from fleetgauge_client._flows import Update
from fleetgauge_client.errors import ApiError, FleetgaugeError, UnreachableError
from fleetgauge_client.replies import IngestResult

__all__ = ["ApiError", "AsyncClient", "Client", "FleetgaugeError", "IngestResult", "UnreachableError", "Update"]
