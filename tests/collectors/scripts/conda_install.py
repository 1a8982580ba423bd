"""`conda_install.py PREFIX SPEC...` installs from conda-forge."""

import asyncio
import os
import sys
import tempfile
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve


async def main(prefix, specs):
    with tempfile.TemporaryDirectory(dir=prefix.parent) as cache:
        gateway = Gateway(cache_dir=Path(cache, "index"))
        records = await solve(["conda-forge"], specs, gateway=gateway, virtual_packages=VirtualPackage.detect())
        await install(records, target_prefix=prefix, cache_dir=Path(cache, "packages"), show_progress=False)


asyncio.run(main(Path(sys.argv[1]), sys.argv[2:]))
os._exit(0)  # The downloader's native threads can crash an ordinary exit.
