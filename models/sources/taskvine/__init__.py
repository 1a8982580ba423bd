"""TaskVine and Work Queue: a manager's catalog record gives one worker entry and one queue."""

from models.sources.batch import Batch, collect
from models.sources.fields import Context
from models.sources.taskvine.forms import catalog_records
from models.sources.taskvine.manager import convert


def read(body: bytes, context: Context) -> Batch:
    return collect(catalog_records(body), convert, context)
