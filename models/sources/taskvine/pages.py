"""Records from the catalog's pages for people: the detail page, a copy of its text, and /query.text."""

import html
import re
from collections.abc import Iterator

from models.errors import InputError
from models.reading.documents import check_report_count
from models.records import JsonObject
from models.sources.taskvine import jx, keys

Row = tuple[str, str]

_ROW_TAG = re.compile(r"<tr\b[^<>]*+>", re.IGNORECASE)
_CELL_TAG = re.compile(r"<t[dh]\b[^<>]*+>", re.IGNORECASE)
_CELL_END = re.compile(r"</(?:td|tr|tbody|table)>", re.IGNORECASE)
_INLINE_TAG = re.compile(r"</?(?:b|strong|a)(?:\s[^<>]*+)?>", re.IGNORECASE)
# A key, bold or not, and then what parts it from its value in plain text or in a Markdown table.
_KEY = re.compile(r"\**+([a-z_]++)\**+(?:\s*+[|:]\s*+|\s++|$)")
# A lean record holds this key twice, so its return does not mark another record.
_REPEATED_KEY = "protocol"


def from_html(text: str) -> list[JsonObject]:
    # The catalog neither closes nor escapes its cells; a browser that saves the page does both.
    escaped = "</td>" in text.lower()
    tables = [list(_html_rows(table, escaped)) for table in re.split(r"(?i)<table\b", text)]
    if not any(key == "type" for table in tables for key, _ in table):
        raise InputError("the HTML page holds no catalog record: send a manager's detail page, or /query.json")
    return _records(tables)


def from_text(text: str) -> list[JsonObject]:
    if not (records := _records(list(_text_blocks(text)))):
        raise InputError("the page holds no catalog record: each key must begin a line, and its value follow it")
    return records


def _html_rows(table: str, escaped: bool) -> Iterator[Row]:
    for row in _ROW_TAG.split(table):
        cells = _CELL_TAG.split(row)[1:]
        if len(cells) == 2:
            key, value = (_INLINE_TAG.sub("", _CELL_END.split(cell, 1)[0]).strip() for cell in cells)
            if key in keys.READ:
                yield key, _unescape(value) if escaped else value


def _unescape(text: str) -> str:
    try:
        return html.unescape(text)
    except ValueError:  # A character reference of thousands of digits.
        return text


def _text_blocks(text: str) -> Iterator[list[Row]]:
    """The rows between blank lines. A value follows its key on the same line, or on the next."""
    lines: list[str] = []
    after_blank: set[int] = set()
    for line in text.split("\n"):
        if not (line := line.strip()):
            after_blank.add(len(lines))
        elif cell := line.strip("|").strip() if line.startswith("|") else line:
            lines.append(cell)
    rows = [_text_row(line) for line in lines]
    block: list[Row] = []
    value_line = None
    for index, row in enumerate(rows):
        if index == value_line:
            continue
        if index in after_blank and block:
            yield block
            block = []
        if row and not row[1] and _is_value(rows[index + 1 : index + 3]):
            value_line = index + 1
            row = row[0], lines[value_line]
        if row:
            block.append(row)
    yield block


def _text_row(line: str) -> Row | None:
    match = _KEY.match(line)
    return (match[1], line[match.end() :]) if match and match[1] in keys.READ else None


def _is_value(following: list[Row | None]) -> bool:
    """Whether the line below a lone key is its value. A project may be named like a key, if a key comes next."""
    match following:
        case [None, *_] | [(_, ""), (_, "")]:
            return True
    return False


def _records(blocks: list[list[Row]]) -> list[JsonObject]:
    records: list[JsonObject] = [{}]
    types_ahead = sum(key == "type" for block in blocks for key, _ in block)
    for block in blocks:
        if any(key in records[-1] and key != _REPEATED_KEY for key, _ in block):
            records.append({})
        for key, text in block:
            # Pages pasted with nothing between them part where a key returns.
            if types_ahead and "type" in records[-1] and key in records[-1] and key != _REPEATED_KEY:
                records.append({})
            types_ahead -= key == "type"
            if key not in records[-1]:
                records[-1][key] = jx.value(text) if key == "categories" and text else text or None
        check_report_count(len(records))
    # A single row without a type is a line of prose that happens to begin with a key.
    return [record for record in records if "type" in record or len(record) > 1]
