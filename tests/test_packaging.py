"""The ways in: the wheel, the pinned versions, and the Docker image's recipe."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from tests.support.processes import free_port

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """An environment that has the wheel, built from only those files that a Docker build is given."""
    folder = tmp_path_factory.mktemp("wheel")
    source, environment = folder / "source", folder / "environment"
    source.mkdir()
    for name in re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / name, source)
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, source, cwd=folder)
    (wheel,) = folder.glob("*.whl")

    venv.create(environment, symlinks=True)
    pip = shutil.which("pip", path=sysconfig.get_path("scripts")) or "pip"
    run(pip, "--python", environment / "bin/python", "install", "--no-deps", "--no-index", wheel)
    # The dependencies are borrowed, so that no network is needed. That does not bring in the checkout.
    (site_packages,) = environment.glob("lib/python*/site-packages")
    (site_packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return environment


def test_the_wheel_holds_every_file_of_its_packages(installed):
    (site_packages,) = installed.glob("lib/python*/site-packages")
    wanted = [
        path.relative_to(ROOT)
        for package in PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["only-include"]
        for path in (ROOT / package).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    ]
    assert any(path.suffix == ".sql" for path in wanted)
    assert [path for path in wanted if not (site_packages / path).exists()] == []


def test_the_wheel_serves_outside_the_checkout(installed, start_server, embedded):
    where = run(installed / "bin/python", "-c", "import api; print(api.__file__)", cwd=installed)
    assert Path(where.strip()).is_relative_to(installed)

    server = start_server(None, data_dir=embedded.folder, command=installed / "bin/fleetgauge")
    assert server.http.post("/v1/ingest/workers", json={"name": "node-01"}).json()["accepted"] == 1
    for path in ("/docs", "/openapi.json", "/v1/status"):
        assert server.http.get(path).status_code == 200


def test_the_images_health_check_tells_up_from_down(any_server):
    command = json.loads(re.search(r"HEALTHCHECK.*?CMD (\[.*?\])\n", (ROOT / "Dockerfile").read_text(), re.DOTALL)[1])

    def status(port):
        variables = {"FLEETGAUGE_PORT": str(port)}
        return subprocess.run([sys.executable, *command[1:]], env=variables, capture_output=True).returncode

    assert (status(any_server.port), status(free_port())) == (0, 1)


def test_every_dependency_is_pinned_to_a_version_that_it_allows():
    lines = [line for line in (ROOT / "constraints.txt").read_text().splitlines() if not line.startswith("#")]
    assert all(re.fullmatch(r"[\w.-]+==[\w.]+", line) for line in lines), "only pins belong in constraints.txt"
    pins = {canonicalize_name(name): version for name, version in (line.split("==") for line in lines)}
    for text in PROJECT["project"]["dependencies"] + PROJECT["project"]["optional-dependencies"]["dev"]:
        requirement = Requirement(text)
        pin = pins.get(canonicalize_name(requirement.name))
        assert pin and pin in requirement.specifier, f"{text}: run bash .ci/update-constraints"


def test_every_pinned_package_installs_on_the_oldest_python():
    """Debian 12 has 3.11.2, and some packages ask for a later patch release."""
    oldest = PROJECT["project"]["requires-python"].removeprefix(">=")
    pins = [Requirement(line) for line in (ROOT / "constraints.txt").read_text().splitlines() if "==" in line]
    installed = {canonicalize_name(one.name): one for one in metadata.distributions()}
    checked = [
        one for pin in pins if (one := installed.get(canonicalize_name(pin.name))) and one.version in pin.specifier
    ]
    assert len(checked) > len(pins) / 2
    assert [one.name for one in checked if oldest not in SpecifierSet(one.metadata.get("Requires-Python", ""))] == []
