"""Connections, locks, and what differs between the three engines."""
