from datetime import UTC, datetime
from itertools import permutations

import pytest
from pydantic import ValidationError

from steelyard.core.errors import InputError
from steelyard.core.tables.options import ReadOptions, shared_conventions
from steelyard.core.tables.typing.field import convert_column
from tests.core.tables.helpers import codes, column, column_file, contents, parquet, read, refusal


def moment(*parts):
    return datetime(*parts, tzinfo=UTC)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["0", "1", "1"], [0, 1, 1]),
        (["12.0", "+3", "1e3", "0E-8"], [12, 3, 1000, 0]),
        (["1,234.5", "12,34,567", ".5"], [1234.5, 1234567, 0.5]),
        (["1.234,5", "1 234,5", "1\u202f234", "\u22122,5e1"], [1234.5, 1234.5, 1234, -25]),
        (["1'234.50", "7"], [1234.5, 7]),
        (["$1,200.50", "-$3", "$-4", "($5.25)"], [1200.5, -3, -4, -5.25]),
        (["12,5 €", "3 €"], [12.5, 3]),
        (["12.3%", "100 %", "0"], [0.123, 1, 0]),
        (["\uff11\uff12", "3"], [12, 3]),
        (["1.5", "inf", "-Infinity", "1e999"], [1.5, None, None, None]),
        (["1", "NA", "n/a", "-", "?", "NaN", "None", "#DIV/0!"], [1] + [None] * 7),
        (["9007199254740993", "-9223372036854775808"], [2**53 + 1, -(2**63)]),
        (["9007199254740993", "2.0"], [2**53 + 1, 2]),
    ],
)
def test_numbers(cells, values):
    assert column(cells) == ("number", values)


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "12"],
        ["12345678901234567890123", "1"],
        ["1", "2", "3", "4+", "many"],
        ["1.2.10", "1.3.11"],
        ["10.0.0.1", "192.168.100.200", "10.0.0.2"],
        ["10²", "10³"],
        ["EUR1", "EUR2"],
        ["NA", "None", "-", "Null", "some"],
        ["f", "f"],
        ["n", "t"],
        ["yes", "no", "maybe"],
        ["10:30", "11:45"],
    ],
)
def test_what_only_resembles_another_type_stays_as_written(cells):
    assert column(cells) == ("category", cells)


def test_few_stray_words_are_refused_and_many_make_a_category():
    numbers = [str(n) for n in range(298)]
    assert "Line 300, column 'x': 'ten'" in str(refusal(column_file([*numbers, "ten", "six"])))
    table = read(column_file([*numbers[:198], "ten", "six"]))
    assert table.types["x"] == "category"
    assert "mixed_column" in codes(table)


@pytest.mark.parametrize(
    ("cells", "code", "line"),
    [
        (["12", "1,234"], "ambiguous_number", 3),
        (["1.234", "5.678"], "ambiguous_number", 2),
        (["5%", "7"], "ambiguous_number", 3),
        (["1.5", "2.5", "3,5", "4,5"], "stray_value", 4),
        (["$5", "€7"], "mixed_currencies", 3),
        (["01/01/2024", "03/04/2024"], "ambiguous_date", 3),
        (["24-03-25", "23-04-26"], "ambiguous_date", 2),
        (["13/01/2024", "14/01/2024", "01/15/2024", "01/16/2024"], "ambiguous_date", 4),
        (["2023-02-27", "2023-02-28", "2023-02-29"], "stray_value", 4),
        (["2023-02-27", "2023-02-28", "0000-01-01"], "stray_value", 4),
    ],
)
def test_doubtful_cells_are_refused_by_line(cells, code, line):
    error = refusal(column_file(cells))
    assert error.code == code
    assert f"Line {line}, column 'x'" in str(error)


def test_what_settles_an_ambiguous_column():
    assert column(["1,234"], decimal=",") == column(["1.234"], decimal=".") == ("number", [1.234])
    assert column(["1.234"], decimal=",") == column(["1,234"], ",") == ("number", [1234])
    assert column(["1.234"], ",") == column(["1.234"], "\t") == ("number", [1.234])
    assert contents(read("a;b\n1.234;0,5\n"))["a"][1] == [1234]
    assert contents(read("a;b\n1.234;0.5\n"))["a"][1] == [1.234]
    assert column(["03/04/2024"], date_order="mdy")[1] == [moment(2024, 3, 4)]
    assert column(["24-03-25"], date_order="ymd")[1] == [moment(2024, 3, 25)]
    assert column(["03.04.2024"])[1] == [moment(2024, 4, 3)]
    assert contents(read("a,b\n03/04/2024,12/31/2024\n"))["a"][1] == [moment(2024, 3, 4)]


