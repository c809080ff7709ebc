"""Figures are short, and those that are compared can be told apart."""

import numpy as np
import pytest

from steelyard.core.selection.metrics import METRICS
from steelyard.core.wording import METRIC_WORDS, apart, compared, in_words, interval, number


def test_a_figure_has_three_digits_or_all_of_its_whole_part():
    values = [0.012345, 0.0000123, 99.96, 4283.7, -123456, 1e20]
    assert list(map(number, values)) == ["0.0123", "0.0000123", "100", "4,284", "-123,456", "1e+20"]


def test_close_figures_get_the_digits_that_part_them():
    assert interval([0.91234, 0.91246]) == "0.91234 to 0.91246"
    assert interval([170.31, 170.55]) == "170.31 to 170.55"
    assert apart([4283.7, 4284.2]) == ["4,283.7", "4,284.2"]
    assert apart([1 / 3, 1 / 3 + 1e-12, None]) == ["0.333", "0.333", "\N{EN DASH}"]
    said = compared("auc", {"with it": 0.9004, "without": 0.9001})
    assert said == "AUC on the target is 0.9004 with it and 0.9001 without"


def test_figures_of_any_size_keep_their_order_and_their_value():
    rng = np.random.default_rng(0)
    for size, gap in 10 ** rng.uniform([-12, -4.5], [18, 0], (500, 2)):
        low, high = (float(text.replace(",", "")) for text in apart([size, size * (1 + gap)]))
        assert low < high and low == pytest.approx(size, rel=0.005, abs=0)


def test_every_metric_has_words_that_know_its_direction():
    assert all(METRIC_WORDS[name].higher_is_better == (metric.sign > 0) for name, metric in METRICS.items())


def test_a_long_list_is_cut():
    assert [in_words(list("abcde"[:n])) for n in (0, 1, 2, 5)] == ["", "a", "a and b", "a, b, c and 2 more"]
