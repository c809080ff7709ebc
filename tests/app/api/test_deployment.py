"""What proxies, monitors and other programs' settings expect of the service."""

import json
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from steelyard.app.api.access import Access
from steelyard.app.api.metrics import read_figures
from steelyard.app.api.problems import explain
from steelyard.app.errors import Forbidden, Unauthenticated
from steelyard.app.settings import Settings
from steelyard.app.store.migrate import opened
from steelyard.app.store.schema import workers
from steelyard.core.threads import allowed_threads

ROOT = Path(__file__).parents[3]


def test_a_page_is_known_behind_a_proxy_that_drops_the_port():
    def admit(origin, **more):
        headers = {"host": "localhost", "origin": origin, **more}
        given = {name.replace("_", "-").encode(): value.encode() for name, value in headers.items()}
        return Access(Settings()).admit("POST", "/v1/jobs", given)

    assert admit("https://localhost:8443", sec_fetch_site="same-origin")
    assert admit("http://localhost:8080", x_requested_with="fetch")
    for origin, more in [
        ("http://localhost:9999", {}),
        ("http://localhost:9999", {"sec_fetch_site": "same-site"}),
        ("http://other.example:8080", {"x_requested_with": "fetch"}),
    ]:
        with pytest.raises(Forbidden):
            admit(origin, **more)


def test_a_redirect_names_no_scheme_or_host(service):
    response = service.http.post("/v1/jobs/?a=b", json={})
    assert (response.status_code, response.headers["location"]) == (307, "/v1/jobs?a=b")


def test_a_refusal_offers_both_schemes():
    challenges = explain(Unauthenticated("No key.")).headers.getlist("www-authenticate")
    assert challenges == ['Basic realm="Steelyard"', 'Bearer realm="Steelyard"']


def test_a_worker_that_stopped_beating_is_not_counted(database_url, tmp_path):
    with opened(database_url or f"sqlite:///{tmp_path}/test.db") as database:
        database.upsert(workers, id="killed", beat=database.now_ns() - 101 * 10**9)
        assert read_figures(database, 100).workers == 0
        database.upsert(workers, id="live", beat=database.now_ns())
        assert read_figures(database, 100).workers == 1


def test_openmps_list_of_threads_is_understood(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "5,2")
    assert Settings().threads_per_job == allowed_threads() == 5
    monkeypatch.setenv("OMP_NUM_THREADS", "0")
    assert Settings().job_threads is None
    monkeypatch.setenv("STEELYARD_JOB_THREADS", "3")
    assert Settings().threads_per_job == 3


def test_the_images_health_check_uses_no_proxy(service):
    _, *arguments = json.loads(re.search(r"HEALTHCHECK .* CMD (.*)", (ROOT / "Dockerfile").read_text())[1])
    command = [sys.executable, *(one.replace("http://127.0.0.1:8000", service.url) for one in arguments)]
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        subprocess.run(
            command, env={"http_proxy": f"http://127.0.0.1:{refusing.getsockname()[1]}"}, check=True
        )


def test_the_compose_files_workers_are_capped_and_keep_the_encoder_in_a_folder_of_their_own():
    compose = yaml.safe_load((ROOT / "docker-compose.yml").read_text())
    worker = compose["services"]["worker"]
    [folder] = [one.partition(":")[2] for one in worker["volumes"] if one.startswith("encoders:")]
    assert worker["mem_limit"] and "encoders" in compose["volumes"]
    assert f"mkdir -p {folder}" in (ROOT / "Dockerfile").read_text()
