"""Answers that the real service gives only under load or in an outage, from a scripted one."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from steelyard import Client, Job, ServiceError, SteelyardError, Unreachable

DATASET = "ds_" + "0" * 24
JOB = dict.fromkeys(Job.__annotations__) | {"id": "job_1", "status": "queued", "added_later": 1}
FULL = 429, {"code": "queue_full", "detail": "Full."}
HANG_UP = None, None


class Scripted(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(self)
        status, body = self.server.answers.pop(0)
        if status:
            self.send_response(status)
            self.send_header("Retry-After", self.server.retry_after)
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Scripted) as server:
        server.requests, server.retry_after = [], "0"
        monkeypatch.setenv("STEELYARD_URL", f"http://127.0.0.1:{server.server_port}/under/")
        monkeypatch.setenv("STEELYARD_API_KEY", "secret\n")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def client(server):
    with Client() as client:
        yield client


def test_a_full_queue_is_asked_again_with_one_key(server, client):
    server.answers = [FULL, FULL, (202, JOB), (202, JOB)]
    for _ in range(2):
        assert client.submit("weights", source=DATASET, target=DATASET).id == "job_1"
    *repeats, other = (request.headers["Idempotency-Key"] for request in server.requests)
    assert repeats == [repeats[0]] * 3
    assert other != repeats[0]
    assert {(one.path, one.headers["Authorization"]) for one in server.requests} == {
        ("/under/v1/jobs", "Bearer secret")
    }


def test_patience_has_an_end_and_an_upload_is_sent_once(server, client):
    server.answers = [FULL, FULL]
    with pytest.raises(ServiceError):
        client.upload(b"a\n1\n")
    server.retry_after = "3600"
    with pytest.raises(ServiceError) as caught:
        client.submit("weights", source=DATASET, target=DATASET)
    assert (caught.value.code, len(server.requests)) == ("queue_full", 2)


def test_a_wait_outlasts_a_restart(server, client):
    server.answers = [(200, JOB), HANG_UP, (503, b""), (200, JOB | {"status": "succeeded"})]
    assert client.wait("job_1").status == "succeeded"


def test_lists_follow_the_cursor(server, client):
    server.answers = [(200, {"items": [JOB], "next_cursor": cursor}) for cursor in ("job_1", None)]
    assert len(list(client.jobs("queued"))) == 2
    assert server.requests[1].path.endswith("?status=queued&cursor=job_1")


@pytest.mark.parametrize("answer", [(200, b"<html>"), (502, b"<html>"), (404, []), (302, b"")])
def test_an_answer_from_something_else(server, client, answer):
    server.answers = [answer]
    with pytest.raises(ServiceError) as caught:
        client.job("job_1")
    assert (caught.value.code, caught.value.status) == ("unexpected_answer", answer[0])


def test_no_answer_names_the_address_but_no_password():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        with Client(f"http://me:secret@{address}") as client, pytest.raises(Unreachable) as caught:
            client.wait("job_1")
    assert f"http://{address}" in str(caught.value)


@pytest.mark.parametrize(
    "url", [None, "localhost:8000", "ftp://localhost", "http://", "http://localhost:port"]
)
def test_no_address_is_guessed(url, monkeypatch):
    monkeypatch.delenv("STEELYARD_URL", raising=False)
    with pytest.raises(SteelyardError) as caught:
        Client(url)
    assert caught.value.code == "bad_url"
