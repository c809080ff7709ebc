"""How much of the target lies outside the source's support, and in which features.

A target row is outside when some score that tells the domains apart puts it beyond all but a stray few
source rows. The effective sample size cannot show this, because it never looks at the target.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray
from scipy.stats import hypergeom

from steelyard.core.arrays import Floats, Ints, Matrix, dense, stack_rows
from steelyard.core.diagnostics.detectors import Detector, quick_detectors
from steelyard.core.diagnostics.domains import Domains, telling_columns
from steelyard.core.errors import Notice
from steelyard.core.kernels import squared_distances

MIN_ROWS = 5
MOST, NOTABLE = 0.5, 0.05
"""Shares of the target: above the first there is no overlap, and from the second there is a warning."""
FALSE_ALARM = 1e-3
SOURCE_CELLS = 500_000
SAMPLE_ROWS = 1_000
MAX_SUSPECTS, MAX_NAMED = 40, 10
LEADING, PARTNER = 0.3, 0.05
"""Shares of the first column's part in a score: from which another is named, and has any part at all."""
NUMBER_WIDTH = 2
"""The features of a number: its value, and a flag for gaps."""

Columns = Mapping[str, Ints]


@dataclass(frozen=True)
class Uncovered:
    share: float = 0.0
    columns: list[str] = field(default_factory=list)
    too_few: tuple[int, int] | None = None
    """The domains' rows, if they are too few to compare."""
    is_combination: bool = False
    """Whether the columns' values are unseen together, rather than each by itself."""
    culprit: str | None = None
    """A column that puts most of the target outside, by its own values or by how they fit the others'."""

    @property
    def claim(self) -> str:
        where = ("the combination of " if self.is_combination else "") + ", ".join(self.columns)
        return f"{self.share:.0%} of the target lies outside the source's support, in {where}."

    @property
    def is_most(self) -> bool:
        return self.share > MOST

    def notices(self) -> list[Notice]:
        if self.too_few:
            message = "{} source and {} target rows are too few to compare.".format(*self.too_few)
            return [Notice("too_little_data", message)]
        if self.is_most:
            advice = "No weights can correct that. Leave such columns out with `ignore`, or as the `label`."
            return [Notice("no_overlap", f"{self.claim} {advice}", self.columns)]
        if self.share >= NOTABLE:
            advice = "The weights correct only the rest. If a column need not match, as a date, `ignore` it."
            return [Notice("partial_overlap", f"{self.claim} {advice}", self.columns)]
        return []


def count_rows(source_weight: Floats, target_weight: Floats, at_least: int = MIN_ROWS) -> Uncovered:
    rows = int(np.count_nonzero(source_weight)), int(np.count_nonzero(target_weight))
    return Uncovered(too_few=rows if min(rows) < at_least else None)


def find_uncovered(
    domains: Domains,
    rng: np.random.Generator,
    columns: Columns | None = None,
    further: Sequence[Detector] = (),
) -> Uncovered:
    """The largest uncovered part that any one column, quick detector or `further` detector can show."""
    columns, domains = columns or domains.layout.columns, domains.thinned(rng)
    source_rows, target_rows = domains.pick(domains.rows_within(SOURCE_CELLS), rng)
    source = domains.source[rng.permutation(source_rows)]
    sample = domains.take(
        rng.permutation(source_rows)[:SAMPLE_ROWS], rng.permutation(target_rows)[:SAMPLE_ROWS]
    )
    found = _out_of_range(source, sample, columns)
    for detector in [*quick_detectors(sample, rng), *further] if found.share < 0.9 else []:
        # Single columns are the clearest explanation, so another must cover clearly more.
        clearly_notable = NOTABLE + np.sqrt(2 * NOTABLE / len(detector.target_scores))
        if more := _beyond_source(detector, source, columns, max(clearly_notable, 1.1 * found.share)):
            found = replace(more, culprit=found.culprit or more.culprit)
    return found


