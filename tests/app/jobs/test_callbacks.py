import socket
import time
from email.utils import formatdate

import pytest
from pydantic import ValidationError

from steelyard.app.jobs.callbacks import allowed_url, send
from steelyard.app.jobs.queue import FOR_ONE_RECEIVER
from steelyard.app.settings import Settings
from steelyard.app.store import callbacks, jobs
from steelyard.app.store.migrate import opened
from steelyard.core.errors import InputError
from tests.service import Receiver, running_service, wait_until

SETTINGS = {"callback_urls": "https://a.example/hooks, http://b.example:81", "callback_secret": "words"}


@pytest.mark.parametrize(
    "url", ["https://a.example/hooks", "https://A.example:443/hooks/a%20b?id=..", "http://b.example:81/x"]
)
def test_an_address_under_the_operators_is_allowed(url):
    assert allowed_url(url, Settings(**SETTINGS)).host in ("a.example", "b.example")


@pytest.mark.parametrize(
    "url",
    [
        "http://a.example/hooks",
        "https://a.example/hooks2",
        "https://a.example/hooks/../admin",
        "https://a.example/hooks/%2e%2e/admin",
        "https://a.example/hooks/%252e%252e/admin",
        "https://a.example/hooks/..;/admin",
        "https://a.example/hooks/..\\admin",
        "https://a.example.c.example/hooks",
        "https://a.example@c.example/hooks",
        "https://user@a.example/hooks",
        "http://b.example:810/",
        "http://b.example:port/",
        "",
    ],
)
def test_any_other_is_refused(url):
    with pytest.raises(InputError):
        allowed_url(url, Settings(**SETTINGS))


def test_none_is_allowed_by_default_and_none_is_unsigned(service):
    body = {"kind": "train", "source": "a", "target": "b", "callback_url": f"{service.url}/health"}
    assert service.http.post("/v1/jobs", json=body).json()["code"] == "callback_not_allowed"
    with pytest.raises(ValidationError, match="callback_secret"):
        Settings(callback_urls="https://a.example")


def test_a_callback_is_tried_until_it_arrives(tmp_path, database_url, monkeypatch):
    assert callbacks.RETRY_SECONDS[0] < 60
    monkeypatch.setattr(callbacks, "RETRY_SECONDS", (0, 0))
    with Receiver(500, 307) as receiver, opened(database_url or f"sqlite:///{tmp_path}/test.db") as database:
        job_id = jobs.add(database, {"callback_url": receiver.url}, [], None, 1, lambda *_: None)
        jobs.cancel(database, job_id)
        jobs.delete(database, job_id)
        for expected in ([job_id], [job_id], [job_id], []):
            queued = []
            for _ in range(2):
                callbacks.queue_due(database, lambda _, due, __, queued=queued: queued.append(due))
            assert queued == expected
            send(Settings(**receiver.settings), database, job_id)
    assert [(path, id_, job["status"]) for path, id_, job in receiver.calls] == 3 * [
        ("/hooks", f"msg_{job_id}", "cancelled")
    ]


def owe(database, url):
    job_id = jobs.add(database, {"callback_url": url}, [], None, 1, lambda *_: None)
    jobs.cancel(database, job_id)
    return job_id


@pytest.fixture
def database(tmp_path, database_url):
    with opened(database_url or f"sqlite:///{tmp_path}/steelyard.db") as database:
        yield database


def test_a_receiver_may_ask_for_time_or_say_that_it_is_gone(database):
    with Receiver(429, 503, 503, 410) as receiver:
        job_id = owe(database, receiver.url)
        for said, seconds in ("900", 900), (formatdate(time.time() + 5000, usegmt=True), 5000), ("soon", 120):
            receiver.retry_after = said
            send(Settings(**receiver.settings), database, job_id)
            assert callbacks.owed(database, job_id).due_at - time.time() == pytest.approx(seconds, abs=60)
        send(Settings(**receiver.settings), database, job_id)
    assert callbacks.owed(database, job_id) is None


@pytest.mark.parametrize("receivers", ["c2VjcmV0IHdvcmRz", b"c2VjcmV0IHdvcmRz"])
def test_a_secret_without_its_prefix_checks_as_base64_and_as_bytes(database, receivers):
    with Receiver() as receiver:
        receiver.settings["callback_secret"] = receivers
        settings = Settings(callback_urls=receiver.url, callback_secret="c2VjcmV0IHdvcmRz")
        send(settings, database, job_id := owe(database, receiver.url))
    assert [job["id"] for job in receiver.jobs()] == [job_id]


@pytest.mark.slow
def test_a_silent_receiver_delays_no_other(database, database_url, tmp_path):
    with Receiver() as receiver, socket.create_server(("127.0.0.1", 0), backlog=99) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/hooks"
        for number in range(2 * FOR_ONE_RECEIVER):
            owe(database, f"{url}?run={number}")
        settings = receiver.settings | {"callback_urls": f"{receiver.url},{url}"}
        with running_service(tmp_path, database_url=database_url, **settings) as service:
            silent.settimeout(120)
            held = [silent.accept()[0] for _ in range(FOR_ONE_RECEIVER)]
            owe(database, receiver.url)
            wait_until(receiver.jobs)
            assert not service.process.events("callback failed")
            for connection in *held, silent:
                connection.close()
