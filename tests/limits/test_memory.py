"""The worst bodies known keep one server process under the cap that docs/limits.md states."""

import gzip
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from models import limits

CAP_MIB = 1536
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the peak is read from /proc")


def peak_mib(server):
    status = Path(f"/proc/{server.workers[0].pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) // 1024


def gzip_bomb():
    """10 GiB once inflated."""
    return "workers", gzip.compress(bytes(64 * 2**20)) * 160


def json_bomb():
    """As many objects as a body may hold: they cost the most for each byte."""
    nest = '{"a":' * 100 + "1" + "}" * 100
    return "workers", gzip.compress(f'{{"name":"a","x":[{",".join([nest] * (limits.JSON_VALUES // 102))}]}}'.encode())


def xml_bomb():
    element = f"<a {' '.join(f'b{index}={chr(34) * 2}' for index in range(50))}/>"
    elements = element * (limits.BODY_BYTES // len(element) - 1)
    return "wmcore", gzip.compress(f"<FrameworkJobReport>{elements}</FrameworkJobReport>".encode())


def printed_bomb():
    lines = (f"FrameworkJobReport.a{index}{'.bb' * 29} = 1\n" for index in range(limits.JSON_VALUES // 30 - 1))
    return "wmcore", gzip.compress(("FrameworkJobReport.steps = []\n" + "".join(lines)).encode())


def many_steps():
    job = f'{{"id":"%d","outcome":"failed","steps":[{",".join(["{}"] * 1000)}]}}\n'
    return "jobs", "".join(job % index for index in range(limits.ITEMS_PER_REQUEST // 1000)).encode()


@pytest.mark.parametrize(
    ("make", "at_once", "statuses"),
    [
        (gzip_bomb, 16, {413}),
        (json_bomb, 16, {200}),
        (xml_bomb, 16, {200}),
        (printed_bomb, 1, {200}),
        (many_steps, 4, {200}),
    ],
)
def test_peak_memory(start_server, any_database_url, make, at_once, statuses):
    server = start_server(any_database_url)
    route, body = make()
    server.http.timeout = 900  # Large bodies are read one after another.
    with ThreadPoolExecutor(at_once) as threads:
        replies = list(threads.map(lambda _: server.http.post(f"/v1/ingest/{route}", content=body), range(at_once)))
    print(f"{make.__name__}, {at_once} at once: {peak_mib(server)} MiB")
    assert {reply.status_code for reply in replies} - {503} == statuses
    assert peak_mib(server) < CAP_MIB
