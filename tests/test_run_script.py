"""run.py, with the real venv and pip, beside a tiny project that installs without a network."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

WHEEL = "tiny-1-py3-none-any.whl"
WHEEL_FILES = {
    "tiny.py": "import os, sys\ndef main():\n    print(os.getcwd(), *sys.argv[1:])\n    return 7\n",
    "tiny-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n",
    "tiny-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "tiny-1.dist-info/entry_points.txt": "[console_scripts]\nfleetgauge = tiny:main\n",
    "tiny-1.dist-info/RECORD": "",
}
BACKEND = f"""
import shutil
def build_editable(folder, *_, **__):
    shutil.copy({WHEEL!r}, folder)
    return {WHEEL!r}
"""


@pytest.fixture
def checkout(tmp_path):
    folder = tmp_path / "a checkout"
    folder.mkdir()
    shutil.copy(Path(__file__).parent.parent / "run.py", folder)
    (folder / "constraints.txt").touch()
    (folder / "backend.py").write_text(BACKEND)
    (folder / "pyproject.toml").write_text('[build-system]\nrequires=[]\nbuild-backend="backend"\nbackend-path=["."]\n')
    with zipfile.ZipFile(folder / WHEEL, "w") as wheel:
        for name, text in WHEEL_FILES.items():
            wheel.writestr(name, text)
    return folder


def run_script(checkout, *arguments):
    command = [sys.executable, checkout / "run.py", *arguments]
    return subprocess.run(command, cwd=checkout.parent, capture_output=True, text=True)


def test_it_installs_only_when_something_changed_and_hands_over(checkout):
    def installs(checkout):
        result = run_script(checkout, "serve", "--port", "0")
        assert (result.returncode, result.stdout) == (7, f"{checkout.parent} serve --port 0\n"), result.stderr
        return "Installing" in result.stderr

    assert installs(checkout)
    assert not installs(checkout)
    (checkout / "constraints.txt").write_text("msgspec==1\n")
    assert installs(checkout)
    assert installs(checkout.rename(checkout.with_name("moved")))


def test_a_failed_installation_is_reported_and_tried_again(checkout):
    (checkout / "backend.py").write_text("raise RuntimeError")
    result = run_script(checkout, "serve")
    assert result.returncode == 1
    assert "the installation failed" in result.stderr
    (checkout / "backend.py").write_text(BACKEND)
    assert run_script(checkout, "serve").returncode == 7


def test_help_installs_nothing(checkout):
    assert "run.py serve" in run_script(checkout).stdout
    assert not (checkout / ".venv").exists()
