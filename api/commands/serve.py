"""`fleetgauge serve`: get a port and a database, say what they are, and hand over to gunicorn."""

import argparse
import asyncio
import gc
import os
import socket
import tempfile
from contextlib import ExitStack
from importlib.metadata import version

from pydantic import SecretStr

from api.commands.common import CommandError, Subcommands, embedded_cluster, load_settings, tell
from storage import embedded
from storage.db.upgrade import better_engine
from storage.errors import UnusableEngineError

_BACKLOG = 2048
_ALLOCATIONS_PER_COLLECTION = 20_000


def register(subcommands: Subcommands) -> None:
    parser = subcommands.add_parser(
        "serve",
        help="run the service",
        description="Run the service on FLEETGAUGE_DATABASE_URL, or else on an embedded PostgreSQL.",
    )
    parser.add_argument("--host", help="address to listen on (default: 127.0.0.1)")
    parser.add_argument("--port", type=int, help="port to listen on; 0 takes a free one (default: 8000)")
    parser.add_argument("--workers", type=int, help="server processes (default: 2)")
    parser.add_argument(
        "--demo", action="store_true", help="show a simulated fleet, on a database of its own that is removed on exit"
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    # Loading the app and serving requests make many objects and few cycles, so the collector need not look so often.
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    settings = load_settings(host=arguments.host, port=arguments.port, workers=arguments.workers)
    with ExitStack() as cleanup:
        listener = cleanup.enter_context(_listen(settings.host, settings.port))

        # prometheus_client reads this as it is imported, hence the late imports.
        metrics_folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="fleetgauge-metrics-"))
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = metrics_folder
        from api.demo.setup import simulated_fleet
        from api.serving import server
        from api.telemetry import logs
        from storage.schema import prepare

        logs.configure(settings.log_level)
        if arguments.demo:
            settings = cleanup.enter_context(simulated_fleet(settings))
        data_dir = None
        if settings.database_url is None:
            cluster = embedded_cluster(settings)
            data_dir = cluster.folder
            url = cleanup.enter_context(embedded.supervise(cluster))
            place = f"embedded PostgreSQL {cluster.programs.major}, data in {cluster.folder}"
        else:
            url = settings.database_url.get_secret_value()
            place = "simulated data, removed on exit" if settings.demo else "at FLEETGAUGE_DATABASE_URL"
        engine = asyncio.run(prepare(url, tell))

        banner = _banner(_http_url(listener), engine, place, _advice(url, engine))
        server.run(settings.model_copy(update={"database_url": SecretStr(url), "data_dir": data_dir}), listener, banner)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        address = socket.getaddrinfo(host.strip("[]"), port, family, socket.SOCK_STREAM)[0][4]
        return socket.create_server(address, family=family, backlog=_BACKLOG)
    except (socket.gaierror, UnicodeError):
        raise CommandError(f"cannot listen on {host!r}: no such address") from None
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise CommandError(f"cannot listen on {host} port {port}: {reason}; choose another --port or --host") from None


def _http_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _advice(database_url: str, engine: str) -> str | None:
    try:
        if better := asyncio.run(better_engine(database_url)):
            return f"This database now offers {better}: stop, and run `fleetgauge upgrade-engine`."
    except UnusableEngineError as error:
        return f"It cannot move to a better one, because {error}."
    if engine == "timescaledb":
        return None
    return "For production, point FLEETGAUGE_DATABASE_URL at TimescaleDB Community."


def _banner(url: str, engine: str, place: str, advice: str | None) -> str:
    # A browser cannot open the address that stands for every interface.
    local_url = url.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:")
    lines = [f"Fleetgauge {version('fleetgauge')}", f"  Engine:     {engine} ({place})"]
    if advice:
        lines.append(f"              {advice}")
    lines += [f"  Listening:  {url}", f"  Dashboard:  {local_url}/", f"  Swagger UI: {local_url}/docs"]
    return "\n".join(lines)
