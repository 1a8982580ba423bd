"""Backup and restore."""

from storage.backup.copying import back_up, restore

__all__ = ["back_up", "restore"]
