import numpy as np
import pandas as pd
import pytest

import steelyard
from steelyard.core import storable
from steelyard.core.models.bounds import bounded

rng = np.random.default_rng(0)
x = rng.normal(size=600)
LABELS = {
    "out of 100": ((85 + 15 * x).clip(0, 100).round(1), 0, 100),
    "capped at 37": ((25 + 10 * x).clip(10, 37), 10, 37),
    "stars": ((3.5 + x).round().clip(1, 5), 0, 5),
    "up to 93": (rng.uniform(0, 93, 600), 0, None),
    "shares": (1 / (1 + np.exp(-2 * x)), 0, 1),
    "never positive": (-np.exp(x), None, 0),
    "heights": (170 + 8 * x, 0, None),
    "ages": (rng.integers(18, 66, 600), 0, None),
    "weights that stay below 100": (65 + 9 * x, 0, None),
    "counts": (rng.poisson(3, 600), 0, None),
    "small amounts": (np.exp(x) / 100, 0, None),
    "either sign": (3 * x, None, None),
}


@pytest.mark.parametrize("case", LABELS)
def test_only_labels_that_show_a_bound_get_one(case):
    values, *expected = LABELS[case]
    found = bounded(None, values.astype(float))
    assert [getattr(found, end, None) for end in ("least", "most")] == expected


def test_predictions_and_intervals_stay_under_a_ceiling():
    rows = pd.DataFrame({"x": x, "y": (85 + 15 * x + rng.normal(size=600)).clip(0, 100)})
    model = storable.from_bytes(storable.to_bytes(steelyard.train(rows[:200], rows[200:260], label="y")))
    answer = model.predict([{"x": value} for value in np.linspace(-2, 6, 50).tolist()], interval=0.9)
    assert answer.output.max() <= answer.upper.max() == 100
