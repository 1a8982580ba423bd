"""Which database engines this machine can test on."""

import os
from functools import cache
from pathlib import Path

from storage.embedded import Programs
from storage.embedded.account import Account
from storage.embedded.programs import find_programs

ENGINES = ("postgresql", "timescaledb-apache", "timescaledb")


@cache
def default_programs():
    """What `fleetgauge serve` would use with no settings."""
    return find_programs(Account.for_folder(Path("/nonexistent")))


def _engine_of(programs):
    if not programs.has_timescaledb:
        return "postgresql"
    return "timescaledb" if programs.has_library("timescaledb-tsl-*") else "timescaledb-apache"


@cache
def available_engines():
    """Programs by engine. Of several that give the same engine, the first named wins."""
    folders = filter(None, os.environ.get("FLEETGAUGE_TEST_PG_BINS", "").split(os.pathsep))
    found = {}
    for programs in [*(Programs.at(Path(folder)) for folder in folders), default_programs()]:
        found.setdefault(_engine_of(programs), programs)
    found.setdefault("postgresql", default_programs())  # Any build is plain PostgreSQL while nothing is preloaded.
    return {engine: found[engine] for engine in ENGINES if engine in found}


def _named_in(variable):
    names = [name.strip() for name in os.environ.get(variable, "").split(",") if name.strip()]
    if missing := [name for name in names if name not in available_engines()]:
        raise LookupError(
            f"{variable} names {', '.join(missing)}, but only these are here: {', '.join(available_engines())}. "
            "Add the programs' folder to FLEETGAUGE_TEST_PG_BINS."
        )
    return names


def selected_engines():
    wanted = _named_in("FLEETGAUGE_TEST_ENGINES") or ENGINES
    wanted = [*wanted, *_named_in("FLEETGAUGE_TEST_REQUIRED_ENGINES")]
    return {engine: programs for engine, programs in available_engines().items() if engine in wanted}
