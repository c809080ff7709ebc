"""Requests generated from the OpenAPI document get no server error, and answers that match it."""

import io
import os
import subprocess
import sys

import pandas as pd
import schemathesis
from hypothesis import given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.tables import customers, quick_job

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 3))


def test_generated_requests(service):
    document = schemathesis.openapi.from_url(f"{service.url}/openapi.json")
    job = service.run(**quick_job(service), learner="tree")
    real = {"datasets": job["request"]["target"], "jobs": job["id"], "models": job["model_id"]}
    operations = [result.ok() for result in document.get_all_operations()]
    assert len(operations) > 25
    for operation in sorted(operations, key=lambda operation: operation.method == "delete"):
        strategy = operation.as_strategy()
        if operation.method in ("post", "put"):
            strategy |= operation.as_strategy(generation_mode=schemathesis.GenerationMode.NEGATIVE)

        @given(strategy, st.booleans())
        @settings(max_examples=EXAMPLES)
        def check(case, use_real_id):
            # A generated id never exists, so it alone would reach nothing but the 404.
            if use_real_id and (found := [real[name] for name in real if f"/{name}/{{id}}" in case.path]):
                case.path_parameters = {"id": found[0]}
            case.call_and_validate(checks=CHECKS, timeout=60)

        check()


def test_schemas_keep_the_names_that_generated_clients_use(service):
    schemas = service.call("GET", "/openapi.json")["components"]["schemas"]
    for name in ("AliasStep", "Dataset", "Job", "Notice", "Predictions", "Reason"):
        assert schemas[name]["title"] == name
    assert "Page_Job_" in schemas


def test_a_generated_client_does_the_main_job(service, tmp_path, monkeypatch):
    (tmp_path / "config.yml").write_text("post_hooks: []")
    options = f"--meta none --fail-on-warning --config config.yml --output-path made --url {service.url}"
    command = [sys.executable, "-m", "openapi_python_client", "generate", *f"{options}/openapi.json".split()]
    generated = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert generated.returncode == 0, generated.stdout + generated.stderr
    monkeypatch.syspath_prepend(tmp_path)
    from made import Client, models, types
    from made.api.datasets import upload_dataset
    from made.api.jobs import get_job, get_report, submit_job
    from made.api.models import predict

    def upload(rows):
        file = types.File(io.BytesIO(pd.DataFrame(rows).to_csv(index=False).encode()), "rows.csv")
        return upload_dataset.sync(client=client, body=models.UploadDatasetFilesBody(file)).id

    with Client(service.url) as client:
        source, target = upload(customers(200)), upload(customers(60, 0.5, seed=1))
        body = models.TrainJob(kind="train", source=source, target=target, label="churn")
        job = get_job.sync(submit_job.sync(client=client, body=body).id, client=client, wait=600)
        report = get_report.sync(job.id, client=client)
        assert isinstance(report, models.TrainReport)
        assert report.transfer.verdict == service.report({"id": job.id})["transfer"]["verdict"]
        answer = predict.sync(job.model_id, client=client, body=models.Selection(target))
        assert answer.predictions == service.predict(job.model_id, customers(60, 0.5, seed=1))["predictions"]
