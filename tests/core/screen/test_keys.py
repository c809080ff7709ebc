import numpy as np
import pyarrow as pa
import pytest

from steelyard.core.screen.keys import DOMAIN_NAME, FILE_MARK, KEY, RUNNING_NUMBER, STAMP, why_id_like
from steelyard.core.screen.label_evidence import LabelEvidence

rng = np.random.default_rng(0)
N = 400


def days(first, count):
    return (np.datetime64(first) + rng.integers(count, size=N)).astype("datetime64[us]")


def whole(mean, spread):
    return rng.normal(mean, spread, N).round().astype(int)


def strings(form, numbers):
    return [form.format(number) for number in numbers]


def why(source, target, y=None):
    columns = [pa.chunked_array([values]) for values in (source, target)]
    kinds = {"string": "category", "timestamp[us]": "datetime"}
    labels = None if y is None else LabelEvidence(y, for_classes=False)
    return why_id_like(kinds.get(str(columns[0].type), "number"), columns, labels)


ID_LIKE = {
    "running on": (np.arange(N), np.arange(N, 2 * N), RUNNING_NUMBER),
    "shuffled": (rng.permutation(N), rng.permutation(N) + 5000, RUNNING_NUMBER),
    "restarted": (np.arange(N), np.arange(30), RUNNING_NUMBER),
    "in tens": (10.0 * np.arange(N), 10.0 * np.arange(N, 2 * N), RUNNING_NUMBER),
    "rows deleted": (rng.choice(3 * N, N, False), 3 * N + rng.choice(3 * N, N, False), RUNNING_NUMBER),
    "rows repeated": (np.r_[np.arange(N), 1, 2, 3], np.arange(N, 2 * N), RUNNING_NUMBER),
    "of one length, with wide gaps": (*rng.integers(10**6, 10**7, size=(2, N)), KEY),
    "with several rows each": (np.arange(N) // 8, 900 + np.arange(N) // 8, KEY),
    "the same, dealt out": (*rng.permutation(200).repeat(4).reshape(2, N), KEY),
    "a few patients": (strings("P{}", np.arange(N) // 10), strings("P{}", 50 + np.arange(N) // 30), KEY),
    "strings": (strings("A-{}", range(N)), strings("B-{}", range(N)), KEY),
    "strings, several rows each": (
        strings("A{}", np.arange(N) // 3),
        strings("B{}", np.arange(N) // 3),
        KEY,
    ),
    "dates": (days("2023-01-01", 365), days("2024-01-01", 365), STAMP),
    "dates that touch": (days("2023-01-01", 365), days("2023-12-01", 365), STAMP),
    "unix time": (whole(1.6e9, 1e6), whole(1.7e9, 1e6), STAMP),
    "years": (rng.integers(2018, 2022, N), np.full(N, 2024), STAMP),
    "the file's own name": (["leeds"] * N, ["york"] * N, FILE_MARK),
    "the target's own site": (["leeds", "hull"] * N, ["york"] * N, DOMAIN_NAME),
    "years of sale": (rng.integers(2018, 2022, N), rng.integers(2023, 2025, N), STAMP),
    "months as numbers": (rng.integers(202301, 202313, N), rng.integers(202401, 202404, N), STAMP),
    "other hospitals": (["a", "b", "c"] * N, ["d", "e"] * N, DOMAIN_NAME),
    "other patients": (strings("P{}", np.arange(N) // 10), strings("Q{}", np.arange(N) // 10), KEY),
    "other cities": (["a", "b"] * N, ["c", "d"] * N, DOMAIN_NAME),
}
TRAITS = {
    "floats far apart": (rng.normal(size=N), rng.normal(100, size=N)),
    "sorted floats": (np.sort(rng.normal(size=N)), np.sort(rng.normal(100, size=N))),
    "evenly spaced floats": (np.linspace(0, 1, N), np.linspace(2, 3, N)),
    "a large offset": (rng.normal(1e8, size=N), rng.normal(1e8 + 100, size=N)),
    "ages": (whole(30, 3), whole(330, 3)),
    "whole numbers that seldom repeat": (whole(5e4, 1e4), whole(105e4, 1e4)),
    "the same, sorted": (np.sort(whole(5e4, 1e4)), np.sort(whole(105e4, 1e4))),
    "whole numbers that never repeat": (whole(5e7, 1e7), whole(4e8, 1e7)),
    "a handful of rows": ([1, 2, 3, 4], [5, 6]),
    "shared shops": (rng.integers(20, size=N), rng.integers(20, size=N)),
    "many shared levels": (
        strings("s{}", rng.integers(200, size=N)),
        strings("s{}", rng.integers(200, size=N)),
    ),
    "a grid of doses": (50 * np.arange(40), 50 * np.arange(40)),
    "dates of birth": (days("1940-01-01", 3000), days("2015-01-01", 3000)),
    "years of building": (rng.integers(1900, 1980, N), rng.integers(1990, 2020, N)),
    "overlapping dates": (days("2015-01-01", 3000), days("2016-01-01", 3000)),
    "free text": (strings("parcel {} came late", range(N)), strings("the box {} broke", range(N))),
}

EITHER = {
    "recent years": (rng.integers(2000, 2010, N), rng.integers(2012, 2020, N), STAMP),
    "many years": (rng.integers(1900, 1980, N), rng.integers(1990, 2020, N), STAMP),
    "many years of dates": (days("1940-01-01", 9000), days("2015-01-01", 3000), STAMP),
    "long numbers": (*rng.integers(10**7, size=(2, N)), KEY),
    "patients or ages": (rng.integers(1, 50, N), rng.integers(50, 80, N), KEY),
    "products or sites": (["a", "b"] * (N // 2), ["c", "d"] * (N // 2), DOMAIN_NAME),
}


@pytest.mark.parametrize("case", EITHER)
def test_the_labels_decide_where_the_values_fit_both_readings(case):
    source, target, otherwise = EITHER[case]
    ranks = np.r_[tuple(np.unique(side, return_inverse=True)[1] for side in (source, target))]
    noise = np.random.default_rng(0).normal(size=2 * N) + (np.arange(2 * N) >= N)
    assert why(source, target, noise + 2 * ranks / ranks.max()) is None
    assert why(source, target, noise) == otherwise


@pytest.mark.parametrize("case", ID_LIKE)
def test_columns_that_only_file_a_row(case):
    *column, expected = ID_LIKE[case]
    assert why(*column) == expected


@pytest.mark.parametrize("case", TRAITS)
def test_traits_are_kept_however_far_apart(case):
    assert why(*TRAITS[case]) is None


def test_whole_number_measurements_of_any_size_and_spread_are_kept():
    draws = np.random.default_rng(1)
    for rows in (10, 30, 100, 3000):
        for spread in np.geomspace(3, 1e7, 25):
            assert why(*draws.uniform(0, spread, (2, rows)).round()) is None


def test_a_category_that_is_partly_unseen_or_only_respelled_stays():
    assert why(["leeds", "hull"] * N, ["york", "york", "hull"] * N) is None
    assert why(["leeds", "hull"] * N, ["HULL"] * N) is None
