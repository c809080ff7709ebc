"""Whether a number is in other units in the target, or has really moved.

A real shift takes related columns along, and changes the distribution's shape. A change of units moves one
column alone, keeps its shape, and multiplies the step between its values.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from steelyard.core.align.mapping.guess import CLEAR, Guess
from steelyard.core.align.mapping.relations import SourceLines, better_fit, residuals
from steelyard.core.align.mapping.sides import Sides, distance, filled
from steelyard.core.align.mapping.terms import ColumnMapping
from steelyard.core.arrays import Floats

_FACTORS = [100, 1000, 1e6, 60, 3600, 365.25, 2.54, 25.4, 1.609344, 28.349523125, 453.59237]
_FACTORS += [1 / 0.45359237, 1 / 0.3048, 1 / 0.0254, 1 / 0.09290304, 3.785411784]
CONVERSIONS = np.array([*_FACTORS, *(1 / factor for factor in _FACTORS)])
PLAIN_CONVERSIONS = np.array([5, 10, 12, 1 / 5, 1 / 10, 1 / 12])
"""A real shift may well be of this size, so these count only where the steps show them exactly."""
TEMPERATURES = [(1.8, 32.0), (1 / 1.8, -32 / 1.8), (1.0, 273.15), (1.0, -273.15)]

FEWEST_VALUES, FEWEST_LABELS = 8, 10
LEAST_FACTOR = 1.4
"""A smaller one cannot be told from a real shift, and the correction on the labels takes it in."""
QUANTILES = [0.25, 0.5, 0.75, 0.9]


def guess_units(sides: Sides, name: str, stated: float | None) -> Iterator[Guess]:
    """`stated` is the factor that the column's two names imply."""
    pair = _NumberPair(sides, name)
    if min(np.count_nonzero(pair.ours), np.count_nonzero(pair.theirs)) < FEWEST_VALUES:
        return
    if not (np.ptp(pair.ours) and np.ptp(pair.theirs)) or counts_rows(pair.ours, sides.source.size):
        return
    guesses = [*pair.factors(stated), *pair.offsets()]
    yield from sorted(guesses, key=lambda guess: guess.evidence)[-1:]


def scale_ratio(ours: Floats, theirs: Floats) -> float:
    sizes = [np.abs(values[values != 0]) for values in (ours, theirs)]
    if not all(map(len, sizes)):
        return 1.0
    return float(np.exp(np.log(np.quantile(sizes[1], QUANTILES) / np.quantile(sizes[0], QUANTILES)).mean()))


def step_of(values: Floats) -> float | None:
    """The largest decimal of which all the values are multiples, if they are written with few digits."""
    largest = np.abs(values).max()
    for decimals in range(int(np.log10(1e9 / largest)) + 1 if 1e-9 < largest < 1e9 else 0):
        scaled = values * 10.0**decimals
        if np.abs(scaled - scaled.round()).max() < 1e-13 * largest * 10.0**decimals:
            return int(np.gcd.reduce(scaled.round().astype(np.int64))) / 10.0**decimals
    return None


def counts_rows(values: Floats, rows: int) -> bool:
    """Row numbers that start again in a smaller table look just like a change of units."""
    is_dense = not (values % 1).any() and np.ptp(values) < 10 * rows
    return bool(is_dense and len(np.unique(values)) == len(values))


