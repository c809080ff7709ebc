"""Shifts whose density ratio is known: Gaussians, and real tables whose target is drawn by a rule."""

import zlib
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy import special, stats

from benchmarks.common import data_folder

# File, columns left out, and the rows of source and target.
TABLES = {
    "adult": ("adult/adult.csv.gz", ["income", "split", "fnlwgt", "native-country"], 2000, 2000),
    "housing": ("california_housing/california_housing.csv.gz", ["median_house_value"], 3000, 1500),
    "white wine": ("wine_quality/winequality-white.csv", ["quality"], 1500, 1000),
    "abalone": ("abalone/abalone.csv", ["rings"], 800, 500),
    "red wine": ("wine_quality/winequality-red.csv", ["quality"], 700, 500),
    "concrete": ("concrete/concrete.csv", ["strength"], 500, 400),
    "heart": ("heart_disease/heart_disease.csv", ["num"], 450, 300),
}
TUNING_TABLES = ["adult", "housing", "white wine", "abalone"]
TUNING_RULES = [
    "tilt",
    "dense tilt",
    "rank tilt",
    "sigmoid",
    "bump",
    "2-d bump",
    "product",
    "step",
    "category",
]
OTHER_RULES = ["wave", "ring", "box", "quotient", "mixed"]

# Columns, source rows, target rows, the target's mean, and its standard deviations; both padded to the width.
GAUSSIANS = {
    "mean, 1 column": (1, 500, 500, [1], []),
    "mean, 2 of 10": (10, 2000, 2000, [0.7, -0.5], []),
    "mean, all 10": (10, 2000, 2000, [0.25] * 10, []),
    "mean, all 40": (40, 1000, 1000, [0.13] * 40, []),
    "weak mean, 1 of 5": (5, 1000, 1000, [0.3], []),
    "strong mean, 2 of 5": (5, 2000, 1000, [1, 1], []),
    "mean, 100 target rows": (5, 1000, 100, [0.8], []),
    "narrower, all 5": (5, 2000, 2000, [], [0.75] * 5),
    "mean and spread, 3 of 20": (20, 2000, 2000, [0.5, 0.5], [0.6, 1, 0.7]),
    "rotated spread, 6": (6, 2000, 2000, [0.3], [0.5, 0.7, 1.1]),
}
OTHER_GAUSSIANS = {
    "mean, 3 of 100": (100, 1500, 1500, [0.5, 0.5, -0.5], []),
    "mean, 200 rows": (3, 200, 200, [0.6, 0.6], []),
    "fading mean, 20": (20, 3000, 3000, list(0.6 / np.arange(1, 21)), []),
    "mean and spread, 2": (2, 1000, 1000, [1, 0], [0.5, 0.5]),
    "wider, 1 of 4": (4, 2000, 2000, [], [1.25]),
    "rotated spread, 12": (12, 3000, 3000, [0.4, 0.4], [0.6, 0.7, 0.8, 0.9]),
}


@dataclass(frozen=True)
class Task:
    family: str
    name: str
    source: np.ndarray
    target: np.ndarray
    ratio: np.ndarray

    def error(self, weights):
        """The squared error of mean-1 weights, as a multiple of that of equal weights."""
        if not np.isfinite(weights).all() or not weights.sum() > 0:
            return np.nan
        truth = self.ratio / self.ratio.mean()
        return float(np.mean((weights / weights.mean() - truth) ** 2) / truth.var())


def tasks(held_out, draw):
    """The tasks used while developing `auto`, or those kept out of that. Each `draw` has new rows."""

    def seeded(name):
        return np.random.default_rng([zlib.crc32(name.encode()), draw])

    for name, shape in (OTHER_GAUSSIANS if held_out else GAUSSIANS).items():
        yield gaussian_task(name, *shape, seeded(name))
    for table in TABLES:
        tuned = table in TUNING_TABLES
        for rule in (OTHER_RULES if tuned else TUNING_RULES) if held_out else TUNING_RULES * tuned:
            if rule != "category" or load(table)[2]:
                yield table_task(table, rule, seeded(table + rule))


def large_tasks(draw):
    """Each shift again on 50,000 and 20,000 rows. A table's rows are redrawn, with noise on their numbers."""
    rng, (n, m) = np.random.default_rng(draw), (50_000, 20_000)
    for name, (width, _, _, mean, spread) in (GAUSSIANS | OTHER_GAUSSIANS).items():
        yield gaussian_task(name, width, n, m, mean, spread, rng)
    for table in TUNING_TABLES[:3]:
        for rule in TUNING_RULES + OTHER_RULES:
            X, numbers, codes = load(table)
            if rule != "category" or codes:
                ratio = draw_rule(rule, rng.permutation(numbers, axis=1), codes, rng)
                source, target = rng.choice(len(X), n), rng.choice(len(X), m, p=ratio / ratio.sum())
                noise = 0.02 * np.array([len(np.unique(column)) > 2 for column in X.T])
                sides = (X[rows] + noise * rng.normal(size=X[rows].shape) for rows in (source, target))
                yield Task(table, rule, *sides, ratio[source])


