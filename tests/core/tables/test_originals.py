import random

import pandas as pd
import pytest

from steelyard.core.tables.frames import as_table
from steelyard.core.tables.options import ReadOptions
from steelyard.core.tables.typing.cells import as_text
from steelyard.core.tables.typing.dates import clock_times
from steelyard.core.tables.typing.originals import as_typed
from tests.core.tables.helpers import column_file, read, stored


def kept(table):
    return stored(table).table(["x"])


@pytest.mark.parametrize(
    "cells",
    [
        ["1.1", "1.10", "2", ""],
        ["+447000000001", "+15550100"],
        ["12E3", "7e1"],
        ["1 200", "1 201"],
        ["20240101.123456789012", "20240101.123456789013"],
        ["2024-01", "2024-02"],
        ["25/03/2024", "26/03/2024"],
        ["2024-03-25 10:00", "2024-03-25 11:00"],
    ],
)
def test_cells_come_back_as_typed(cells):
    table = kept(read(column_file(cells, ",")))
    assert table.types["x"] in ("number", "datetime")
    assert as_typed(table, "x").to_pylist() == [cell or None for cell in cells]
    assert as_typed(table.slice(1, 1), "x").to_pylist() == cells[1:2]


def test_what_lost_nothing_keeps_its_type():
    assert as_typed(read(column_file(["17", "2.5"])), "x").to_pylist() == [17, 2.5]
    assert as_typed(as_table([{"x": "17"}, {"x": "18"}]), "x").to_pylist() == ["17", "18"]


@pytest.mark.parametrize("usual", ["120", "0.25"])
def test_one_odd_spelling_is_found_in_a_long_column(usual):
    odd = [
        "+3",
        "-0",
        "-07",
        "3.",
        "3.0",
        ".5",
        "-.5",
        "1.50",
        "2E2",
        "0.0000001",
        "12345678901.5",
        "0.10000000000000001",
    ]
    for cell in odd:
        cells = [usual] * 1100
        cells[random.Random(cell).randrange(1100)] = cell
        assert as_text(as_typed(read(column_file(cells, ",")), "x")).to_pylist() == cells


def test_a_model_knows_which_ids_came_as_whole_numbers():
    options = ReadOptions().expecting(dict.fromkeys("abc", "category"))
    assert read("a,b,c\n1001,007,1.10\n", options).coded == ["a"]
    assert as_table([{"a": 1001, "b": "1001"}], options).coded == ["a"]


def hours(table):
    return [time.hour for time in clock_times(kept(table), "x", 7200).to_pylist()]


def test_times_keep_their_own_clock():
    iso = [
        "2024-03-25T09:30:00+01:00",
        "2024-03-25T09:30-0800",
        "2024-03-25T09:00+05:45",
        "2024-03-25T07:00Z",
    ]
    assert hours(read(column_file(iso))) == [9] * 4
    assert hours(read(column_file([*iso, "25 Mar 2024 09:00", "25 Mar 2024 07:00 GMT"]))) == [9] * 6
    frame = pd.DataFrame(
        {"x": pd.to_datetime(["2024-01-05 09:00", "2024-07-05 09:00"]).tz_localize("US/Pacific")}
    )
    times = [{"x": time} for time in frame["x"].dt.to_pydatetime()]
    assert hours(as_table(frame)) == hours(as_table(times)) == [9, 9]
    assert as_table(frame).data["x"][0].as_py().hour == 17
