"""Squared distances and Gaussian kernels, for dense and sparse rows alike."""

from collections.abc import Iterator

import numpy as np
from scipy import linalg, sparse

from steelyard.core.arrays import Floats, Matrix, dense, like, row_blocks, subsample

MEDIAN_ROWS = 400
# Lower exponents would give subnormal float32 products, which are many times slower to work with.
_LOWEST_EXPONENT = {"float32": -40.0, "float64": -300.0}


def squared_norms(X: Matrix) -> Floats:
    norms: Floats = X.multiply(X).sum(axis=1) if sparse.issparse(X) else np.einsum("ij,ij->i", X, X)
    return norms


def centre_of(X: Matrix) -> Floats | None:
    """What to take off dense rows, whose distances would otherwise drown in a large offset."""
    return None if sparse.issparse(X) else X.mean(axis=0, dtype=np.float64)


def centred(X: Matrix, centre: Floats | None) -> Matrix:
    return X.astype(np.float64, copy=False) if centre is None else X - centre


def total_variance(X: Matrix) -> float:
    """The mean squared distance of the rows from their mean."""
    return max(float(squared_norms(X).mean() - np.square(X.mean(axis=0)).sum()), 0.0)


def squared_distances(X: Matrix, Y: Matrix) -> Floats:
    """One row for each row of `X` and one column for each row of `Y`, in the wider of their precisions."""
    distances = dense(X @ (-2 * like(Y, X)).T)
    distances += squared_norms(X)[:, None]
    distances += squared_norms(Y)
    return np.maximum(distances, 0, out=distances)


def distance_blocks(X: Matrix, Y: Matrix) -> Iterator[tuple[slice, Floats]]:
    """`squared_distances`, a few rows of `X` at a time."""
    if sparse.issparse(X) or sparse.issparse(Y):
        yield from ((rows, squared_distances(X[rows], Y)) for rows in row_blocks(X.shape[0], Y.shape[0]))
        return
    # The norms ride along as two more columns, which saves two passes over each block.
    others = np.vstack([-2 * Y.T, np.ones(len(Y), Y.dtype), squared_norms(Y)])
    for rows in row_blocks(len(X), len(Y)):
        own = X[rows]
        distances = np.column_stack([own, squared_norms(own), np.ones(len(own), X.dtype)]) @ others
        yield rows, np.maximum(distances, 0, out=distances)


def gaussian(distances: Floats, bandwidth: float) -> Floats:
    """The kernel values exp(-d / (2 bandwidth^2)) of squared distances d."""
    exponent = distances * (-0.5 / float(bandwidth) ** 2)
    np.maximum(exponent, _LOWEST_EXPONENT[exponent.dtype.name], out=exponent)
    kernel: Floats = np.exp(exponent, out=exponent)
    return kernel


def gaussian_kernel(X: Matrix, Y: Matrix, bandwidth: float) -> Floats:
    return gaussian(squared_distances(X, Y), bandwidth)


def kernel_blocks(X: Matrix, Y: Matrix, bandwidth: float) -> Iterator[tuple[slice, Floats]]:
    """`gaussian_kernel`, a few rows of `X` at a time."""
    return ((rows, gaussian(distances, bandwidth)) for rows, distances in distance_blocks(X, Y))


def kernel_product(X: Matrix, Y: Matrix, bandwidth: float, coef: Floats) -> Floats:
    """`gaussian_kernel(X, Y, bandwidth) @ coef`, without holding the kernel."""
    product = np.empty((X.shape[0], *coef.shape[1:]))
    for rows, block in kernel_blocks(X, Y, bandwidth):
        product[rows] = block @ coef
    return product


def kernel_mean(X: Matrix, Y: Matrix, bandwidth: float, weight: Floats) -> Floats:
    """The weighted mean row of `gaussian_kernel(X, Y, bandwidth)`, summed in float64."""
    total = np.zeros(Y.shape[0])
    for rows, block in kernel_blocks(X, Y, bandwidth):
        total += weight[rows] @ block
    mean: Floats = total / weight.sum()
    return mean


def median_distance(X: Matrix, rng: np.random.Generator | None = None) -> float:
    """The median non-zero distance between rows of a sample of `X`; 1 where all rows are equal."""
    rows = subsample(X, MEDIAN_ROWS, rng or np.random.default_rng(0)).astype(np.float64)
    distances = squared_distances(rows, rows)
    apart = distances[np.triu(distances > 1e-12 * squared_norms(rows).max(), 1)]
    return float(np.median(np.sqrt(apart))) if apart.size else 1.0


class Nystrom:
    """Features whose inner products approximate a kernel (Williams and Seeger 2001).

    `gram` is the kernel between some landmarks, in float64. The map magnifies the rounding error of kernel
    values by the inverse root of `jitter`, so float32 values need about 1e-5.
    """

    def __init__(self, gram: Floats, jitter: float = 1e-8) -> None:
        self._root = linalg.cholesky(gram + jitter * np.eye(len(gram)))

    def features(self, values: Floats) -> Floats:
        """From rows of kernel values at the landmarks, in their precision."""
        solve = linalg.get_blas_funcs("trsm", (values,))
        features: Floats = solve(1.0, self._root, np.atleast_2d(values).T, trans_a=True).T
        return features.reshape(values.shape)

    def coefficients(self, coef: Floats) -> Floats:
        """A linear model of the features, as one of the kernel values."""
        solved: Floats = linalg.solve_triangular(self._root, coef, check_finite=False)
        return solved
