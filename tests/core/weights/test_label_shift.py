import numpy as np
import pytest

from steelyard.core import BBSE, EM, InputError
from steelyard.core.weights.label_shift.bbse import invert_confusion
from steelyard.core.weights.label_shift.em import prior_steps


def classes(shares, rows, rng):
    y = rng.choice(len(shares), rows, p=shares)
    return rng.normal(size=(rows, 3)) + 2 * np.eye(3)[y], y


def test_inverting_the_confusion_matrix():
    joint = np.array([[0.4, 0.1], [0.1, 0.4]])
    np.testing.assert_allclose(invert_confusion(joint, np.array([0.35, 0.65])), [0.5, 1.5])
    np.testing.assert_allclose(invert_confusion(joint, np.array([0.1, 0.9])), [0, 2])


def test_em_climbs_to_the_likeliest_priors():
    probabilities, even = np.repeat([[0.8, 0.2], [0.2, 0.8]], [35, 65], axis=0), np.full(2, 0.5)
    steps = np.array(list(prior_steps(probabilities, even, np.ones(100))))
    np.testing.assert_allclose(steps[-1], [0.25, 0.75], atol=1e-6)
    assert (np.diff(np.log(probabilities / even @ steps.T).sum(axis=0)) >= -1e-12).all()


@pytest.mark.parametrize("method", [BBSE, EM])
@pytest.mark.parametrize("learner", ["linear", "svm"])
def test_the_targets_class_shares_are_recovered(method, learner):
    rng = np.random.default_rng(0)
    (source, y), (target, _) = classes([0.65, 0.3, 0.05], 3000, rng), classes([0.2, 0.4, 0.4], 2000, rng)
    fitted = method(learner=learner).fit(source, target, y_source=y - 1)
    assert fitted.details_["classes"] == [-1, 0, 1]
    np.testing.assert_allclose(
        fitted.details_["target_shares"], [0.2, 0.4, 0.4], atol=0.05 if learner == "linear" else 0.1
    )
    assert fitted.raw_weights_.mean() == pytest.approx(1)


def test_a_label_that_cannot_be_predicted_gives_equal_weights_and_a_warning():
    rng = np.random.default_rng(0)
    fitted = BBSE().fit(
        rng.normal(size=(500, 2)), rng.normal(0.5, size=(500, 2)), y_source=np.arange(500) % 2
    )
    assert (fitted.weights_ == 1).all()
    assert [notice.code for notice in fitted.notices_] == ["singular_confusion"]


@pytest.mark.parametrize("method", [BBSE, EM])
def test_a_class_with_one_row(method):
    rng = np.random.default_rng(0)
    (source, y), (target, _) = classes([0.7, 0.3], 400, rng), classes([0.3, 0.7], 400, rng)
    y[0] = 2
    fitted = method().fit(source, target, y_source=y)
    assert np.median(fitted.weights_[y == 1]) > 1.6 and fitted.weights_[0] == pytest.approx(1)
    assert [notice.code for notice in fitted.notices_] == ["rare_class"]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (None, "needs the source's labels"),
        (np.zeros(20), "two classes"),
        (np.array(["a", None] * 10), "missing"),
    ],
)
def test_unusable_labels_are_refused(labels, message):
    with pytest.raises(InputError, match=message):
        EM().fit(np.arange(20), np.arange(20), y_source=labels)


def test_a_quantity_is_refused():
    with pytest.raises(InputError, match="For a quantity, use auto"):
        BBSE().fit(np.arange(300), np.arange(300), y_source=np.linspace(0, 1, 300))


def test_scoring_needs_a_known_class():
    scorer = EM().fit(np.arange(20), np.arange(20), y_source=np.arange(20) > 9).scorer_
    with pytest.raises(InputError, match="each row needs one"):
        scorer.score([1])
    with pytest.raises(InputError, match="no row of class 7"):
        scorer.score([1], [7])


@pytest.mark.parametrize("method", [EM, BBSE])
def test_a_shift_of_the_columns_is_not_passed_off_as_a_vanished_class(method):
    rng = np.random.default_rng(0)
    source, target = rng.normal(size=(1500, 2)), rng.normal([0.9, 0], size=(1500, 2))
    labels = source[:, 0] + rng.normal(0, 2, 1500) > 0
    fitted = method().fit(source, target, y_source=labels)
    assert [notice.code for notice in fitted.notices_] == ["collapsed_shares"]
    assert fitted.weights_kind_ == "uniform" and np.ptp(fitted.weights_) == 0


@pytest.mark.parametrize("method", [EM, BBSE])
def test_a_class_that_has_really_gone_is_seen_to_have_gone(method):
    rng = np.random.default_rng(0)
    labels = np.arange(1000) % 2
    fitted = method().fit(rng.normal(2 * labels)[:, None], rng.normal(2, size=(1000, 1)), y_source=labels)
    assert fitted.details_["target_shares"][1] > 0.96 and not fitted.notices_