@pytest.mark.parametrize(
    ("cell", "time"),
    [
        ("2024/3/25", ()),
        ("25/03/24", ()),
        ("3/25/2024 2:05 PM", (14, 5)),
        ("3/25/2024 12:05:09 am", (0, 5, 9)),
        ("25-Mar-24", ()),
        ("Monday, March 25th, 2024", ()),
        ("25. März 2024", ()),
        ("2024-03-25T10:00:00.25Z", (10, 0, 0, 250_000)),
        ("2024-03-25 10:00:00.123456789", (10, 0, 0, 123_456)),
        ("2024-03-24T23:30-02:00", (1, 30)),
        ("Mon, 25 Mar 2024 10:00:00 +0530", (4, 30)),
    ],
)
def test_dates(cell, time):
    assert column([cell, "NaT"]) == ("datetime", [moment(2024, 3, 25, *time), None])


@pytest.mark.parametrize("cell", ["20240325", "45376", "1711324800", "1711324800000"])
def test_numbers_are_dates_only_on_request(cell):
    assert column([cell])[0] == "number"
    assert column([cell], types="x:datetime") == ("datetime", [moment(2024, 3, 25)])


@pytest.mark.parametrize(
    ("cells", "spelling"),
    [
        (["False", "TRUE", "true"], None),
        (["No", "Yes", "yes", "Yes"], ("No", "Yes")),
        (["N", "Y", "Y"], ("N", "Y")),
        (["FALSCH", "WAHR"], ("FALSCH", "WAHR")),
    ],
)
def test_booleans_remember_their_words(cells, spelling):
    table = read(column_file([*cells, "NA"]))
    assert contents(table)["x"] == ("boolean", [False] + [True] * (len(cells) - 1) + [None])
    assert table.spellings.get("x") == spelling


def test_text_is_told_from_categories():
    assert column([f"parcel {n} came late" for n in range(50)])[0] == "text"
    assert column(["包裹来得太晚了而且盒子破了", "服务很好我下次还会再来买的"])[0] == "text"
    assert (
        column(["Married with a spouse in the forces", "Never married at all so far"] * 20)[0] == "category"
    )
    assert column([f"customer-{n}" for n in range(50)])[0] == "category"


def test_gaps():
    assert column(["", ""]) == ("category", [None, None])
    assert column(["a", "N/A", "?", "NULL"])[1] == ["a", None, None, None]
    assert column(["a", "NA", "?"], missing=["NA"])[1] == ["a", None, "?"]
    assert column(["1.5", "-999.0", "unknown", "NA"], missing=["-999", "unknown"])[1] == [
        1.5,
        None,
        None,
        None,
    ]


@pytest.mark.parametrize(
    ("cell", "kind", "value"),
    [
        ("12", "category", "12"),
        ("007", "number", 7),
        ("yes", "number", 1),
        ("1", "boolean", True),
        ("f", "boolean", False),
        ("no", "text", "no"),
        ("NA", "number", None),
        ("", "datetime", None),
        ("", "boolean", None),
    ],
)
def test_an_imposed_type_holds_on_one_row(cell, kind, value):
    assert column([cell], types={"x": kind}) == (kind, [value])


@pytest.mark.parametrize("kind", ["number", "boolean", "datetime"])
def test_an_imposed_type_that_a_cell_cannot_take(kind):
    error = refusal(column_file(["", "soon"]), types={"x": kind})
    assert error.code == "wrong_type"
    assert "Line 3, column 'x': 'soon'" in str(error)


def test_types_as_a_query_parameter():
    wanted = {"a,b": "text", "c:d": "number"}
    assert ReadOptions(types="a,b:text, c:d:number").types == wanted
    assert ReadOptions(types='{"a,b": "text", "c:d": "number"}').types == wanted
    with pytest.raises(ValidationError, match="name:type"):
        ReadOptions(types="a:integer")
    assert refusal("a\n1\n", types="b:number").code == "unknown_column"


