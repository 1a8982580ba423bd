"""What the readers of all sources share."""
