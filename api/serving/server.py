"""Runs the app in gunicorn, with uvicorn's worker."""

import gc
import logging
import os
import signal
import socket
import sys
import threading
import time
from typing import Any

from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter
from litestar.types import ASGIApp
from prometheus_client import multiprocess
from uvicorn_worker import UvicornWorker

from api.app import create_app
from api.serving.protocol import BoundedProtocol, allow_many
from api.settings import Settings
from api.telemetry.request_ids import with_request_ids

# Longer than a poller's pause and than the 60 s for which proxies keep an idle connection.
_KEEP_ALIVE_SECONDS = 75
# Requests get less time than the worker does, or an open stream would cost the app its shutdown.
_REQUEST_GRACE_SECONDS = 10
_WORKER_GRACE_SECONDS = 20
_STUCK_WORKER_SECONDS = 120


def run(settings: Settings, listener: socket.socket, banner: str) -> None:
    """Serves on the listener until told to stop. Only the master returns."""
    master = os.getpid()
    allow_many()
    gc.freeze()  # Collections then leave what is loaded alone, so the workers share its memory.
    options = {
        "bind": f"fd://{listener.detach()}",
        "workers": settings.workers,
        "worker_class": Worker,
        "keepalive": _KEEP_ALIVE_SECONDS,
        "graceful_timeout": _WORKER_GRACE_SECONDS,
        "timeout": _STUCK_WORKER_SECONDS,
        "loglevel": "info" if settings.log_level == "debug" else "warning",
        "control_socket_disable": True,
        "when_ready": lambda _: print(banner, flush=True),
        "child_exit": lambda _, worker: multiprocess.mark_process_dead(worker.pid),
    }
    try:
        Master(Application(settings, options)).run()
    except SystemExit as leaving:
        if os.getpid() != master:
            # A worker is a fork: unwinding further would run the master's cleanup and stop the database.
            sys.stdout.flush()
            os._exit(leaving.code if isinstance(leaving.code, int) else 1)
        if leaving.code:
            raise


class Application(BaseApplication):
    def __init__(self, settings: Settings, options: dict[str, Any]) -> None:
        self._settings = settings
        self._options = options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> ASGIApp:
        # Around the app, since Litestar's middleware runs only after routing, and so would miss a 404.
        return with_request_ids(create_app(self._settings))


class Master(Arbiter):
    """Every way of asking it to stop is graceful. Reloading in place is off: the settings are read only once."""

    def __init__(self, application: Application) -> None:
        self._under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
        super().__init__(application)
        self.log.error_log.handlers = list(logging.getLogger().handlers)  # One log format, the app's.

    def handle_int(self) -> None:
        self.handle_term()

    def handle_quit(self) -> None:
        self.handle_term()

    def handle_hup(self) -> None:
        if not self._under_nohup:
            self.handle_term()

    def handle_usr2(self) -> None:
        self.log.warning("SIGUSR2 ignored: restart the server instead")


class Worker(UvicornWorker):
    CONFIG_KWARGS = {  # noqa: RUF012
        "loop": "uvloop",
        "http": BoundedProtocol,
        "ws": "none",
        "lifespan": "on",
        "access_log": False,
        "server_header": False,
        "proxy_headers": False,  # The access rules need the true peer, not what a header claims.
        "timeout_graceful_shutdown": _REQUEST_GRACE_SECONDS,
    }

    def init_signals(self) -> None:
        super().init_signals()
        # A terminal signals the whole process group; the master decides what follows.
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGINT, signal.SIG_IGN)

    def run(self) -> None:
        threading.Thread(target=self._leave_with_master, name="master-watch", daemon=True).start()
        gc.freeze()
        super().run()

    def _leave_with_master(self) -> None:
        while os.getppid() == self.ppid:
            time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(_WORKER_GRACE_SECONDS)
        os._exit(1)
