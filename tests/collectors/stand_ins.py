"""Loopback stand-ins for what cannot run in a test: Cuebot, GPUStack's server, dcgm-exporter and a faulty proxy."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import grpc

SERVICE = "/report.RqdReportInterface/"


class Web:
    """`answer(request)` gives a status and a body, and optionally headers. With `tls`, a context, it speaks HTTPS."""

    def __init__(self, answer, tls=None):
        self.answer, self.requests = answer, []
        web = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                parts = urlsplit(self.path)
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                request = SimpleNamespace(
                    method=self.command, target=self.path, path=parts.path, headers=self.headers, body=body
                )
                request.query = dict(parse_qsl(parts.query))
                web.requests.append(request)
                status, content, *headers = web.answer(request)
                content = json.dumps(content) if isinstance(content, dict | list) else content
                self.send_response(status)
                for name, value in dict(*headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content.encode() if isinstance(content, str) else content)

            def do_POST(self):
                self.do_GET()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


def passed_on(server, request):
    """What the real server answers to a request that a `Web` took."""
    kept = ("content-", "authorization")
    headers = {name: value for name, value in request.headers.items() if name.lower().startswith(kept)}
    reply = server.http.request(request.method, request.target, content=request.body, headers=headers)
    return reply.status_code, reply.content, {"Content-Type": reply.headers["Content-Type"]}


class Cuebot(grpc.GenericRpcHandler):
    """Keeps each call as it came, and replies with `answer(request, context)`."""

    def __init__(self, port=0):
        self.calls = []
        self.answer = lambda request, context: b""
        options = [("grpc.max_receive_message_length", -1), ("grpc.so_reuseport", 0)]
        self._server = grpc.server(ThreadPoolExecutor(8), [self], options=options)
        self.port = self._server.add_insecure_port(f"127.0.0.1:{port}")
        self._server.start()

    def service(self, details):
        def handle(request, context):
            self.calls.append(SimpleNamespace(method=details.method.removeprefix(SERVICE), request=request))
            return self.answer(request, context)

        return grpc.unary_unary_rpc_method_handler(handle)

    def requests(self, method):
        return [call.request for call in self.calls if call.method == method]

    def close(self):
        self._server.stop(0).wait()


def gpustack_worker(name, heartbeat, load=40, **more):
    gpu = {"type": "cuda", "index": 0, "name": "NVIDIA L4", "core": {"utilization_rate": load}}
    gpu["memory"] = {"total": 24 * 2**30, "used": 2**30, "allocated": 0}
    status = {"cpu": {"total": 16}, "memory": {"total": 64 * 2**30}, "gpu_devices": [gpu]}
    return {"id": name, "name": name, "state": "ready", "heartbeat_time": heartbeat, "status": status} | more


def gpustack_page(workers, request):
    page, size = int(request.query["page"]), int(request.query["perPage"])
    pagination = {"page": page, "perPage": size, "total": len(workers), "totalPage": -(-len(workers) // size)}
    return 200, {"items": workers[(page - 1) * size : page * size], "pagination": pagination}


def dcgm_lines(labels, **values):
    """`GPU_UTIL=5` is the field DCGM_FI_DEV_GPU_UTIL. A name that begins with `dcgm_` is whole."""
    text = ",".join(f'{name}="{value}"' for name, value in labels.items())
    names = {name: f"DCGM_FI_{'PROF' if name.startswith('GR_') else 'DEV'}_{name}" for name in values}
    names |= {name: name for name in values if name.startswith("dcgm_")}
    return "".join(f"# TYPE {names[name]} gauge\n{names[name]}{{{text}}} {value}\n" for name, value in values.items())
