"""One reader per system: `read(body, context)` turns a request body into a `Batch` of reports."""