def gaussian_task(name, width, n, m, mean, spread, rng):
    mean, spread = np.pad(mean, (0, width - len(mean))), np.append(spread, np.ones(width - len(spread)))
    source, target = rng.normal(size=(n, width)), rng.normal(mean, spread, size=(m, width))
    ratio = np.exp((stats.norm.logpdf(source, mean, spread) - stats.norm.logpdf(source)).sum(axis=1))
    turn = np.linalg.qr(rng.normal(size=(width, width)))[0] if "rotated" in name else np.eye(width)
    return Task("Gaussian", name, source @ turn, target @ turn, ratio)


@cache
def load(table):
    """The matrix that every method gets (standardised, still skewed), its numbers and its categories."""
    path, left_out, *_ = TABLES[table]
    frame = pd.read_csv(data_folder() / path, sep=";" if "wine" in table else ",").drop(columns=left_out)
    numbers, categories = frame.select_dtypes("number"), frame.select_dtypes(exclude="number").fillna("?")
    numbers = numbers.fillna(numbers.median())
    parts = [(numbers - numbers.mean()) / numbers.std(), *(pd.get_dummies(categories[c]) for c in categories)]
    varied = [c for c in numbers if numbers[c].value_counts(normalize=True).iloc[0] < 0.6]
    codes = [pd.factorize(categories[c])[0] for c in categories]
    return pd.concat(parts, axis=1).to_numpy(float), numbers[varied].to_numpy(float), codes


def table_task(table, rule, rng):
    """The source is from one half of the table, and the target from the other, in proportion to the rule."""
    X, numbers, codes = load(table)
    n, m = TABLES[table][2:]
    ratio = draw_rule(rule, rng.permutation(numbers, axis=1), codes, rng)
    first, second = np.array_split(rng.permutation(len(X)), 2)
    chance = ratio[second] / ratio[second].sum()
    if m * chance.max() <= 1:
        target = second[rng.random(len(second)) < m * chance]
    else:
        target = rng.choice(second, m, p=chance)
    return Task(table, rule, X[first[:n]], X[target], ratio[first[:n]])


def draw_rule(rule, numbers, codes, rng):
    z = np.clip(stats.zscore(numbers), -3, 3) * rng.choice([-1, 1], numbers.shape[1])
    rank = stats.rankdata(z, axis=0) / len(z)
    a, b, c = z.T[:3]
    strength = rng.uniform(0.7, 1.3)
    match rule:
        case "tilt":
            return np.exp(strength * (0.5 * a + 0.3 * b))
        case "dense tilt":
            return np.exp(0.7 * strength * stats.zscore(z @ rng.normal(size=z.shape[1])))
        case "rank tilt":
            return np.exp(strength * (2 * rank[:, 0] + 1.5 * rank[:, 1]))
        case "sigmoid":
            return special.expit(2 * strength * stats.zscore(a + b + c))
        case "bump":
            return 0.2 + np.exp(-((a - 0.5) ** 2) / (0.5 * strength))
        case "2-d bump":
            return 0.1 + np.exp(-((a - 0.3) ** 2 + (b - 0.3) ** 2) / (1.2 * strength))
        case "product":
            return np.exp(1.2 * strength * np.tanh(a * b))
        case "step":
            return 1 + 3 * strength * (rank[:, 0] > rng.uniform(0.4, 0.8))
        case "category":
            code = codes[rng.integers(len(codes))]
            return np.exp(0.7 * strength * stats.zscore(rng.normal(size=code.max() + 1)[code]).clip(-2, 2))
        case "wave":
            return np.exp(strength * np.sin(2 * a) + 0.3 * b)
        case "ring":
            return 0.15 + np.exp(-2 * strength * (np.hypot(a, b) - 1.3) ** 2)
        case "box":
            return 1 + 4 * strength * ((rank[:, 0] > 0.4) & (abs(rank[:, 1] - 0.5) < 0.3))
        case "quotient":
            quotient = np.log(abs(numbers[:, 0]) + 0.01) - np.log(abs(numbers[:, 1]) + 0.01)
            return np.exp(0.7 * strength * stats.zscore(quotient).clip(-2.5, 2.5))
        case "mixed":
            side = codes[0] == 0 if codes else c > 0
            return np.exp(strength * (np.where(side, 0.7, -0.3) * np.tanh(a) - 0.3 * b**2))
