import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from steelyard.core import KMM, JiangZhai, SourceOnly
from tests.core.transfer.shifts import shifted

DATA = shifted(3, gap=1)
N, M = len(DATA.y_source), len(DATA.y_target)


def clusters(shares, rows, lean, seed):
    """Two classes told apart by column 0 in both domains, and by column 1 where `lean` says so."""
    rng = np.random.default_rng(seed)
    y = (rng.random(rows) < shares).astype(int)
    return rng.normal(size=(rows, 2)) + np.outer(2 * y - 1, [1, lean]), y


@pytest.mark.parametrize(("share", "rows"), [(M / (N + M), DATA.pooled), (1, DATA.labelled[2:])])
def test_the_ends_are_pooled_and_target_only(share, rows):
    trainer = DATA.fit(JiangZhai(target_share=share, prune=0, unlabelled_share=0, variance=50))
    expected = LogisticRegression(C=50 / len(rows[1]), tol=1e-8).fit(*rows)
    np.testing.assert_allclose(
        trainer.predict_proba(DATA.X_test), expected.predict_proba(DATA.X_test), atol=1e-4
    )


def test_pruning_drops_the_surest_mistakes_of_a_target_model():
    judge = LogisticRegression(tol=1e-8).fit(*DATA.labelled[2:])
    wrong = judge.predict(DATA.X_source) != DATA.y_source
    sureness = judge.predict_proba(DATA.X_source).max(axis=1)
    every, half = (DATA.fit(JiangZhai(prune=prune, target_share=0.5)).raw_weights_ == 0 for prune in (1, 0.5))
    assert (every == wrong).all()
    assert half.sum() == round(wrong.sum() / 2)
    assert sureness[half].min() > sureness[wrong & ~half].max()


def test_nothing_is_pruned_when_the_target_lacks_a_class():
    kept = DATA.y_target > 0
    trainer = JiangZhai(prune=1).fit(*DATA.labelled[:2], DATA.X_target[kept], DATA.y_target[kept])
    assert trainer.details_["pruned_rows"] == 0


def test_the_weights_are_both_factors():
    data = shifted(shift=1)
    trainer = data.fit(JiangZhai(prune=1, target_share=0.5, weights="kmm"))
    ratio = KMM().fit(data.X_source, np.vstack([data.X_target, data.X_test])).weights_
    assert ratio.std() > 0.3
    np.testing.assert_allclose(trainer.raw_weights_, trainer.row_values_["kept"] * ratio)


@pytest.mark.parametrize("share", [0.5, 0.15])
def test_self_training_finds_the_targets_own_clusters_whatever_their_sizes(share):
    source, (X, y) = clusters(0.5, 400, 0, 0), clusters(share, 630, 2.5, 1)
    plain, trained = (
        trainer.fit(*source, X[:30], y[:30], X_unlabelled=X[30:]).predict(X[30:])
        for trainer in (SourceOnly(), JiangZhai(target_share=0.05, prune=0, unlabelled_share=0.6))
    )
    assert (trained != y[30:]).mean() < 0.05 < 0.12 < (plain != y[30:]).mean()
    assert trained.mean() == pytest.approx(y[30:].mean(), abs=0.03)
