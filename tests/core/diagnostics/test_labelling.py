import numpy as np
import pytest

from steelyard.core.diagnostics.labelling import LEVELS, Direction, beyond_labelled, surprises


def p_value(values, labelled, units=None):
    return min(surprises([Direction("x", "column", values)], labelled, units)[0] * LEVELS["column"], 1)


@pytest.mark.parametrize("kind", ["skewed", "rare", "rare in units"])
@pytest.mark.parametrize("labelled", [20, 380])
@pytest.mark.slow
def test_random_labels_seldom_look_chosen(kind, labelled):
    rng, units = np.random.default_rng(0), np.arange(400) // (10 if "units" in kind else 1)

    def draw():
        values = rng.lognormal(size=400) if kind == "skewed" else 1.0 * (rng.random(400) < 0.05)
        return p_value(values[units], labelled, units)

    assert np.mean([draw() < 0.02 for _ in range(200)]) <= 0.04


def test_labels_from_one_side_from_the_middle_or_from_both_ends_are_seen():
    values = np.linspace(-1, 1, 400)
    for order in values, np.abs(values), -np.abs(values):
        chosen = values[np.argsort(order)]
        assert p_value(chosen, 30) < 1e-4
        assert beyond_labelled(chosen, 30).all()


def test_a_date_that_only_labelled_rows_have_shows_nothing():
    assert p_value(np.r_[np.arange(30.0), np.full(100, np.nan)], 30) == 1
