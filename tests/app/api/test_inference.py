import json
import struct

import numpy as np
import pytest

from tests.tables import customers, quick_job

ROWS = customers(4, seed=7)
DATATYPES = {"age": "FP64", "spend": "FP64", "plan": "BYTES"}


@pytest.fixture(scope="module")
def model(service):
    model_id = service.run(**quick_job(service))["model_id"]
    service.call("PUT", "/v1/aliases/by-protocol", json={"model": model_id})
    return model_id


def tensors(rows, datatypes=DATATYPES):
    return [
        {"name": name, "shape": [len(rows)], "datatype": datatype, "data": [row[name] for row in rows]}
        for name, datatype in datatypes.items()
    ]


def infer(service, name, inputs, **more):
    # The standard library writes NaN as Triton's client does.
    return service.http.post(f"/v2/models/{name}/infer", content=json.dumps({"inputs": inputs, **more}))


def outputs(response):
    assert response.status_code == 200, response.text
    return {output["name"]: output["data"] for output in response.json()["outputs"]}


def expected(service, model, rows):
    answer = service.predict(model, rows)
    left, stayed = map(list, zip(*answer["probabilities"], strict=True))
    return {"prediction": answer["predictions"], "probability_left": left, "probability_stayed": stayed}


def test_health_and_metadata(service, model):
    assert service.call("GET", "/v2")["name"] == "steelyard"
    assert service.call("GET", "/v2/health/live") == {"live": True}
    assert service.call("GET", "/v2/health/ready")["ready"]
    assert service.call("GET", "/v2/models/by-protocol/ready") == {"name": "by-protocol", "ready": True}
    metadata = service.call("GET", f"/v2/models/{model}")
    assert {one["name"]: one["datatype"] for one in metadata["inputs"]} == DATATYPES
    answered = infer(service, model, tensors(ROWS)).json()["outputs"]
    assert metadata["outputs"] == [
        {"name": o["name"], "datatype": o["datatype"], "shape": [-1]} for o in answered
    ]
    assert [one["datatype"] for one in answered] == ["BYTES", "FP64", "FP64"]


@pytest.mark.parametrize("count", [1, 5000])
def test_infer_answers_as_predict_does(service, model, count):
    rows = customers(count, seed=3)
    response = infer(service, "by-protocol", tensors(rows)[::-1], id="42")
    assert outputs(response) == expected(service, model, rows)
    answer = response.json()
    assert (answer["id"], answer["model_name"], answer["parameters"]) == (
        "42",
        "by-protocol",
        {"model_id": model},
    )


def test_columns_may_be_nested_and_have_gaps(service, model):
    age, spend, plan = tensors(ROWS[:2])
    inputs = [age | {"shape": [2, 1], "data": [[30], [float("nan")]]}, spend | {"data": [None, 5]}, plan]
    rows = [ROWS[0] | {"age": 30, "spend": None}, ROWS[1] | {"age": None, "spend": 5}]
    found = outputs(infer(service, model, inputs, outputs=[{"name": "probability_left"}]))
    assert found == {"probability_left": expected(service, model, rows)["probability_left"]}


def test_binary_inputs(service, model):
    def send(*parts):
        inputs = [
            {"name": name, "shape": [2], "datatype": datatype, "parameters": {"binary_data_size": len(part)}}
            for name, datatype, part in zip(DATATYPES, ["INT16", "FP32", "BYTES"], parts, strict=True)
        ]
        start = json.dumps({"inputs": inputs}).encode()
        headers = {"Inference-Header-Content-Length": str(len(start))}
        return service.http.post(
            f"/v2/models/{model}/infer", content=start + b"".join(parts), headers=headers
        )

    ages, spends, plans = (
        struct.pack("<2h", 30, 61),
        struct.pack("<2f", 40.5, 70),
        b"\4\0\0\0plus\5\0\0\0basic",
    )
    rows = [{"age": 30, "spend": 40.5, "plan": "plus"}, {"age": 61, "spend": 70, "plan": "basic"}]
    assert outputs(send(ages, spends, plans)) == expected(service, model, rows)
    for parts in [
        (ages[:3], spends, plans),
        (ages, spends, plans[:-1]),
        (ages, spends, plans[:-1] + b"\xff"),
    ]:
        assert send(*parts).json()["code"] == "bad_tensor"


