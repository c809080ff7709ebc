"""Tables on which a plain model is nearly perfect, so that any caution shows."""

import numpy as np

from steelyard.core import AutoTransfer


def test_fifty_labels_find_an_exact_law_of_the_target_through_a_skewed_column():
    rng = np.random.default_rng(0)
    source, target = rng.lognormal(size=(2, 400, 4))
    y = 3 * target[:, 0] - target[:, 1]
    noisy = source[:, 2] + rng.normal(size=400)
    model = AutoTransfer().fit(source, noisy, target[:50], y[:50], X_unlabelled=target[50:])
    assert np.mean((model.predict(target) - y) ** 2) < 1e-5 * y.var()


def test_the_sources_rare_large_errors_widen_the_interval_of_labels_that_hold_none():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(450, 2))
    y = X[:, 0] + 0.3 * rng.normal(size=450)
    wild = y + 5 * (np.arange(450) % 100 == 99)
    calm, uneven = (
        AutoTransfer().fit(X[:400], each[:400], X[400:], y[400:]).details_["transfer"]["model"]["interval"]
        for each in (y, wild)
    )
    assert calm[1] < 0.3**2 + 0.01 * 5**2 < uneven[1]
