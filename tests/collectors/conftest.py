import socket
from types import SimpleNamespace

import pytest

from tests.collectors.processes import CLIENT, Process
from tests.collectors.producers import open_channel
from tests.collectors.stand_ins import SERVICE, Cuebot, Web
from tests.support.processes import DEADLINE_SECONDS, free_port
from tests.support.servers import environment


@pytest.fixture
def spawn(tmp_path):
    """`spawn(*command, **variables)` runs in the test's folder until the test ends. A failure shows the logs."""
    started = []

    def start(*command, **variables):
        inherited = {name: value for name, value in environment().items() if not name.lower().endswith("_proxy")}
        inherited["http_proxy"] = f"http://127.0.0.1:{free_port()}" if CLIENT in command else ""  # Nothing may use it.
        variables = inherited | {"XDG_STATE_HOME": str(tmp_path / "state")} | variables
        started.append(Process(command, tmp_path / f"process-{len(started)}.log", cwd=tmp_path, env=variables))
        return started[-1]

    yield start
    for process in reversed(started):
        process.kill()
        print(process.process.args, process.log[-4000:], sep="\n")


@pytest.fixture
def collect(spawn, request, pool):
    """`collect("host", "--once")` reports to the shared server and the test's pool, unless told otherwise."""

    def start(name, *arguments, url=None, pool=pool, enter=(), **variables):
        url = url or request.getfixturevalue("any_server").url
        options = ["--url", url, *(["--pool", pool] if pool else [])]
        return spawn(*enter, CLIENT, "collect", name, *options, *arguments, **variables)

    return start


@pytest.fixture
def web(request):
    def start(answer):
        started = Web(answer)
        request.addfinalizer(started.close)
        return started

    return start


@pytest.fixture
def cuebot():
    started = Cuebot()
    yield started
    started.close()


@pytest.fixture
def relay(collect, cuebot, request):
    """Starts the OpenCue relay before `cuebot`. `call(method, bytes)` is RQD's side of it."""

    def start(*arguments, **options):
        port = free_port()
        addresses = ["--listen", f"127.0.0.1:{port}", "--cuebot", f"127.0.0.1:{cuebot.port}"]
        process = collect("opencue", *addresses, *arguments, **options).wait_for("listening")
        channel = open_channel(port)
        request.addfinalizer(channel.close)

        def call(method, message):
            return channel.unary_unary(SERVICE + method)(message, timeout=DEADLINE_SECONDS, wait_for_ready=True)

        return SimpleNamespace(process=process, port=port, channel=channel, call=call)

    return start


@pytest.fixture
def dead_url():
    """A port that is ours, and refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"
