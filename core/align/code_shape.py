"""Whether whole numbers are spread as codes are, rather than as a quantity is."""

import numpy as np

from steelyard.core.arrays import Floats

FEWEST_CODES, ROWS_TO_A_CODE = 10, 5
"""Fewer values cannot show whether they have an order, and rarer ones could not be learnt one by one."""
MOST_FILLED = 0.3
"""A quantity whose values recur fills more than this share of the steps in its range."""
MOST_SINGLES, MOSTLY_ROUND = 0.3, 0.7


def look_like_codes(values: Floats) -> bool:
    """Whether whole numbers recur, and are scattered but not round as prices are."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < FEWEST_CODES or len(values) < ROWS_TO_A_CODE * len(distinct):
        return False
    if _thin_out(distinct):
        return False
    # The tails of any quantity are scattered.
    first, last = np.searchsorted(counts.cumsum(), [0.05 * len(values), 0.95 * len(values)])
    distinct, counts = distinct[first : last + 1], counts[first : last + 1]
    if len(distinct) < FEWEST_CODES / 2 or np.abs(distinct).max() > 2**53:
        return False
    steps = np.ptp(distinct) / np.gcd.reduce(np.diff(distinct).astype(np.int64))
    is_round = np.average(np.isin(distinct % 10, [0, 5, 9]), weights=counts) > MOSTLY_ROUND
    # A quantity's commonest values lie side by side, however long its tail.
    packed = np.average(np.diff(distinct) == 1, weights=counts[:-1]) > 0.9
    scattered = len(distinct) < MOST_FILLED * steps and np.mean(counts == 1) < MOST_SINGLES
    return bool(scattered and not is_round and not packed)


def _thin_out(distinct: Floats) -> bool:
    """Whether values crowd at the low end of a wide range, as durations do: 1, 3, 7, 28, 90, 365."""
    low, middle, high = distinct[0], np.median(distinct), distinct[-1]
    return bool(high > 10 * low and middle - low < (high - low) / 4)
