"""Whether new rows are like a model's target."""

import numpy as np
import pyarrow as pa
import pytest

import steelyard
from steelyard.core.errors import InputError


def shops(rng, rows, changed):
    return {"shop": [f"S{code}" for code in rng.integers(200 if changed else 400, size=rows)]}


def numbered_shops(rng, rows, changed):
    return {"shop": 2 * rng.integers(200, size=rows) if changed else rng.integers(400, size=rows)}


def long_tail(rng, size, changed):
    """A change empties every other value but the commonest."""
    share = 1 / np.arange(1, 1001)
    share[21::2] *= not changed
    return rng.choice(1000, size, p=share / share.sum())


def towns(rng, rows, changed):
    return {"town": [f"T{code}" for code in long_tail(rng, rows, changed)]}


def one_new_town(rng, rows, changed):
    return {"town": np.where(rng.random(rows) < 0.04 * changed, "new", towns(rng, rows, False)["town"])}


def notes(rng, rows, changed):
    words = long_tail(rng, (rows, 8), changed) + 1000 * rng.integers(3, size=(rows, 1))
    return {"note": [" ".join(f"word{word}" for word in text) for text in words]}


def vectors(rng, rows, changed):
    return {"image": list(rng.normal(0.15 * changed, 1, (rows, 16)) + 0.5 * rng.normal(size=(rows, 1)))}


def gaps(rng, rows, changed):
    return {"age": pa.array(rng.normal(size=rows), mask=rng.random(rows) < 0.04 * changed)}


def table(kind, rng, rows, changed=False):
    return pa.table(
        {"x": (x := rng.normal(size=rows)), "y": x + rng.normal(size=rows), **kind(rng, rows, changed)}
    )


def trained(kind, rng, rows=800, **roles):
    source, target = table(kind, rng, 800), table(kind, rng, rows)
    return steelyard.train(source, target, label="y", method="source_only", **roles)


def moved(found):
    return sorted(column["name"] for column in found["columns"] if column["shifted"])


def false_alarms(kind, model, rng, rows=600):
    return sum(model.drift(table(kind, rng, rows))["verdict"] == "shifted" for _ in range(10))


@pytest.mark.parametrize("kind", [shops, numbered_shops, towns, one_new_town, notes, vectors, gaps])
def test_a_change_is_named_and_fresh_rows_are_not(kind):
    rng = np.random.default_rng(0)
    model = trained(kind, rng)
    assert moved(model.drift(table(kind, rng, 600, changed=True))) == list(kind(rng, 1, False))
    assert false_alarms(kind, model, rng) <= 2


@pytest.mark.parametrize(("target", "batch"), [(12, 2000), (800, 1)])
def test_a_few_rows_on_either_side_raise_no_alarm(target, batch):
    rng = np.random.default_rng(0)
    assert false_alarms(towns, trained(towns, rng, target), rng, batch) <= 2


@pytest.mark.parametrize("as_category", [False, True])
def test_a_correlation_that_flips_is_seen_among_many_columns(as_category):
    def paired(rng, rows, changed):
        a = rng.normal(size=rows)
        b = (-a if changed else a) + rng.normal(size=rows)
        others = {f"noise{at}": rng.normal(size=rows) for at in range(30)}
        return {"a": a, "b": np.where(b > 0, "up", "down") if as_category else b, **others}

    rng = np.random.default_rng(0)
    found = trained(paired, rng).drift(table(paired, rng, 200, changed=True))
    assert (found["verdict"], moved(found), found["pairs"]) == ("shifted", ["a", "b"], [["a", "b"]])


def test_eight_villages_are_eight_pieces_of_evidence():
    def villages(rng, rows, changed):
        village = rng.integers(8, size=rows)
        height = rng.normal(size=8)[village] + rng.normal(size=rows) + 8 * changed
        return {"village": village + 10 * rng.integers(1000), "height": height}

    rng = np.random.default_rng(0)
    model = trained(villages, rng, group_column="village")
    assert false_alarms(villages, model, rng) <= 1
    found = model.drift(table(villages, rng, 600, changed=True))
    assert moved(found) == ["height"] and [each["code"] for each in found["warnings"]] == ["few_rows"]
    found = model.drift(table(villages, rng, 600).drop_columns("village"))
    assert "ungrouped_rows" in [each["code"] for each in found["warnings"]]


def test_rows_count_by_their_weights():
    def firms(share, weight):
        def draw(rng, rows, changed):
            big = rng.random(rows) < share
            return {"big": big, "w": np.where(big, weight, 1.0)}

        return draw

    rng = np.random.default_rng(0)
    model = trained(firms(0.1, 9), rng, weight_column="w")
    assert false_alarms(firms(0.1, 9), model, rng) <= 2 and false_alarms(firms(0.5, 1), model, rng) <= 2
    assert moved(model.drift(table(firms(0.1, 1), rng, 600))) == ["big"]
    assert moved(model.drift(table(firms(0, 9), rng, 12))) == []

    rows = table(firms(0.5, 1), rng, 600)
    assert [each["code"] for each in model.drift(rows.drop_columns("w"))["warnings"]] == ["unweighted_rows"]
    with pytest.raises(InputError, match="'w'"):
        model.drift(table(firms(0.5, -1), rng, 600))


def test_values_that_were_stored_with_fewer_digits_are_the_same():
    def doses(digits):
        return lambda rng, rows, _: {"dose": rng.choice([0.1, 0.7, 2.3], rows).astype(digits).astype(float)}

    rng = np.random.default_rng(0)
    assert false_alarms(doses(np.float32), trained(doses(float), rng), rng) <= 2


@pytest.mark.parametrize("kind", [towns, notes, vectors, gaps])
def test_a_column_that_goes_empty_is_named(kind):
    rng = np.random.default_rng(0)
    rows, [name] = table(kind, rng, 40), kind(rng, 1, False)
    emptied = rows.drop_columns(name).append_column(name, pa.nulls(40, rows[name].type))
    assert moved(trained(kind, rng).drift(emptied)) == [name]


def test_a_missing_column_is_named():
    rng = np.random.default_rng(0)
    with pytest.raises(InputError, match="'shop'"):
        trained(shops, rng).drift(table(shops, rng, 50).drop_columns("shop"))
