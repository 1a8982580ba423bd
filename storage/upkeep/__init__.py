"""Work on stored data: refreshing, compressing, expiring, compacting and deleting it."""
