"""OpenCue: the boot, status and completion reports of its RQD."""

from models.reading.batch import Reader
from models.reading.registry import IngestRoute, Source, register
from models.reading.signs import Sign
from models.sources.opencue.message import MESSAGES, REQUEST_FIELDS, Kind, camel_case
from models.sources.opencue.reports import read_boot, read_completion, read_status

__all__ = ["read_boot", "read_completion", "read_status"]


def _route(kind: Kind, read: Reader, summary: str, *signs: Sign) -> IngestRoute:
    request = REQUEST_FIELDS[kind]
    return IngestRoute(
        name=f"opencue/{kind}",
        read=read,
        summary=summary,
        description=f"RQD's `{MESSAGES[kind]}`, bare or inside its RPC request, as protobuf JSON in either key "
        "spelling or as binary protobuf. It has no time of its own, so send it as it happens or give `observed_at`.",
        signs=[Sign(has=[[request, camel_case(request)]]), *signs],
        binary_type="application/x-protobuf",
        takes_finished_attempts=kind == "completion",
    )


register(
    Source(
        name="opencue",
        nests_in_workers=True,
        routes=[
            _route("boot", read_boot, "An OpenCue host's start"),
            # A bare boot report and the status of an idle host look alike, and mean the same.
            _route("status", read_status, "An OpenCue host and its running frames", Sign(has_object=["host"], rank=20)),
            _route("completion", read_completion, "A finished OpenCue frame", Sign(has_object=["frame"], rank=10)),
        ],
    )
)