def test_a_model_reads_only_its_own_columns():
    options = ReadOptions().expecting({"zip code": "category", "absent": "number"})
    assert contents(read("ZIP_Code,junk\n10115,03/04/2024\n", options)) == {
        "ZIP_Code": ("category", ["10115"])
    }
    assert contents(read('[{"zip code": 1.0, "junk": [1]}]', options)) == {"zip code": ("category", ["1"])}
    assert read("other\n1\n2\n", options).rows == 2


def test_training_conventions_settle_only_what_is_ambiguous():
    british, american = read("d;n\n25/03/2024;0,5\n"), read("d;n\n03/25/2024;0,5\n")
    types = {"d": "datetime", "n": "number"}
    options = ReadOptions().expecting(types, shared_conventions([british]))
    assert read("d;n\n03/04/2024;1.234\n", options).data.to_pylist() == [{"d": moment(2024, 4, 3), "n": 1234}]
    assert read("d,n\n03/14/2024,1.2340\n", options).data.to_pylist() == [
        {"d": moment(2024, 3, 14), "n": 1.234}
    ]
    assert contents(read('[{"n": "1.234"}]', options))["n"][1] == [1234]
    assert refusal("d,n\n03/14/2024,1.234\n", options).code == "ambiguous_number"
    assert shared_conventions([british, american]) == {"n": ","}


def test_converting_stored_columns():
    table = read("n,b,c,e,d\n1.0,no,01,,2024-03-25\n2.5,yes,NA,,2024-03-26\n")

    def converted(name, to):
        kind, values = contents(convert_column(table, name, to))[name]
        assert kind == to
        return values

    assert converted("n", "category") == ["1", "2.5"]
    assert converted("b", "category") == ["no", "yes"]
    assert converted("b", "number") == [0, 1]
    assert converted("c", "number") == [1, None]
    assert converted("e", "datetime") == [None, None]
    assert converted("d", "text") == ["2024-03-25", "2024-03-26"]
    with pytest.raises(InputError, match=r"Row 2, column 'n': '2\.5' is not a boolean"):
        converted("n", "boolean")


def test_the_accounting_format_is_numbers():
    assert column([" $-   ", " $(30.00)", " $1,200.50 ", " $ (5.00)"]) == ("number", [0, -30, 1200.5, -5])
    assert column([" -   € ", "-   30,00 € ", " 1.200,50 € "]) == ("number", [0, -30, 1200.5])
    assert column([" $-   "] * 5 + ["$2.50"]) == ("number", [0] * 5 + [2.5])
    assert column(["$", "$$", "$$$"])[0] == "category"


def test_thousands_are_not_taken_for_three_decimals():
    assert refusal(column_file(["1.200", "950", "12.500"], "\t")).code == "ambiguous_number"
    assert column(["1.200", "0", "12.500"], "\t") == ("number", [1.2, 0, 12.5])
    assert column(["1.234", "2", "12.501"], "\t") == ("number", [1.234, 2, 12.501])


def test_months_and_dates_without_separators():
    assert column(["25MAR2024", "01apr24:00:00:00"])[1] == [moment(2024, 3, 25), moment(2024, 4, 1)]
    assert column(["2024-01", "2024-12"])[1] == [moment(2024, 1, 1), moment(2024, 12, 1)]
    assert column(["2010-11", "2011-12"])[0] == column(["2024-01", "2024-37"])[0] == "category"


def test_a_short_year_in_the_future_is_noted():
    assert "two_digit_year" in codes(read(column_file(["25/03/68", "26/03/85"])))
    assert "two_digit_year" not in codes(read(column_file(["25/03/2068", "26/03/24"])))


def test_a_word_among_a_few_codes_is_one_more_code():
    cells = ["9", "10", "11", "12"] * 100 + ["other"] * 2
    assert column(cells) == contents(read(parquet({"x": cells})))["x"] == ("category", cells)
    assert refusal(column_file([*map(str, range(150, 200))] * 8 + ["other"])).code == "stray_value"
    assert refusal(column_file(["1.5", "2.5"] * 200 + ["other"])).code == "stray_value"


@pytest.mark.parametrize(
    "words", ["ร้านนี้ ส่งของ ช้ามาก สินค้า", "ហាងនេះ ដឹកជញ្ជូន យឺតណាស់ ទំនិញ", "ဒီဆိုင် ပို့တာ နောက်ကျ ပစ္စည်း"]
)
def test_prose_without_spaces_is_text(words):
    assert column(["".join(order) for order in permutations(words.split())])[0] == "text"
    assert column(words.split() * 10)[0] == "category"
