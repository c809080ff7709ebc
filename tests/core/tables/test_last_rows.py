import pytest

from tests.core.tables.helpers import codes, read, refusal, workbook

SHOPS = "shop,sales,staff\na,10,1\nb,20,2\nc,30,3\n"


@pytest.mark.parametrize("last", [",60,6", "Gesamtergebnis,60,6", "d,1,1\ne,2,2\nKaikki,63,9"])
def test_totals_are_refused_whatever_they_are_called(last):
    assert refusal(f"{SHOPS}{last}\n").code == "totals_row"


@pytest.mark.parametrize("last", [",60,7", "d,60,6", ",0,0", "d,,", "Source: UCI,,"])
def test_ordinary_last_rows_stay(last):
    assert read(f"{SHOPS}{last}\n").rows == 4


def test_totals_and_remarks_need_no_english():
    shops = "tržby,obchod\n" + "".join(f"{at},U mostu {at}\n" for at in range(12))
    assert refusal(f"{shops}66,Dohromady\n").code == refusal(f"{SHOPS}Celkem,60,2\n").code == "totals_row"
    assert read(f"{SHOPS}\nZdroj: ČSÚ,,\n").rows == 3


def test_a_footer_below_an_empty_row_is_left_out():
    rows = [line.split(",") for line in SHOPS.split()]
    for content in (SHOPS + "\nSource: UCI,,\n2024,,\n", workbook(one=[*rows, [], ["Source: UCI"]])):
        table = read(content)
        assert table.rows == 3 and codes(table) == {"footer_rows"}
    assert read("text,y\na fine day,1\na bad day,0\n\nno label for this,\n").rows == 3
