"""A verdict says no more than was compared, and some tables allow none."""

import numpy as np
import pandas as pd
import pytest

import steelyard
from steelyard.core.models.reports.conclusion import conclusion


def people(rows, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"age": rng.choice(list("abc"), rows), "sex": rng.choice(["f", "m"], rows)})
    return table.assign(y=rng.normal(size=rows) + (table.age == "a"))


SAMPLE = people(300, 0)
CELLS = SAMPLE[["age", "sex"]].drop_duplicates().reset_index(drop=True)
COUNTS = np.array([5000, 100, 700, 900, 2000, 1300])


def refusal(job, *tables, **fields):
    with pytest.raises(steelyard.InputError) as error:
        job(*tables, label="y", **fields)
    return error.value


@pytest.mark.parametrize("job", [steelyard.weigh, steelyard.train])
@pytest.mark.parametrize("counts", [COUNTS, COUNTS / COUNTS.sum(), [f"{n / 100}%" for n in COUNTS]])
def test_a_table_of_cells_is_asked_for_its_counts(job, counts):
    error = refusal(job, SAMPLE, CELLS.assign(osob=counts))
    assert error.code == "ambiguous_target" and "'osob'" in str(error)


def test_either_answer_is_taken():
    cells = CELLS.assign(n=COUNTS)
    weights = steelyard.weigh(SAMPLE, cells, label="y", weight_column="n", method="rake").weights
    assert np.average(SAMPLE.sex == "f", weights=weights) == pytest.approx(
        cells.n[cells.sex == "f"].sum() / 1e4
    )
    assert (
        steelyard.weigh(SAMPLE, cells, label="y", ignore=["n"], method="rake").report["target"]["rows"] == 6
    )


@pytest.mark.parametrize("job", [steelyard.weigh, steelyard.train])
@pytest.mark.parametrize("target", [SAMPLE, SAMPLE.sample(frac=1, random_state=0).iloc[:, ::-1]])
def test_one_table_on_both_sides_is_refused(job, target):
    assert refusal(job, SAMPLE, target).code == "same_rows"


def test_the_same_columns_in_other_rows_are_another_table():
    target = SAMPLE.assign(sex=np.roll(SAMPLE.sex, 1))
    assert steelyard.weigh(SAMPLE, target, label="y").report["shift"]["verdict"] == "no_shift"


@pytest.mark.parametrize(
    ("ours", "theirs", "names"),
    [
        ({"site": "Lyon"}, {"site": "Oslo"}, ["site"]),
        ({"height": np.arange(300) % 7}, {"income": np.arange(300) % 40 * 99.5}, ["height", "income"]),
        ({"id": [f"a{n:04}" for n in range(300)]}, {"id": [f"b{n:04}" for n in range(300)]}, []),
    ],
)
def test_a_verdict_names_what_it_compared_and_what_it_could_not(ours, theirs, names):
    report = steelyard.weigh(SAMPLE.assign(**ours), people(300, 1).assign(**theirs), label="y").report
    verdict = conclusion("weights", report)
    assert "No shift was found in age and sex." in verdict.detail
    assert report["shift"].get("not_compared", []) == names and all(name in verdict.detail for name in names)
    assert (verdict.tone, report["trust"]["verdict"]) == (
        ("unsure", "take_care") if names else ("good", "trust")
    )


@pytest.mark.parametrize(
    ("column", "is_named"),
    [("priority", True), ("desk", True), ("day", True), ("row", False), ("paid", False), ("noise", False)],
)
def test_labels_that_were_picked_by_an_ignored_column_are_noticed(column, is_named):
    rng, row = np.random.default_rng(0), np.arange(400)
    extra = {
        "priority": 3 * (row < 60) + rng.normal(size=400),
        "desk": np.where(row < 60, "a", rng.choice(list("abc"), 400)),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.beta(1, 1 + 2 * (row < 60)) * 400, "D"),
        "row": row,
        "paid": (row < 60) * rng.gamma(2, size=400),
        "noise": rng.normal(size=400),
    }
    target = people(400, 1).assign(y=lambda table: table.y.where(row < 60), **{column: extra[column]})
    report = steelyard.train(SAMPLE, target, label="y", ignore=[column]).report
    named = [each["columns"] for each in report["warnings"] if each["code"] == "labels_not_random"]
    assert named == ([[column]] if is_named else [])