def _strays(rows: int) -> int:
    """How many source rows may be wild values rather than support."""
    return min((rows + 800) // 1000, 5)


def _upper_edge(values: Floats) -> Floats:
    """Where the support ends along the first axis: past the last row by as much as its tail suggests."""
    falling = np.sort(values, axis=0)[::-1]
    last, tail = _strays(len(values)), min(10, len(values) // 5)
    edge: Floats = falling[last] + (falling[last] - falling[last + tail]) / 2
    # The last rows are erratic, so the tail before them is extended too, as if it fell exponentially.
    edge = np.maximum(
        edge, falling[tail] + (falling[tail] - falling[4 * tail]) * np.log(max(tail, 1)) / np.log(4)
    )
    past_rounding: Floats = edge + 1e-6 * np.abs(edge)
    return past_rounding


def _is_chance(outside: int, target_rows: int, source_rows: int, tests: int = 1) -> bool:
    """Whether so many target rows could top all but the stray source rows if the domains were one."""
    strays = _strays(source_rows)
    chance = hypergeom.cdf(strays, source_rows + target_rows, source_rows, outside + strays)
    return bool(chance > FALSE_ALARM / tests)


def _out_of_range(source: Matrix, sample: Domains, columns: Columns) -> Uncovered:
    features = telling_columns(sample.pooled())
    known, values = dense(source[:, features]), dense(sample.target[:, features])
    outside = (values > _upper_edge(known)) | (-values > _upper_edge(-known))
    counts = outside.sum(axis=0)
    tests = 2 * sample.width
    real = [i for i in np.flatnonzero(counts > 1) if not _is_chance(counts[i], sample.m, len(known), tests)]
    if not real:
        return Uncovered()
    outside, weight, owners = outside[:, real], sample.target_weight / sample.m, np.zeros(sample.width, int)
    for place, own in enumerate(columns.values()):
        owners[own] = place + 1
    names, owners = ["", *columns], owners[features[real]]
    rows = {names[owner]: outside[:, owners == owner].any(axis=1) for owner in np.unique(owners) if owner}
    shares, share = (
        {name: float(weight @ own) for name, own in rows.items()},
        float(weight @ outside.any(axis=1)),
    )
    ranked, named = _ranked(shares), len(_leading(shares))
    # Many columns may each add a little, and those that are named must bear the share out.
    while named < len(ranked) and weight @ np.any([rows[name] for name in ranked[:named]], 0) < 0.9 * share:
        named += 1
    return Uncovered(share, ranked[:named], culprit=next((n for n in ranked if shares[n] > MOST), None))


def _beyond_source(detector: Detector, source: Matrix, columns: Columns, at_least: float) -> Uncovered | None:
    share = detector.target_weight / detector.target_weight.sum()
    outside = detector.target_scores > _upper_edge(detector.source_scores)
    if share @ outside < at_least:
        return None
    outside &= detector.target_scores > _upper_edge(detector.score(source))
    counts = np.array([outside.sum(), len(outside), len(detector.source_scores)])
    if share @ outside < at_least or _is_chance(
        *np.ceil(counts / np.take(detector.unit_effects, [1, 1, 0])).astype(int)
    ):
        return None
    parts = _responsible(detector.score, detector.target[outside], source, columns)
    names = leading = _leading(parts)
    if not detector.is_linear:
        # A curved boundary can also fence off a narrow target in the very middle of the source.
        features = np.concatenate([columns[name] for name in names])
        outside[outside] = _is_far(detector.target[outside][:, features], source[:2_000][:, features])
    elif len(names) == 1 and len(columns[names[0]]) <= NUMBER_WIDTH:
        # Its own range has shown clearly less, so the rest comes from how it goes with other columns.
        names = _leading(parts, PARTNER)
        if len(names) == 1:
            return None
    if (found := float(share @ outside)) < at_least:
        return None
    culprit = leading[0] if len(leading) == 1 and found > MOST else None
    return Uncovered(found, names, is_combination=len(names) > 1, culprit=culprit)


def _is_far(rows: Matrix, source: Matrix) -> NDArray[np.bool_]:
    """Whether each row is farther from the source than 97% of source rows are from the others."""
    source = source.astype(np.float64)
    own = squared_distances(source[:300], source)
    np.fill_diagonal(own, np.inf)
    far: NDArray[np.bool_] = (
        squared_distances(rows, source).min(axis=1) > np.quantile(own.min(axis=1), 0.97) + 1e-9
    )
    return far


def _responsible(
    score: Callable[[Matrix], Floats], outside: Matrix, source: Matrix, columns: Columns
) -> dict[str, float]:
    """How far each column moves the outside rows' scores when given the values of source rows."""
    count = min(outside.shape[0], source.shape[0], 100)
    rows, donors = outside[:count], source[:count]
    scores = score(rows)

    def moves(groups: Sequence[Sequence[str]]) -> Floats:
        swapped = [_swap(rows, donors, np.concatenate([columns[name] for name in names])) for names in groups]
        moved: Floats = np.abs(score(stack_rows(swapped)).reshape(-1, count) - scores).mean(axis=1)
        return moved

    suspects = list(columns)
    while len(suspects) > MAX_SUSPECTS:
        # Trying each of thousands of columns alone would take too long, so they are narrowed in batches.
        batches = [suspects[start::MAX_SUSPECTS] for start in range(MAX_SUSPECTS)]
        suspects = [
            name for batch in np.argsort(-moves(batches))[: MAX_SUSPECTS // 4] for name in batches[batch]
        ]
    return dict(zip(suspects, moves([[name] for name in suspects]).tolist(), strict=True))


def _swap(rows: Matrix, donors: Matrix, features: Ints) -> Matrix:
    chosen = np.zeros(rows.shape[1], rows.dtype)
    chosen[features] = 1
    return rows + (donors - rows) * chosen


def _ranked(importance: Mapping[str, float]) -> list[str]:
    return sorted(importance, key=lambda name: -importance[name])[:MAX_NAMED]


def _leading(importance: Mapping[str, float], least: float = LEADING) -> list[str]:
    names = _ranked(importance)
    return [name for name in names if importance[name] >= least * importance[names[0]]]
