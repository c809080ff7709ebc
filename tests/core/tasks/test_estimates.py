import numpy as np
import pandas as pd
import pytest

import steelyard
from steelyard.core.tasks.estimates import population


def customers(rows, seed, level=0.0):
    rng = np.random.default_rng(seed)
    x, shop = rng.normal(size=rows), rng.integers(8, size=rows)
    spend = 10 + level + 2 * x + 0.2 * shop + rng.normal(size=rows)
    return pd.DataFrame({"x": x, "shop": [f"s{one}" for one in shop], "spend": spend})


def keeping(rows, known, name="spend"):
    return rows.assign(**{name: rows[name].where(known)})


def holds(one, truth):
    return one["interval"][0] <= truth <= one["interval"][1]


SOURCE = customers(300, 0)


def test_intervals_hold_and_segments_beat_their_own_labels():
    whole, parts, errors = [], [], []
    for seed in range(1, 13):
        rows = customers(400, seed, level=seed % 3)
        target = keeping(rows, np.arange(400) < 50)
        model = steelyard.train(SOURCE, target, label="spend", method="source_only", segments=["shop"])
        first, *others = model.report["estimates"]
        whole.append(holds(first, rows.spend.mean()))
        assert np.ptp(first["interval"]) < 0.75 * 4 * rows.spend.std() / 50**0.5
        assert np.average(
            [one["value"] for one in others], weights=[one["rows"] for one in others]
        ) == pytest.approx(first["value"])
        for one in others:
            truth, own = (each.spend[each.shop == one["segment"]["shop"]].mean() for each in (rows, target))
            parts.append(holds(one, truth))
            errors.append([one["value"] - truth, np.nan_to_num(own - truth)])
    assert min(np.mean(whole), np.mean(parts)) >= 0.9
    ours, theirs = np.square(errors).sum(axis=0)
    assert ours < 0.4 * theirs


def test_a_wholly_labelled_target_is_known_and_tiny_segments_are_pooled():
    rows = customers(60, 1).assign(
        w=np.arange(1.0, 61), tier=["a"] * 40 + [None] * 10 + ["c"] * 7 + list("dde")
    )
    found = steelyard.train(
        SOURCE, rows, label="spend", weight_column="w", segments=["tier"], method="source_only"
    ).report["estimates"]
    assert [(one["segment"], one["rows"]) for one in found] == [
        (None, 60),
        ({"tier": "a"}, 40),
        ({"tier": None}, 10),
        ({"tier": "(other)"}, 10),
    ]
    for one, own in zip(found, (rows, rows[:40], rows[40:50], rows[50:]), strict=True):
        assert [one["value"], *one["interval"]] == pytest.approx([np.average(own.spend, weights=own.w)] * 3)


@pytest.mark.parametrize("labels", ["none", "highest"])
def test_without_labels_that_speak_the_interval_allows_for_another_rule(labels):
    rows = customers(500, 2, level=0.7)
    target = keeping(rows, (rows.x > 1.3) & (labels == "highest"))
    [found] = steelyard.train(SOURCE, target, label="spend").report["estimates"]
    assert holds(found, rows.spend.mean())
    assert 1.4 < np.ptp(found["interval"]) < 3.5


@pytest.mark.parametrize("metric", [None, "balanced_accuracy"])
def test_shares_add_up_even_from_a_sample_of_the_rows(metric, monkeypatch):
    monkeypatch.setattr(population, "PREDICTED_ROWS", 500)
    source, rows = (
        each.assign(spend=np.where(each.spend > 13, "high", "low")) for each in (SOURCE, customers(3000, 3))
    )
    target = keeping(rows, np.arange(3000) < 80)
    high, low = steelyard.train(source, target, label="spend", metric=metric).report["estimates"]
    assert (high["name"], high["rows"], high["labels"]) == ("spend=high", 3000, 80)
    assert high["value"] + low["value"] == pytest.approx(1)
    assert holds(high, (rows.spend == "high").mean())
    assert np.ptp(high["interval"]) < 0.18


def test_weights_count_alike_for_labelled_rows_and_others():
    rows = customers(1500, 3).assign(w=lambda own: np.where(own.x > 0, 500, 100))
    target = keeping(rows, np.arange(1500) >= 100)
    job = {"label": "spend", "weight_column": "w", "method": "source_only"}
    [found] = steelyard.train(SOURCE, target, **job).report["estimates"]
    assert holds(found, np.average(rows.spend, weights=rows.w))
    assert np.ptp(found["interval"]) < 0.06


