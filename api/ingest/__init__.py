"""Taking reports in: the routes of the sources, and the bounds on uploads."""
