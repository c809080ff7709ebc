import numpy as np
import pytest
from scipy import stats
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF

from steelyard.core.auto.correction.gaussian_process import fit_odds, fit_values
from steelyard.core.auto.priors import NOISE_PRIOR_ROWS

RNG = np.random.default_rng(0)
X = RNG.normal(size=(30, 2))
Y = X[:, 0] + RNG.normal(size=30)
MEAN, WEIGHT, COVARIANCE = X[:, 1] / 2, RNG.uniform(0.5, 2, 30), 3 * RBF(1.0)(X)
BLOCKS = [np.array([0, 5, 9]), np.array([1, 2])]


def without(fit, y, rows, *more):
    kept = np.setdiff1d(np.arange(30), rows)
    posterior = fit(COVARIANCE[np.ix_(kept, kept)], MEAN[kept], y[kept], WEIGHT[kept], [], *more)
    return posterior, MEAN[rows] + COVARIANCE[np.ix_(rows, kept)] @ posterior.dual


@pytest.mark.parametrize("rows", [*BLOCKS, np.array([7])])
def test_held_out_predictions_are_those_of_a_refit(rows):
    exact = fit_values(COVARIANCE, MEAN, Y, WEIGHT, BLOCKS, 1.0)
    assert exact.held_out[rows] == pytest.approx(without(fit_values, Y, rows, 1.0)[1])
    classes = (Y > 0).astype(float)
    approximate = fit_odds(COVARIANCE, MEAN, classes, WEIGHT, BLOCKS)
    assert approximate.held_out[rows] == pytest.approx(without(fit_odds, classes, rows)[1], abs=0.15)


def test_regression_evidence_is_a_multivariate_t_and_factors_into_the_held_out_score():
    def gaps(scale):
        posterior = fit_values(scale * COVARIANCE, MEAN, Y, WEIGHT, [], 0.7)
        shape = 0.7 * (scale * COVARIANCE + np.diag(1 / WEIGHT))
        return posterior.evidence - stats.multivariate_t(MEAN, shape, df=NOISE_PRIOR_ROWS).logpdf(Y)

    assert gaps(0.1) == pytest.approx(gaps(10))
    whole = fit_values(COVARIANCE, MEAN, Y, WEIGHT, [], 0.7)
    assert whole.evidence - whole.log_score[7] == pytest.approx(without(fit_values, Y, [7], 0.7)[0].evidence)


def test_class_evidence_equals_scikit_learns():
    theirs = GaussianProcessClassifier(3 * RBF(1.0), optimizer=None).fit(X, Y > 0)
    ours = fit_odds(COVARIANCE, np.zeros(30), (Y > 0).astype(float), np.ones(30), [])
    assert ours.evidence == pytest.approx(theirs.log_marginal_likelihood_value_, abs=0.01)
