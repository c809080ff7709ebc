import json

import numpy as np
import pytest

from steelyard.core import KMM, AutoWeights
from steelyard.core.diagnostics.shift import diagnose
from tests.core.weights.shifts import documents, gaussians, mixed_table

ROWS = 300

SAME = {
    "gaussian": lambda rng: rng.normal(size=(ROWS, 4)),
    "mixed": lambda rng: mixed_table(ROWS, rng),
    "heavy tails": lambda rng: rng.standard_cauchy((ROWS, 4)),
    "tiny": lambda rng: rng.normal(size=(8, 3)),
    "wide": lambda rng: rng.normal(size=(60, 400)),
    "text": lambda rng: documents(100, 0.5, rng)[0],
}


def along(slope, offset, rng):
    x = rng.normal(size=ROWS)
    return np.column_stack([x, slope * x + offset + rng.normal(0, 0.1, ROWS)])


def ring(radius, rng):
    angle = rng.uniform(0, 2 * np.pi, ROWS)
    return rng.normal(radius, 0.1, ROWS)[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])


def parity(odd, bits, rng):
    free = rng.integers(2, size=(ROWS, bits - 1))
    return np.column_stack([free, (free.sum(axis=1) + odd) % 2])


# Each column's range is the same in both domains, or nearly.
APART = {
    "parallel lines": lambda rng: (along(1, 0, rng), along(1, 1, rng)),
    "crossing lines": lambda rng: (along(1, 0, rng), along(-1, 0, rng)),
    "inside a ring": lambda rng: (ring(2, rng), ring(0.5, rng)),
    "a gap": lambda rng: (rng.normal(rng.choice([-5, 5], ROWS), 0.5)[:, None], rng.normal(0, 0.5, (ROWS, 1))),
    "unseen pairs": lambda rng: (parity(0, 2, rng), parity(1, 2, rng)),
    "unseen triples": lambda rng: (parity(0, 3, rng), parity(1, 3, rng)),
}


def with_noise(X, rng, columns=5):
    return np.column_stack([X, rng.normal(size=(len(X), columns))])


def codes(shift):
    return [notice.code for notice in shift.notices]


@pytest.mark.parametrize("draw", SAME.values(), ids=SAME)
def test_fresh_samples_of_one_distribution_have_no_shift(draw):
    rng = np.random.default_rng(1)
    assert [diagnose(draw(rng), draw(rng), seed=seed).verdict for seed in range(3)] == ["no_shift"] * 3


def test_the_report_of_a_correctable_shift():
    source, target = gaussians(1000, 1000, (0, 0.8, 0, 0))
    shift = diagnose(
        source,
        target,
        {"height": slice(0, 1), "age": np.array([1]), "place": slice(2, 4), "empty": slice(0, 0)},
    )
    report = json.loads(json.dumps(shift.report(AutoWeights().fit(source, target).weights_), allow_nan=False))
    assert (report["verdict"], report["responsible_columns"], codes(shift)) == ("correctable", ["age"], [])
    assert report["domain_auc"] == pytest.approx(0.714, abs=0.03)
    assert report["mmd"]["p_value"] == 0.001
    assert report["effective_sample_share"] == pytest.approx(np.exp(-0.64), abs=0.1)
    assert min(report["kl_divergence"].values()) > 0.04
    first = report["columns"][0]
    assert (first["name"], len(report["columns"])) == ("age", 3)
    assert first["before"] == pytest.approx(0.31, abs=0.05) and first["after"] < 0.05


def test_a_column_moved_far_away_is_named():
    shift = diagnose(*gaussians(600, 20, (0, 100, 0.3)), {"a": [0], "b": [1], "c": [2]})
    assert (shift.verdict, shift.can_weigh) == ("no_overlap", False)
    assert (shift.notices[0].code, shift.notices[0].columns) == ("no_overlap", ["b"])
    assert shift.report()["outside_support"] == pytest.approx(1)


def test_a_wild_source_value_is_not_support():
    source, target = gaussians(ROWS, ROWS, (100,))
    source[0] = 1000
    assert diagnose(source, target).verdict == "no_overlap"


