"""An upload and a frame answer every scan alike, and as plain Python over their rows would."""

import tempfile
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

from steelyard.app.store import resources
from steelyard.app.store.contents import StoredInputs, pack_dataset
from steelyard.app.store.migrate import opened
from steelyard.core.errors import InputError
from steelyard.core.tables.catalogue import MemoryCatalogue
from steelyard.core.tables.conditions import Condition
from steelyard.core.tables.frames import as_table

ROWS = [
    {
        "n": n,
        "code": ["1.10", "2.5", "3.25", None][n % 4],
        "site": ["leeds", "york", None][n % 3],
        "paid": ["no", "yes"][n % 2],
        "at": f"2024-03-{n + 1:02}T10:00:00+0{n % 3}:00",
        "v": None if n % 5 == 0 else [n, 0.5],
    }
    for n in range(30)
]
DENSE = as_table(ROWS)
SPARSE = replace(DENSE, sparse=csr_array(np.arange(30 * 4.0).reshape(30, 4) % 3))
CONDITIONS = [
    ("Site", "Leeds", lambda row: row["site"] == "leeds"),
    ("site", Condition(other_than=["york", "hull"]), lambda row: row["site"] != "york"),
    ("n", Condition(min=8, max=25), lambda row: 8 <= row["n"] <= 25),
    ("code", [1.1, None], lambda row: row["code"] in ("1.10", None)),
    ("paid", True, lambda row: row["paid"] == "yes"),
    ("at", Condition(max="2024-03-20"), lambda row: row["n"] < 19),
    ("v", None, lambda row: row["v"] is None),
    ("v", Condition(other_than=[None]), lambda row: row["v"] is not None),
]


@pytest.fixture(scope="module", params=[DENSE, SPARSE], ids=["dense", "sparse"])
def scans(request, tmp_path_factory):
    """The table, and its scan from each catalogue. The stored one has several row groups."""
    table = request.param
    with (
        opened(f"sqlite:///{tmp_path_factory.mktemp('scan')}/db") as database,
        tempfile.TemporaryFile() as file,
    ):
        parts = (table.slice(start, stop - start) for start, stop in pairwise([0, 7, 8, 19, 30]))
        with database.write() as connection:
            dataset_id = resources.add(connection, pack_dataset(parts, file))
        yield table, [MemoryCatalogue({"t": table}).scan("t"), StoredInputs(database).scan(dataset_id)]


def by_row(table):
    """All that the table knows of each row."""
    columns = [*table.data.columns, *table.originals.values(), *table.offsets.values()]
    cells = [column.to_pylist() for column in columns]
    cells += [] if table.sparse is None else [table.sparse.toarray().tolist()]
    about = list(table.types.items()), table.spellings, table.conventions
    return [(about, [column[row] for column in cells]) for row in range(table.rows)]


@settings(max_examples=60)
@given(
    conditions=st.lists(st.sampled_from(CONDITIONS), max_size=2, unique_by=lambda one: one[0].lower()),
    names=st.lists(st.sampled_from(list(DENSE.types)), unique=True),
    size=st.integers(1, 40),
    data=st.data(),
)
def test_both_catalogues_answer_every_scan_alike(scans, conditions, names, size, data):
    table, scans = scans
    wanted = np.array([row["n"] for row in ROWS if all(meets(row) for *_, meets in conditions)])
    places = st.integers(0, len(wanted) - 1)
    stretches = st.builds(slice, places, places | st.none())
    sample = data.draw(stretches | st.sets(places).map(lambda some: np.array(sorted(some), int)))
    expected = table.take(wanted[sample])
    for whole in scans:
        scan = whole.where({name: condition for name, condition, _ in conditions}, "t").take(sample)
        assert scan.columns == table.columns and scan.positions.tolist() == wanted[sample].tolist()
        assert ["'hull'" in notice.message for notice in scan.notices] == [True] * (
            CONDITIONS[1] in conditions
        )
        assert by_row(scan.table()) == by_row(expected)
        assert by_row(scan.table(names)) == by_row(expected.select({name: name for name in names}))
        batches = list(scan.batches(size))
        assert [row for batch in batches for row in by_row(batch)] == by_row(expected)
        assert all(0 < batch.rows <= size for batch in batches) if scan.rows else len(batches) == 1


@pytest.mark.parametrize("condition", [1, "[1, 0.5]", [None, 2], Condition(min=1)])
def test_vectors_are_selected_by_their_gaps_alone(condition):
    with pytest.raises(InputError, match=r"'v' .* vector") as caught:
        MemoryCatalogue({"t": DENSE}).scan("t").where({"v": condition}, "t")
    assert caught.value.code == "invalid_where"
