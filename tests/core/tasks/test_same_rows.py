"""Labels find their own rows, whatever a spreadsheet did to their file, and no others."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import steelyard
from steelyard.core import InputError
from steelyard.core.align.aligned import AlignedTables
from steelyard.core.align.roles import Roles
from steelyard.core.tables.catalogue import MemoryCatalogue
from steelyard.core.tables.frames import as_table


def people(rows, seed, first=0):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, rows))
    return pd.DataFrame(
        {
            "customer": [f"{first + 7 * at:06}" for at in range(rows)],
            "x": x.round(3),
            "z": z * 1000,
            "town": rng.choice(["Cádiz", "León", "Vigo"], rows),
            "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(10**7, size=rows), "s"),
            "y": np.where(x + rng.normal(size=rows) > 0, "sí", "no"),
        }
    )


def labelled(frame, rows):
    return frame.assign(y=frame.y.where(frame.index.isin(rows)))


SOURCE, TRUTH = people(100, 0, 90_000), people(150, 1, 5000)
TARGET = labelled(TRUTH, range(20))
SAVINGS = {
    "zeros": lambda rows: rows.assign(customer=rows.customer.astype(int)),
    "fractions": lambda rows: rows.assign(customer=rows.customer.astype(float)),
    "ids spoilt": lambda rows: rows.assign(customer="1.23457E+15"),
    "capitals": lambda rows: rows.assign(y=rows.y.mask(rows.index % 2 == 0, rows.y.str.title())),
    "accents": lambda rows: rows.replace({"sí": "si", "León": "LEON "}),
    "rounded": lambda rows: rows.round({"x": 2, "z": 1}),
    "ten digits": lambda rows: rows.assign(z=rows.z.map(lambda z: float(f"{z:.10g}"))),
    "minutes": lambda rows: rows.assign(seen=rows.seen.dt.floor("min")),
    "serial dates": lambda rows: rows.assign(seen=45292 + rows.seen.dt.day_of_year),
    "a note": lambda rows: rows.assign(note="asked"),
}


def stacked(*targets, **fields):
    frames = {"s": SOURCE} | {f"t{at}": frame for at, frame in enumerate(targets)}
    catalogue = MemoryCatalogue(
        {name: as_table(frame.reset_index(drop=True)) for name, frame in frames.items()}
    )
    roles = Roles(source="s", target=list(frames)[1:], label="y", mapping={}, **fields)
    return AlignedTables(roles, catalogue, is_check=True)


def labels(tables):
    return tables.target.column("y").data["y"].fill_null("").to_pylist()


@pytest.mark.parametrize("key", ["named", "recognised", "none"])
@pytest.mark.parametrize("saving", SAVINGS)
@settings(max_examples=2, deadline=None)
@given(also=st.sampled_from(["zeros", "accents", "rounded", "a note"]), seed=st.integers(0, 99))
def test_half_filled_rows_come_back_to_their_places(key, saving, also, seed):
    rows = TRUTH[20:].sample(60, random_state=seed)
    back = SAVINGS[saving](SAVINGS[also](labelled(rows, rows.index[:30])))
    targets = [frame.drop(columns="customer") if key == "none" else frame for frame in (TARGET, back)]
    tables = stacked(*targets, id_column="customer" if key == "named" else None)
    assert labels(tables) == labelled(TRUTH, [*range(20), *rows.index[:30]]).y.fillna("").tolist()
    assert tables.added == {"labels": 30, "changed_labels": 0, "rows": 0}
    assert tables.target.table().data.drop_columns("y") == as_table(targets[0]).data.drop_columns("y")


@pytest.mark.parametrize("id_column", ["customer", None])
@pytest.mark.parametrize("is_coarse", [False, True])
def test_new_rows_whose_ids_start_again_are_new_and_can_be_labelled_in_turn(id_column, is_coarse):
    first, more = labelled(TRUTH, []), people(100, 2, 5000)
    if is_coarse:
        first, more = (one.assign(x=one.x > 1, z=one.z > 0).drop(columns="seen") for one in (first, more))
    tables = stacked(first, labelled(more, range(50)), id_column=id_column)
    assert labels(tables) == [""] * 150 + more.y[:50].tolist() + [""] * 50
    assert ("ids_reused" in [notice.code for notice in tables.notices]) == bool(id_column)
    if not is_coarse:
        tables = stacked(first, labelled(more, range(50)), more[50:], id_column=id_column)
        assert labels(tables) == [""] * 150 + more.y.tolist()


def test_rows_that_are_alike_by_chance_take_one_label_each_and_new_ones_are_stacked():
    cells = TRUTH[["town", "y"]].assign(x=TRUTH.x > 0)
    first = labelled(cells, range(20))
    for back in labelled(cells, range(20, 50))[20:80], labelled(cells, range(50)):
        found = stacked(first, back).target.table().data.to_pandas()[list(cells)]
        counts = [one.fillna("").value_counts().to_dict() for one in (found, labelled(cells, range(50)))]
        assert counts[0] == counts[1]
    assert stacked(first, cells[:60].drop(columns="y")).target.rows == 210


@pytest.mark.parametrize("columns", [list(TRUTH), list(TRUTH)[1:], ["customer", "y"]])
@pytest.mark.parametrize("rows", [slice(10), slice(40, 90)])
def test_a_file_that_adds_nothing_is_refused(columns, rows):
    with pytest.raises(InputError, match="t1 adds nothing") as raised:
        stacked(TARGET, TARGET[rows][columns])
    assert raised.value.code == "nothing_added"


def test_new_rows_that_share_an_amount_or_a_rounded_value_by_chance_are_new():
    first = TARGET[["town", "y"]].assign(income=range(1000, 1150), x=TRUTH.x > 0)
    more = first[:40].assign(income=[1000, *range(2000, 2039)], x=~first.x[:40], y="no")
    assert stacked(first.assign(z=first.x), more.assign(z=first.x[:40])).added["rows"] == 40
    assert stacked(TARGET[["x", "y"]], people(10, 2)[["x", "y"]].round(0)).added["rows"] == 10


def test_labels_beside_the_cells_of_other_rows_are_refused():
    with pytest.raises(InputError, match="no target row with its other cells"):
        stacked(TARGET, people(30, 2, 5000)[["customer", "x", "y"]], id_column="customer")


def test_the_report_counts_added_labels_and_their_rows_are_not_suggested_again():
    back = SAVINGS["capitals"](SAVINGS["zeros"](labelled(TRUTH, range(50))[20:80]))
    fields = {"label": "y", "method": "pooled"}
    report = steelyard.train(SOURCE, [TARGET, back], **fields).report
    assert (report["target"]["rows"], report["target_labels"], report["classes"]) == (150, 50, ["no", "sí"])
    assert report["target"]["added"] == {"labels": 30, "changed_labels": 0, "rows": 0}
    again = steelyard.suggest(SOURCE, [TARGET, back], rows=500, **fields)
    assert sorted(row["customer"] for row in again) == TRUTH.customer[50:].tolist()
