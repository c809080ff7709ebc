import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from steelyard.core.kernels import (
    gaussian_kernel,
    kernel_mean,
    kernel_product,
    median_distance,
    total_variance,
)


@pytest.mark.parametrize("left", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("right", [np.asarray, sparse.csr_array])
def test_kernels_agree_with_their_definition_across_blocks(left, right):
    rng = np.random.default_rng(0)
    X, Y, weight = rng.normal(size=(1100, 3)), rng.normal(size=(1000, 3)), rng.random(1100)
    kernel = np.exp(-cdist(X, Y, "sqeuclidean") / 8)
    np.testing.assert_allclose(gaussian_kernel(left(X[:9]), right(Y), 2), kernel[:9])
    np.testing.assert_allclose(kernel_product(left(X), right(Y), 2, weight[:1000]), kernel @ weight[:1000])
    np.testing.assert_allclose(kernel_mean(left(X), right(Y), 2, weight), weight @ kernel / weight.sum())
    assert total_variance(left(X)) == pytest.approx(X.var(axis=0).sum())


def test_the_median_distance_ignores_equal_rows():
    assert median_distance(np.array([[0.1]] * 9 + [[3.1]])) == pytest.approx(3)
    assert median_distance(np.ones((5, 2))) == 1
