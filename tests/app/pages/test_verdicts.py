"""The headline on weights says whether to trust them, and scores are given as people read them."""

import pytest

from steelyard.app.pages.render import message
from steelyard.app.pages.wording import cell, side_title, with_names
from steelyard.core.models.reports.scores import TransferScores
from steelyard.core.models.reports.trust import with_trust
from steelyard.core.models.reports.verdicts import verdicts
from steelyard.core.wording import in_words, number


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
        (weighed(margins=mean(40)), "good", "meet the margins"),
        (weighed(margins=mean(43)), "unsure", "margins are not met"),
    ],
)
def test_whether_to_trust_weights(report, tone, words):
    [verdict] = verdicts("weights", with_trust(report))
    assert verdict.tone == tone
    assert words in f"{verdict.headline}. {verdict.detail}"


def test_errors_are_in_the_labels_units_and_gains_in_percent():
    scores = TransferScores({"metric": "mse", "target_only": {"score": 100_000**2}})
    assert number(scores.value(80_000**2)) == "80,000"
    assert scores.gain(100_000**2 - 80_000**2) == "+20%"
    assert scores.gain(100_000**2 - 150_000**2) == "-50%"
    assert TransferScores({"metric": "accuracy"}).gain(0.031) == "+3.1"


def test_a_message_shows_names_as_typed_and_options_as_code():
    name, dataset = 'owner\'s "a\\b" `<i>`', f"ds_{'1' * 24}"
    shown = message(f"The target's {name!r} in {dataset} needs `types`.", {dataset: "<b>'x'"})
    assert shown.striptags() == f"The target's “{name}” in <b>'x' needs types."
    assert shown.count("<code>") == 1
    assert "<i>" not in shown and "<b>" not in shown


def test_wording():
    assert list(map(number, [0.012345, 99.96, 123456, 1e20])) == ["0.0123", "100", "123,456", "1e+20"]
    assert [in_words(list("abcde"[:n])) for n in (0, 1, 2, 5)] == ["", "a", "a and b", "a, b, c and 2 more"]
    first, second, third = (f"ds_{digit * 24}" for digit in "123")
    names = {first: "same.csv", second: "same.csv", third: r"\1.csv"}
    assert with_names(f"{second}, {third}", names) == r"same.csv (2), \1.csv"
    source = ["a", {"dataset": "b", "where": {"site": ["x", "y"], "age": {"min": 18}}}]
    assert side_title({"source": source}, "source") == "a and b (site: x or y; age: min 18)"
    assert len({cell(text) for text in ("a" + "x" * 999, "b" + "x" * 999, "a" + "x" * 998 + "y")}) == 3
