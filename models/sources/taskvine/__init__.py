"""TaskVine and Work Queue: a manager's catalog record gives one worker entry and one queue."""

from models.reading.batch import Batch, collect
from models.reading.fields import Context
from models.reading.registry import IngestRoute, Source, register
from models.reading.signs import Sign
from models.sources.taskvine.forms import catalog_records
from models.sources.taskvine.manager import MANAGER_TYPES, convert


def read(body: bytes, context: Context) -> Batch:
    return collect(catalog_records(body), convert, context)


register(
    Source(
        name="taskvine",
        nests_in_workers=True,
        routes=[
            IngestRoute(
                name="taskvine",
                read=read,
                summary="TaskVine and Work Queue managers",
                description="A catalog record or listing, a raw update (compressed too), or the catalog's detail page "
                "as HTML or as text copied from a browser. Records of other types are skipped.",
                signs=[
                    Sign(has_value={"type": list(MANAGER_TYPES)}, rank=40),
                    Sign(has=[["lastheardfrom"]], rank=40),
                    # The catalog's other records are skipped, so a type alone must not make anything pass for one.
                    Sign(has=[["type"], ["port"]], rank=40, is_proof=False),
                ],
                binary_type="application/octet-stream",
                own_times=["lastheardfrom"],
            )
        ],
    )
)
