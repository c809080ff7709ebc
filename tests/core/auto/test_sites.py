from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import steelyard
from steelyard.app import model_uploads
from steelyard.core import storable
from steelyard.core.auto.fused import fuse
from steelyard.core.auto.site_curves import SiteCurves

SITES = 24


def shops(rows_each, seed, classes=0):
    """Shops of two kinds, whose slopes on `a` are opposite. Each has a level of its own."""
    rng, shop = np.random.default_rng(seed), np.arange(SITES).repeat(rows_each)
    a, b = rng.normal(size=(2, len(shop)))
    levels = np.random.default_rng(0).normal(size=SITES)
    y = 20 + levels[shop] + np.where(shop % 2, a, -a) + 2 * np.abs(b) + 0.5 * rng.normal(size=len(shop))
    y = np.array(["low", "mid", "high"])[np.digitize(y, [21, 22.5][: classes - 1])] if classes else y
    return pd.DataFrame({"shop": [f"s{one}" for one in shop], "a": a, "b": b, "y": y})


@cache
def trained(classes=0):
    """s0 has no labels, s1 has two, and the others 25 of their 30."""
    rows = shops(30, 1, classes)
    kept = rows["shop"].map({"s0": 0, "s1": 2}).fillna(25)
    rows["y"] = rows["y"].where(rows.groupby("shop").cumcount() < kept)
    return steelyard.train(rows, label="y", site_column="shop"), rows


def test_each_row_is_answered_for_its_site_and_the_report_says_how_well():
    model, fresh = trained()[0], shops(50, 2).query("shop not in ('s0', 's1')").reset_index(drop=True)
    errors = (model.predict(fresh).output - fresh["y"]) ** 2
    assert errors.mean() < 1.4 * 0.5**2
    sites = {site["name"]: site for site in model.report["sites"]}
    assert len(sites) == SITES and (model.report["target"]["rows"], model.report["target_labels"]) == (
        720,
        552,
    )
    assert [(sites[name]["labels"], sites[name]["score"]) for name in ("s0", "s1")] == [(0, None), (2, None)]
    truth = errors.groupby(fresh["shop"]).mean()
    assert sum(sites[n]["interval"][0] < truth[n] < sites[n]["interval"][1] for n in truth.index) >= 19
    assert sum(sites[name]["score"] < sites[name]["alone"] for name in truth.index) >= 17
    assert all(int(sites[name]["like"][0][1:]) % 2 == int(name[1:]) % 2 for name in truth.index)


def test_a_site_without_labels_and_a_new_one_get_the_shared_model_wider_intervals_and_a_note():
    model, fresh = trained()[0], shops(30, 3)
    known = model.predict(others := fresh.query("shop != 's0'").reset_index(drop=True), interval=0.9)
    bare, new = (model.predict(fresh.assign(shop=name), interval=0.9) for name in ("s0", "elsewhere"))
    assert np.array_equal(bare.output, new.output) and not known.notes
    assert [note.code for note in bare.notes + new.notes] == ["new_site"] * 2
    for answer, y in (known, others["y"]), (new, fresh["y"]):
        assert 0.86 < np.mean((answer.lower <= y) & (y <= answer.upper)) < 0.97
    assert np.mean(new.upper - new.lower) > 2 * np.mean(known.upper - known.lower)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_the_compiled_and_the_stored_model_answer_as_the_parts_do(classes):
    model, rows = trained(classes)
    X, predictor = model.encoder.transform(rows.drop(columns="y").to_dict("records")), model.predictor
    predictor = getattr(predictor, "inner", predictor)
    for blend in predictor.adapted, predictor.shared:
        output = fuse(X.shape[1], classes, blend.members, blend.shares, []).run(X)
        assert output.squeeze() == pytest.approx(blend.predict(X), rel=1e-6, abs=1e-8)
    assert "refusal" not in model_uploads.verdict_on(storable.to_bytes(model))
    if classes:
        fresh = shops(30, 4, classes)
        answer = model.predict(fresh, interval=0.9)
        assert np.mean(answer.predictions == fresh["y"]) > 0.72
        assert np.mean([y in some for y, some in zip(fresh["y"], answer.sets, strict=True)]) > 0.87


def test_reasons_drift_and_suggested_rows_know_the_site():
    (model, rows), fresh = trained(), shops(20, 5)
    answer = model.predict(fresh[:3], explain=3)
    assert {reason["column"] for reason in answer.reasons[0]} == {"shop", "a", "b"}
    totals = [sum(reason["effect"] for reason in own) for own in answer.reasons]
    assert answer.base + totals == pytest.approx(answer.output)
    assert model.drift(fresh)["verdict"] == "no_shift"
    assert model.drift(fresh.assign(shop="elsewhere"))["columns"][0] | {"gap": 1} == {
        "name": "shop",
        "gap": 1,
        "shifted": True,
    }
    suggested = steelyard.suggest(rows[:180], rows=8, label="y", site_column="shop")
    assert len(suggested) == 8 and all(row["y"] is None for row in suggested)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({}, "needs `target`"),
        ({"site_column": "branch"}, "branch"),
        ({"site_column": "y"}, "both the label and the site"),
        ({"site_column": "a"}, "No two rows share"),
        ({"site_column": "shop", "method": "source_only"}, "cannot use `site_column`"),
    ],
)
def test_bad_jobs_are_refused_by_their_cause(fields, words):
    with pytest.raises(steelyard.InputError, match=words):
        steelyard.train(shops(3, 0), label="y", **fields)


