"""Weights for a population, beside the package balance, on samples drawn from real tables by known rules.

python -m benchmarks.weights.population PART [--cache FOLDER] [--draws N] [--rows N]
"""

import argparse
import json
import subprocess
import tempfile
import time
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import steelyard
from benchmarks import pairs
from benchmarks.common import HERE, data_folder, peer_python, print_table

SOURCE_ROWS, TARGET_ROWS = 1_000, 2_000
# The file, two numbers, two categories, and the outcome that is held back.
TABLES = {
    "adult": ("adult/adult.csv.gz", "age hours-per-week sex marital-status income"),
    "housing": (
        "california_housing/california_housing.csv.gz",
        "median_income population ocean_proximity old median_house_value",
    ),
    "diamonds": ("pairs/diamonds.parquet", "carat depth cut clarity price"),
    "crashes": ("pairs/crashes.parquet", "ageOFocc yearVeh dvcat sex dead"),
    "telecom": ("pairs/telecom.parquet", "tenure monthly_charges contract payment_method churn"),
    "households": ("pairs/households.parquet", "age educyr sex farm lntotal"),
}
SPEED_COLUMNS = [
    "age",
    "sex",
    "race",
    "education",
    "marital-status",
    "hours-per-week",
    "workclass",
    "occupation",
]
RULES = ["shares", "tilt", "curved"]


@cache
def load(name):
    file, columns = TABLES[name]
    table = (pd.read_parquet if file.endswith("parquet") else pd.read_csv)(data_folder() / file)
    if name == "housing":
        table["old"] = np.where(table.housing_median_age > 30, "old", "new")
    table = table[columns.split()].dropna().set_axis(["x", "z", "a", "b", "y"], axis=1)
    table = table.astype({"x": float, "z": float, "a": str, "b": str})
    if not pd.api.types.is_numeric_dtype(table.y):
        table["y"] = table.y == table.y.value_counts().index[-1]
    for column in "ab":
        # A value so rare that a sample may lack it would make its margin impossible for anyone.
        table = table[table[column].map(table[column].value_counts(normalize=True)) > 0.02]
    return table.astype({"y": float}).reset_index(drop=True)


def draw(name, rule, repeat, rows=SOURCE_ROWS):
    """A sample that answers by the rule, and a random sample. The whole table is the population."""
    table, rng = load(name), np.random.default_rng([RULES.index(rule), repeat, len(name)])
    x, z = (((table[c] - table[c].mean()) / table[c].std()).clip(-3, 3).to_numpy() for c in "xz")
    a, b = (rng.normal(0, 0.5, table[c].nunique())[pd.factorize(table[c])[0]] for c in "ab")
    chance = {
        "shares": np.exp(a + b),
        "tilt": expit(0.8 * x - 0.4 * z + a - 1),
        "curved": expit(0.6 * x - 0.4 * x**2 + 0.5 * x * z + b),
    }[rule]
    source = table.iloc[rng.choice(len(table), rows, p=chance / chance.sum())]
    return source.reset_index(drop=True), table.iloc[rng.choice(len(table), TARGET_ROWS)].reset_index(
        drop=True
    )


def margins_of(table, columns):
    return {
        c: {"mean": table[c].mean()} if c in ("x", "z") else table[c].value_counts(normalize=True).to_dict()
        for c in columns
    }


def mean_difference(source, target, weights):
    """The absolute standardised mean difference, averaged within each column and then over the columns."""
    gaps = []
    for column in "xzab":
        both = pd.concat([source[column], target[column]])
        values = (both.to_frame() if column in "xz" else pd.get_dummies(both)).to_numpy(float)
        ours, theirs = values[: len(source)], values[len(source) :]
        gaps.append(np.mean(abs(np.average(ours, 0, weights) - theirs.mean(axis=0)) / theirs.std(axis=0)))
    return np.mean(gaps)


def run_balance(folder, methods):
    subprocess.run(
        [peer_python("balance"), HERE / "peers" / "balance_weights.py", folder, *methods],
        check=True,
        stdout=subprocess.DEVNULL,
    )
    return lambda stem: json.loads((folder / f"{stem}.balance.json").read_text())


def from_a_table(folder, options):
    tasks = {
        (name, rule, i): draw(name, rule, i)
        for name in TABLES
        for rule in RULES
        for i in range(options.draws or 1)
    }
    for task, sides in tasks.items():
        for side, table in zip(("source", "target"), sides, strict=True):
            table.drop(columns="y").to_csv(folder / f"{'-'.join(map(str, task))}.{side}.csv", index=False)
    theirs, rows = run_balance(folder, options.peers), []
    for task, (source, target) in tasks.items():
        weights = {"none": np.ones(len(source))}
        weights |= {m: steelyard.weigh(source, target, method=m, label="y").weights for m in ("rake", "auto")}
        weights |= {
            f"balance {m}": np.array(one["weights"]) for m, one in theirs("-".join(map(str, task))).items()
        }
        truth = load(task[0]).y
        for method, w in weights.items():
            error = (np.average(source.y, weights=w) - truth.mean()) / truth.std()
            rows.append((method, mean_difference(source, target, w), error**2, w.sum() ** 2 / (w @ w)))
    means = pd.DataFrame(rows).groupby(0, sort=False).mean()
    print_table(
        ["Weights", "Mean standardised difference", "Outcome's error", "Effective rows"],
        [[method, gap, squared**0.5, round(size)] for method, (gap, squared, size) in means.iterrows()],
    )


