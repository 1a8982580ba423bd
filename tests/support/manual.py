"""Runs the examples in the README and the docs as they stand on the page."""

import re
import shutil
import subprocess
from pathlib import Path

from tests.support.processes import DEADLINE_SECONDS, unavailable
from tests.support.servers import FLEETGAUGE, environment

ROOT = Path(__file__).parents[2]
DEFAULT_URL = "http://127.0.0.1:8000"


def blocks(page, language, heading=None):
    """A page's code blocks in one language; with `heading`, only those of that section."""
    text = (ROOT / page).read_text("utf-8")
    if heading:
        text = re.search(rf"^#+ {re.escape(heading)}\n(.*?)(?=^##|\Z)", text, re.MULTILINE | re.DOTALL)[1]
    found = re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert found, f"no {language} in {page} {heading or ''}"
    return found


def run_shell(page, heading=None, *, server=None, folder=ROOT, variables=None, **settings):
    """Runs the `sh` blocks, against `server` where they name the default URL, and returns what they print."""
    script = "\n".join(blocks(page, "sh", heading))
    if "curl" in script and not shutil.which("curl"):
        unavailable("no curl on PATH")
    given = environment(**settings) | (variables or {}) | {"no_proxy": "127.0.0.1"}
    result = subprocess.run(
        ["bash", "-euc", script.replace(DEFAULT_URL, server.url) if server else script],
        env=given | {"PATH": f"{FLEETGAUGE.parent}:{given['PATH']}"},
        cwd=folder,
        capture_output=True,
        text=True,
        timeout=DEADLINE_SECONDS,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
