"""Routes, access rules, settings and the `fleetgauge` command."""
