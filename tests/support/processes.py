"""Waiting for, and looking at, real processes."""

import os
import socket
import time
from contextlib import suppress

import psutil
import pytest

# Generous, because it is only ever waited out by a test that fails.
DEADLINE_SECONDS = 120


def wait_until(condition, what, seconds=DEADLINE_SECONDS):
    """Returns the first true value of `condition()`."""
    began = time.monotonic()
    while not (value := condition()):
        if (waited := time.monotonic() - began) > seconds:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(min(0.05 + waited / 20, 0.25))  # Asking takes the cores from what is being waited for.
    return value


def unavailable(reason):
    """Skips a test for want of a program, except in CI, which must install them all."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def family_of(pid):
    """A process and all its descendants."""
    process = psutil.Process(pid)
    return [process, *process.children(recursive=True)]


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until_gone(processes):
    wait_until(lambda: not any(map(is_alive, processes)), f"the end of {processes}")


def signal_all(processes, send):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            send(process)


def kill_all(processes):
    signal_all(processes, psutil.Process.kill)
    wait_until_gone(processes)
