"""Real RQD, TaskVine and WMCore at work."""

import json
import os
import shutil
import subprocess
import sys
import time

import grpc
from opencue_proto import report_pb2, rqd_pb2, rqd_pb2_grpc

from tests.collectors import programs
from tests.collectors.processes import SCRIPTS
from tests.support.processes import DEADLINE_SECONDS, free_port, unavailable


def open_channel(port):
    return grpc.insecure_channel(
        f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0), ("grpc.max_reconnect_backoff_ms", 200)]
    )


def status_request(name, **host):
    report = report_pb2.HostReport(
        host=report_pb2.RenderHost(name=name, total_mem=2**24, free_mem=2**23, **host),
        core_info=report_pb2.CoreDetail(total_cores=800, idle_cores=800),
    )
    return report_pb2.RqdReportStatusRequest(host_report=report).SerializeToString()


def completion_request(frame_id):
    frame = report_pb2.RunningFrameInfo(
        frame_id=frame_id, frame_name=frame_id, resource_id="r", num_cores=100, start_time=1_760_000_000_000
    )
    frame.children.children.add().cmdline = "render --licence-key hunter2"
    report = report_pb2.FrameCompleteReport(host=report_pb2.RenderHost(name="render01"), frame=frame, run_time=60)
    return report_pb2.RqdReportRunningFrameCompletionRequest(frame_complete_report=report).SerializeToString()


class Rqd:
    def __init__(self, spawn, folder, relay_port, facility):
        self._folder, self._port = folder, free_port()
        settings = {
            "RQD_NETWORK_INTERFACE": "lo",
            "OVERRIDE_CUEBOT": "127.0.0.1",
            "CUEBOT_GRPC_PORT": relay_port,
            "RQD_GRPC_PORT": self._port,
            "OVERRIDE_HOSTNAME": "render01",
            "OVERRIDE_CORES": 8,
            "OVERRIDE_PROCS": 1,
            "DEFAULT_FACILITY": facility,
            "RQD_BECOME_JOB_USER": False,
        }
        (folder / "rqd.conf").write_text("[Override]\n" + "".join(f"{k} = {v}\n" for k, v in settings.items()))
        command = [programs.rqd_python(), SCRIPTS / "run_rqd.py", "-c", folder / "rqd.conf", "--nimbyoff"]
        self.process = spawn(*command, TMPDIR=str(folder))

    def launch(self, frame_name, command, cores=1):
        frame = rqd_pb2.RunFrame(
            resource_id=f"booking-{frame_name}",
            frame_id=f"id-{frame_name}",
            job_name="dune-sh020-mira_lighting",
            frame_name=frame_name,
            command=command,
            num_cores=100 * cores,
            start_time=int(time.time() * 1000),
            log_dir=str(self._folder / "logs"),
        )
        self._call("LaunchFrame", rqd_pb2.RqdStaticLaunchFrameRequest(run_frame=frame))

    def own_report(self):
        return self._call("ReportStatus", rqd_pb2.RqdStaticReportStatusRequest()).host_report

    def _call(self, method, request):
        with open_channel(self._port) as channel:
            call = getattr(rqd_pb2_grpc.RqdInterfaceStub(channel), method)
            return call(request, timeout=DEADLINE_SECONDS, wait_for_ready=True)


class Island:
    """A network namespace with only loopback, because cctools listens on every interface.

    The server's port is bridged into it. Put `enter` before a command to run it there.
    """

    def __init__(self, spawn, server):
        if not all(map(shutil.which, ("unshare", "nsenter", "ip"))):
            unavailable("TaskVine's tests need unshare, nsenter and ip")
        if subprocess.run(["unshare", "-rnu", "true"], capture_output=True).returncode:
            unavailable("TaskVine's tests need a network namespace, and `unshare -rnu` is not allowed here")
        bridge = [sys.executable, SCRIPTS / "bridge.py"]
        spawn(*bridge, "server.socket", server.port).wait_for("ready")
        setup = 'ip link set lo up && hostname localhost && exec "$@"'
        holder = spawn("unshare", "-rnu", "sh", "-c", setup, "sh", *bridge, server.port, "server.socket")
        holder.wait_for("ready")
        self.enter = ["nsenter", "--target", holder.process.pid, "--user", "--net", "--uts", "--preserve-credentials"]


class TaskVine:
    """A manager with 6 tasks, and a worker with room for 2 at a time."""

    PORT = 19123

    def __init__(self, spawn, island, folder, project, catalogs, **environment):
        tools, self._folder = programs.cctools_bin(), folder
        environment |= {"CATALOG_HOST": catalogs, "PATH": f"{tools}:{os.environ['PATH']}", "TMPDIR": str(folder)}
        script = [tools / "python", SCRIPTS / "vine_manager.py", self.PORT, project, folder]
        self._manager = spawn(*island.enter, *script, **environment).wait_for("ready")
        size = ["--cores", 4, "--memory", 2000, "--disk", 1000, "--gpus", 2]
        spawn(*island.enter, tools / "vine_worker", "-C", catalogs, *size, "127.0.0.1", self.PORT, **environment)

    def own_stats(self):
        path = self._folder / "stats.json"
        return json.loads(path.read_text()) if path.exists() else {}

    def release_tasks(self):
        (self._folder / "release").touch()

    def quit(self):
        (self._folder / "quit").touch()
        assert self._manager.wait() == 0


def wmcore(stage, path, *numbers):
    """See scripts/wmcore_job.py."""
    path.parent.mkdir(parents=True, exist_ok=True)
    command = [programs.wmcore_python(), SCRIPTS / "wmcore_job.py", stage, path, *map(str, numbers)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=DEADLINE_SECONDS).stdout)
