import socket
import tempfile
from pathlib import Path

import httpx
import pytest

from steelyard.app.api.requests.bodies import SPOOL_PREFIX
from tests.service import Process, running_service, wait_until
from tests.tables import customers, quick_job

FULL, SECOND, PREDICT = "full-secret", "second-secret", "predict-secret"


@pytest.fixture(scope="module")
def guarded(tmp_path_factory, postgres):
    settings = {
        "api_keys": f"{FULL}, {SECOND}",
        "predict_keys": PREDICT,
        "database_url": postgres and postgres.new_database(),
    }
    limits = {"max_upload_mb": 1, "max_prediction_rows": 50}
    with running_service(tmp_path_factory.mktemp("guarded"), **settings, **limits) as service:
        yield service


@pytest.fixture(scope="module")
def job(guarded):
    return guarded.run(**quick_job(guarded))


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def test_without_keys_only_loopback_is_served(service, tmp_path):
    assert service.http.get("/v1/jobs", headers={"Host": "localhost:1"}).status_code == 200
    assert service.http.get("/v1/jobs", headers={"Origin": service.url}).status_code == 200
    for name, value in [
        ("Host", "steelyard.example"),
        ("Host", "127.0.0.1.example"),
        ("Origin", "https://steelyard.example"),
        ("Origin", "null"),
    ]:
        assert service.http.get("/v1/jobs", headers={name: value}).json()["code"] == f"foreign_{name.lower()}"
    assert service.http.get("/v1/jobs", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 200
    assert service.http.post("/v1/jobs", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
    refused = Process(tmp_path, "serve", "--host", "0.0.0.0", "--port", "0")
    assert refused.popen.wait(timeout=60) == 1
    assert "STEELYARD_API_KEYS" in refused.log()


def test_keys_are_needed_for_all_but_health(guarded):
    with httpx.Client(base_url=guarded.url, trust_env=False) as stranger:
        assert [stranger.get(path).status_code for path in ("/health", "/ready")] == [200, 200]
        for path in ("/", "/v1/jobs", "/metrics", "/openapi.json", "/nowhere"):
            for headers in ({}, bearer("wrong"), bearer(FULL[:-1]), {"Authorization": "Basic !"}):
                response = stranger.get(path, headers=headers)
                assert (response.status_code, response.headers["www-authenticate"][:5]) == (401, "Basic")
        assert stranger.get("/v1/jobs", headers=bearer(SECOND)).status_code == 200
        assert stranger.get("/v1/jobs", auth=("anyone", FULL)).status_code == 200
        foreign = {"Origin": "https://steelyard.example"}
        assert stranger.post("/v1/jobs", auth=("anyone", FULL), headers=foreign).status_code == 403


def test_a_predict_key_only_predicts(guarded, job):
    model, source = f"/v1/models/{job['model_id']}", job["request"]["source"]

    def status(method, path, body=None):
        return guarded.http.request(method, path, json=body, headers=bearer(PREDICT)).status_code

    assert status("POST", f"{model}/predict", {"rows": customers(1)}) == 200
    assert status("POST", f"{model}/predict", {"dataset": source}) == 403
    assert status("GET", "/") == status("GET", f"/datasets/{source}") == 403
    assert status("DELETE", model) == status("GET", f"{model}/content") == 403
    assert (
        status("GET", f"/v1/datasets/{source}/content") == status("POST", "/v1/jobs", job["request"]) == 403
    )


def test_logs_hold_ids_but_no_keys_or_rows(guarded, job):
    rows = [{**customers(1)[0], "age": "private words"}]
    response = guarded.http.post(f"/v1/models/{job['model_id']}/predict", json={"rows": rows})
    assert response.status_code == 422
    wait_until(lambda: response.headers["x-request-id"] in guarded.process.log())
    assert guarded.process.events("job started")[0]["job_id"] == job["id"]
    assert not any(secret in guarded.process.log() for secret in (FULL, SECOND, PREDICT, "private words"))


def test_limits_refuse_before_anything_is_stored(guarded, job):
    before = guarded.call("GET", "/v1/datasets")
    big = b"x,y\n" + b"1,2\n" * 300_000
    for body in ({"content": big}, {"content": iter([big])}, {"files": {"file": big}}):
        response = guarded.http.post("/v1/datasets", **body)
        assert (response.status_code, response.json()["code"]) == (413, "body_too_large")
    assert guarded.call("GET", "/v1/datasets") == before
    for body in ({"rows": customers(51)}, {"rows": customers(2000)}, {"dataset": job["request"]["source"]}):
        assert guarded.http.post(f"/v1/models/{job['model_id']}/predict", json=body).status_code == 413


def test_an_interrupted_upload_leaves_nothing(service):
    def spools():
        return list(Path(tempfile.gettempdir()).glob(f"{SPOOL_PREFIX}{service.process.popen.pid}-*"))

    before = service.call("GET", "/v1/datasets")
    with socket.create_connection(("127.0.0.1", httpx.URL(service.url).port)) as connection:
        connection.sendall(
            b"POST /v1/datasets HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999\r\n\r\nx,y\n1,2\n"
        )
        wait_until(spools)
    wait_until(lambda: not spools())
    assert service.call("GET", "/v1/datasets") == before
