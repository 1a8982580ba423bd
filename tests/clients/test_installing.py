"""The client installs and runs without the server."""

import subprocess
import sys
import tomllib
import venv
from importlib.metadata import distribution

from packaging.requirements import Requirement

from tests.clients.reports import pickled
from tests.clients.support import ROOT, run
from tests.support.servers import environment

CLIENT = ROOT / "clients" / "python"


def dependencies(folder):
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    return {Requirement(one).name for one in project["dependencies"]}


def with_requirements(name):
    yield distribution(name)
    for requirement in map(Requirement, distribution(name).requires or ()):
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            yield from with_requirements(requirement.name)


def test_it_shares_only_the_decoding_of_text_with_the_server():
    assert dependencies(CLIENT) & dependencies(ROOT) == {"beautifulsoup4"}


def test_the_wheel_works_with_only_its_own_dependencies(any_server, pool, tmp_path):
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, CLIENT, cwd=tmp_path)
    (wheel,) = tmp_path.glob("*.whl")
    venv.create(tmp_path / "alone", symlinks=True)
    python = tmp_path / "alone/bin/python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-index", wheel)
    # The dependencies are linked in one by one, so that no network is needed and nothing else comes along.
    (site_packages,) = tmp_path.glob("alone/lib/python*/site-packages")
    needed = [one for name in dependencies(CLIENT) for one in with_requirements(name)]
    tops = {one.locate_file(file.parts[0]) for one in needed for file in one.files}
    for top in (top for top in tops if top.name not in ("..", "__pycache__")):
        (site_packages / top.name).symlink_to(top)
    assert (site_packages / "fleetgauge_client/py.typed").exists()
    assert subprocess.run([python, "-c", "import msgspec"], capture_output=True).returncode == 1

    (tmp_path / "Report.0.pkl").write_bytes(pickled())
    command, options = python.with_name("fleetgauge-client"), {"cwd": tmp_path, "env": environment(url=any_server.url)}
    assert "1 accepted" in run(command, "send", "--pool", pool, "Report.0.pkl", **options)
    assert "opencue" in run(command, "collect", "--help", **options)
