from dataclasses import replace
from unittest import mock

import numpy as np
import pytest

from steelyard.core import AutoTransfer
from steelyard.core.auto.adapt import with_labels
from steelyard.core.auto.candidates import pooled
from steelyard.core.auto.clock import Clock
from steelyard.core.auto.source import fitted
from steelyard.core.auto.trainer import adapt
from steelyard.core.features.layout import Layout
from steelyard.core.sample import Sample
from steelyard.core.transfer.base import Problem


@pytest.mark.parametrize("sources", [1, 2])
def test_a_source_fitted_once_gives_each_target_what_its_own_job_would(sources):
    rng = np.random.default_rng(0)

    def rows(count, level):
        X = rng.normal(size=(count, 2))
        return Sample(X, level + X[:, 0] + rng.normal(size=count) / 3, np.ones(count), 0)

    source, nobody, X = rows(200, 0), rows(0, 0), rng.normal(size=(9, 2))
    layout, ids = replace(Layout.of_array(X), is_scaled=True), np.arange(200) % sources
    alone = Problem(source, nobody, nobody.X, ids, list(range(sources)), [], layout)
    problems = [replace(alone, target=rows(20, 3)), replace(alone, target=rows(15, -3)), alone]
    with mock.patch.object(fitted, "fit_source_models", wraps=fitted.fit_source_models) as fits:
        shared = fitted.fit_source(alone, "mse", Clock(None), 0, rng)
        outcomes = [adapt(shared, problem, rng) for problem in problems]
    assert fits.call_count == 1
    for problem, outcome in zip(problems, outcomes, strict=True):
        own = AutoTransfer().solve(problem)
        assert np.array_equal(outcome.predictor.predict(X), own.predictor.predict(X))
        assert outcome.details == own.details


def test_many_labels_fit_each_dear_candidate_once_whatever_the_cores(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 3))
    y = np.sign(X[:, 0]) * X[:, 1] + rng.normal(size=3000) / 3
    monkeypatch.setattr(with_labels, "LABELS_PER_FOLD", 100)
    monkeypatch.setattr(with_labels, "ENOUGH_JUDGES", 50)
    answers = []
    for threads in "13":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        with mock.patch.object(pooled, "_trees", wraps=pooled._trees) as fits:
            model = AutoTransfer().fit(X[:300], y[:300], X[300:2000], y[300:2000])
        assert fits.call_count == 1
        answers.append(model.predict(X[2000:]))
    assert np.array_equal(*answers)
    assert np.mean((answers[0] - y[2000:]) ** 2) < 0.2
