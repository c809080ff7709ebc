from itertools import permutations

import numpy as np
import pytest

from steelyard.core.auto.verdict.row_values import VOTERS, row_values
from steelyard.core.sample import Sample


def test_values_are_the_shapley_values_of_the_nearest_rows_vote():
    X, y = np.arange(7.0)[:, None], np.array([1, 0, 1, 1, 0, 0, 1])
    reward, shapley, orders = (y == 1) - y.mean(), np.zeros(7), list(permutations(range(7)))
    for order in orders:
        votes = [reward[sorted(order[:size])[:VOTERS]].sum() / VOTERS for size in range(8)]
        shapley[list(order)] += np.diff(votes) / len(orders)
    target = Sample(np.array([[-1.0]]), np.array([1]), np.ones(1), 2)
    assert row_values(Sample(X, y, np.ones(7), 2), target) == pytest.approx(shapley)
