"""The subcommands of `fleetgauge`.

Every one of them is imported at start, so none may import `prometheus_client` (or the app) at module level: `serve`
has to choose the metrics folder first.
"""
