"""Vectors and wide measurements that have moved: followed without labels, and otherwise left alone."""

import numpy as np
import pandas as pd
import pytest

import steelyard
from steelyard.app import model_uploads
from steelyard.core import storable
from steelyard.core.auto.candidates.overlay import PENALTIES, Overlay
from steelyard.core.sample import Sample

WIDTH, CLASSES = 40, 4
MEANS = np.random.default_rng(0).normal(size=(CLASSES, WIDTH))
SIDEWAYS = np.random.default_rng(1).normal(size=WIDTH)
DRIFT = SIDEWAYS + 0.6 * (MEANS[1] - MEANS[0])  # far enough that one class looks like another


def readings(seed, drift=0, shares=None, rows=240, as_vector=False):
    rng = np.random.default_rng(seed)
    y = rng.choice(CLASSES, rows, p=shares)
    X = MEANS[y] + drift + rng.normal(size=(rows, WIDTH))
    frame = pd.DataFrame({"vector": list(X)}) if as_vector else pd.DataFrame(X).add_prefix("sensor_")
    return frame.assign(gas=np.array(list("abcd"))[y])


def trained(source, target, labels=0):
    hidden = target.assign(gas=target["gas"].where(target.index < labels))
    return steelyard.train(source, hidden, label="gas", metric="accuracy")


def accuracy(model, frame):
    return np.mean(np.array(model.predict(frame).predictions) == frame["gas"])


def entry(model):
    return next((one for one in model.report["transfer"]["candidates"] if one["name"] == "recentred"), None)


@pytest.mark.parametrize("as_vector", [False, True], ids=["columns", "vector"])
def test_moved_rows_are_followed_without_labels(as_vector):
    source, target = readings(1, as_vector=as_vector), readings(2, DRIFT, as_vector=as_vector)
    model, fresh = trained(source, target), readings(3, DRIFT, as_vector=as_vector)
    plain = steelyard.train(source, target.drop(columns="gas"), label="gas", method="source_only")
    assert accuracy(plain, fresh) < 0.85 and accuracy(model, fresh) > 0.95
    transfer = model.report["transfer"]
    assert entry(model)["share"] > 0.5 and "groups of similar rows" in transfer["sentence"]
    assert model.report["conclusion"]["tone"] != "bad"
    assert transfer["estimate"]["value"] == pytest.approx(accuracy(model, fresh), abs=0.2)

    stored = storable.to_bytes(model)
    assert "refusal" not in model_uploads.verdict_on(stored) and model.describe()["holds_rows"] is False
    alone = [model.predict(fresh.iloc[[row]]).output[0] for row in range(3)]
    np.testing.assert_allclose(alone, model.predict(fresh).output[:3], atol=1e-4)


@pytest.mark.parametrize("shares", [None, [0.7, 0.25, 0.05, 0]], ids=["same", "other shares"])
def test_rows_that_have_not_moved_are_left_alone(shares):
    assert entry(trained(readings(1), readings(2, shares=shares))) is None


def test_the_sources_shares_are_not_forced_on_a_moved_target():
    target = readings(2, SIDEWAYS, shares=[0.6, 0.3, 0.1, 0])
    model = trained(readings(1), target)
    assert entry(model) and accuracy(model, target) > 0.9


def test_it_stays_out_where_distances_say_little_of_the_class():
    source, target = (
        frame.assign(gas=np.where(frame["sensor_0"] > frame["sensor_0"].median(), "high", "low"))
        for frame in (readings(1), readings(2, DRIFT))
    )
    assert entry(trained(source, target)) is None


def test_labels_judge_it():
    model = trained(readings(1), readings(2, DRIFT), labels=20)
    assert entry(model)["score"] > 0.85 and accuracy(model, readings(3, DRIFT)) > 0.95


def test_scores_at_home_are_those_of_a_model_without_the_row():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 8)).astype(np.float32), rng.integers(3, size=60)
    overlay = Overlay(Sample(X, y, np.ones(60), 3), X.mean(axis=0), X + 1, False, 0)
    others = overlay.source.X[1:].astype(np.float64)
    penalty = PENALTIES[-1] * 60 * np.eye(others.shape[1])
    coef = np.linalg.solve(others.T @ others + penalty, others.T @ np.eye(3)[y[1:]])
    np.testing.assert_allclose(overlay.at_home()[0], overlay.source.X[0] @ coef, atol=1e-3)