def test_a_quantity_is_one_output(service):
    job = service.run(**quick_job(service) | {"label": "spend", "ignore": ["churn"]})
    response = infer(service, job["model_id"], tensors(ROWS, {"age": "FP64", "plan": "BYTES"}))
    assert outputs(response) == {"prediction": service.predict(job["model_id"], ROWS)["predictions"]}
    metadata = service.call("GET", f"/v2/models/{job['model_id']}")
    assert metadata["outputs"] == [{"name": "prediction", "datatype": "FP64", "shape": [-1]}]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"name": "other"}, "age"),
        ({"name": "spend"}, "Two inputs"),
        ({"shape": [2, 2]}, "shape [2, 2]"),
        ({"data": [1, 2, 3]}, "3 values"),
        ({"data": None}, "0 values"),
        ({"data": [1, 2, 3, "old"]}, "old"),
        ({"data": [1, 2, 3, {"a": 1}]}, "age"),
        ({"datatype": "FP8"}, "datatype"),
    ],
)
def test_a_faulty_input_is_named(service, model, change, named):
    age, *others = tensors(ROWS)
    response = infer(service, model, [age | change, *others])
    assert response.status_code == 422
    assert named in response.json()["error"]


def test_every_refusal_has_the_protocols_shape(service, model):
    for status, response in [
        (404, service.http.get("/v2/models/absent")),
        (404, service.http.get("/v2/models/absent/ready")),
        (404, service.http.get(f"/v2/models/{model}/versions/1")),
        (405, service.http.get(f"/v2/models/{model}/infer")),
        (403, service.http.get("/v2", headers={"Origin": "null"})),
        (422, service.http.post(f"/v2/models/{model}/infer", content=b"{")),
        (422, infer(service, model, [])),
        (422, infer(service, model, tensors([]))),
        (422, infer(service, model, tensors(ROWS), outputs=[{"name": "odds"}])),
    ]:
        assert (response.status_code, response.headers["content-type"]) == (status, "application/json")
        assert set(response.json()) == {"error", "code"}
        assert response.headers["x-request-id"]


def test_a_vector_column_is_a_tensor_of_rows_by_its_length(service):
    photos = np.random.default_rng(0).normal(size=(60, 3)).astype("<f4")
    rows = [{"photo": photo.tolist(), "y": float(photo[0])} for photo in photos]
    table = service.upload(rows)
    model = service.run(kind="train", source=table, target=table, label="y", method="source_only")["model_id"]
    path, tensor = f"/v2/models/{model}/infer", {"name": "photo", "shape": [2, 3], "datatype": "FP32"}
    head = json.dumps({"inputs": [tensor | {"parameters": {"binary_data_size": 24}}]}).encode()
    for request in [
        {"json": {"inputs": [tensor | {"data": photos[:2].tolist()}]}},
        {"json": {"inputs": [tensor | {"data": photos[:2].ravel().tolist()}]}},
        {
            "content": head + photos[:2].tobytes(),
            "headers": {"Inference-Header-Content-Length": str(len(head))},
        },
    ]:
        [output] = service.call("POST", path, **request)["outputs"]
        assert output["data"] == pytest.approx(service.predict(model, rows[:2])["predictions"], abs=1e-5)
    for shape, count, code in (
        ([2, 3], 5, "bad_tensor"),
        ([2, 0], 0, "bad_tensor"),
        ([2, 4], 8, "vector_length"),
    ):
        body = {"inputs": [tensor | {"shape": shape, "data": count * [1]}]}
        assert service.http.post(path, json=body).json()["code"] == code
