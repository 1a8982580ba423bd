import shutil
import subprocess

import pytest

from tests.support.processes import unavailable


@pytest.fixture
def promtool():
    """Runs promtool, and fails the test unless it is content."""
    if not shutil.which("promtool"):
        unavailable("no promtool on PATH: it comes with Prometheus")

    def run(*arguments, **options):
        done = subprocess.run(["promtool", *arguments], capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stdout + done.stderr

    return run