class _NumberPair:
    def __init__(self, sides: Sides, name: str) -> None:
        self.sides, self.name, self.is_label = sides, name, name == sides.label
        self.ours, self.theirs = filled(sides.source.numbers(name)), filled(sides.target.numbers(name))

    def factors(self, stated: float | None) -> Iterator[Guess]:
        ratio = scale_ratio(self.ours, self.theirs)
        if stated == 1 or (stated is None and abs(np.log(ratio)) < np.log(LEAST_FACTOR)):
            return
        # As far as related columns moved too, the shift is real.
        alone, unlike = self._unexplained_ratio(), distance(self.ours * ratio, self.theirs)
        size = min(np.log(alone) * np.sign(np.log(ratio)), 1.2 * abs(np.log(ratio)))
        evidence = min(2.2 * size - 4.0, 2.0) - 20 * max(unlike - 0.15, 0)
        if unlike < 0.05 and distance(self.ours, self.theirs) > 0.8:
            evidence += 2.5
        exact, certainty = (stated, 7.0) if stated else self._by_steps(ratio)
        factor = _conversion_near([alone, ratio], unlike < 0.05) or float(f"{alone:.3g}")
        if exact and np.abs(np.log([ratio / exact, alone / exact])).min() < 0.3 * abs(np.log(exact)):
            # One side may happen to lack the halves that the other has.
            is_off = not stated and _is_round(factor) and not _is_round(exact) and unlike < 0.1
            factor = factor if is_off and 2 in (exact / factor, factor / exact) else exact
            evidence += certainty
        else:
            # Other units seldom keep the step, and move a column as far with its neighbours as without.
            evidence -= 1.0 * (exact == 1) + max(abs(np.log(ratio / alone)) - 0.5, 0)
        known = np.r_[CONVERSIONS, PLAIN_CONVERSIONS] if factor == exact else CONVERSIONS
        is_known = factor == stated or bool(np.isclose(known, factor, rtol=1e-3).any())
        evidence += 1.5 * self.is_label + 1.0 * is_known * (abs(np.log(factor)) > 3)
        if (fit := self._label_evidence(factor, 0.0)) is not None:
            evidence += min(fit, 3.0)
        elif not (is_known or self.is_label):
            evidence = min(evidence, CLEAR - 0.1)
        yield Guess(self.name, ColumnMapping(factor=factor), evidence)

    def offsets(self) -> Iterator[Guess]:
        """Only labels can show one, and only where the target is far from the source."""
        if distance(self.ours, self.theirs) < 0.6:
            return
        ours, theirs = (np.quantile(values, [0.1, 0.5, 0.9]) for values in (self.ours, self.theirs))
        moves = [(*move, 2.0) for move in TEMPERATURES] + [
            (1.0, _round(theirs[1] - ours[1], np.ptp(ours)), 0)
        ]
        for factor, offset, known in moves:
            if (unlike := distance(self.ours * factor + offset, self.theirs)) < 0.3:
                fit = self._label_evidence(factor, offset)
                if fit is not None:
                    evidence = known - 4.0 - 12 * unlike + fit
                    yield Guess(self.name, ColumnMapping(factor=factor, offset=offset), evidence)

    def _by_steps(self, ratio: float) -> tuple[float | None, float]:
        """The factor between the steps, and the odds against the coarser values keeping theirs by chance."""
        ours, theirs = step_of(self.ours), step_of(self.theirs)
        if not ours or not theirs:
            return None, 0.0
        factor = float(f"{theirs / ours:.9g}")
        values = len(np.unique(self.theirs if factor > 1 else self.ours))
        return factor, min(min(values - 1, 2.5) * abs(np.log(factor)), 5.0)

    def _unexplained_ratio(self) -> float:
        """Of the column's size in the target to the size that the other features would give it."""
        sides = self.sides
        context = sides.logarithms.without(self.name, sides.label)
        ours, theirs = (np.abs(side.numbers(self.name)) for side in (sides.source, sides.target))
        rows = [
            (X[own > 0], np.log(own[own > 0]))
            for X, own in ((context.source, ours), (context.target, theirs))
        ]
        before, after = (np.quantile(own, [0.25, 0.5, 0.75]).mean() for own in residuals(*rows[0], *rows[1]))
        return float(np.exp(np.clip(after - before, -50, 50)))

    def _label_evidence(self, factor: float, offset: float) -> float | None:
        """How much better the source's rule fits the target's labels so. None if there are too few."""
        if self.is_label or (labelled := self._labelled) is None:
            return None
        lines, X, y = labelled
        moved, at = X.copy(), self.sides.context.without(self.sides.label).owners.index(self.name)
        moved[:, at] = (X[:, at] - offset) / factor
        before, after = (self._error(lines.predict(rows), y) for rows in (X, moved))
        return float(np.clip(better_fit(before, after, len(y)), -8.0, 6.0))

    def _error(self, outputs: Floats, y: Floats) -> float:
        """Of the best of the models. Where the labels are quantities, they may be in other units too."""
        if self.sides.kinds(self.sides.label or "") != {"number"} or len(np.unique(y)) <= 2:
            return float(np.square(outputs.clip(y.min(), y.max()) - y).mean(axis=(1, 2)).min())
        factors = (outputs * y).sum(axis=(1, 2)) / np.square(outputs).sum(axis=(1, 2)).clip(min=1e-300)
        scaled = np.square(outputs * factors.clip(min=0)[:, None, None] - y).mean(axis=(1, 2))
        return float(min(np.square(outputs - y).mean(axis=(1, 2)).min(), 1.3 * scaled.min()))

    @cached_property
    def _labelled(self) -> tuple[SourceLines, Floats, Floats] | None:
        """Models of the source's label, and the target's labelled rows."""
        sides = self.sides
        if sides.label not in sides.context.owners or self.name not in sides.context.owners:
            return None
        (ours, theirs), features = sides.as_numbers(sides.label or ""), sides.context.without(sides.label)
        known = ~np.isnan(theirs).any(axis=1)
        if known.sum() < FEWEST_LABELS or np.isnan(ours).any(axis=1).all():
            return None
        if "lines" not in sides.found:
            sides.found["lines"] = SourceLines(features.source, ours)
        return sides.found["lines"], features.target[known], theirs[known]


def _conversion_near(ratios: list[float], is_precise: bool) -> float | None:
    """Large powers of ten lie far apart, so one may be recognised through a real shift as well."""
    gaps = np.abs(np.log(CONVERSIONS[:, None] / ratios)).min(axis=1)
    gaps /= [0.7 if _is_round(factor) else 0.04 if is_precise else 1e-9 for factor in CONVERSIONS]
    return float(CONVERSIONS[gaps.argmin()]) if gaps.min() < 1 else None


def _is_round(factor: float) -> bool:
    return round(abs(float(np.log10(factor))), 9) in (2, 3, 6)


def _round(value: float, spread: Any) -> float:
    return round(float(value), 2 - int(np.log10(spread or 1)))
