"""What the subcommands share: settings, the way to the database, and errors meant for the user."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TypeAlias

from pydantic import ValidationError

from api.settings import Settings, unknown_names
from storage import embedded

Subcommands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


class CommandError(Exception):
    """Ends the command with this one line and status 1."""


def load_settings(**options: Any) -> Settings:
    """The settings, overridden by those command-line options that were given."""
    given = {name: value for name, value in options.items() if value is not None}
    try:
        for name, nearest in unknown_names().items():
            print(
                f"fleetgauge: warning: {name} is not a setting, and is ignored; did you mean {nearest}?",
                file=sys.stderr,
            )
        return Settings(**given)
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            field = str(problem["loc"][0]) if problem["loc"] else ""
            name = f"--{field}" if field in given else f"FLEETGAUGE_{field.upper() or '*'}"
            problems.append(f"{name}: {problem['msg'].removeprefix('Value error, ')}")
        raise CommandError("; ".join(problems)) from None
    except (OSError, UnicodeError) as error:
        raise CommandError(f"cannot read .env: {error}") from None


def embedded_cluster(settings: Settings) -> embedded.Cluster:
    """The embedded database, running or not."""
    return embedded.Cluster(settings.data_dir or embedded.default_data_dir(), settings.pg_bin)


@contextmanager
def database_url(settings: Settings) -> Iterator[str]:
    """The configured database, else the embedded one, which runs at least until the block ends."""
    if settings.database_url is not None:
        yield settings.database_url.get_secret_value()
    else:
        with embedded.attach(embedded_cluster(settings)) as url:
            yield url


def existing_database_url(settings: Settings) -> AbstractContextManager[str]:
    """Like `database_url`, but a mistyped folder does not become a new, empty database."""
    if settings.database_url is None and not (cluster := embedded_cluster(settings)).data.exists():
        raise CommandError(
            f"there is no database in {cluster.folder}: set FLEETGAUGE_DATA_DIR or FLEETGAUGE_DATABASE_URL"
        )
    return database_url(settings)


def tell(message: str) -> None:
    """Says how long work is going. Standard output is kept for a command's result."""
    print(f"fleetgauge: {message}", file=sys.stderr, flush=True)
