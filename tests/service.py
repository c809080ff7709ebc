"""Real Steelyard processes, for tests and benchmarks."""

import base64
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import psutil
from standardwebhooks import Webhook


def wait_until(condition, seconds=120):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.03)
    return value


def has_ended(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


class Process:
    """`steelyard ARGUMENTS` on a data folder. Keywords are settings: slots=2 is STEELYARD_SLOTS=2."""

    def __init__(self, folder, *arguments, command=(sys.executable, "-m", "steelyard"), **settings):
        self.folder = Path(folder)
        self.database_url = settings.get("database_url")
        self.folder.mkdir(parents=True, exist_ok=True)
        environment = {key: value for key, value in os.environ.items() if not key.startswith("STEELYARD_")}
        settings = {"text_encoder": "none"} | settings
        environment |= {f"STEELYARD_{key.upper()}": str(value) for key, value in settings.items() if value}
        with tempfile.NamedTemporaryFile(dir=folder, suffix=".log", delete=False) as log:
            self.log_path = Path(log.name)
            self.popen = subprocess.Popen(
                [*command, *arguments, "--data-dir", self.folder], env=environment, stderr=log, cwd=folder
            )

    def log(self):
        return self.log_path.read_text()

    def events(self, name):
        lines = [line for line in self.log().splitlines() if line.startswith("{") and line.endswith("}")]
        return [entry for entry in map(json.loads, lines) if entry["event"] == name]

    def wait_for(self, event):
        wait_until(lambda: self.events(event) or self.popen.poll() is not None)
        assert self.events(event), self.log()
        return self.events(event)[0]

    def job_processes(self):
        """They are the children of its fork server."""
        try:
            return [job for child in psutil.Process(self.popen.pid).children() for job in child.children()]
        except psutil.NoSuchProcess:
            return []

    def stop(self):
        self.popen.terminate()
        try:
            return self.popen.wait(timeout=40)
        finally:
            self.popen.kill()


class Service:
    def __init__(self, process, key=None):
        self.process = process
        self.url = process.wait_for("listening")["url"]
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=900, trust_env=False)

    def call(self, method, path, **request):
        response = self.http.request(method, path, **request)
        assert response.is_success, response.text
        return response.json()

    def upload(self, data, **options):
        """Store a file's path, its bytes or a list of rows, and return the data set's id."""
        if isinstance(data, str | Path):
            with Path(data).open("rb") as file:
                return self.call("POST", "/v1/datasets", content=file, params=options)["id"]
        body = {"content": data} if isinstance(data, bytes) else {"json": {"rows": data}}
        return self.call("POST", "/v1/datasets", params=options, **body)["id"]

    def submit(self, **body):
        return self.call("POST", "/v1/jobs", json=body)

    def wait(self, job, seconds=880):
        return self.call("GET", f"/v1/jobs/{job['id']}", params={"wait": seconds})

    def run(self, **body):
        job = self.wait(self.submit(**body))
        assert job["status"] == "succeeded", (job["error"], self.process.events("job raised")[-1:])
        return job

    def report(self, job):
        return self.call("GET", f"/v1/jobs/{job['id']}/report")

    def weights(self, job):
        return self.call("GET", f"/v1/weights/{job['weights_id']}/values")

    def predict(self, model_id, rows):
        return self.call("POST", f"/v1/models/{model_id}/predict", json={"rows": rows})


@contextlib.contextmanager
def running_service(folder, *arguments, **settings):
    process = Process(folder, "serve", "--port", "0", *arguments, **settings)
    try:
        service = Service(process, settings.get("api_keys", "").partition(",")[0])
        with service.http:
            yield service
    finally:
        process.stop()


class Receiver(ThreadingHTTPServer):
    """Takes callbacks on loopback. It answers with `statuses` in turn, and then with 204."""

    def __init__(self, *statuses):
        super().__init__(("127.0.0.1", 0), _Recording)
        self.statuses, self.calls, self.retry_after = list(statuses), [], None
        self.url = f"http://127.0.0.1:{self.server_port}/hooks"
        secret = f"whsec_{base64.b64encode(os.urandom(24)).decode()}"
        self.settings = {"callback_urls": self.url, "callback_secret": secret}
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def jobs(self):
        """The bodies so far. The standard's own library checked each signature as it came."""
        return [job for _, _, job in self.calls]


class _Recording(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        job = Webhook(self.server.settings["callback_secret"]).verify(body, dict(self.headers))
        self.server.calls.append((self.path, self.headers["webhook-id"], job))
        self.send_response(self.server.statuses.pop(0) if self.server.statuses else 204)
        self.send_header("Location", "/elsewhere")
        if self.server.retry_after:
            self.send_header("Retry-After", self.server.retry_after)
        self.end_headers()

    def log_message(self, *_):
        pass
