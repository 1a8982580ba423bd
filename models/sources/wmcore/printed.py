"""The text that `print(report)` gives, read back into its tree of sections."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from models.reading.documents import BrokenReport, check_report_count
from models.records import JsonObject
from models.sources.wmcore import literals

ROOT = "FrameworkJobReport"
MARGIN = r"[ \t\xa0\ufeff|>]*+(?:[0-9]{1,7}[ \t|]++)?"
"""What a web page or a mail puts before each line: indentation, a table's bars, quote marks, a line number."""

_ENTRY_START = re.compile(rf"^({MARGIN}){ROOT}\.", re.MULTILINE)
_NUMBERED_MARGIN = re.compile(r"^[ \t|>]*+[0-9]++[ \t|]*+")
_SECTION = re.compile(r"(?:^|\.)section_\(u?['\"]")
_PROMPT = ">>> "
_DEPTH = 32


class _Entry(NamedTuple):
    path: str
    value: Any
    before_gap: bool
    """Whether a blank line or prose follows."""

    @property
    def top(self) -> str:
        return self.path.partition(".")[0]


def reports(text: str) -> list[Any]:
    """Each report as `{"FrameworkJobReport": tree}`."""
    groups = _split(list(_entries(text.replace("\xa0", " "))))
    for earlier, later in pairwise(groups):
        _return_strays(earlier, later)
    return [_report(group) for group in groups]


def _split(entries: list[_Entry]) -> list[list[_Entry]]:
    """Nothing marks the start of a report, but each has one list of steps, and none sets a path twice."""
    groups: list[list[_Entry]] = []
    seen: dict[str, Any] = {}
    reports_ahead = sum(entry.path == "steps" for entry in entries)
    for entry in entries:
        repeated = entry.path in seen
        if repeated and seen[entry.path] == entry.value and not (reports_ahead and "steps" in seen):
            continue
        if repeated or not groups:
            groups.append([])
            seen.clear()
            check_report_count(len(groups))
        groups[-1].append(entry)
        seen[entry.path] = entry.value
        reports_ahead -= entry.path == "steps"
    return groups


def _entries(text: str) -> Iterator[_Entry]:
    parts = _ENTRY_START.split(text)
    for margin, part in zip(parts[1::2], parts[2::2], strict=True):
        first, *rest = part.removesuffix("\n").split("\n")
        if "|" in margin:
            first = _without_closing_bars(first)
            rest = [_without_closing_bars(line) for line in rest]
        rest = _without_margin(rest, margin)
        path, assigns, value = first.partition(" = ")
        if assigns:
            value, lines_used = _value(path, value.lstrip(), rest)
            yield _Entry(path.strip(), value, len(rest) > lines_used)
        elif (section := _SECTION.search(first)) and first.rstrip().endswith(")"):
            name = first.rstrip()[section.end() : -2]
            yield _Entry(f"{first[: section.start()]}.{name}".removeprefix("."), {}, bool(rest))


def _without_margin(lines: list[str], margin: str) -> list[str]:
    if any(character.isdigit() for character in margin):
        return [_NUMBERED_MARGIN.sub("", line) for line in lines]
    trimmed = margin.rstrip()
    return ["" if line == trimmed else line.removeprefix(margin) for line in lines]


def _without_closing_bars(line: str) -> str:
    return line.rstrip().removesuffix("|").rstrip().removesuffix("|").rstrip()


def _value(path: str, first: str, rest: list[str]) -> tuple[Any, int]:
    """A value, and how many further lines it takes."""
    if not first.startswith("'"):
        return literals.parse(first.rstrip()), 0
    # Strings are printed without escapes, so one runs to the last line that ends in a quote before Python's prompt.
    lines = [first[1:], *rest]
    closing: list[int] = []
    for index, line in enumerate(lines):
        if closing and line.startswith(_PROMPT):
            break
        if line.rstrip().endswith("'"):
            closing.append(index)
    if not closing:
        return "\n".join(lines), len(rest)
    last = 0 if closing[0] == 0 and not path.endswith(".details") else closing[-1]
    return "\n".join(lines[: last + 1]).rstrip()[:-1], last


def _return_strays(earlier: list[_Entry], later: list[_Entry]) -> None:
    """A report that opens with keys that the one before it lacks has left them there: move them back."""
    later_tops = {entry.top for entry in later}
    own_steps, later_steps = _step_names(earlier), _step_names(later)
    start = cut = len(earlier)
    while start > 1:
        top = earlier[start - 1].top
        if top == "steps" or top in later_tops or top in own_steps:
            break
        start -= 1
        if earlier[start - 1].before_gap:
            cut = start
            break
        if top in later_steps:
            cut = start
    if not earlier[-1].before_gap:
        later[:0] = earlier[cut:]
        del earlier[cut:]


def _step_names(entries: list[_Entry]) -> set[str]:
    steps = next((entry.value for entry in entries if entry.path == "steps"), None)
    return {name for name in steps if isinstance(name, str)} if isinstance(steps, list) else set()


def _report(entries: list[_Entry]) -> JsonObject | BrokenReport:
    tree: JsonObject = {}
    for path, value, _ in entries:
        *parents, key = path.split(".", _DEPTH)
        section = tree
        for name in parents:
            if not isinstance(section.setdefault(name, {}), dict):
                # A key with a dot in it, beside a value that is named by its first part.
                section, key = tree, path
                break
            section = section[name]
        if not isinstance(section.get(key), dict):
            section[key] = value
        elif value != {}:
            tree[f"{path}."] = value
    if "steps" not in tree:
        return BrokenReport(f"the printed report has no line `{ROOT}.steps = [...]`: it is incomplete")
    return {ROOT: tree}
