"""What would take a request long to find is found by the job, with the same code."""

import numpy as np
import pandas as pd

from steelyard.core.align.aligned import CHECKED_CELLS


def test_many_margins_are_solved_by_the_job_and_still_checked_at_submission(service):
    source = service.upload([{"a": f"v{n % 200}", "b": f"v{n % 200}"} for n in range(600)])
    even = {f"v{n}": 100 for n in range(200)}
    body = {"kind": "weights", "source": source, "margins": {"a": even, "b": even | {"v0": 900}}}
    assert service.wait(service.submit(**body))["error"]["code"] == "margins_not_met"
    body["margins"]["b"]["absent"] = 5
    assert service.http.post("/v1/jobs", json=body).status_code == 422


def test_a_large_target_is_stacked_by_the_job_and_its_names_are_still_checked_at_submission(service):
    def upload(rows, **more):
        columns = {"id": np.arange(rows)} | {f"x{n}": np.arange(rows) % 7 for n in range(40)}
        return service.upload(pd.DataFrame(columns | more).to_parquet())

    stray = service.upload([{"id": -1, "y": 1}])
    body = {"kind": "train", "source": upload(40, y=20 * [0, 1]), "label": "y", "id_column": "id"}
    small, large = (body | {"target": [upload(rows), stray]} for rows in (50, CHECKED_CELLS // 40))
    assert service.http.post("/v1/jobs", json=small).json()["code"] == "unmatched_label"
    for kind in "train", "suggest":
        assert service.wait(service.submit(**large | {"kind": kind}))["error"]["code"] == "unmatched_label"
    assert service.http.post("/v1/jobs", json=large | {"label": "absent"}).status_code == 422
