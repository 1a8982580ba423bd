"""Runs the commands of docs/operations.md as they stand on the page."""

import re
import subprocess
from pathlib import Path

from tests.support.processes import DEADLINE_SECONDS
from tests.support.servers import FLEETGAUGE, environment

PAGE = Path(__file__).parents[2] / "docs" / "operations.md"


def run_procedure(heading, folder, variables=None, **settings):
    """Runs the `sh` blocks under a heading, and returns what they print."""
    section = re.search(rf"^#+ {heading}\n(.*?)(?=^##|\Z)", PAGE.read_text(), re.MULTILINE | re.DOTALL)[1]
    blocks = re.findall(r"```sh\n(.*?)```", section, re.DOTALL)
    assert blocks, f"no commands under {heading}"
    given = environment(**settings) | (variables or {}) | {"no_proxy": "127.0.0.1"}
    result = subprocess.run(
        ["bash", "-euc", "\n".join(blocks)],
        env=given | {"PATH": f"{FLEETGAUGE.parent}:{given['PATH']}"},
        cwd=folder,
        capture_output=True,
        text=True,
        timeout=DEADLINE_SECONDS,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout
