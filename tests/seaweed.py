"""A real S3 server of the tests' own, on loopback."""

import contextlib
import json
import os
import secrets
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from pyarrow import fs

WEED_VARIABLE = "TEST_SEAWEED_BIN"
_PORTS = [f"{server}.port{kind}" for server in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]


class Seaweed:
    def __init__(self, folder, ports):
        self.folder, self.ports, self.process = Path(folder), dict(zip(_PORTS, ports, strict=True)), None
        key, secret = f"key{secrets.token_hex(6)}", secrets.token_hex(16)
        user = {
            "name": "tests",
            "credentials": [{"accessKey": key, "secretKey": secret}],
            "actions": ["Admin"],
        }
        (self.folder / "s3.json").write_text(json.dumps({"identities": [user]}))
        endpoint = f"http://127.0.0.1:{self.ports['s3.port']}"
        self.environment = {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": key,
            "AWS_SECRET_ACCESS_KEY": secret,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self.files = fs.S3FileSystem(
            access_key=key,
            secret_key=secret,
            region="us-east-1",
            endpoint_override=endpoint,
            allow_bucket_creation=True,
        )

    def start(self):
        options = ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0"]
        options += ["-dir=.", "-s3", "-s3.config=s3.json", "-volume.max=100", "-master.volumeSizeLimitMB=256"]
        options += ["-master.raftHashicorp", *(f"-{name}={port}" for name, port in self.ports.items())]
        options += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
        with (self.folder / "log").open("ab") as log:
            command = [os.environ[WEED_VARIABLE], "server", *options]
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        deadline = time.monotonic() + 90
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.ports["s3.port"])):
                return
            time.sleep(0.1)
        raise RuntimeError((self.folder / "log").read_text()[-3000:])

    def stop(self):
        self.process.kill()
        self.process.wait()

    def new_bucket(self):
        self.files.create_dir(name := f"test-{secrets.token_hex(4)}")
        return name


@contextlib.contextmanager
def running_seaweed():
    with contextlib.ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in _PORTS]
        ports = [probe.getsockname()[1] for probe in probes]
    with tempfile.TemporaryDirectory() as folder:
        server = Seaweed(folder, ports)
        try:
            server.start()
            yield server
        finally:
            server.stop()
