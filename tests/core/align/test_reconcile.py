import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from steelyard.core.align.label import Label
from steelyard.core.align.reconcile import reconcile
from steelyard.core.arrays import dense
from steelyard.core.errors import InputError
from steelyard.core.features.encoder import Encoder
from steelyard.core.tables.formats.json_rows import table_from_rows

KINDS = [
    [None],
    [0, 1],
    [True, False],
    ["yes", "no"],
    ["Yes", "no", "maybe"],
    ["0", "1"],
    ["007", "012", "1"],
    [7, 12, 1, None],
    [0.5, 1.25, -1e300, 2.75],
    [0.5, 1.25, 2.75, 3.5, "unknown", "unknown"],
    ["2024-03-25", "2024-04-26T10:00"],
]
COLUMNS = st.sampled_from(KINDS).map(lambda values: [{"c": value} for value in values * 2])


@settings(max_examples=len(KINDS) ** 2)
@given(COLUMNS, COLUMNS)
def test_any_two_columns_are_refused_by_name_or_encode_as_their_rows_do(first, second):
    files = {"one": table_from_rows(first), "other": table_from_rows(second)}
    try:
        field, notices = reconcile("c", files)
    except InputError as error:
        assert error.code == "irreconcilable_column" and "'c'" in str(error)
        return
    types = {table.types["c"] for table in files.values() if table.data["c"].null_count < table.rows}
    assert bool(notices) == bool(types - {field.type})
    encoder = Encoder.fit(list(files.values()), [field])
    for rows, table in zip((first, second), files.values(), strict=True):
        X = dense(encoder.transform(table))
        assert np.isfinite(X).all() and np.array_equal(X, dense(encoder.transform(rows)))


def test_a_third_answer_turns_booleans_into_their_words():
    source, target = (table_from_rows([{"y": value} for value in KINDS[at]]) for at in (3, 4))
    label, _ = Label.fit("y", {"source": source, "target": target}, None)
    assert label.classes == ["maybe", "no", "yes"]
    assert label.decode(label.encode(target)).tolist() == ["yes", "no", "maybe"]
