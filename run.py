#!/usr/bin/env python3
"""Runs Fleetgauge from this checkout. It needs only Python, and installs the rest into .venv.

python3 run.py serve [OPTIONS]    run the service; any other fleetgauge command works too
python3 run.py test [OPTIONS]     run the tests; the options are pytest's
python3 run.py install            only install, with the development tools
"""

# Old Pythons must get as far as the message that says they are too old.
from __future__ import annotations

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
CLIENT = ROOT / "clients" / "python"
CONSTRAINTS = ROOT / "constraints.txt"
OLDEST_PYTHON = (3, 11)


def main(arguments: list[str]) -> None:
    if not arguments or arguments[0] in ("-h", "--help"):
        print(__doc__)
        return
    if sys.version_info < OLDEST_PYTHON:
        sys.exit(f"run.py: Python 3.11 or later is needed; this is {sys.version.split()[0]}")
    if os.name != "posix":
        sys.exit("run.py: the server runs on Linux and macOS; on Windows, use WSL or Docker")

    install(development=arguments[0] in ("test", "install"))
    os.environ["PATH"] = f"{PYTHON.parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
    if arguments[0] == "test":
        os.chdir(ROOT)
        os.execv(PYTHON, [str(PYTHON), "-m", "pytest", *arguments[1:]])
    elif arguments[0] != "install":
        command = PYTHON.with_name("fleetgauge")
        os.execv(command, [str(command), *arguments])


def install(development: bool) -> None:
    import fcntl  # Windows has none.

    stamps = [VENV / "installed-development"] + ([] if development else [VENV / "installed"])
    with CONSTRAINTS.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Commands started together install once.
        wanted = fingerprint()
        if PYTHON.exists() and any(stamp.exists() and stamp.read_text() == wanted for stamp in stamps):
            return
        print(f"Installing into {VENV} ...", file=sys.stderr, flush=True)
        for stamp in VENV.glob("installed*"):
            stamp.unlink()
        pip = working_pip()
        projects = ["--editable", f"{ROOT}[dev]" if development else str(ROOT)]
        if development and (CLIENT / "pyproject.toml").exists():
            projects += ["--editable", f"{CLIENT}[all]"]
        options = ["--quiet", "--disable-pip-version-check", "--constraint", str(CONSTRAINTS)]
        # Standard output is the command's alone: scripts read a new token from it.
        if subprocess.call([*pip, "install", *options, *projects], stdout=sys.stderr, cwd=VENV) != 0:
            sys.exit("run.py: the installation failed; see pip's message above")
        stamps[-1].write_text(wanted)


def fingerprint() -> str:
    """Changes with anything that an installation depends on. The code itself is used where it lies."""
    digest = hashlib.sha256(os.fsencode(ROOT))
    for path in (ROOT / "pyproject.toml", CONSTRAINTS, CLIENT / "pyproject.toml"):
        if path.exists():
            digest.update(path.read_bytes())
    return digest.hexdigest()


def working_pip() -> list[str]:
    """Makes .venv if need be, and returns the command of a pip that installs into it."""
    own_pip = [str(PYTHON), "-m", "pip"]
    if succeeds([*own_pip, "--version"]):
        return own_pip
    if succeeds([sys.executable, "-m", "venv", "--clear", str(VENV)]):
        return own_pip
    # Debian's Python cannot put pip into an environment without python3-venv, but an outer pip can fill one.
    outer_pip = [sys.executable, "-m", "pip", "--python", str(PYTHON)]
    if succeeds([sys.executable, "-m", "venv", "--without-pip", str(VENV)]) and succeeds([*outer_pip, "list"]):
        return outer_pip
    sys.exit(
        f"run.py: cannot make {VENV}: check that the folder is writable; on Debian or Ubuntu, install python3-venv"
    )


def succeeds(command: list[str]) -> bool:
    try:
        return subprocess.call(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) == 0
    except OSError:
        return False


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
