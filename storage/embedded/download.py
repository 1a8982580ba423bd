"""Installs conda-forge's PostgreSQL: `python -m storage.embedded.download MAJOR PREFIX`."""

import asyncio
import os
import sys
import tempfile
import time
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve


async def _install(major: str, prefix: Path) -> None:
    with tempfile.TemporaryDirectory(dir=prefix.parent, prefix="download-") as cache:
        records = await solve(
            ["conda-forge"],
            [f"postgresql {major}.*"],
            gateway=Gateway(cache_dir=Path(cache, "index")),
            virtual_packages=VirtualPackage.detect(),
        )
        megabytes = sum(record.size or 0 for record in records) / 1e6
        _show(f" {len(records)} packages, {megabytes:.0f} MB ")
        await install(records, target_prefix=prefix, cache_dir=Path(cache, "packages"), show_progress=False)


async def _install_with_progress(major: str, prefix: Path) -> int:
    _show(f"Downloading PostgreSQL {major} from conda-forge into {prefix} (once) ")
    started = time.monotonic()
    installation = asyncio.create_task(_install(major, prefix))
    while not installation.done():
        _show(".")
        await asyncio.wait([installation], timeout=1)
    if error := installation.exception():
        _show(f" failed: {' '.join(str(error).split())}\n")
        return 1
    _show(f" done in {time.monotonic() - started:.0f} s\n")
    return 0


def _show(text: str) -> None:
    print(text, end="", file=sys.stderr, flush=True)


if __name__ == "__main__":
    try:
        status = asyncio.run(_install_with_progress(sys.argv[1], Path(sys.argv[2])))
    except KeyboardInterrupt:
        status = 130
    os._exit(status)  # Do not wait for, or race with, the downloader's native threads.
