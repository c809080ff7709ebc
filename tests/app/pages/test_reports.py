"""Every kind of outcome gives a page that says what happened."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from steelyard.app.pages import canvas, plots
from steelyard.app.pages.render import jobs_page, report_page
from steelyard.app.pages.wording import listed, number, side_title, with_names
from steelyard.app.printable import printable
from tests.tables import customers, quick_job

HTML = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8"}


def page_of(service, job):
    response = service.http.get(f"/v1/jobs/{job['id']}/report", headers=HTML)
    assert (response.headers["content-type"], response.headers["vary"]) == (
        "text/html; charset=utf-8",
        "Accept",
    )
    return response.text


def headline(page):
    return re.search("<h1>(.*)</h1>", page)[1]


def sections(page):
    return set(re.findall('<section id="(.*?)"', page))


@pytest.mark.parametrize(
    ("rows", "shift", "words", "shown", "absent"),
    [
        (200, 0, "looks like the source", "distributions", "rows"),
        (200, 1, "close most of the gap", "weights", "candidates"),
        (200, 100, "lies outside the source", "warnings", "weights"),
        (1, 0, "too few rows", "warnings", "distributions"),
    ],
)
def test_each_verdict_on_a_shift(service, rows, shift, words, shown, absent):
    tables = {
        "source": service.upload(customers(600)),
        "target": service.upload(customers(rows, shift, seed=1)),
    }
    job = service.run(kind="weights", **tables, features=["age"], method="classifier")
    service.http.delete(f"/v1/datasets/{tables['source']}").raise_for_status()
    page = page_of(service, job)
    assert words in headline(page)
    assert shown in sections(page)
    assert absent not in sections(page)


def test_training_without_target_labels(service):
    target = service.upload([row | {"churn": None} for row in customers(100, 0.5, seed=1)])
    page = page_of(service, service.run(**quick_job(service) | {"method": "auto", "target": target}))
    assert headline(page) == "Whether the source helps is unknown"
    assert "scored on source rows" in page


def test_training_on_a_table_too_wide_to_compare(service):
    def upload(rows):
        lines = (
            f"{row % 2} {row % 2 + 1}:1 " + " ".join(f"{40 * row + j}:1" for j in range(3, 43))
            for row in rows
        )
        return service.upload("\n".join(lines).encode())

    tables = {"source": upload([*range(100)] * 2), "target": upload(range(20))}
    job = service.run(kind="train", **tables, label="label", method="tradaboost", params={"rounds": 2})
    assert "shift" not in service.report(job)
    assert "boosting" in sections(page_of(service, job))


def test_a_job_without_a_report(service):
    job = service.wait(service.submit(**quick_job(service), time_limit=0.001))
    assert service.http.get(f"/v1/jobs/{job['id']}/report", headers=HTML).json()["code"] == "no_report"
    assert job["error"]["message"] in service.http.get("/").text
    assert job["id"] not in service.http.get("/", params={"cursor": job["id"]}).text


def test_the_list_when_empty_and_when_long():
    assert "no jobs" in jobs_page([], {}, None, is_busy=False)
    assert 'href="?cursor=job_1"' in jobs_page([], {}, "job_1", is_busy=False)


def test_a_painting():
    job = {"request": {"kind": "style", "source": "a", "target": "b"}, "started_at": 0, "finished_at": 1}
    losses = {"content": [0, 1, 2], "style": [900, 9, None], "total": [900, 10, 2]}
    details = {"backbone": "vgg", "width": 64, "height": 48, "loss": losses}
    page = report_page(job, {"method": "gatys", "details": details}, {}, {"Result": "data:,"})
    assert "from 900 to 2" in page
    assert (page.count("<svg"), page.count("<img")) == (3, 1)


@pytest.mark.parametrize(
    ("axis", "label"),
    [
        ({"edges": [1e8 + step / 10 for step in range(4)]}, "100,000,000.2"),
        ({"edges": [-3e30, -1e30, 1e30, 3e30]}, "0"),
        ({"edges": [2000, 2010, 2020, 2030]}, "2010"),
        ({"edges": [f"2024-03-0{day}T06:00:00" for day in range(1, 5)]}, "2024-03-04"),
        ({"values": [False, True, "x" * 1000]}, "x" * 16 + "\N{HORIZONTAL ELLIPSIS}"),
    ],
)
def test_a_column_is_labelled_in_its_own_units(axis, label):
    with canvas.drawing():
        svg = plots.distribution({"name": "n", "source": [1, 0, 0], "target": [0, 0, 0], **axis}, False)
    assert label in re.findall(">([^<>]+)</text>", svg)


@settings(max_examples=10)
@given(st.text(st.characters(), min_size=1))
def test_any_name_can_be_drawn(name):
    assert not re.search("[\x00-\x1f\x7f-\x9f]", printable(name))
    with canvas.drawing():
        assert plots.gaps([{"name": name, "before": 0.5, "after": 0.1}], True).count("<svg") == 1


def test_wording():
    assert list(map(number, [0.012345, 99.96, 123456, 1e20])) == ["0.0123", "100", "123,456", "1e+20"]
    assert [listed(list("abcde"[:count])) for count in (0, 1, 2, 5)] == [
        "",
        "a",
        "a and b",
        "a, b, c and 2 more",
    ]
    first, second, third = (f"ds_{digit * 24}" for digit in "123")
    names = {first: "same.csv", second: "same.csv", third: r"\1.csv"}
    assert with_names(f"{first}, {third}", names) == rf"{first}, \1.csv"
    source = ["a", {"dataset": "b", "where": {"site": ["x", "y"], "age": {"min": 18}}}]
    assert side_title({"source": source}, "source") == "a and b (site: x or y; age: min 18)"
