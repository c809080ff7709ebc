"""Requests generated from the OpenAPI document get no server error, and answers that match it."""

import os

import schemathesis
from hypothesis import given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.tables import quick_job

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
