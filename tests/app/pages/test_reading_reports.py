"""A manager reads a report on a phone, or on paper."""

import json

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import steelyard
from steelyard.app.pages.report.page import findings, report_page
from steelyard.app.pages.stored import FirstRows
from tests.browsing import press

LONG, PERSIAN = "How_satisfied_were_you_with_the_service_in_the_last_twelve_months", "نام\u200cخانوادگی"  # noqa: RUF001
KEPT, DROPPED = (f"ds_{digit * 24}" for digit in "12")
OUT_OF_VIEW = """() => [...document.querySelectorAll("td, th")]
    .filter(one => one.checkVisibility() && one.getBoundingClientRect().right > innerWidth)
    .map(one => one.textContent)"""


def topics(count, seed):
    rng = np.random.default_rng(seed)
    topic = rng.integers(0, 8, count)
    columns = {"x": topic + rng.normal(0, 0.6, count), LONG: rng.choice([f"{LONG}a", f"{LONG}b"], count)}
    return pd.DataFrame(columns | {"topic": [f"{LONG}_{one}" for one in topic]})


@pytest.fixture(scope="module")
def model():
    source = topics(300, 0).assign(**{PERSIAN: np.arange(300) % 3})
    return steelyard.train(source, topics(64, 1), label="topic", segments=[LONG])


@pytest.fixture
def show(page):
    def show(report, kind="train", width=360, **more):
        tables = {"dataset": KEPT} if kind == "predict" else {"source": [KEPT, DROPPED]}
        job = {"request": {"kind": kind, **tables}, "finished_at": 1}
        page.set_viewport_size({"width": width, "height": 800})
        page.goto("about:blank")
        page.set_content(report_page(findings(job, report, {KEPT: "a.csv", DROPPED: "b.csv"}) | more))

    yield show
    page.emulate_media(media="null")


def helping(report, **changes):
    return report | {"transfer": report["transfer"] | {"verdict": "helps", **changes}}


def test_the_model_stands_beside_the_right_baseline(model, page, show):
    show(model.report)
    counts = topics(64, 1)["topic"].value_counts()
    right = sum(one["rows"] for one in model.report["confusion"] if one["actual"] == one["predicted"])
    expect(page.locator("#baseline")).to_contain_text(f"right for {right} of 64")
    expect(page.locator("#baseline")).to_contain_text(f"gets {counts.max()}.")
    entropy = -(counts / 64 * np.log(counts / 64)).sum()
    expect(page.locator("#meaning")).to_contain_text(f"usual shares has {entropy:.3g}")
    expect(page.locator("#next")).to_have_text(f"Next: {model.report['conclusion']['next_step']}")


def test_one_headline_holds_the_doubts_and_the_dropped_sources(model, page, show):
    show(helping(model.report) | {"shift": model.report["shift"] | {"verdict": "no_overlap"}})
    expect(page.locator(".unsure h1")).to_have_text(
        "The source helps, but most of the target is unlike the source"
    )
    expect(page.locator(".good, .bad")).to_have_count(0)

    sources = [{"name": name, "usefulness": 0, "used": name == KEPT} for name in (KEPT, DROPPED)]
    show(helping(model.report, sources=sources))
    expect(page.locator("h1")).to_have_text("The source helps, with 1 of its 2 tables left out")
    expect(page.locator(".verdict")).to_contain_text("Left out: b.csv.")
    assert "ds_" not in page.locator("body").text_content()


def test_long_names_leave_the_figures_in_view_and_persian_is_as_typed(model, page, show):
    show(model.report)
    expect(page.get_by_text("The commonest mistakes")).to_be_visible()
    assert page.evaluate(OUT_OF_VIEW) == []
    assert PERSIAN in page.locator("#warnings").text_content()


def test_the_shares_of_classes_are_in_percent(model, page, show):
    share = model.report["estimates"][-1] | {"value": 0.427, "interval": [0.332, 0.514], "labels": 0}
    show(model.report | {"estimates": [share, share | {"interval": None}]})
    expect(page.locator("#estimates td:last-child")).to_have_text(["42.7%33.2% to 51.4%", "42.7%\N{EN DASH}"])


def test_outcomes_and_margins_fit_a_phone_with_the_digits_that_they_need(page, show):
    rows = topics(200, 0).assign(born=1940 + np.arange(200) % 30)
    margins = {LONG: {f"{LONG}a": 0.6, f"{LONG}b": 0.4}, "born": {"mean": 1955}}
    report = steelyard.weigh(rows, margins=margins).report
    show(
        report | {"outcomes": [{"name": LONG, "before": 170.31, "after": 170.55, "interval": [166, 175]}]},
        "weights",
    )
    assert page.evaluate(OUT_OF_VIEW) == []
    expect(page.locator("#outcomes td.number")).to_contain_text(["170.31", "170.55"])
    expect(page.get_by_role("row", name="born: mean").locator(".number").first).to_have_text("1955")


def test_paper_has_the_colours_the_folded_sections_and_all_of_a_wide_table(model, page, show):
    page.emulate_media(media="print")
    show(model.report, width=700)
    assert page.locator("#candidates").evaluate("one => one.checkVisibility()")
    legend = page.locator(".legend span").first
    assert legend.evaluate("one => getComputedStyle(one, '::before').printColorAdjust") == "exact"
    assert page.evaluate(OUT_OF_VIEW) == []

    columns = [{"name": f"probability_{at}", "type": "number", "cells": ["0.0333"]} for at in range(30)]
    show({"params": {}, "details": {"rows": 1}}, "predict", 700, sample=FirstRows(columns, 0))
    expect(page.locator("td", has_text="0.0333")).to_have_count(30)
    assert page.evaluate(OUT_OF_VIEW) == []


def test_evaluate_and_the_methods_explain_themselves_on_a_phone(model, service, page, tmp_path):
    model.save(tmp_path / "model")
    stored = service.http.post("/v1/models", content=(tmp_path / "model").read_bytes()).json()["id"]
    rows = service.upload(json.loads(topics(40, 2).to_json(orient="records")))
    page.set_viewport_size({"width": 360, "height": 800})
    page.goto(f"{service.url}/models/{stored}?dataset={rows}")
    page.get_by_text("Check the model on these rows").press("Enter")
    page.get_by_label("For each value of").select_option(LONG)
    press(page, "Measure its errors")
    answer = page.locator(".answer").first
    expect(answer).to_contain_text("of 40; always answering")
    expect(answer.get_by_role("row", name="Brier score")).to_contain_text("lower is better")
    assert answer.evaluate("one => [...one.children].every(part => part.scrollWidth <= one.clientWidth)")

    close = {"rows": 40, "warnings": [], "metrics": {"rmse": {"value": 170.4, "interval": [170.31, 170.55]}}}
    page.route("**/evaluate?*", lambda route: route.fulfill(json=close), times=1)
    press(page, "Measure its errors")
    expect(answer).to_contain_text("170.31 to 170.55")

    page.goto(f"{service.url}/new?source={rows}&target={rows}")
    page.get_by_text("More options").press("Enter")
    page.get_by_text("What each method does").press("Enter")
    assert len(page.locator("#methods tr", has_text="tradaboost").locator("td").first.inner_text()) > 20
