import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from steelyard.core import storable
from steelyard.core.arrays import dense
from steelyard.core.errors import InputError
from steelyard.core.features import encoder as encoder_module
from steelyard.core.features.encoder import Encoder
from steelyard.core.features.encoders.text import words
from steelyard.core.features.layout import Kind
from steelyard.core.tables.formats.json_rows import table_from_rows
from steelyard.core.tables.table import Table


def table(**columns):
    return table_from_rows(
        [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    )


def mixed_rows(count=120):
    rng = np.random.default_rng(0)
    vocabulary = ["late", "parcel", "broken", "kind", "driver", "refund", "café", "quick", "box"]
    return [
        {
            "age": None if i % 11 == 0 else int(rng.integers(18, 80)),
            "income": float(rng.lognormal(10)),
            "city": [None, "Leeds", "Zürich", "NA"][i % 4],
            "branch": f"00{i % 3}",
            "member": ["yes", "no"][i % 2],
            "joined": str(np.datetime64("2020-01-01T00:00") + rng.integers(2_000_000)),
            "note": " ".join(rng.choice(vocabulary, 6)),
        }
        for i in range(count)
    ]


ROWS = mixed_rows()
ENCODER = Encoder.fit([table_from_rows(ROWS)])


def test_every_matrix_column_belongs_to_one_table_column():
    X = ENCODER.transform(ROWS)
    assert X.dtype == np.float32 and X.indices.dtype == np.int32
    assert sorted(np.concatenate(list(ENCODER.layout.columns.values()))) == list(range(X.shape[1]))
    for name, other in {
        "age": 99,
        "city": "Leeds",
        "member": "no",
        "joined": "2019-05-05",
        "note": "box",
    }.items():
        before, after = dense(ENCODER.transform([ROWS[0], ROWS[0] | {name: other}]))
        changed = set(np.flatnonzero(before != after))
        assert changed and changed <= set(ENCODER.layout.columns[name])


def test_the_layout_tells_each_columns_kind_and_keeps_the_numbers_dense_beside_text():
    layout = ENCODER.layout
    kinds = {name: [Kind(kind).name for kind in layout.kinds[own]] for name, own in layout.columns.items()}
    assert kinds["age"] == ["NUMBER", "INDICATOR"] and kinds["member"] == ["INDICATOR"]
    assert set(kinds["city"]) == {"INDICATOR"} and set(kinds["note"]) == {"TERM"}
    assert layout.dense_width == layout.width - len(kinds["note"]) == layout.of_kind(Kind.TERM)[0]


def test_a_stored_encoder_gives_the_same_matrix():
    stored = storable.from_bytes(storable.to_bytes(ENCODER))
    assert np.array_equal(dense(stored.transform(ROWS)), dense(ENCODER.transform(table_from_rows(ROWS))))


CELLS = {
    "age": st.none() | st.integers(-(10**12), 10**12) | st.sampled_from(["34", " 7 ", "NA", True]),
    "income": st.none() | st.floats(allow_infinity=False) | st.just("41,250.50"),
    "city": st.sampled_from(
        [None, "", " leeds ", "ZÜRICH", "Zu\u0308rich", "NA", "n/a", "York", "\ufeffLeeds", 3]
    ),
    "branch": st.sampled_from(["001", "1", 1, 2.0, 2.5, "003", False]),
    "member": st.sampled_from([None, True, False, "Yes", "n", 1, 0.0, "1", " no"]),
    "joined": st.sampled_from(
        [None, "2021-03-25", "25/03/2021", "2021-03-25T10:00:00.5+02:00", "2021-03-25 10:00"]
    ),
    "note": st.none() | st.sampled_from(["null", "CAFE\u0301, late!", "box\nbox"]) | st.text(max_size=20),
}


@given(st.lists(st.fixed_dictionaries(CELLS), min_size=1, max_size=1))
def test_json_rows_encode_as_their_table_does(rows):
    through_table = ENCODER.transform(table_from_rows(rows, ENCODER.read_options()))
    assert np.isfinite(through_table.data).all()
    assert np.array_equal(dense(ENCODER.transform(rows)), dense(through_table))


@pytest.mark.parametrize("name", list(CELLS))
@given(data=st.data())
def test_one_odd_cell_encodes_alike_alone_in_a_batch_and_in_a_table(name, data):
    row = ROWS[1] | {name: data.draw(CELLS[name])}
    alone = dense(ENCODER.transform([row]))
    assert np.array_equal(alone, dense(ENCODER.transform(table_from_rows([row], ENCODER.read_options()))))
    assert np.array_equal(alone[0], dense(ENCODER.transform([ROWS[2], row]))[1])


def test_a_plain_row_builds_no_table(monkeypatch):
    monkeypatch.delattr(encoder_module, "table_from_rows")
    shouted = {name.upper(): value for name, value in reversed(ROWS[5].items())} | {"extra": [1]}
    assert np.array_equal(dense(ENCODER.transform([shouted])), dense(ENCODER.transform([ROWS[5]])))


TYPED = {
    "price": st.from_regex(r"[$€]?-?[0-9]{0,4}([.,][0-9]{3}){0,2}([.,][0-9]{1,4})?", fullmatch=True),
    "count": st.sampled_from([None, "", 3, 2.5, "12", "007", "-0.50", "1.200", "950", "1,5"]),
    "day": st.none()
    | st.from_regex(r"[0-3]?[0-9][/.][01]?[0-9][/.]202[34]( [012]3:59(:30)?)?", fullmatch=True),
}


def typed_encoder(price, day):
    return Encoder.fit([table(price=[price, "5", "70"], count=[1, 2, 30], day=[day, "2021-01-01", None])])


@pytest.mark.parametrize(
    "training", [("$1,234.50", "25/03/2024"), ("1234,5", "3/25/2024"), ("9", "2024-03-25")]
)
@given(rows=st.lists(st.fixed_dictionaries(TYPED), min_size=1, max_size=2))
def test_numbers_and_dates_as_typed_are_read_as_their_table_is(training, rows):
    encoder = typed_encoder(*training)

    def outcome(form):
        try:
            return encoder.transform(form()).tolist()
        except InputError as error:
            return error.code

    assert outcome(lambda: rows) == outcome(lambda: table_from_rows(rows, encoder.read_options()))


@pytest.mark.parametrize("ordered", ["25/03/2024", "05/03/2024", "25 Mar 2024"])
def test_a_column_written_as_in_training_does_not_overrule_anothers_order(ordered):
    encoder = Encoder.fit([table(ordered=["25/03/2024", "01/02/2024"], shipped=["03/25/2024", "02/01/2024"])])
    row = {"ordered": ordered, "shipped": "01/12/2024"}
    expected = encoder.transform([row | {"shipped": "2024-01-12"}])
    for rows in ([row], table_from_rows([row], encoder.read_options())):
        assert np.array_equal(encoder.transform(rows), expected)


def test_a_row_typed_as_in_training_builds_no_table(monkeypatch):
    encoder = typed_encoder("$1,234.50", "25/03/2024")
    monkeypatch.delattr(encoder_module, "table_from_rows")
    typed = encoder.transform([{"price": "$1,040.25", "count": "12", "day": "3/4/2024 10:30"}])
    assert np.array_equal(
        typed, encoder.transform([{"price": 1040.25, "count": 12, "day": "2024-04-03T10:30"}])
    )


@pytest.mark.parametrize("form", [list, table_from_rows])
def test_a_missing_column_is_named(form):
    with pytest.raises(InputError, match="'income'") as raised:
        ENCODER.transform(form([{name: value for name, value in ROWS[1].items() if name != "income"}]))
    assert raised.value.code == "missing_column"


@pytest.mark.parametrize("cell", [{"age": "old"}, {"age": [1]}, {"joined": "2021-13-45"}, {"member": 2}])
def test_a_cell_of_the_wrong_type_is_refused_by_column(cell):
    with pytest.raises(InputError, match=next(iter(cell))):
        ENCODER.transform([ROWS[1] | cell])


def test_neither_units_nor_a_wild_value_matter():
    x = np.random.default_rng(1).normal(size=400)
    given = table(x=x.tolist(), big=(x * 3e4 + 1e8).tolist(), wild=[1e300, *x[1:].tolist()])
    X = Encoder.fit([given]).transform(given)
    assert np.allclose(X[:, 0], X[:, 1], atol=1e-4)
    assert np.allclose(X[1:, 0], X[1:, 2], atol=0.05) and X.max() < 11


def test_a_gap_differs_from_the_value_that_fills_it():
    given = table(x=[1.0, 2.0, 3.0, None])
    X = Encoder.fit([given]).transform(given)
    assert X[1, 0] == X[3, 0] and X[:, 1].tolist() == [0, 0, 0, 1]


def test_dates_show_their_weekday():
    given = table(day=[str(np.datetime64("2024-01-01") + i) for i in range(100)])
    X = Encoder.fit([given]).transform(given)
    assert X.shape[1] == 3 and np.allclose(X[:-7, 1:], X[7:, 1:], atol=1e-6)


def test_spellings_share_a_level_but_codes_used_side_by_side_do_not():
    source, target = table(c=["Leeds", "a", "A", "007", "1"]), table(c=["LEEDS", "a", "A", "7", "1.0"])
    encoder = Encoder.fit([source, target])
    assert np.array_equal(encoder.transform(source), encoder.transform(target)) and encoder.layout.width == 5
    assert not encoder.transform([{"c": "York"}]).any()


def test_thousands_of_levels_are_sparse_and_the_rarest_share_a_column():
    given = table(shop=[f"s{i % 3000}" for i in range(6000)] + ["once", "only once"])
    encoder = Encoder.fit([given])
    X = encoder.transform(given)
    assert sparse.issparse(X) and X.shape == (6002, 3001) and X.nnz == 6002
    assert encoder.transform([{"shop": "new"}]).indices.tolist() == [3000] == X[[6001]].indices.tolist()


def test_text_is_sublinear_tf_idf():
    texts = [row["note"] + " and the" for row in ROWS]
    encoder = Encoder.fit([table(note=texts)])
    expected = TfidfVectorizer(sublinear_tf=True, stop_words=["and", "the"]).fit_transform(texts)
    assert np.allclose(dense(encoder.transform(table(note=texts))), expected.toarray(), atol=1e-6)


def test_words_in_other_scripts():
    assert words("Straße_1, हिन्दी 東京!") == ["strasse", "1", "हिन्दी", "東", "京"]


def svmlight(matrix):
    return Table(pa.table({"": pa.nulls(matrix.shape[0])}).select([]), {}, sparse=sparse.csr_array(matrix))


def test_svmlight_files_of_any_width_keep_their_columns_proportions():
    narrow, wide = np.array([[0, 2.0, 40]]), np.array([[0, 1.0, 0, 0, 8]])
    encoder = Encoder.fit([svmlight(narrow), svmlight(wide)])
    X = dense(encoder.transform(svmlight(np.array([[5, 2.0, 40, 0, 8, 9]]))))
    assert np.allclose(X / X[0, 0], [[1, 20, 4]])
    with pytest.raises(InputError, match="svmlight"):
        encoder.transform([{"x": 1}])


def test_svmlight_documents_get_unit_length():
    given = svmlight(sparse.random_array((100, 500), density=0.05, rng=0))
    assert np.allclose(np.linalg.norm(dense(Encoder.fit([given]).transform(given)), axis=1), 1)


def test_blocks_make_up_the_whole_matrix():
    rng = np.random.default_rng(2)
    data = pa.table({"x": rng.normal(size=30_000), "c": rng.integers(400, size=30_000).astype(str)})
    given = Table(data, {"x": "number", "c": "category"})
    encoder = Encoder.fit([given])
    blocks = list(encoder.transform_in_blocks(given))
    assert len(blocks) > 1 and np.array_equal(np.vstack(blocks), encoder.transform(given))
