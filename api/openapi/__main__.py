"""`python -m api.openapi` prints the document."""

import sys

from api.app import create_app
from api.openapi.document import document_of
from api.settings import Settings

sys.stdout.buffer.write(document_of(create_app(Settings.model_construct())))
