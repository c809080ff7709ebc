"""The headline on weights says whether to trust them, and scores are given as people read them."""

import numpy as np
import pytest

import steelyard
from steelyard.core.models.reports.conclusion import conclusion
from steelyard.core.models.reports.scores import TransferScores
from steelyard.core.models.reports.trust import with_trust
from steelyard.core.models.reports.verdicts import of_difference
from steelyard.core.wording import number


def weighed(size=2000, share=0.5, uncovered=0.0, after=0.03, verdict="correctable", **more):
    shift = {
        "verdict": verdict,
        "effective_sample_size": size,
        "effective_sample_share": share,
        "outside_support": uncovered,
        "columns": [{"name": "age", "before": 0.5, "after": after}],
    }
    return {"shift": shift, "weights": {"kind": "density_ratio"}, "warnings": [], **more}


def mean(after):
    return [{"name": "age", "value": "mean", "wanted": 40, "before": 46, "after": after}]


@pytest.mark.parametrize(
    ("report", "tone", "words"),
    [
        (weighed(), "good", "close most of the gap, and can be trusted"),
        (weighed(uncovered=0.33), "bad", "no rows like 33% of the target"),
        (weighed(uncovered=0.1), "unsure", "with care"),
        (weighed(size=80, share=0.02), "bad", "Do not trust"),
        (weighed(size=20_000, share=0.02), "unsure", "noisy"),
        (weighed(size=80, share=0.02, verdict="no_shift"), "bad", "noisy"),
        (weighed(after=0.22), "unsure", "gap remains"),
        (weighed(weights={"kind": "uniform"}), "unsure", "correct nothing"),
        (weighed(verdict="no_overlap", weights={"kind": "uniform"}), "bad", "lies outside the source"),
        (weighed(verdict="too_little_data", weights={"kind": "uniform"}), "unsure", "too few rows"),
        (weighed(verdict="no_shift", weights={"kind": "uniform"}), "good", "looks like the source"),
        (weighed(margins=mean(40)), "good", "meet the margins"),
        (weighed(margins=mean(43)), "unsure", "margins are not met"),
    ],
)
def test_whether_to_trust_weights(report, tone, words):
    verdict = conclusion("weights", with_trust(report))
    assert verdict.tone == tone
    shown, trust = f"{verdict.headline}. {verdict.detail}", report["trust"]
    assert words in shown
    assert trust["verdict"] == {"good": "trust", "unsure": "take_care", "bad": "do_not_trust"}[tone]
    assert bool(trust["reasons"]) == (tone != "good")
    assert all(reason in shown for reason in trust["reasons"])


def test_weights_that_are_not_meant_to_close_gaps_are_not_judged():
    assert "trust" not in with_trust(weighed(after=0.5, weights={"kind": "boosting"}))


def test_a_stored_verdict_stands():
    stored = {"verdict": "take_care", "reasons": ["As it was judged then."]}
    assert with_trust(weighed(trust=stored))["trust"] == stored


@pytest.mark.parametrize(("moved", "verdict"), [(0.4, "trust"), (8, "do_not_trust")])
def test_the_library_says_whether_to_trust_its_weights(moved, verdict):
    rng = np.random.default_rng(0)
    source, target = ([{"x": x} for x in rng.normal(mean, 1, 600).tolist()] for mean in (0, moved))
    assert steelyard.weigh(source, target).report["trust"]["verdict"] == verdict


@pytest.mark.parametrize(
    ("metric", "ends", "verdict"),
    [
        ("rmse", [-2, -1], "better"),
        ("auc", [-0.2, -0.1], "worse"),
        ("cost", [1, 2], "worse"),
        ("auc", [0, 0.1], "no clear difference"),
        ("auc", None, "no clear difference"),
    ],
)
def test_a_difference_counts_only_if_its_interval_leaves_out_zero(metric, ends, verdict):
    assert of_difference(metric, {"value": 0, "interval": ends}) == verdict


def test_a_suggested_mapping_is_the_next_step_of_a_model_that_is_not_yet_fit_for_use():
    rows = [{"x": x, "y": 2 * x} for x in np.random.default_rng(0).normal(size=200).tolist()]
    report = steelyard.train(rows[:150], [{"x": row["x"]} for row in rows[150:]], label="y").report
    assert "Label some" in report["conclusion"]["next_step"]
    assert "mapping" in conclusion("train", report | {"suggested_mapping": {"x": {"factor": 10}}}).next_step


def test_errors_are_in_the_labels_units_and_gains_in_percent():
    scores = TransferScores({"metric": "mse", "target_only": {"score": 100_000**2}})
    assert number(scores.value(80_000**2)) == "80,000"
    assert scores.gain(100_000**2 - 80_000**2) == "+20%"
    assert scores.gain(100_000**2 - 150_000**2) == "-50%"
    assert TransferScores({"metric": "accuracy"}).gain(0.031) == "+3.1"