@pytest.mark.parametrize("has_blanks", [True, False])
def test_with_a_time_column_each_site_is_forecast_from_its_latest_level(has_blanks):
    rng, days = np.random.default_rng(0), 20
    level = rng.normal(size=(40, days)).cumsum(axis=1).ravel() / 2
    shop, day, a = *np.divmod(np.arange(40 * days), days), rng.normal(size=40 * days)
    y = level + a * (shop % 10 - 5) / 3 + 0.3 * rng.normal(size=len(a))
    rows = pd.DataFrame({"shop": shop, "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"), "a": a})
    ahead, rows = day >= 18, rows.assign(y=np.where(day < 18, y, np.nan))
    given = rows if has_blanks else rows[~ahead].reset_index(drop=True)
    model = steelyard.train(given, label="y", site_column="shop", time_column="day")
    answer = model.predict(rows[ahead].reset_index(drop=True), interval=0.9)
    knowing_the_last_level = np.mean((level[day == 17].repeat(2) - level[ahead]) ** 2) + 0.3**2
    assert np.mean((answer.output - y[ahead]) ** 2) < 1.5 * knowing_the_last_level
    assert np.mean((answer.lower <= y[ahead]) & (y[ahead] <= answer.upper)) > 0.8
    assert model.report["backtest"] and all(site["score"] and site["alone"] for site in model.report["sites"])
    assert "expected" in model.drift(rows[ahead].reset_index(drop=True))
    assert model.predict([{"shop": 99, "day": "2024-01-19", "a": 0}]).notes[0].code == "new_site"


def test_the_model_holds_no_single_row():
    model, rows = trained()
    parts = list(storable.parts(storable.from_bytes(storable.to_bytes(model))))
    X = model.encoder.transform(rows.drop(columns="y").to_dict("records"))
    few = model.encoder.sites.levels.code("s1") + 1
    curves = [part for part in parts if isinstance(part, SiteCurves)]
    assert curves
    for one in curves:
        assert cdist(one.basis.centres, one.basis.space.place(X)).min() > 1e-4
        # Its slopes would be those of its own two rows.
        assert one.coef[few, 1:] == pytest.approx(one.coef[0, 1:])


def test_a_target_of_its_own_is_scored_on_its_rows_and_keeps_its_own_columns():
    rows, rng = shops(30, 4), np.random.default_rng(0)
    source, target = rows[:540], rows[540:].assign(staff=rng.normal(size=180))
    target["y"] += 4 * target["staff"] + rng.normal(0, 1.5, 180)
    model = steelyard.train(source, target.assign(y=target["y"][::2]), label="y", site_column="shop")
    error = np.mean((model.predict(target[1::2]).output - target["y"][1::2]) ** 2)
    low, high = model.report["transfer"]["model"]["interval"]
    assert low < error < high < 6


def test_a_target_of_sites_without_labels_gets_the_score_of_new_sites():
    rows = shops(30, 4)
    model = steelyard.train(rows[:360], rows[360:].drop(columns="y"), label="y", site_column="shop")
    transfer, (low, high) = model.report["transfer"], model.report["transfer"]["model"]["interval"]
    assert transfer["verdict"] == "unknown" and "held out whole" in transfer["sentence"]
    assert low < np.mean((model.predict(rows[360:]).output - rows["y"][360:]) ** 2) < high
    assert "held out whole" in trained()[0].report["transfer"]["sentence"]


def test_a_forecast_of_a_new_site_is_expected_to_miss_by_more():
    rng, (day, shop) = np.random.default_rng(0), np.divmod(np.arange(600), 12)
    rows = pd.DataFrame({"shop": shop, "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D")})
    rows["y"] = 5 * (shop - 5.5) + rng.normal(size=600)
    past, ahead = rows[(day < 45) & (shop != 1)], rows[day >= 45]
    model = steelyard.train(past, ahead.drop(columns="y"), label="y", site_column="shop")
    assert "backtest" in model.report and "held out whole" in model.report["transfer"]["sentence"]
    for some in (ahead, ahead[ahead.shop != 1]):
        low, high = model.drift(some)["expected"]["interval"]
        assert low < np.mean((model.predict(some).output - some.y) ** 2) < high

    new = ahead[ahead.shop == 1]
    model = steelyard.train(past, new.drop(columns="y"), label="y", site_column="shop")
    transfer, error = model.report["transfer"], np.mean((model.predict(new).output - new.y) ** 2)
    assert transfer["verdict"] == "unknown" and error / 3 < transfer["model"]["score"] < 3 * error
    assert error / 3 < model.drift(new)["expected"]["value"] < 3 * error