def speed(folder, options):
    """balance rakes to shares only, so numbers are cut into fifths and rare values are merged."""
    table = pd.read_csv(data_folder() / TABLES["adult"][0])[SPEED_COLUMNS]
    for column, values in table.items():
        values = pd.qcut(values, 5, duplicates="drop") if pd.api.types.is_numeric_dtype(values) else values
        is_common = values.map(values.value_counts(normalize=True)).astype(float) > 0.06
        table[column] = values.astype(str).where(is_common, "other")
    rng, tasks = np.random.default_rng(0), {}
    for rows, width in product((options.rows // 100, options.rows), (4, 8)):
        population = table.iloc[:, :width]
        chance = np.exp(sum(rng.normal(0, 0.3, 20)[pd.factorize(table[c])[0]] for c in population))
        source = population.iloc[rng.choice(len(table), rows, p=chance / chance.sum())].reset_index(drop=True)
        tasks[rows, width] = source, margins_of(table, population.columns)
        source.to_csv(folder / f"{rows}-{width}.source.csv", index=False)
        (folder / f"{rows}-{width}.margins.json").write_text(json.dumps(tasks[rows, width][1]))
    theirs, lines = run_balance(folder, ["rake", "bare"]), []

    def miss(source, margins, w):
        shares = {c: pd.Series(w).groupby(source[c]).sum() / np.sum(w) for c in margins}
        return max(abs(shares[c][value] - share) for c in margins for value, share in margins[c].items())

    steelyard.weigh(table, margins=margins_of(table, ["sex"]))
    for (rows, width), (source, margins) in tasks.items():
        start = time.process_time()
        weights = steelyard.weigh(source, margins=margins).weights
        seconds, peer = time.process_time() - start, theirs(f"{rows}-{width}")
        times = [seconds, peer["rake"]["cpu"], peer["rake"]["cpu"] / seconds, peer["bare"]["cpu"]]
        lines.append(
            [rows, width, *times, *(miss(source, margins, w) for w in (weights, peer["rake"]["weights"]))]
        )
    header = ["Rows", "Columns", "CPU seconds", "balance's", "Times as fast", "Its bare function's"]
    print_table([*header, "Largest miss", "balance's"], lines)


def intervals(folder, options):
    rows = []
    for name in TABLES:
        truth, margins = load(name).y, margins_of(load(name), "xzab")
        for rule in RULES:
            for repeat in range(options.draws or 10):
                source, target = draw(name, rule, repeat)
                jobs = {
                    f"{m}, from a table": {"target": target, "method": m} for m in ("auto", "kmm", "rake")
                }
                for job, fields in (jobs | {"rake, from margins": {"margins": margins}}).items():
                    low, high = _interval(source, **fields)
                    rows.append((job, rule, low <= truth.mean() <= high, (high - low) / truth.std()))
    found = pd.DataFrame(rows, columns=["job", "rule", "holds", "width"]).groupby("job", sort=False)
    print_table(
        ["Weights", "Samples", "Hold the truth", *RULES, "Width"],
        [
            [job, len(part), part.holds.mean(), *part.groupby("rule").holds.mean()[RULES], part.width.mean()]
            for job, part in found
        ],
    )


def shapes(folder, options):
    """Margins of means, under the rule that they see least of. The allowance was set on every other table."""

    def holds(name, repeat):
        low, high = _interval(draw(name, "curved", repeat)[0], margins=margins_of(load(name), "xzab"))
        return low <= load(name).y.mean() <= high

    shares = [[name, np.mean([holds(name, i) for i in range(options.draws or 50)])] for name in TABLES]
    print_table(["Table", "Hold the truth"], shares)


def clusters(folder, options):
    """Samples of 15 of California's school districts, raked to two margins."""
    schools, sample = (
        pd.read_csv(data_folder() / "schools" / f"{name}.csv").rename(columns={"api00": "y"})
        for name in ("apipop", "apiclus1")
    )
    fields = {"margins": margins_of(schools, ["stype", "sch.wide"]), "group_column": "dnum"}
    rng, held = np.random.default_rng(1), []
    for _ in range(options.draws or 300):
        districts = rng.choice(schools.dnum.unique(), 15, replace=False)
        low, high = _interval(schools[schools.dnum.isin(districts)].reset_index(drop=True), **fields)
        held.append(low <= schools.y.mean() <= high)
    ends = _interval(sample, weight_column="pw", **fields)
    print_table(["Hold the truth", "apiclus1, from", "to"], [[np.mean(held), *ends]])


def _interval(source, **fields):
    return steelyard.weigh(source, outcomes=["y"], **fields).report["outcomes"][0]["interval"]


def gaps(folder, options):
    rows = []
    for name in pairs.TABLES + pairs.TEXTS:
        pair = pairs.load(name)
        shift = steelyard.weigh(pair.source, pair.target, label=pair.label).report["shift"]
        before, after = (max(gap[when] for gap in shift["columns"]) for when in ("before", "after"))
        rows.append([name, shift["verdict"], before, after, round(shift["effective_sample_size"])])
    print_table(["Pair", "Verdict", "Largest gap", "After", "Effective rows"], rows)


if __name__ == "__main__":
    parts = {"table": from_a_table, "speed": speed, "intervals": intervals, "gaps": gaps}
    parts |= {"shapes": shapes, "clusters": clusters}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--cache", type=Path, help="keeps balance's weights")
    parser.add_argument("--draws", type=int)
    parser.add_argument(
        "--peers", nargs="+", default=["ipw", "cbps", "rake"], help="ipw is by far the slowest"
    )
    parser.add_argument("--rows", type=int, default=1_000_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = (options.cache or Path(temporary)) / options.part
        folder.mkdir(parents=True, exist_ok=True)
        parts[options.part](folder, options)
