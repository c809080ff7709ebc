from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from steelyard.core import AutoTransfer, Pooled, TargetOnly, TrAdaBoost
from steelyard.core.auto import candidates
from steelyard.core.auto.candidates.candidate import Candidate, Cost, from_trainer
from steelyard.core.auto.source.spaces import KernelPredictor
from steelyard.core.features.layout import Kind, Layout
from steelyard.core.features.matrix import Features
from steelyard.core.learners.knn import Knn
from steelyard.core.selection.metrics import row_losses
from steelyard.core.storable import from_bytes, parts, to_bytes

WORDS = 400


def curved(rng, rows):
    X = rng.normal(size=(rows, 3))
    return X, np.abs(X[:, 0]) * 2 + np.sin(2 * X[:, 1]) + 0.2 * rng.normal(size=rows)


def listed(model):
    return {one["name"]: one for one in model.details_["transfer"]["candidates"]}


def register(monkeypatch, *more):
    monkeypatch.setattr(candidates, "CANDIDATES", [*candidates.CANDIDATES, *more])


def test_a_trainer_enters_wherever_it_accepts_the_task_and_the_labels(monkeypatch):
    register(monkeypatch, from_trainer(Pooled(), 50), from_trainer(TargetOnly(), 0.1, uses_source=False))
    register(monkeypatch, from_trainer(TrAdaBoost(), 0.1))
    rng = np.random.default_rng(0)
    source = curved(rng, 150)
    model = AutoTransfer().fit(*source, *curved(rng, 12))
    assert listed(model)["pooled"]["share"] > 0 and listed(model)["target_only"]["score"] > 0
    assert "tradaboost" not in listed(model)
    assert from_bytes(to_bytes(model.predictor_)).predict(source[0]) == pytest.approx(
        model.predict(source[0])
    )
    assert {"pooled", "target_only"} & set(listed(AutoTransfer().fit(*source))) == {"pooled"}


@pytest.mark.parametrize("labels", [0, 30])
def test_a_candidate_is_never_scored_on_rows_that_it_saw(monkeypatch, labels):
    def memorise(rows, seed):
        return Knn(1).fit(rows.problem.pooled())

    register(monkeypatch, Candidate("memory", memorise, 0.1, Cost.LIGHT, lambda rows: True))
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(100 + labels, 2)), rng.normal(size=100 + labels)
    scored = listed(AutoTransfer().fit(X[:100], y[:100], X[100:], y[100:]))["memory"]
    assert scored["score" if labels else "source_score"] > 1


@pytest.mark.parametrize(("labels", "side"), [(0, "source"), (30, "target")])
def test_held_out_predictions_name_their_rows_and_give_the_reported_score(labels, side):
    rng = np.random.default_rng(2)
    source, target = curved(rng, 120), curved(rng, labels)
    y = (target if labels else source)[1]
    weight = np.arange(len(y)) % 3
    model = AutoTransfer().fit(*source, *target, **{"target_weight" if labels else "sample_weight": weight})
    found = model.held_out_
    assert found.side == side and sorted(found.rows) == list(np.flatnonzero(weight))
    assert np.array_equal(found.labels, y[found.rows])
    error = np.average((found.outputs - found.labels) ** 2, weights=weight[found.rows])
    assert error == pytest.approx(model.details_["transfer"]["model"]["score" if labels else "source_score"])


@pytest.mark.parametrize(("labels", "classes"), [(0, False), (30, False), (30, True)])
def test_a_useless_text_column_costs_nothing_and_a_useful_one_adds(labels, classes):
    rng, count = np.random.default_rng(3), 1200
    (X, y), topic = curved(rng, count), rng.integers(2, size=count)
    y = (y + 2 * topic > 2.5).astype(int) if classes else y + 2 * topic
    table = Features(X, replace(Layout.of_array(X), is_scaled=True))

    def with_text(topics):
        words = np.c_[
            10 * topics[:, None] + rng.integers(10, size=(count, 3)), rng.integers(20, WORDS, (count, 6))
        ]
        terms = sparse.csr_array((np.full(words.size, 1 / 3), (np.arange(count).repeat(9), words.ravel())))
        owners, kinds = np.r_[0, 1, 2, [3] * WORDS], np.r_[[Kind.NUMBER] * 3, [Kind.TERM] * WORDS]
        return Features(sparse.hstack([X, terms], format="csr"), Layout(list("abct"), owners, kinds, 3, True))

    def loss(rows):
        source, target = rows.take(slice(600)), rows.take(slice(600, 600 + labels))
        model = AutoTransfer().fit(source, y[:600], target, y[600 : 600 + labels])
        assert any(isinstance(part, KernelPredictor) for part in parts(model.predictor_))
        output = from_bytes(to_bytes(model.predictor_)).predict(rows.X[700:])
        return row_losses("brier" if classes else "mse", y[700:], output).mean()

    alone = loss(table)
    assert loss(with_text(rng.permutation(topic))) < 1.02 * alone
    assert loss(with_text(topic)) < 0.4 * alone
