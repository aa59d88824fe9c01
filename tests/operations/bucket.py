"""A real S3 server on loopback, behind a proxy that can be made slow or busy, and that notes each request."""

import http.client
import json
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import s3fs

KEY, SECRET = "dummy-key", "dummy-secret"


class Proxy(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Forward)
        self.port, self.delay_s, self.is_busy, self.requests = port, 0, lambda path: False, []
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.server_port}",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        options = {"endpoint_url": f"http://127.0.0.1:{port}", "client_kwargs": {"region_name": "us-east-1"}}
        self.files = s3fs.S3FileSystem(key=KEY, secret=SECRET, **options)


class _Forward(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_GET(self):
        self.server.requests.append(f"{self.command} {self.path}")
        time.sleep(self.server.delay_s)
        if self.server.is_busy(self.path):
            body = b"<Error><Code>SlowDown</Code></Error>"
            status, headers = 503, [("Content-Length", str(len(body)))]
        else:
            onward = http.client.HTTPConnection("127.0.0.1", self.server.port)
            onward.request(self.command, self.path, headers=self.headers)
            answer = onward.getresponse()
            status, body, headers = answer.status, answer.read(), answer.getheaders()
            headers = [(name, value) for name, value in headers if name != "Transfer-Encoding"]
            headers += [("Content-Length", str(len(body)))] * ("Content-Length" not in dict(headers))
            onward.close()
        self.send_response_only(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def serving(folder):
    """SeaweedFS, with the bucket `surveys`. Set the proxy's `environment` before asking it anything."""
    names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    with ExitStack() as held:
        ports = {name: held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for name in names}
    user = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
    options = ports | {"dir": folder, "ip": "127.0.0.1", "ip.bind": "127.0.0.1", "master.telemetry": "false"}
    options |= {"s3": "true", "s3.config": folder / "s3.json", "s3.port.iceberg": 0, "volume.max": 20}
    options |= {"master.volumeSizeLimitMB": 500, "master.peers": "none"}
    options |= {f"{part}.localSocket": folder / f"{part}.sock" for part in ("filer", "s3")}
    command = ["weed", "server", *(f"-{name}={value}" for name, value in options.items())]
    server = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        for _ in range(600):
            with suppress(OSError), socket.create_connection(("127.0.0.1", ports["s3.port"])):
                break
            time.sleep(0.1)
        with Proxy(ports["s3.port"]) as proxy:
            proxy.files.mkdir("surveys")
            threading.Thread(target=proxy.serve_forever, daemon=True).start()
            yield proxy
            proxy.shutdown()
    finally:
        server.kill()
        server.wait()
