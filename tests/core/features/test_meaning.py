"""What columns mean, from raw tables to a model's answers."""

import numpy as np
import pandas as pd
import pytest

import steelyard
from steelyard.core import storable
from steelyard.core.align.label import Label
from steelyard.core.align.reconcile import reconcile
from steelyard.core.errors import InputError
from steelyard.core.screen.codes import as_codes
from steelyard.core.tables.frames import as_table
from steelyard.core.tables.options import ReadOptions
from steelyard.core.tables.typing.field import Field


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def table(options=None, **columns):
    return as_table(pd.DataFrame(columns), ReadOptions(**options or {}))


def train(source, target):
    model = steelyard.train(source, target, label="y", method="pooled", params={"learner": "linear"})
    return storable.from_bytes(storable.to_bytes(model))


def predicted(model, rows):
    return model.predict(rows).output.ravel()


def test_scattered_codes_are_no_quantity(rng):
    with pytest.raises(InputError) as refusal:
        Label.fit("y", {"source": table(y=rng.choice(rng.choice(900, 25, False) + 100, 600))}, None)
    assert refusal.value.code == "ambiguous_task"


def test_the_other_columns_show_that_a_label_from_0_to_29_has_no_order(rng):
    y = rng.integers(30, size=600)
    rows = pd.DataFrame(rng.normal(size=(30, 3))[y] + rng.normal(size=(600, 3)), columns=[*"abc"]).assign(y=y)
    with pytest.raises(InputError) as refusal:
        train(rows[:500], rows[500:])
    assert refusal.value.code == "ambiguous_task"


def quantities(rng, rows):
    return {
        "ages": rng.integers(18, 90, rows),
        "counts": rng.negative_binomial(1, 0.05, rows),
        "long tail": rng.pareto(0.8, rows).astype(int),
        "mostly zero": rng.integers(3000, size=rows) * (rng.random(rows) < 0.05),
        "minutes": 15 * rng.integers(1, 40, rows),
        "prices": rng.choice(10 * rng.choice(300, 30, False) + 9, rows),
        "days": rng.choice([1, 2, 3, 7, 14, 21, 28, 56, 91, 182, 364, 728], rows),
        "pasted thrice": np.tile(rng.integers(10**5, size=rows // 3), 3),
    }


@pytest.mark.parametrize("rows", [300, 6000])
def test_counts_ages_and_prices_are_quantities(rng, rows):
    for name, values in quantities(rng, rows).items():
        task = "regression" if len(set(values)) <= 20 else None
        assert Label.fit("y", {"source": table(y=values)}, task)[0].task == "regression", name
        for y in None, rng.normal(size=rows), np.log1p(values) + rng.normal(size=rows):
            assert feature_type(values, y) == "number", name


def feature_type(values, y, **options):
    tables = [table(options, x=part) for part in np.split(values, [len(values) * 2 // 3])]
    return as_codes(Field("x", "number"), tables, y, False)[0].type


def test_labels_decide_whether_whole_numbers_have_an_order(rng):
    level, noise = rng.integers(100, size=3000), rng.normal(size=3000)
    scattered, effect = rng.choice(90_000, 100, False)[level], rng.normal(size=100)[level]
    assert feature_type(scattered, None) == feature_type(scattered, effect + noise) == "category"
    assert feature_type(scattered, scattered / 20_000 + noise) == "number"
    assert feature_type(level, effect + noise) == "category"
    assert feature_type(scattered, effect + noise, types="x:number") == "number"


def test_a_trait_of_patients_who_have_many_rows_is_no_code(rng):
    patient = np.arange(3000) // 20
    y = rng.normal(size=150)[patient] + rng.normal(size=3000) / 3
    for trait in rng.integers(20, 70, 150), rng.integers(90_000, size=150):
        assert feature_type(trait[patient], y) == "number"


def test_a_model_learns_the_effect_of_each_postal_code(rng):
    codes, effects, level = (
        rng.choice(90_000, 40, False) + 10_000,
        rng.normal(size=40),
        rng.integers(40, size=900),
    )
    rows = pd.DataFrame({"plz": codes[level], "y": effects[level] + rng.normal(size=900) / 10})
    model = train(rows[:700], rows[700:])
    assert predicted(model, [{"plz": int(code)} for code in codes]) == pytest.approx(effects, abs=0.15)


def test_a_label_that_follows_the_local_hour(rng):
    def site(zone):
        times = pd.Timestamp("2024-03-01") + pd.to_timedelta(rng.integers(40_000, size=300), "min")
        hour = times.hour + times.minute / 60
        return pd.DataFrame({"at": times.strftime(f"%Y-%m-%dT%H:%M{zone}"), "y": np.sin(hour * np.pi / 12)})

    target = site("-08:00")
    model = train(site("+01:00"), target[["at"]])
    in_utc = pd.DataFrame({"at": pd.to_datetime(target["at"], utc=True)})
    as_text = [{"at": f"{time:%Y-%m-%dT%H:%M}Z"} for time in in_utc["at"]]
    for rows in target, as_table(target), target.to_dict("records"), in_utc, as_text:
        assert predicted(model, rows) == pytest.approx(target["y"], abs=0.1)


def test_other_units_are_noted_by_column(rng):
    def people(rows):
        height, mass = rng.normal(172, 10, rows), rng.normal(75, 14, rows)
        return pd.DataFrame(
            {"height": height, "mass": mass, "pay": rng.lognormal(10, 0.7, rows), "y": mass / height}
        )

    def noted(rows):
        return [note.columns for note in model.predict(rows).notes if note.code == "out_of_range"]

    model, new = train(people(500), people(200)), people(40)
    assert noted(new) == noted(new[:1].to_dict("records")) == []
    assert noted(new[:1].assign(height=1.75).to_dict("records")) == [["height"]]
    assert noted(new.assign(mass=new["mass"] * 1.7, pay=new["pay"] / 1000)) == [["mass", "pay"]]


def test_a_model_remembers_what_stood_for_a_gap(rng, tmp_path):
    x, kind = rng.normal(size=200), rng.choice(["a", "b", "none"], 200)
    given = table(
        {"missing": ["-999", "none"]}, x=np.where(x > 1, -999, x), kind=kind, y=x + (kind == "none")
    )
    model = train(given.slice(0, 150), given.slice(150, 50))
    expected = predicted(model, [{"x": None, "kind": None}])
    (path := tmp_path / "rows.csv").write_text("x,kind\n-999.0,none\n")
    sent = [[{"x": -999, "kind": "none"}], [{"x": -999.0, "kind": None}], [{"x": "none", "kind": -999}]]
    for rows in *sent, path, as_table(path):
        assert predicted(model, rows) == pytest.approx(expected)


def test_one_files_gap_stays_data_where_another_has_it_among_its_values():
    source = table({"missing": ["9", "-999"]}, x=[1, 2, 9, -999])
    field, notices = reconcile("x", {"source": source, "target": table(x=[7, 9, 12, -999])})
    assert field.missing == ["-999"] and [notice.code for notice in notices] == ["gap_words"]


def test_categorical_labels_come_back_as_numbers():
    label, _ = Label.fit("y", {"source": table(y=pd.Categorical([10, 2, 7, 2]))}, None)
    assert label.classes == [2, 7, 10]
    assert label.decode(label.encode(table(y=[7, 10]))).tolist() == [7, 10]


def test_vectors_of_two_lengths_cannot_be_matched():
    with pytest.raises(InputError, match="lengths differ: 2, 3"):
        reconcile("x", {"source": table(x=[[1.0, 2]]), "target": table(x=[[1.0, 2, 3]])})
