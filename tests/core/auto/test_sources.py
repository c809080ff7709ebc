import numpy as np
import pytest

from steelyard.core.auto.trainer import AutoTransfer


@pytest.mark.parametrize("seed", range(2))
def test_no_source_that_is_used_is_less_useful_than_one_that_is_left_out(seed):
    """One source has the target's shape at another level, and another a rougher shape at its level."""
    rng, rule = np.random.default_rng(seed), np.array([1, -1, 0.5])
    X, X_target, ids = rng.normal(size=(450, 3)), rng.normal(size=(40, 3)), np.arange(450) // 150
    y = X @ rule + np.choose(ids, [0, 4, 0.4 * X[:, 0]]) + rng.normal(size=450)
    model = AutoTransfer().fit(X, y, X_target, X_target @ rule + rng.normal(size=40), source_ids=ids)
    sources = model.transfer_["sources"]
    assert sources[0]["used"] and not sources[1]["used"] and sources[0]["usefulness"] > 0.6
    assert min(s["usefulness"] for s in sources if s["used"]) > max(
        s["usefulness"] for s in sources if not s["used"]
    )
