from dataclasses import replace

import numpy as np
import pytest

from steelyard.core.auto.verdict.gain import agreement, gain, judge
from steelyard.core.sample import Sample


def sample(y, classes=0):
    return Sample(np.zeros((len(y), 1)), y, np.ones(len(y)), classes)


def test_the_interval_covers_a_halved_loss_and_mostly_excludes_zero_on_thirty_rows():
    rng = np.random.default_rng(0)
    gains = [
        gain("mse", np.zeros(30), rng.normal(size=30), sample(rng.normal(size=30)), 0.9) for _ in range(1000)
    ]
    assert 0.86 < np.mean([each.low < 1 < each.high for each in gains]) < 0.94
    assert np.mean([each.low > 0 for each in gains]) > 0.8


@pytest.mark.parametrize("classes", [0, 2, 10])
def test_agreement_with_shuffled_labels_is_standard(classes):
    rng = np.random.default_rng(1)
    y = rng.integers(classes, size=60) if classes else rng.normal(size=60)
    output = rng.dirichlet(np.ones(classes), 60) if classes else rng.normal(size=60)
    draws = [agreement(output, sample(rng.permutation(y), classes)) for _ in range(500)]
    assert (np.mean(draws), np.std(draws)) == pytest.approx((0, 1), abs=0.12)


def test_a_gain_that_the_sources_model_does_not_explain_is_not_credited_to_it():
    rng = np.random.default_rng(2)
    y = rng.normal(size=100)
    good, poor = y + 0.1 * rng.normal(size=100), y + rng.normal(size=100)
    assert judge("mse", good, good, poor, sample(y))["verdict"] == "helps"
    assert judge("mse", good, np.zeros(100), poor, sample(y))["verdict"] == "no_clear_difference"


def test_labels_of_one_class_condemn_no_source():
    sure, doubtful = np.tile([1.0, 0], (30, 1)), np.tile([0.8, 0.2], (30, 1))
    assert judge("log_loss", doubtful, doubtful, sure, sample(np.zeros(30, int), 2))["verdict"] == "unknown"


def test_unlabelled_rows_on_which_the_rival_strays_can_decide_but_cannot_make_a_gain():
    rng = np.random.default_rng(3)
    signal, noise = rng.normal(size=40), np.resize([0.5, -0.5], 40)
    labels, stray = sample(signal + noise), np.resize([0.1, 0.1, -0.1, -0.1], 40)
    given = "mse", signal, signal, signal + stray, labels
    elsewhere = np.array([np.zeros(500), 0.5 * rng.normal(size=500)])
    assert judge(*given)["verdict"] == "no_clear_difference"
    assert judge(*given, elsewhere)["verdict"] == "helps"
    assert judge("mse", signal + stray, signal, signal, labels, elsewhere)["verdict"] == "no_clear_difference"


def test_the_labels_that_it_asks_for_mostly_decide():
    rng = np.random.default_rng(4)

    def verdict(rows):
        signal = rng.normal(size=rows)
        labels = sample(signal + rng.normal(size=rows))
        return judge("mse", signal, signal, signal + 0.15 * rng.normal(size=rows), labels)

    asked = [each["more_labels"] for each in map(verdict, [50] * 60) if each["verdict"] != "helps"]
    assert len(asked) > 40
    assert np.mean([verdict(50 + more)["verdict"] == "helps" for more in asked]) > 0.5


def test_prices_are_spoken_of_in_their_own_units_and_the_gain_in_percent():
    y = np.linspace(0, 1e6, 100)
    misses = np.resize([77_140, -77_140], 100)
    assert judge("mse", y + misses, y + misses, y + 2 * misses, sample(y))["sentence"] == (
        "The source helps: the typical error (RMSE) on the target is 77,140 with it and 154,280 without, "
        "which is 50% lower."
    )


def test_a_source_that_shows_no_agreement_is_condemned_by_many_units_and_not_by_many_rows():
    y = np.arange(40.0) // 4
    unrelated, labels = np.resize([20.0, -20], 40), sample(y)
    assert judge("mse", y + 1, unrelated, y + 1, labels)["verdict"] == "hurts"
    grouped = replace(labels, groups=y.astype(int))
    assert judge("mse", y + 1, unrelated, y + 1, grouped)["verdict"] == "no_clear_difference"
