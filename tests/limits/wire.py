"""Requests that an HTTP client would not leave unfinished, and a lock that makes queries slow."""

import asyncio
import http.client
import selectors
import socket
from contextlib import contextmanager

import asyncpg
import httpx

from tests.support.clusters import fetch
from tests.support.processes import DEADLINE_SECONDS

UPLOAD = b"POST /v1/ingest/workers HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"


def open_request(server, data):
    connection = socket.create_connection(("127.0.0.1", server.port), DEADLINE_SECONDS)
    connection.sendall(data)
    return connection


def read_reply(connection):
    with http.client.HTTPResponse(connection) as reply:
        reply.begin()
        return httpx.Response(reply.status, headers=reply.getheaders(), content=reply.read())


def exchange(server, data):
    with open_request(server, data) as connection:
        return read_reply(connection)


def first_to_answer(connections):
    with selectors.DefaultSelector() as selector:
        for connection in connections:
            selector.register(connection, selectors.EVENT_READ)
        return selector.select(DEADLINE_SECONDS)[0][0].fileobj


@contextmanager
def locked(url, table, mode="ACCESS EXCLUSIVE"):
    """Gives a function that counts the statements that wait for the table."""
    with asyncio.Runner() as runner:
        connection = runner.run(asyncpg.connect(url))
        try:
            runner.run(connection.execute(f"BEGIN; LOCK {table} IN {mode} MODE"))
            yield lambda: len(fetch(url, f"SELECT FROM pg_locks WHERE NOT granted AND relation = '{table}'::regclass"))
        finally:
            runner.run(connection.close())
