"""CMS WMCore: a job report describes one finished attempt of one job."""

from models.sources.batch import Batch, collect
from models.sources.fields import Context
from models.sources.wmcore.attempt import convert
from models.sources.wmcore.forms import job_reports


def read(body: bytes, context: Context) -> Batch:
    return collect(job_reports(body), convert, context)
