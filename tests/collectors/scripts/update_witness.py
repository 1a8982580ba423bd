"""`update_witness.py PORT` prints each TCP update that a manager sends it, on a line of its own."""

import socket
import sys

with socket.create_server(("127.0.0.1", int(sys.argv[1]))) as server:
    print("ready", flush=True)
    while True:
        with server.accept()[0] as connection, connection.makefile() as update:
            print(update.read(), flush=True)
