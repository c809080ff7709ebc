"""Small shifted samples for the tests of weights and diagnostics."""

import numpy as np
from scipy import sparse

AS_GIVEN = {"scale": False, "check_overlap": False}


def gaussians(n=400, m=400, mean=(1.0,), seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, len(mean))), rng.normal(mean, size=(m, len(mean)))


def error(weights, ratio):
    """The squared error of mean-1 weights, as a multiple of that of equal weights."""
    truth = ratio / ratio.mean()
    return np.mean((weights - truth) ** 2) / truth.var()


def one_hot(counts):
    return np.repeat(np.eye(len(counts)), counts, axis=0)


def mixed_table(rows, rng):
    """Skewed numbers, a mostly zero amount, and two categories, one with rare levels."""
    amount = rng.lognormal(size=rows) * (rng.random(rows) < 0.2)
    rare = np.eye(12)[np.minimum(rng.geometric(0.4, rows), 12) - 1]
    return np.column_stack(
        [rng.lognormal(0, 1.5, (rows, 2)), amount, np.eye(3)[rng.integers(3, size=rows)], rare]
    )


def documents(rows, first_topic_share, rng, words=600):
    """Unit-length rows of word counts from two topics, and each row's topic."""
    topic = (rng.random(rows) >= first_topic_share).astype(int)
    frequency = np.tile(1 / np.arange(5, words + 5), (2, 1))
    frequency[0, ::2] *= 4
    frequency[1, 1::2] *= 4
    counts = rng.multinomial(30, (frequency / frequency.sum(axis=1, keepdims=True))[topic])
    return sparse.csr_array(counts / np.linalg.norm(counts, axis=1, keepdims=True)), topic
