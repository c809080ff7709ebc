"""A target that lies ahead in time."""

import numpy as np
import pandas as pd
import pytest

import steelyard
from steelyard.app.model_uploads import verdict_on
from steelyard.app.pages.report.page import findings, report_page
from steelyard.core import storable

NOISE = 0.25


def shop(days=760, seed=0):
    """Sales follow the weekday, the season and holidays, of which April has none."""
    rng, day = np.random.default_rng(seed), pd.date_range("2022-01-01", periods=days)
    x, season = rng.normal(size=days), np.sin(day.day_of_year.to_numpy() / 58.1)
    holiday = (day.day % 10 == 0) & (day.month != 4)
    y = x + 2 * season + 3 * (day.day_of_week > 4) + 12 * holiday + NOISE**0.5 * rng.normal(size=days)
    warmth = season + 0.2 * rng.normal(size=days)
    return pd.DataFrame({"day": day, "x": x, "warmth": warmth, "holiday": holiday, "y": y})


def train(rows, start, labelled=0, **fields):
    target = rows[start:].assign(y=rows.y[: start + labelled])
    return steelyard.train(rows[:start], target, label="y", **fields)


def error(model, rows):
    return np.mean((model.predict(rows).output - rows.y) ** 2)


def codes(notices):
    return [one["code"] if isinstance(one, dict) else one.code for one in notices]


@pytest.fixture(scope="module")
def april():
    return train(shop(1200)[:850], 820)


def test_the_calendar_and_a_flag_that_rests_are_learnt_with_no_target_label(april):
    rows, report = shop(1200), april.report
    assert (
        "holiday" in [one["name"] for one in report["features"]] and error(april, rows[820:910]) < 2 * NOISE
    )
    low, high = report["transfer"]["model"]["interval"]
    assert low < error(april, rows[820:850]) < high and report["transfer"]["verdict"] == "helps"
    assert all(one["fitted_until"] < one["start"] <= one["end"] < "2024-04" for one in report["backtest"])
    assert len(report["backtest"]) > 2 and report["time"]["keep_from"] == "2022-01-01"
    answer = april.predict(rows[820:], interval=0.9)
    assert np.mean((answer.lower < rows.y[820:]) & (rows.y[820:] < answer.upper)) > 0.8


def test_a_stored_model_notes_rows_further_ahead_than_was_tested(april, tmp_path):
    april.save(tmp_path / "model")
    model, rows = steelyard.load_model(tmp_path / "model"), shop(1200)
    assert "beyond_backtest" not in codes(model.predict(rows[820:850]).notes)
    assert "beyond_backtest" in codes(
        model.predict([{"day": "2025-01-01", "x": 0, "warmth": 0, "holiday": False}]).notes
    )
    assert "refusal" not in verdict_on(storable.to_bytes(april))


def test_drift_passes_over_time_and_the_seasons_but_not_a_new_shift(april):
    rows = shop(1200)
    soon, autumn = april.drift(rows[820:850]), april.drift(rows[1000:1090])
    assert autumn["verdict"] == "no_shift" and "beyond_backtest" in codes(autumn["warnings"])
    low, high = autumn["expected"]["interval"]
    assert low < error(april, rows[1000:1090]) < high and high > 2 * soon["expected"]["interval"][1]
    moved = april.drift(rows[1000:1090].assign(x=rows.x + 2))
    assert [one["name"] for one in moved["columns"] if one["shifted"]] == ["x"]


def test_the_page_charts_the_backtest(april):
    job = {"request": {"kind": "train", "source": "a", "target": "b"}, "started_at": 0, "finished_at": 1}
    page = report_page(findings(job, april.report, {}))
    section = page[page.index('id="backtest"') :].partition("</section>")[0]
    assert section.count("<circle") == len(april.report["backtest"]) and "worth keeping" in page


