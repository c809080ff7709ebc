"""Notes beside tables, the counters of each alias, and the options of the calls on rows."""

import io
import json

import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from steelyard.app.api.answers import MOST_CHARACTERS, notes_header
from steelyard.app.api.streaming import HELD_BYTES
from steelyard.core.errors import Notice
from tests.tables import customers, quick_job

CSV, PARQUET = {"Accept": "text/csv"}, {"Accept": "application/vnd.apache.parquet"}


@pytest.fixture(scope="module")
def route(service):
    service.call("PUT", "/v1/aliases/noted", json={"model": service.run(**quick_job(service))["model_id"]})
    return "/v1/models/noted"


def counts(service):
    families = text_string_to_metric_families(service.http.get("/metrics").text)
    found = {s.name: s.value for one in families for s in one.samples if s.labels == {"alias": "noted"}}
    names = ("predicted_rows", "unseen_values", "out_of_range_values")
    return pd.Series([found.get(f"steelyard_{name}_total", 0) for name in names])


@pytest.mark.parametrize("accept", [CSV, PARQUET])
def test_notes_go_beside_a_table_and_are_counted(service, route, accept):
    rows = customers(6)
    assert (
        "steelyard-notes"
        not in service.http.post(f"{route}/predict", json={"rows": rows}, headers=accept).headers
    )
    rows = (
        [row | {"plan": "gold"} for row in rows[:2]] + [row | {"age": 4000} for row in rows[2:5]] + rows[5:]
    )
    notes, before = service.predict("noted", rows)["notes"], counts(service)
    assert {note["code"] for note in notes} == {"unseen_values", "out_of_range"}
    for body in ({"json": {"rows": rows}}, {"content": pd.DataFrame(rows).to_csv(index=False)}):
        answer = service.http.post(f"{route}/predict", headers=accept, **body)
        assert json.loads(answer.headers["steelyard-notes"]) == notes
    assert list(counts(service) - before) == [12, 4, 6]


def test_the_header_of_a_long_answer_covers_its_last_row(service, route):
    rows, before = (
        pd.DataFrame({"age": 41.3, "spend": 50.0, "plan": ["plus"] * 150_000 + ["gold"]}),
        counts(service),
    )
    answer = service.http.post(f"{route}/predict", content=rows.to_parquet(), headers=CSV)
    assert len(answer.content) > 1.4 * HELD_BYTES
    assert [note["columns"] for note in json.loads(answer.headers["steelyard-notes"])] == [["plan"]]
    assert list(counts(service) - before) == [len(rows), 1, 0]


@given(st.lists(st.text(), max_size=20))
@example(["\r\nSet-Cookie: a=b\x7f", *["名" * 500] * 2000])
def test_any_names_make_one_short_line_of_ascii(names):
    notes = [Notice(code, ", ".join(names[:8]), names) for code in ("a", "b")]
    [text] = notes_header(notes).values()
    assert text.isascii() and text.isprintable() and len(text) <= MOST_CHARACTERS
    assert [note["code"] for note in json.loads(text)] == ["a", "b"]


def test_options_may_come_in_a_form(service, route):
    file = pd.DataFrame(customers(3)).assign(ref=["007", "1.10", "9"]).to_csv(index=False)
    form = {"files": {"file": file.encode()}, "data": {"id_column": "ref", "explain": "1"}}
    answer = service.call("POST", f"{route}/predict", **form)
    assert (answer["ids"], len(answer["reasons"][2])) == (["007", "1.10", "9"], 1)
    table = pd.read_parquet(
        io.BytesIO(service.http.post(f"{route}/predict", headers=PARQUET, **form).content)
    )
    assert (list(table["ref"]), list(table["base"])) == (answer["ids"], answer["base"])


def test_reasons_of_many_batches_keep_their_rows(service, route):
    rows = [row | {"ref": n} for n, row in enumerate(customers(170))]
    many, last = (
        service.call("POST", f"{route}/predict?explain=2&id_column=ref", json={"rows": part})
        for part in (rows, rows[-1:])
    )
    assert (many["ids"], len(many["base"])) == (list(range(170)), 170)
    assert many["reasons"][-1] == [pytest.approx(reason, abs=1e-6) for reason in last["reasons"][0]]


@pytest.mark.parametrize(
    ("call", "status", "code"),
    [
        ("predict?interval=0.9", 422, "no_intervals"),
        ("predict?explain=0", 422, "invalid_request"),
        ("predict?id_column=absent", 422, "missing_column"),
        ("evaluate?against=absent", 404, "not_found"),
        ("evaluate?against=", 422, "invalid_request"),
        ("drift?against=noted", 422, "unknown_option"),
    ],
)
def test_refusals(service, route, call, status, code):
    answer = service.http.post(f"{route}/{call}", json={"rows": customers(30)})
    assert (answer.status_code, answer.json()["code"]) == (status, code)


def test_drift_names_a_missing_column(service, route):
    rows = [{name: value for name, value in row.items() if name != "age"} for row in customers(30)]
    answer = service.http.post(f"{route}/drift", json={"dataset": service.upload(rows)})
    assert (answer.status_code, answer.json()["code"]) == (422, "missing_column")
    assert "'age'" in answer.json()["detail"]


def test_options_in_the_wrong_place_are_refused_with_the_right_one(service, route):
    few, stored = {"rows": customers(2)}, {"dataset": service.upload(customers(2))}
    for query, body, words in [
        *(("", rows | {"explain": 1}, "?explain=") for rows in (few, stored, {"rows": customers(2000)})),
        *(("?intervals=.9", rows, "id_column, interval, explain") for rows in (few, stored)),
        *(("?format=csv", rows, "Accept: text/csv") for rows in (few, stored)),
        ("", stored | {"intervals": 0.9}, "intervals: Extra"),
    ]:
        answer = service.http.post(f"{route}/predict{query}", json=body)
        assert answer.status_code == 422
        assert words in answer.json()["detail"]


def test_no_other_column_gets_an_upload_for_a_model_refused(service, route):
    others = {"stray": [*"12345678", "x"], "when": "03/04/2024", "size": 7}
    file = pd.DataFrame(customers(9)).assign(**others).to_csv(index=False)
    assert service.http.post("/v1/datasets", content=file).status_code == 422
    columns = service.http.post("/v1/datasets?model=noted", content=file).json()["columns"]
    types = {column["name"]: column["type"] for column in columns}
    assert [types[name] for name in ("age", *others)] == ["number", "category", "category", "number"]


@pytest.mark.parametrize("call", ["predict", "evaluate", "drift"])
def test_an_answer_names_the_model_behind_the_alias(service, route, call):
    answer = service.http.post(f"{route}/{call}", json={"rows": customers(40)})
    assert answer.headers["steelyard-model"] == service.call("GET", "/v1/aliases/noted")["model"]


def test_a_bad_alias_is_told_the_rule_in_words(service, route):
    answer = service.http.put("/v1/aliases/my model", json={"model": "noted"})
    assert (answer.status_code, answer.json()["code"]) == (422, "invalid_request")
    assert "'my model' cannot be an alias. Use up to 100 letters" in answer.json()["detail"]