def test_a_small_segment_may_have_no_row_of_a_class():
    source, rows = (each.assign(spend=each.spend > 12) for each in (SOURCE, customers(200, 7)))
    target = keeping(rows.assign(is_low=rows.x < -1), np.arange(200) < 100)
    job = {"label": "spend", "method": "source_only", "segments": ["is_low"]}
    *_, found = steelyard.train(source, target, **job).report["estimates"]
    assert (found["name"], found["segment"]) == ("spend=true", {"is_low": True})
    assert found["interval"][0] == rows.spend[rows.x < -1].mean() == 0


def test_labels_in_a_few_groups_give_a_wider_interval():
    rows = customers(400, 4).assign(home=np.arange(400) // 10)
    rows["spend"] += 2 * np.random.default_rng(0).normal(size=40)[rows.home]
    source, target = SOURCE.assign(home=100 + np.arange(300)), keeping(rows, rows.home < 8)
    job = {"label": "spend", "method": "source_only"}
    [grouped] = steelyard.train(source, target, group_column="home", **job).report["estimates"]
    [plain] = steelyard.train(SOURCE, target.drop(columns="home"), **job).report["estimates"]
    assert np.ptp(grouped["interval"]) > 2 * np.ptp(plain["interval"])


def test_sites_are_segments_and_the_whole_is_not_swayed_by_one_with_many_labels():
    rows = customers(800, 5)
    rows["spend"] += 3 * (rows.shop == "s0")
    table = keeping(rows, (rows.shop == "s0") | ((np.arange(800) < 100) & (rows.shop != "s7")))
    whole, *sites = steelyard.train(table, label="spend", site_column="shop").report["estimates"]
    truth = rows.groupby("shop").spend.mean()
    assert whole["rows"] == 800
    assert holds(whole, rows.spend.mean())
    assert (
        sum(holds(one, truth[one["segment"]["shop"]]) or one["labels"] == one["rows"] for one in sites) >= 7
    )
    assert max(sites, key=lambda one: np.ptp(one["interval"]))["segment"] == {"shop": "s7"}


def test_ahead_in_time_a_known_site_is_held_closely_and_a_new_one_loosely():
    rows = customers(900, 8).assign(day=pd.date_range("2024-01-01", periods=180).repeat(5))
    rows["spend"] += 4 * rows.shop.str[1].astype(int)
    is_past = rows.day < "2024-06-01"
    past, future = rows[is_past & (rows.shop != "s7")], rows[~is_past]
    model = steelyard.train(past, future.drop(columns="spend"), label="spend", site_column="shop")
    whole, *sites = model.report["estimates"]
    truth = future.groupby("shop").spend.mean()
    assert holds(whole, future.spend.mean())
    assert all(holds(one, truth[one["segment"]["shop"]]) for one in sites)
    widths = {one["segment"]["shop"]: np.ptp(one["interval"]) for one in sites}
    assert widths.pop("s7") > 4 * max(widths.values())


def test_an_outcome_uses_the_targets_own_values():
    source, rows = (
        each.assign(big=each.spend > 11, size=np.where(each.spend > 12, "l", "s"))
        for each in (SOURCE, customers(500, 6, 1.5))
    )
    names = ["spend", "big", "size"]
    truth = {
        "spend": rows.spend.mean(),
        "big": rows.big.mean(),
        **rows["size"].map("size={}".format).value_counts(normalize=True),
    }
    exact = steelyard.weigh(source, rows, outcomes=names).report["outcomes"]
    assert {one["name"]: one["after"] for one in exact} == pytest.approx(truth)
    some = pd.concat([rows[:100], rows[100:].drop(columns=names)])
    for one in steelyard.weigh(source, some, outcomes=names).report["outcomes"]:
        assert one["target_values"] == 100
        assert holds(one, truth[one["name"]])


@pytest.mark.parametrize(("name", "words"), [("shops", "Did you mean 'shop'"), ("spend", "cannot be one of")])
def test_a_bad_segment_is_refused(name, words):
    with pytest.raises(steelyard.InputError, match=words):
        steelyard.train(SOURCE, customers(20, 1), label="spend", segments=[name])
