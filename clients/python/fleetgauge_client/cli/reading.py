"""`capacity`, `fit`, `gpus`, `usage` and `findings`."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from fleetgauge_client import replies
from fleetgauge_client.cli import common
from fleetgauge_client.cli.tables import moment, number, size, table

_LARGEST_PAGE = 1000
_RESOURCES = (
    ("cores", "cores", number),
    ("memory", "memory_bytes", size),
    ("disk", "disk_bytes", size),
    ("GPUs", "gpus", number),
    ("GPU memory", "gpu_memory_bytes", size),
)
_GPU_COLUMNS = {
    "GPU-HOURS": "gpu_hours",
    "MEASURED": "measured_gpu_hours",
    "LOAD %": "utilization_percent",
    "ALLOCATED": "allocated_gpu_hours",
    "IDLE ALLOCATED": "idle_allocated_gpu_hours",
    "MEMORY %": "memory_used_percent",
    "KWH": "energy_kwh",
}
_USAGE_COLUMNS = {
    "JOBS": "jobs",
    "FAILED": "failed_jobs",
    "CORE-HOURS": "core_hours",
    "WASTED": "wasted_core_hours",
    "UNFINISHED": "unfinished_core_hours",
    "GPU-HOURS": "gpu_hours",
    "CPU %": "cpu_efficiency_percent",
}
# Each option that is not a filter: its flags, the name of its value, and its help. The server checks the values.
_OPTIONS = {
    "at": (["--at"], "TIME", "the answer as of then, such as now-2h or 2026-03-02T10:00Z"),
    "start": (["--start"], "TIME", "such as now-7d or 2026-03-01 (default: now-24h)"),
    "end": (["--end"], "TIME", "excluded (default: now)"),
    "step": (["--step"], "STEP", "such as 1h, 1d or 1mo (default: all, one row for the whole range)"),
    "tz": (["--tz"], "ZONE", "the zone of dates and steps, such as Europe/Berlin (default: UTC)"),
    "window": (["--window"], "DURATION", "how far to look back (default: 1h)"),
    "cores": (["--cores"], "N", "cores of the job"),
    "gpus": (["--gpus"], "N", "whole GPUs of the job"),
    "memory_bytes": (["--memory", "--memory-bytes"], "SIZE", "bytes, or a size such as 40GiB"),
    "disk_bytes": (["--disk", "--disk-bytes"], "SIZE", "bytes, or a size"),
    "gpu_memory_bytes": (["--gpu-memory", "--gpu-memory-bytes"], "SIZE", "on each GPU; without --gpus, a share of one"),
    "if_silent": (["--if-silent"], "zero", "count a pool that is silent as empty, instead of failing"),
    "limit": (["--limit"], "N", "list at most so many workers (default: 100)"),
}


class _Command(NamedTuple):
    name: str
    summary: str
    method: str
    show: Callable[[Any], str]
    filters: str
    options: str
    default_group: str | None = None
    groups: str = ""


def register(subcommands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    for command in _COMMANDS:
        parser = subcommands.add_parser(command.name, help=command.summary, description=f"Shows {command.summary}.")
        common.add_connection_options(parser)
        for name in command.filters.split():
            metavar = "KEY=VALUE" if name == "label" else None
            text = f"only this {name.replace('_', ' ')}; repeatable"
            parser.add_argument(f"--{name.replace('_', '-')}", action="append", metavar=metavar, help=text)
        for name in command.options.split():
            flags, metavar, text = _OPTIONS[name]
            parser.add_argument(*flags, dest=name, metavar=metavar, help=text, default={"step": "all"}.get(name))
        if command.default_group:
            text = f"a comma list of {command.groups}; or none (default: {command.default_group})"
            parser.add_argument("--group-by", action="append", metavar="KEYS", help=text)
        form = parser.add_mutually_exclusive_group()
        form.add_argument("--json", action="store_true", help="print the server's JSON")
        form.add_argument("--csv", action="store_true", help="print the server's CSV")
        parser.set_defaults(run=partial(_run, command))


def _run(command: _Command, arguments: argparse.Namespace) -> None:
    query = {name: getattr(arguments, name) for name in f"{command.filters} {command.options}".split()}
    if command.default_group:
        query["group_by"] = [keys for keys in arguments.group_by or [command.default_group] if keys != "none"]
    with common.client_from(arguments) as client:
        if arguments.csv:
            _print_csv(getattr(client, f"{command.method}_csv")(**query))
            return
        if command.name == "findings":
            reply: Any = list(client.iter_findings(**query, limit=_LARGEST_PAGE))
            raw = {"items": [finding.raw for finding in reply], "next_cursor": None}
        else:
            reply = getattr(client, command.method)(**query)
            raw = reply.raw
    print(json.dumps(raw, indent=2) if arguments.json else command.show(reply))


def _print_csv(text: str) -> None:
    if sys.stdout.isatty():
        print("\n".join(map(common.printable, text.splitlines())))
    else:
        sys.stdout.buffer.write(text.encode())


def _key_headings(groups: Sequence[Any]) -> list[str]:
    return [name.replace("_", " ").upper() for name in groups[0].key]


def _capacity(capacity: replies.Capacity) -> str:
    if not capacity.groups:
        return "No workers."
    blocks = []
    for group in capacity.groups:
        name = common.printable(", ".join(f"{key} {value}" for key, value in group.key.items()) or "all pools")
        title = f"{name}: {group.workers} live, {group.stale_workers} stale, {group.offline_workers} offline workers"
        rows = [
            [label, *(spell(group.raw[key][part]) for part in ("total", "allocated", "used", "available"))]
            for label, key, spell in _RESOURCES
        ]
        blocks.append(f"{title}\n{table(['RESOURCE', 'TOTAL', 'ALLOCATED', 'USED', 'AVAILABLE'], rows)}")
    return "\n\n".join(blocks)


def _fit(fit: replies.Fit) -> str:
    rows = [[worker.pool, worker.name, number(worker.slots)] for worker in fit.workers]
    lines = [table(["POOL", "WORKER", "SLOTS"], rows), ""] if rows else []
    unlisted = fit.slots - sum(worker.slots for worker in fit.workers)
    lines.append(f"Slots: {fit.slots}" + (f" ({unlisted} on workers not listed: raise --limit)" if unlisted else ""))
    if fit.unknown_workers:
        lines.append(f"Workers that do not report something asked for: {fit.unknown_workers}")
    return "\n".join(lines)


def _history(columns: dict[str, str], history: replies.GpuHistory | replies.UsageHistory) -> str:
    span = f"{moment(history.start)} to {moment(history.end)} UTC"
    points: list[tuple[Any, Any]] = [(series, point) for series in history.series for point in series.points]
    if not points:
        return f"No data from {span}."
    whole = history.step_seconds == (history.end - history.start).total_seconds()
    rows = [
        [
            *series.key.values(),
            *([] if whole else [moment(point.time) + " (partial)" * point.partial]),
            *(number(getattr(point, name)) for name in columns.values()),
        ]
        for series, point in points
    ]
    return f"{span}\n" + table([*_key_headings(history.series), *([] if whole else ["TIME (UTC)"]), *columns], rows)


def _findings(findings: list[replies.Finding]) -> str:
    rows = [[one.kind, one.pool, one.name, one.device, one.project, one.user, one.message] for one in findings]
    return table(["KIND", "POOL", "NAME", "DEVICE", "PROJECT", "USER", "MESSAGE"], rows) if rows else "No findings."


_COMMANDS = (
    _Command(
        name="capacity",
        summary="what exists, is allocated, is used and is available",
        method="get_capacity",
        show=_capacity,
        filters="pool source label",
        options="at",
        default_group="pool",
        groups="pool, source",
    ),
    _Command(
        name="fit",
        summary="where a job fits, and how many times",
        method="get_fit",
        show=_fit,
        filters="pool label gpu_model",
        options="cores memory_bytes disk_bytes gpus gpu_memory_bytes if_silent at limit",
    ),
    _Command(
        name="gpus",
        summary="measured GPU use",
        method="get_gpu_utilization",
        show=partial(_history, _GPU_COLUMNS),
        filters="pool vendor model worker device project user label",
        options="start end step tz",
        default_group="pool,model",
        groups="pool, vendor, model, worker, device, project, user",
    ),
    _Command(
        name="usage",
        summary="who used how much",
        method="get_usage",
        show=partial(_history, _USAGE_COLUMNS),
        filters="pool source project user outcome exit_code",
        options="start end step tz",
        default_group="pool,project",
        groups="pool, source, project, user, outcome, exit_code",
    ),
    _Command(
        name="findings",
        summary="what needs attention",
        method="list_findings",
        show=_findings,
        filters="pool kind",
        options="at window",
    ),
)
