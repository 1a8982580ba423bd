"""The systems whose reports are read. Each module or package here registers one."""

from importlib import import_module
from pkgutil import iter_modules

from models.reading.registry import REGISTERED

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

SOURCES = sorted(REGISTERED, key=lambda source: (source.name == "native", source.name))
"""In the order in which lists show them: our own shapes last."""
INGEST_ROUTES = {route.name: route for source in SOURCES for route in source.routes}
