"""Columns that only the target has: learnt from its labels, unless they give those away."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import steelyard
from steelyard.core.align.aligned import AlignedTables
from steelyard.core.auto import candidates
from steelyard.core.auto.adapt import with_labels
from steelyard.core.auto.blend import fit_shares
from steelyard.core.auto.candidates.candidate import Cost
from steelyard.core.auto.fused import fuse
from steelyard.core.sample import Sample
from steelyard.core.screen.review import Review
from steelyard.core.tables.catalogue import MemoryCatalogue
from steelyard.core.tables.frames import as_table
from steelyard.core.tasks.train import TrainRequest

NEW = ["score", "tier"]


def market(rows, seed, classes=False):
    rng = np.random.default_rng(seed)
    a, b, own, noise = rng.normal(size=(4, rows))
    score, tier = 0.6 * a + own, rng.choice(list("ABC"), rows)
    y = 2 * a - np.abs(b) + 3 * score + 2 * (tier == "B") + 0.5 * noise
    y = np.where(y > 1.5, "leaves", "stays") if classes else y
    return pd.DataFrame({"a": a, "b": b, "score": score, "tier": tier, "y": y})


def hidden(frame, labels):
    return frame.assign(y=frame["y"].where(frame.index < labels))


def said(notices, code):
    return [name for notice in notices if notice["code"] == code for name in notice["columns"]]


@pytest.fixture(scope="module", params=[False, True], ids=["number", "classes"])
def trained(request):
    source, target, test = (market(rows, seed, request.param) for seed, rows in enumerate([500, 400, 1000]))
    return steelyard.train(source.drop(columns=NEW), hidden(target, 100), label="y"), test


def test_the_model_and_its_rival_both_learn_from_them(trained):
    model, test = trained
    output, transfer = model.predict(test).output, model.report["transfer"]
    if model.label.classes:
        assert np.mean(np.array(model.label.classes)[output.argmax(axis=1)] == test["y"]) > 0.92
        assert transfer["target_only"]["score"] < 0.3  # The shared columns allow 0.42.
    else:
        assert np.sqrt(np.mean((output - test["y"]) ** 2)) < 0.75  # The shared columns allow 3.2.
        assert transfer["target_only"]["score"] < 1


def test_the_report_lists_them_and_sees_no_shift_in_them(trained):
    report = trained[0].report
    assert [one["name"] for one in report["features"]] == ["a", "b", *NEW]
    assert said(report["warnings"], "target_only_column") == NEW
    assert report["shift"]["verdict"] == "no_shift"
    assert {one["name"] for one in report["shift"]["columns"]} == {"a", "b"}
    assert report["shift"]["not_compared"] == NEW
    assert not report["differing_columns"]
    assert report["important_columns"][0]["name"] == "score"


def test_a_stored_model_needs_them_explains_by_them_and_watches_them(trained, tmp_path):
    trained[0].save(tmp_path / "model")
    model, test = steelyard.load_model(tmp_path / "model"), trained[1]
    with pytest.raises(steelyard.InputError, match="score"):
        model.predict(test.drop(columns="score"))
    odd = [{"a": 0.0, "b": 0.5, "score": 3.0, "tier": "A"}]
    assert model.predict(odd, explain=1).reasons[0][0]["column"] == "score"
    assert model.drift(test)["verdict"] == "no_shift"
    moved = model.drift(test.assign(score=test["score"] + 1))["columns"]
    assert [one["name"] for one in moved if one["shifted"]] == ["score"]


def test_intervals_are_as_narrow_as_they_allow(trained):
    model, test = trained
    answer = model.predict(test, interval=0.9)
    if model.label.classes:
        truth = [model.label.classes.index(one) for one in test["y"]]
        assert answer.in_set[np.arange(len(test)), truth].mean() > 0.85 and answer.in_set.mean() < 0.6
    else:
        assert np.mean((answer.lower <= test["y"]) & (test["y"] <= answer.upper)) > 0.83
        assert np.mean(answer.upper - answer.lower) < 3


@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize("name", ["source_corrected", "stacked_blend", "target_blend"])
def test_the_fused_program_answers_as_the_members_do(name, classes, monkeypatch):
    kept = [one for one in candidates.CANDIDATES if one.name in (name, "source_blend", "target_kernel")]
    monkeypatch.setattr(candidates, "CANDIDATES", [replace(one, prior=1.0, cost=Cost.FREE) for one in kept])
    monkeypatch.setattr(with_labels, "fit_shares", lambda outputs, prior, *_: prior / prior.sum())
    target = market(60, 1, classes).eval("a = a / 10")
    model = steelyard.train(market(100, 0, classes).drop(columns=NEW), target, label="y", mapping={})
    blend, X = model.predictor, model.encoder.transform(as_table(target))
    while not hasattr(blend, "corrections"):
        blend = blend.inner
    used = {one["name"] for one in model.report["transfer"]["candidates"] if one["share"]}
    assert name in used
    fused = fuse(X.shape[1], blend.n_classes, blend.members, blend.shares, blend.corrections).run(X)
    np.testing.assert_allclose(fused.squeeze(), blend.predict(X), atol=1e-6)


def test_a_candidate_that_is_far_off_does_not_spoil_the_blend():
    y, noise = np.random.default_rng(0).normal(size=(2, 100))
    outputs = np.array([y + 1e7 * noise[::-1], y + 30 * np.roll(noise, 1), y + noise / 10])
    shares = fit_shares(outputs, np.array([0.8, 0.19, 0.01]), Sample(y[:, None], y, np.ones(100), 0), "mse")
    assert shares.tolist() == [0, 0, 1]


def review(target, classes=True, **options):
    tables = {"s": as_table(market(300, 0, classes).drop(columns=NEW)), "t": as_table(target)}
    aligned = AlignedTables(
        TrainRequest(source="s", target="t", label="y", **options), MemoryCatalogue(tables)
    )
    found = Review.of(aligned, aligned.read_labels(None))
    return [field.name for field in found.new_fields], [vars(notice) for notice in aligned.notices]


@pytest.mark.parametrize(("labels", "method"), [(0, "auto"), (10, "auto"), (100, "pooled")])
def test_they_are_left_out_where_nothing_can_learn_from_them(labels, method):
    target = hidden(market(200, 1), labels)
    used, notices = review(target, False, method=method)
    assert not used and said(notices, "one_sided_column") == NEW
    with pytest.raises(steelyard.InputError, match="score"):
        review(target, False, method=method, features=["a", "score"])


LATE = {
    "a reason for some who left": lambda left, rng: np.where(left & (rng.random(200) < 0.6), "price", None),
    "a refund": lambda left, rng: left * rng.lognormal(3, 1, 200).round(2),
    "a date of leaving": lambda left, rng: pd.Series(pd.date_range("2024", periods=200)).where(left),
    "a renewal": lambda left, rng: np.where(left, np.nan, rng.normal(size=200)),
    "the label in other words": lambda left, rng: np.where(left, "closed", rng.choice(["new", "old"], 200)),
}


@pytest.mark.parametrize("labels", [200, 100])
@pytest.mark.parametrize("late", LATE.values(), ids=LATE)
def test_one_that_is_filled_in_after_the_outcome_is_left_out(late, labels):
    target = market(200, 1, True)
    cells = pd.Series(late((target["y"] == "leaves").to_numpy(), np.random.default_rng(0)))
    target = hidden(target, labels).assign(late=cells.where(target.index < labels))
    used, notices = review(target)
    assert used == NEW and said(notices, "label_leak") == ["late"]
    assert review(target, features=["a", "late"])[0] == ["late"]


def test_a_sum_that_restates_the_label_is_left_out_unless_unlabelled_rows_have_it():
    target = market(200, 1)
    target["tax"] = (0.2 * target["y"]).round(2)
    assert said(review(target, False)[1], "label_leak") == ["tax"]
    used, notices = review(hidden(target, 100), False)
    assert used == [*NEW, "tax"] and said(notices, "possible_leak") == ["tax"]


def test_keys_are_no_features_but_a_column_with_gaps_is():
    target, rows = market(200, 1, True), np.arange(200)
    target = target.assign(
        row=rows, shop=[f"S{row % 40}" for row in rows], score=target["score"].where(rows % 3 > 0)
    )
    used, notices = review(target)
    assert used == NEW and sorted(said(notices, "id_like_column")) == ["row", "shop"]