@pytest.mark.parametrize("draw", APART.values(), ids=APART)
def test_no_overlap_in_a_combination_of_columns(draw):
    rng = np.random.default_rng(1)
    source, target = draw(rng)
    padded = with_noise(source, rng), with_noise(target, rng)
    shift = diagnose(*padded)
    assert shift.verdict == "no_overlap"
    assert sorted(shift.notices[0].columns) == [f"column {i}" for i in range(source.shape[1])]
    assert KMM().fit(*padded).weights_kind_ == "uniform"


def test_a_column_that_is_partly_in_range_is_blamed_only_with_those_that_it_goes_with():
    rng = np.random.default_rng(0)
    extras = rng.integers(2, size=(2, ROWS, 8)).astype(float)
    source, target = (
        np.column_stack([fee + 5 * own.sum(axis=1) + rng.normal(size=ROWS), own])
        for fee, own in zip((0, 22), extras, strict=True)
    )
    shift = diagnose(source, target)
    assert np.mean(target[:, 0] < source[:, 0].max()) > 0.2 and shift.uncovered.share > 0.95
    assert "in the combination of column 0, column" in shift.notices[0].message
    assert shift.report()["outside_in_combination"]


def test_the_columns_that_are_named_bear_the_share_out():
    source, target = gaussians(ROWS, 1000, np.zeros(6))
    for column, rows in enumerate(np.split(np.arange(900), [450, 540, 630, 720, 810])):
        target[rows, column] += 50 * (-1) ** column
    found = diagnose(source, target).uncovered
    named = [int(name.split()[1]) for name in found.columns]
    assert (np.abs(target[:, named]) > 10).any(axis=1).mean() >= 0.85 * found.share > 0.7
    assert not found.is_combination


def test_the_columns_of_a_combination_are_found_among_many():
    rng = np.random.default_rng(0)
    shift = diagnose(*(with_noise(parity(odd, 2, rng), rng, 70) for odd in (0, 1)))
    assert sorted(shift.notices[0].columns) == ["column 0", "column 1"]


@pytest.mark.parametrize(
    ("share", "verdict", "code"), [(0.2, "correctable", "partial_overlap"), (0.7, "no_overlap", "no_overlap")]
)
def test_the_verdict_follows_the_share_in_a_new_category(share, verdict, code):
    rng = np.random.default_rng(0)
    source, target = rng.integers(3, size=(2, ROWS))
    target[: int(share * ROWS)] = 3
    shift = diagnose(
        *(with_noise(np.eye(4)[levels], rng) for levels in (source, target)),
        {"site": slice(4), "rest": slice(4, 9)},
    )
    assert (shift.verdict, codes(shift), shift.notices[0].columns) == (verdict, [code], ["site"])
    assert shift.report()["outside_support"] == pytest.approx(share, abs=0.06)


@pytest.mark.parametrize(("width", "spread"), [(2, 0.05), (8, 0.3)])
def test_a_narrow_target_inside_the_source_is_covered(width, spread):
    source, target = gaussians(ROWS, ROWS, np.zeros(width))
    assert diagnose(source, spread * target).verdict == "correctable"


def test_text_with_other_topic_shares_is_correctable_and_with_another_topic_is_not():
    rng = np.random.default_rng(0)
    assert diagnose(documents(150, 0.7, rng)[0], documents(150, 0.3, rng)[0]).verdict == "correctable"
    assert diagnose(documents(150, 1, rng)[0], documents(150, 0, rng)[0]).verdict == "no_overlap"


def test_prior_weights_that_close_the_gap_leave_no_shift():
    source, target = gaussians(1000, 500, (0.5,))
    assert diagnose(source, target, sample_weight=np.exp(0.5 * source[:, 0])).verdict == "no_shift"


def test_too_few_rows():
    shift = diagnose(*gaussians(600, 1))
    assert (shift.verdict, codes(shift), shift.report()["columns"]) == (
        "too_little_data",
        ["too_little_data"],
        [],
    )
    assert codes(diagnose(*gaussians(600, 20, (0.2,)))) == ["few_rows"]