def test_old_rows_fade_where_the_rule_has_changed():
    rng, t = np.random.default_rng(1), np.arange(500)
    x = rng.normal(size=500)
    rows = pd.DataFrame({"week": t, "x": x, "y": 2 * np.cos(t / 75) * x + 0.3 * rng.normal(size=500)})
    model = train(rows, 460, time_column="week")
    weights = model.weights.weights
    assert weights[:100].mean() < 0.5 * weights[-50:].mean() and model.report["time"]["keep_from"] > 150
    assert error(model, rows[460:]) < 0.4


@pytest.mark.parametrize("form", ["parts", "unix", "backward"])
def test_a_trend_is_carried_on_from_nothing_but_the_time(form):
    rng, day = np.random.default_rng(2), pd.date_range("2010-01-01", periods=132, freq="MS")
    times = {
        "parts": {"year": day.year, "month": day.month},
        "unix": {"at": day.as_unit("s").astype("int64")},
    }
    rows = pd.DataFrame(times.get(form, {"day": day[::-1]}))
    rows["y"] = 0.2 * np.arange(132) + 2 * np.cos(np.arange(132) * np.pi / 6) + 0.3 * rng.normal(size=132)
    model = train(rows, 120, time_column=list(times[form]) if form in times else None)
    assert model.report["time"]["trend_carried"] > 0.5 and error(model, rows[120:]) < 0.6
    assert model.drift(rows[120:])["verdict"] == "no_shift"


def test_a_column_that_is_filled_in_with_the_label_is_still_left_out():
    rows = shop(150).assign(y=lambda rows: np.where(rows.x > 0.5, "left", "stayed"))
    rows["refund"] = np.where(rows.y == "left", 5.0, 0.0) * (np.arange(150) < 125)
    report = train(rows, 110, labelled=15).report
    assert "label_leak" in codes(report["warnings"]) and report["confusion"] and report["backtest"]


def test_labels_from_all_over_a_later_target_judge_it_themselves():
    rows = shop()
    target = rows[500:].assign(y=rows.y[500::5])
    model = steelyard.train(rows[:500], target, label="y")
    assert "backtest" not in model.report and error(model, rows[500:]) < 2 * NOISE


def test_late_labels_beside_a_source_of_the_same_time_get_a_forward_score():
    source, rows = shop(160, seed=1)[["day", "x", "y"]], shop(160)[["day", "x", "y"]]
    model = steelyard.train(source, rows.assign(y=rows.y[:60]), label="y")
    low, high = model.report["transfer"]["model"]["interval"]
    assert low < error(model, rows[60:]) < high and "labels_not_random" not in codes(model.report["warnings"])


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"time_column": "y"}, "is the label"),
        ({"time_column": "holiday", "method": "pooled"}, "cannot use `time_column`"),
        ({"time_column": ["x", "warmth"]}, "Name a year, a month"),
        ({"time_column": "when"}, "'when'"),
    ],
)
def test_a_time_column_that_cannot_serve_is_refused(fields, cause):
    with pytest.raises(steelyard.InputError, match=cause):
        train(shop(60), 40, **fields)


def test_a_column_that_only_the_later_rows_have_is_learnt_and_watched():
    rows = shop(400)
    later = rows[300:].assign(adverts=np.random.default_rng(1).normal(size=100))
    later["y"] += 5 * later.adverts
    model = steelyard.train(rows[:300], later.assign(y=later.y[:80]), label="y")
    assert error(model, later[80:]) < 25 / 2
    found = model.drift(later[80:].assign(adverts=later.adverts + 5))
    assert [one["name"] for one in found["columns"] if one["shifted"]] == ["adverts"]


def test_a_month_may_come_as_a_number_to_a_model_that_learnt_names():
    rows = shop(400).assign(year=lambda r: r.day.dt.year, month=lambda r: r.day.dt.strftime("%B"))
    model = train(rows := rows.drop(columns="day"), 365, time_column=["year", "month"])
    answer = model.predict([{**rows.iloc[-1], "month": one} for one in ("February", "02", "Hornung")])
    assert answer.output[0] == answer.output[1]
    assert [(one.code, one.columns) for one in answer.notes] == [("unseen_gaps", ["month"])]
