import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from steelyard.core import AuxKNN, AuxSVM
from tests.core.transfer.shifts import shifted

DATA = shifted(gap=1)


@pytest.mark.parametrize(("share", "k", "rows"), [(1, 3, DATA.labelled[2:]), (0, 5, DATA.labelled[:2])])
def test_a_whole_share_is_plain_knn_on_one_domain(share, k, rows):
    trainer = DATA.fit(AuxKNN(target_share=share, target_k=3, source_k=5))
    expected = KNeighborsClassifier(k).fit(*rows).predict_proba(DATA.X_test)
    np.testing.assert_allclose(trainer.predict_proba(DATA.X_test), expected)


def test_worked_vote():
    trainer = AuxKNN(target_share=0.4, target_k=1, source_k=3).fit([1, 2, 3, 9], list("BBAA"), [0], ["A"])
    assert trainer.predict_proba([0])[0] == pytest.approx([0.6, 0.4])
    assert trainer.raw_weights_.tolist() == [1, 1, 1, 0]


def test_leaving_one_out_equals_refitting():
    trial = DATA.fit(AuxKNN()).details_["tuning"][0]
    errors = []
    for row in range(len(DATA.y_target)):
        rest = np.arange(len(DATA.y_target)) != row
        trainer = AuxKNN(target_share=0.5, target_k=3, source_k=5)
        trainer.fit(DATA.X_source, DATA.y_source, DATA.X_target[rest], DATA.y_target[rest])
        errors.append(trainer.predict_proba(DATA.X_target[[row]])[0, 1] - DATA.y_target[row])
    assert trial["loss"] == pytest.approx(np.mean(np.square(errors)))


def test_a_row_is_not_judged_by_its_own_group():
    X, y = np.repeat(DATA.X_target, 4, axis=0), np.repeat(DATA.y_target, 4)
    leaky, honest = (
        AuxKNN(target_share=1)
        .fit(*DATA.labelled[:2], X, y, target_groups=groups)
        .details_["tuning"][0]["loss"]
        for groups in (None, np.arange(len(y)) // 4)
    )
    assert leaky == 0 < honest


@pytest.mark.parametrize("source_cost", [4, 1, 0])
def test_two_costs_are_an_svm_with_row_weights(source_cost):
    n = len(DATA.y_source)
    costs = np.r_[np.full(n, source_cost), np.full(len(DATA.y_target), 4)]
    X, y = DATA.pooled
    expected = SVC(kernel="linear", tol=1e-6).fit(X[costs > 0], y[costs > 0], costs[costs > 0])
    trainer = DATA.fit(AuxSVM(source_cost=source_cost))
    margin = trainer.predictor_.scores(DATA.X_test)[:, 1]
    assert np.corrcoef(margin, expected.decision_function(DATA.X_test))[0, 1] > 0.999
    assert (trainer.predict(DATA.X_test) == expected.predict(DATA.X_test)).mean() >= 0.98
    if source_cost:
        dual = np.zeros(len(y))
        dual[expected.support_] = np.abs(expected.dual_coef_[0])
        assert np.abs(trainer.raw_weights_ - dual[:n] / source_cost).mean() < 0.02
