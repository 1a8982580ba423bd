"""CMS WMCore: a job report describes one finished attempt of one job."""

from models.reading.batch import Batch, collect
from models.reading.fields import Context
from models.reading.registry import IngestRoute, Source, register
from models.reading.signs import Sign
from models.sources.wmcore.attempt import convert
from models.sources.wmcore.forms import LIST_KEYS, job_reports


def read(body: bytes, context: Context) -> Batch:
    return collect(job_reports(body), convert, context)


register(
    Source(
        name="wmcore",
        reports_workers=False,
        routes=[
            IngestRoute(
                name="wmcore",
                read=read,
                summary="WMCore job reports",
                description="A job report as printed text, as `__to_json__`, CouchDB or WMArchive JSON, or as CMSSW "
                "XML. The server never unpickles: send a `Report.pkl` with `fleetgauge-client send`.",
                signs=[
                    Sign(has=[["steps", "fwjr", "meta_data"]], rank=60),
                    Sign(has=[["FrameworkJobReport", "WMTiming", "_id", "_rev"]], rank=60, is_proof=False),
                    Sign(has=[["id"], ["key"], ["value"]], rank=60, is_proof=False),
                ],
                list_keys=list(LIST_KEYS),
                takes_finished_attempts=True,
            )
        ],
    )
)
