"""The "now" answers: snapshots that requests share, ETags and long polls."""
