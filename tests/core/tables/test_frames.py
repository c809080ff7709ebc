import uuid
from datetime import date

import pandas as pd
import polars as pl
import pytest

from steelyard.core.errors import InputError
from steelyard.core.tables.frames import as_table
from tests.core.tables.helpers import contents, read

COLUMNS = {
    "shop": ["004", "031", None],
    "sales": [1.5, None, 3.0],
    "open": [True, False, True],
    "since": [date(2021, 6, 28), None, date(2023, 1, 2)],
}


def test_frames_rows_and_paths_give_one_table(tmp_path):
    (path := tmp_path / "shops.csv").write_text(
        "shop,sales,open,since\n004,1.5,true,2021-06-28\n031,,false,\n,3,true,2023-01-02\n"
    )
    table = as_table(path)
    assert list(table.types.values()) == ["category", "number", "boolean", "datetime"]
    frame = pd.DataFrame(COLUMNS)
    for data in (str(path), table, frame, frame.to_dict("records"), pl.DataFrame(COLUMNS)):
        assert contents(as_table(data)) == contents(table)


def test_what_is_no_table_is_refused():
    with pytest.raises(InputError, match="got a int"):
        as_table(3)


def both_ways(frame):
    """The frame's table, which is also that of its own Parquet file."""
    table = as_table(frame)
    assert contents(read(frame.to_parquet())) == contents(table)
    return table


def test_an_unnamed_index_is_no_column_and_a_named_one_is():
    frame = pd.DataFrame({"a": [1.5, 2.5]})
    stacked = pd.concat([frame, frame])
    for one in stacked, pd.concat([frame, frame], keys=["x", "y"]), frame.set_axis(["p", "q"]):
        assert list(both_ways(one).types) == ["a"]
    assert list(read(stacked.to_csv()).types) == ["a"]
    assert list(both_ways(pd.concat([frame], keys=["x"], names=["site", None])).types) == ["a", "site"]
    assert contents(both_ways(frame.set_axis(pd.RangeIndex(5, 9, 2, name="id"))))["id"] == ("number", [5, 7])


def test_stated_types_are_kept():
    keys = [uuid.UUID(int=1), uuid.UUID(int=2), None]
    frame = pd.DataFrame(
        {"version": pd.Categorical(["1.10", "1.1", None]), "ward": pd.Categorical([7, 3, 7]), "key": keys}
    )
    assert contents(table := both_ways(frame)) == {
        "version": ("category", ["1.10", "1.1", None]),
        "ward": ("category", ["7", "3", "7"]),
        "key": ("category", [key and str(key) for key in keys]),
    }
    assert table.coded == ["ward"]
    for form in pl.Categorical, pl.Enum(["1.1", "1.10"]):
        versions = pl.DataFrame({"v": pl.Series(["1.10", "1.1"], dtype=form)})
        assert contents(as_table(versions))["v"] == ("category", ["1.10", "1.1"])


def test_periods_are_their_first_moments():
    frequencies = ["M", "Q", "Q-MAR", "Y", "Y-JUN", "W", "W-WED", "D", "h", "min"]
    frame = pd.DataFrame(
        {one: pd.PeriodIndex(["2024-01-17 10:30", "1960-08-01", None], freq=one) for one in frequencies}
    )
    found = both_ways(frame).data.to_pandas()
    for name in frame:
        assert found[name].dt.tz_localize(None).tolist() == frame[name].dt.start_time.tolist()


def test_columns_that_arrow_cannot_write_as_they_are():
    frame = pd.DataFrame(
        {
            "band": pd.cut([1, 15, 99], [0, 10, 20]),
            "grade": [9, "other", None],
            "dummy": pd.arrays.SparseArray([0, 1, 0]),
            "month": pd.Categorical(pd.period_range("2024-01", periods=3, freq="M")),
        }
    )
    found = contents(as_table(frame))
    assert found["band"] == ("category", ["(0, 10]", "(10, 20]", None])
    assert found["grade"] == ("category", ["9", "other", None])
    assert found["dummy"] == ("number", [0, 1, 0])
    assert [day.month for day in found["month"][1]] == [1, 2, 3]


def test_a_column_that_cannot_be_used_is_left_out():
    table = both_ways(pd.DataFrame({"a": [1], "meta": [{"k": 1}], "tags": [[["x"]]], "image": [b"\xff\xd8"]}))
    assert list(table.types) == ["a"]
    assert [note.columns for note in table.notes if note.code == "column_left_out"] == [
        ["meta"],
        ["tags"],
        ["image"],
    ]
