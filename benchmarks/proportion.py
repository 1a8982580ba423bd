"""Whether each reader's CPU time and memory grow in proportion to the body. From the repository root:

    python -m benchmarks.proportion

Each body is read at a usual size and at ten times that, so a ratio near 10 is proportional.
"""

import gc
import json
import time
import tracemalloc
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from google.protobuf import json_format
from opencue_proto import report_pb2

from models.reading.batch import Reader
from models.reading.fields import Context
from models.sources import INGEST_ROUTES, native, opencue, taskvine, wmcore

EXAMPLES = Path(__file__).parent.parent / "openapi" / "examples"
ROUNDS = 7


class Case(NamedTuple):
    name: str
    read: Reader
    unit: str
    usual: int
    body: Callable[[int], bytes]
    is_protobuf: bool = False


def example(name: str) -> str:
    return (EXAMPLES / name).read_text("utf-8")


def array(folder: str, count: int) -> bytes:
    return json.dumps([json.loads(example(f"{folder}/example.json"))] * count).encode()


def lines_with_nan(count: int) -> bytes:
    """The slow path: a title, and a value that is not JSON."""
    report = json.loads(example("workers/example.json")) | {"gpus": {"used": float("nan")}}
    return ("Workers\n" + f"{json.dumps(report)}\n" * count).encode()


def protobuf_frames(count: int) -> bytes:
    report = json_format.Parse(example("opencue-status/example.json"), report_pb2.HostReport())
    first = report.frames[0]
    for index in range(count - 1):
        frame = report.frames.add()
        frame.CopyFrom(first)
        frame.frame_id = frame.resource_id = f"frame-{index}"
    return bytes(report.SerializeToString())


def padded(name: str, before: str, filler: str, count: int) -> bytes:
    """An example with `count` numbered copies of `filler` in front of the last `before`."""
    head, mark, tail = example(name).rpartition(before)
    return (head + "".join(filler.format(index) for index in range(count)) + mark + tail).encode()


def cases() -> Iterator[Case]:
    for folder, read in ((route.examples, route.read) for route in INGEST_ROUTES.values()):
        yield Case(folder.replace("-", "/"), read, "reports", 100, partial(array, folder))
    yield Case("workers, with NaN", native.read_workers, "reports", 100, lines_with_nan)
    yield Case("opencue/status, protobuf", opencue.read_status, "frames", 100, protobuf_frames, is_protobuf=True)
    texts: list[tuple[str, Reader, str, str, str]] = [
        ("taskvine, HTML", taskvine.read, "taskvine/detail-page.html", "<tr", "<tr><td>key_{}</td><td>1</td></tr>\n"),
        ("taskvine, pasted", taskvine.read, "taskvine/pasted-page.txt", "tasks_waiting", "key_{}\t1\n"),
        (
            *("wmcore, printed", wmcore.read, "wmcore/printed-report.txt", "FrameworkJobReport."),
            "FrameworkJobReport.cmsRun1.input.source.files.file{}.events = 7\n",
        ),
        (
            *("wmcore, XML", wmcore.read, "wmcore/cmssw-report.xml", "</FrameworkJobReport>"),
            "<InputFile><LFN>/store/{}.root</LFN></InputFile>\n",
        ),
    ]
    for name, read, file, before, filler in texts:
        yield Case(name, read, "lines", 1_000, partial(padded, file, before, filler))


def measure(case: Case, count: int) -> tuple[float, int]:
    """The least CPU seconds of several rounds, and the peak of the bytes that Python allocates."""
    context = Context(received_at=datetime.now(UTC), sender="127.0.0.1", is_protobuf=case.is_protobuf)
    read: Callable[[], Any] = partial(case.read, case.body(count), context)
    if (batch := read()).rejected or not batch.reports:
        raise SystemExit(f"{case.name}: the body was not read: {batch.rejected[:1]}")
    seconds = []
    for _ in range(ROUNDS):
        gc.collect()
        began = time.process_time()
        read()
        seconds.append(time.process_time() - began)
    tracemalloc.start()
    read()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return min(seconds), peak


def main() -> None:
    print("| Reader | Usual size | CPU, ms | Memory, KiB | CPU ratio | Memory ratio |\n|---|---|--:|--:|--:|--:|")
    for case in cases():
        (seconds, peak), (more_seconds, higher_peak) = measure(case, case.usual), measure(case, case.usual * 10)
        print(
            f"| {case.name} | {case.usual:,} {case.unit} | {seconds * 1000:.1f} | {peak // 1024:,} "
            f"| {more_seconds / seconds:.1f} | {higher_peak / peak:.1f} |"
        )


if __name__ == "__main__":
    main()
