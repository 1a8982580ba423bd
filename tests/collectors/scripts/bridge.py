"""`bridge.py FROM TO` passes connections on. Each is a loopback port or a socket file, which crosses namespaces."""

import asyncio
import sys
from contextlib import suppress

source, target = sys.argv[1:]


async def copy(reader, writer):
    with suppress(OSError):
        while data := await reader.read(2**16):
            writer.write(data)
            await writer.drain()
    writer.close()


async def join(reader, writer):
    try:
        opening = (
            asyncio.open_connection("127.0.0.1", target) if target.isdigit() else asyncio.open_unix_connection(target)
        )
        far_reader, far_writer = await opening
    except OSError:
        writer.close()
    else:
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))


async def main():
    starting = (
        asyncio.start_server(join, "127.0.0.1", source) if source.isdigit() else asyncio.start_unix_server(join, source)
    )
    server = await starting
    print("ready", flush=True)
    await server.serve_forever()


asyncio.run(main())
