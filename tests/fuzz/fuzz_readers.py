"""Coverage-guided fuzzing of one reader. It is not part of the test suite. From the repository root:

    pip install atheris
    python -m tests.fuzz.fuzz_readers wmcore -max_total_time=30

Further arguments go to libFuzzer. A failing body is saved in the system's temporary folder, as `crash-<hash>`;
give its path after the reader's name to run it again.
"""

import copy
import json
import math
import random
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import atheris

EXAMPLES = Path(__file__).parents[2] / "openapi/examples"
NOW = datetime(2100, 1, 1, tzinfo=UTC)
ODD_VALUES = (
    *(None, True, 0, -1, 0.5, 1e-320, 1e308, 2**31, 2**62, 2**63, 10**400, math.nan, math.inf, 253402300799),
    *("", " ", "-1", "1e999", "NaN", "a\0", "\ud800", "\u00b2", "x" * 600, "0001-01-01T00:00:00+14:00", "now"),
    *([], [None], [[]], [{}], {}, {"\ud800\0": {}}),
)


def places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def mutate(body, max_size, seed):
    """Changed bytes seldom leave JSON valid, so half of the time change a value instead."""
    chance = random.Random(seed)
    try:
        document = json.loads(body) if chance.random() < 0.5 else None
        spots = list(places(document))
    except (ValueError, RecursionError):
        spots = []
    if not spots:
        return atheris.Mutate(body, max_size)
    (parent, key), (donor, donor_key) = chance.choices(spots, k=2)
    if chance.random() < 0.1:
        del parent[key]
    else:
        parent[key] = copy.deepcopy(chance.choice([*ODD_VALUES, donor[donor_key]]))
    return json.dumps(document).encode()[:max_size]


def seeds(module, word):
    paths = [path for path in sorted(EXAMPLES.rglob("*.*")) if word in str(path.relative_to(EXAMPLES))]
    bodies = [path.read_bytes() for path in paths if "schema" not in path.name]
    if not bodies:
        sys.exit(f"no example in {EXAMPLES} has {word} in its path")
    return bodies + ([as_protobuf(body, word) for body in bodies] if module == "opencue" else [])


def as_protobuf(body, kind):
    from google.protobuf import json_format
    from opencue_proto import report_pb2

    name = {"boot": "BootReport", "status": "HostReport", "completion": "FrameCompleteReport"}[kind]
    return json_format.Parse(body, getattr(report_pb2, name)(), ignore_unknown_fields=True).SerializeToString()


def main():
    with atheris.instrument_imports(include=["models"]):
        from models.sources import INGEST_ROUTES
    if len(sys.argv) < 2 or sys.argv[1] not in INGEST_ROUTES:
        sys.exit(f"name a reader: {', '.join(INGEST_ROUTES)}")
    route = INGEST_ROUTES[sys.argv[1]]
    is_opencue = route.name.startswith("opencue/")
    # Imported only now, or `models` would load without its instruments.
    from models.reading.fields import Context
    from tests.sources.mutation import assert_refused_or_storable

    def check(body):
        for is_protobuf in (False, True) if is_opencue else (False,):
            context = Context(received_at=NOW, sender="192.0.2.1", is_protobuf=is_protobuf)
            assert_refused_or_storable(route.read, body, context)

    options = ["-max_len=8192", "-timeout=5", f"-artifact_prefix={tempfile.gettempdir()}/", *sys.argv[2:]]
    if all(option.startswith("-") for option in options):
        corpus = Path(tempfile.mkdtemp(prefix="fuzz-corpus-"))
        for index, body in enumerate(seeds(route.name.partition("/")[0], route.name.rpartition("/")[2])):
            (corpus / str(index)).write_bytes(body)
        options.append(str(corpus))
    atheris.Setup([sys.argv[0], *options], check, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
