"""Exports of survey tools and statistics offices, which have more than one row of names."""

import csv
import io

import pytest

from tests.core.tables.helpers import codes, contents, read, refusal, workbook

ROWS = [[f"R_{at}x", 20 + at, ["Yes", "No"][at % 2], 1.5 * at] for at in range(12)]
SHORT, ASKED = ["id", "Q1", "Q2", "Q3"], ["Response ID", "How old\nare you?", "Do you approve?", "Hours"]
IDS = [f'{{"ImportId":"QID{at}"}}' for at in range(4)]
HEADERS = {
    "Qualtrics": ([SHORT, ASKED, IDS], SHORT),
    "Qualtrics in a sheet": ([SHORT, ASKED], SHORT),
    "SurveyMonkey": ([SHORT, ["", "Response", "Response", "Open-Ended Response"]], SHORT),
    "SurveyMonkey with ticks": (
        [["id", "Age", "Which?", ""], ["", "Response", "Bicycle", "Car"]],
        ["id", "Age", "Which? Bicycle", "Which? Car"],
    ),
    "a repeated first name": ([SHORT, ["id", "Number", "", "Number"]], SHORT),
    "units": ([SHORT, ["", "years", "", "h"]], SHORT),
    "a title, groups and units": (
        [["Table 1"], [], ["Area", "Men", "", ""], ["", "Age", "Vote", "Hours"], ["", "years", "", "h"]],
        ["Area", "Men Age", "Men Vote", "Men Hours"],
    ),
    "years under groups": (
        [["Area", "Men", "Women", ""], ["", "2020", "2020", "2021"]],
        ["Area", "Men", "Women 2020", "Women 2021"],
    ),
    "groups over repeated names": (
        [["", "2020", "2021", ""], ["Area", "Men", "Men", "Women"]],
        ["Area", "2020", "2021 Men", "2021 Women"],
    ),
}


def as_csv(rows):
    csv.writer(file := io.StringIO()).writerows(rows)
    return file.getvalue()


@pytest.mark.parametrize("saved", [as_csv, lambda rows: workbook(one=rows)], ids=["csv", "xlsx"])
@pytest.mark.parametrize(("header", "names"), HEADERS.values(), ids=HEADERS)
def test_further_header_rows_are_no_data(header, names, saved):
    table = read(saved(header + ROWS))
    assert contents(table) == contents(read(as_csv([names, *ROWS])))
    assert "header_rows" in codes(table)


def test_a_survey_of_words_alone():
    words = [[row[0], row[2]] for row in ROWS]
    assert read(as_csv([SHORT[:2], ASKED[:2], IDS[:2], *words])).rows == 12
    assert read(as_csv([SHORT[:2], ["", "Response"], *words])).rows == 12
    assert read(as_csv([SHORT[:2], ["", "Response"], *words]), header_line=1).rows == 13


def test_an_odd_first_row_is_still_a_row():
    assert read(as_csv([SHORT, ["", "", "Yes", ""], *ROWS])).rows == 13
    assert read(as_csv([SHORT, ["R_y", "N/A", "Maybe", "N/A"], *ROWS])).rows == 13
    for first in (
        ["", "refused", "Yes", ""],
        ["R_y", "refused", "Yes", "unknown"],
        ["R_y", "refused", "Maybe", "refused"],
    ):
        assert refusal(as_csv([SHORT, first, *ROWS])).code == "stray_value"


@pytest.mark.parametrize(
    "footer",
    [
        "\nSource: Office for National Statistics, 2024\n",
        "__________\n© Statistisches Bundesamt\nStand: 01.02.2024\n",
        "\nSymbol legend:\nE,use with caution\n\nFootnotes:\n" + '1,"Revised, twice"\n' * 15,
        "Source: ONS\nFigures are rounded\n",
        "© Eurostat,,,\n",
        "\nSpecial value\n:,not available\n",
    ],
)
def test_footers_need_not_be_as_wide_as_the_table(footer):
    table = read(as_csv([SHORT, *ROWS]) + footer)
    assert contents(table) == contents(read(as_csv([SHORT, *ROWS])))
    assert codes(table) == {"footer_rows"}
