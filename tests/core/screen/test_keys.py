import numpy as np
import pyarrow as pa
import pytest

from steelyard.core.screen.keys import DOMAIN_NAME, FILE_MARK, KEY, RUNNING_NUMBER, STAMP, why_id_like

rng = np.random.default_rng(0)
N = 400


def days(first, count):
    return (np.datetime64(first) + rng.integers(count, size=N)).astype("datetime64[us]")


def whole(mean, spread):
    return rng.normal(mean, spread, N).round().astype(int)


def strings(form, numbers):
    return [form.format(number) for number in numbers]


def why(name, source, target):
    columns = [pa.chunked_array([values]) for values in (source, target)]
    kinds = {"string": "category", "timestamp[us]": "datetime"}
    return why_id_like(name, kinds.get(str(columns[0].type), "number"), columns)


ID_LIKE = {
    "running on": ("n", np.arange(N), np.arange(N, 2 * N), RUNNING_NUMBER),
    "shuffled": ("n", rng.permutation(N), rng.permutation(N) + 5000, RUNNING_NUMBER),
    "restarted": ("n", np.arange(N), np.arange(30), RUNNING_NUMBER),
    "in tens": ("n", 10.0 * np.arange(N), 10.0 * np.arange(N, 2 * N), RUNNING_NUMBER),
    "rows deleted": ("n", rng.choice(3 * N, N, False), 3 * N + rng.choice(3 * N, N, False), RUNNING_NUMBER),
    "rows repeated": ("n", np.r_[np.arange(N), 1, 2, 3], np.arange(N, 2 * N), RUNNING_NUMBER),
    "named, with wide gaps": ("customerID", rng.integers(10**7, size=N), rng.integers(10**7, size=N), KEY),
    "named, with several rows each": ("patient_id", np.arange(N) // 8, 900 + np.arange(N) // 8, KEY),
    "strings": ("c", strings("A-{}", range(N)), strings("B-{}", range(N)), KEY),
    "strings, several rows each": (
        "c",
        strings("A{}", np.arange(N) // 3),
        strings("B{}", np.arange(N) // 3),
        KEY,
    ),
    "dates": ("d", days("2023-01-01", 365), days("2024-01-01", 365), STAMP),
    "dates that touch": ("d", days("2023-01-01", 365), days("2023-12-01", 365), STAMP),
    "unix time": ("t", whole(1.6e9, 1e6), whole(1.7e9, 1e6), STAMP),
    "years": ("year", rng.integers(2018, 2022, N), np.full(N, 2024), STAMP),
    "the file's own name": ("site", ["leeds"] * N, ["york"] * N, FILE_MARK),
    "the target's own site": ("site", ["leeds", "hull"] * N, ["york"] * N, DOMAIN_NAME),
    "years of sale": ("annee", rng.integers(2018, 2022, N), rng.integers(2023, 2025, N), STAMP),
    "months as numbers": ("m", rng.integers(202301, 202313, N), rng.integers(202401, 202404, N), STAMP),
    "other hospitals": ("klinik", ["a", "b", "c"] * N, ["d", "e"] * N, DOMAIN_NAME),
    "other patients": ("kranke", strings("P{}", np.arange(N) // 10), strings("Q{}", np.arange(N) // 10), KEY),
    "other cities": ("city", ["a", "b"] * N, ["c", "d"] * N, DOMAIN_NAME),
}
TRAITS = {
    "floats far apart": ("x", rng.normal(size=N), rng.normal(100, size=N)),
    "sorted floats": ("time", np.sort(rng.normal(size=N)), np.sort(rng.normal(100, size=N))),
    "evenly spaced floats": ("x", np.linspace(0, 1, N), np.linspace(2, 3, N)),
    "a large offset": ("x", rng.normal(1e8, size=N), rng.normal(1e8 + 100, size=N)),
    "ages": ("age", whole(30, 3), whole(330, 3)),
    "whole numbers that seldom repeat": ("paid", whole(5e4, 1e4), whole(105e4, 1e4)),
    "the same, sorted": ("amount_paid", np.sort(whole(5e4, 1e4)), np.sort(whole(105e4, 1e4))),
    "whole numbers that never repeat": ("price", whole(5e7, 1e7), whole(4e8, 1e7)),
    "a handful of rows": ("x", [1, 2, 3, 4], [5, 6]),
    "shared shops": ("shop_id", rng.integers(20, size=N), rng.integers(20, size=N)),
    "many shared levels": (
        "c",
        strings("s{}", rng.integers(200, size=N)),
        strings("s{}", rng.integers(200, size=N)),
    ),
    "a grid of doses": ("dose", 50 * np.arange(40), 50 * np.arange(40)),
    "dates of birth": ("birth_date", days("1940-01-01", 3000), days("2015-01-01", 3000)),
    "the same in German": ("geboren", days("1940-01-01", 3000), days("2015-01-01", 3000)),
    "years of building": ("baujahr", rng.integers(1900, 1980, N), rng.integers(1990, 2020, N)),
    "recent ones, by name": ("construction_year", rng.integers(2000, 2010, N), rng.integers(2012, 2020, N)),
    "other products": ("product", ["a", "b"] * N, ["c", "d"] * N),
    "overlapping dates": ("d", days("2015-01-01", 3000), days("2016-01-01", 3000)),
    "free text": ("c", strings("parcel {} came late", range(N)), strings("the box {} broke", range(N))),
}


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
            assert why("x", *draws.uniform(0, spread, (2, rows)).round()) is None


def test_a_category_that_is_partly_unseen_or_only_respelled_stays():
    assert why("site", ["leeds", "hull"] * N, ["york", "york", "hull"] * N) is None
    assert why("site", ["leeds", "hull"] * N, ["HULL"] * N) is None
