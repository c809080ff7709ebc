from decimal import Decimal

import pandas as pd
import pytest

import steelyard
from steelyard.core.errors import InputError
from steelyard.core.tables.formats.json_rows import table_from_rows
from steelyard.core.tables.frames import as_table
from steelyard.core.tables.options import NO_OVERRIDES

FINE, COARSE = "2024-03-25T10:00:00.123456789", "2024-03-25T10:00:00.123456000"


def is_noted(values):
    table = as_table(pd.DataFrame({"c": values}), NO_OVERRIDES)
    return "rounded_values" in [note.code for note in table.notes]


def test_digits_that_are_lost_are_noted():
    assert is_noted(["9007199254740993", "0.5"]) and not is_noted(["1e300", "0.5"])
    assert is_noted([Decimal("9007199254740993.5")]) and is_noted([COARSE] * 5000 + [FINE])
    assert table_from_rows([{"c": 2**53 + 1}, {"c": 0.5}]).notes[0].code == "rounded_values"
    assert is_noted([FINE]) and not is_noted([COARSE])
    assert is_noted(pd.to_datetime([FINE])) and not is_noted(pd.to_datetime([COARSE]).as_unit("ns"))


def test_long_whole_decimals_are_exact():
    table = as_table(pd.DataFrame({"c": [Decimal("9007199254740993.00")]}))
    assert table.data["c"].to_pylist() == [2**53 + 1]


def test_the_library_refuses_an_unknown_way_to_read():
    with pytest.raises(InputError, match="There is no option 'sep'"):
        steelyard.train([], [], label="y", read={"sep": ";"})


@pytest.mark.parametrize("marks", [{"a": ".", "b": "."}, {"a": "."}, {}])
def test_a_slip_in_one_column_does_not_overrule_how_another_was_trained(marks):
    options = NO_OVERRIDES.expecting({"a": "number", "b": "number"}, marks)
    assert table_from_rows([{"a": "1.5", "b": "1,234"}], options).data["b"].to_pylist() == [1234]
    with pytest.raises(InputError, match="'1,234' may have a decimal mark or a thousands separator"):
        table_from_rows([{"a": "1,5", "b": "1,234"}], options)
