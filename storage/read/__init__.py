"""The queries behind the answers."""
