"""One mean over the target's rows. The labelled rows are known, and only the others are estimated.

Their mean is that of the predictions, plus that of the held-out errors: prediction-powered inference
(Angelopoulos et al. 2023), cross-fitted. Without such errors, the interval allows for the rule changing.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steelyard.core.arrays import Floats, Ints
from steelyard.core.selection.held_out import HeldOut
from steelyard.core.selection.intervals import by_group, effective_rows
from steelyard.core.selection.means import PriorMean, WeightedValues, even_intervals, population_mean
from steelyard.core.selection.segment_means import USUAL_GAP, departures, effective_counts, ratio, sums
from steelyard.core.tasks.estimates.population import Population

# Chosen on real pairs.
SOURCE_BIAS = 0.2  # the usual error of the source model's mean, in standard deviations of a row's error
MOST_UNSEEN, REFITTED = 3, 0.1  # variance added for large misses that the labels lack, and for the final fit
RULE_CHANGE, CLASS_RULE_CHANGE = 0.25, 0.18  # with no labels, in standard deviations of the label
MOVED = 0.25  # and as a share of how far the predictions lie from the labels
AHEAD, AHEAD_CHANGE = 1.5, 0.1  # the backtest's errors are scaled so, beside this much change of rule
FEW_SITES = 1.5  # over their number, is added to the misses of sites that were held out whole
PREDICTED_GAP = 0.3  # of the variance among the segments' predictions, which may be error


class Means(NamedTuple):
    """For each segment. The ends are NaN where nothing can be said."""

    value: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class Division:
    """The population's rows in segments."""

    population: Population
    labelled: Ints
    others: Ints
    count: int

    @cached_property
    def weights(self) -> tuple[Floats, Floats]:
        """Each segment's labelled weight, and the rest."""
        rows = self.population
        known = sums(self.labelled, rows.labelled.weight, self.count)
        return known, sums(self.others, rows.others.weight, self.count)

    @cached_property
    def rows(self) -> Floats:
        """Effective unlabelled rows."""
        others = self.population.others
        return effective_counts(self.others, self.count, others.weight, others.groups)

    @cached_property
    def judges(self) -> Floats:
        """Effective held-out rows."""
        errors = self.population.errors
        assert errors
        return effective_counts(self.labelled[errors.rows], self.count, errors.weights, errors.units)

    def mean(self, values: Floats) -> Floats:
        """Of the unlabelled rows."""
        return ratio(sums(self.others, self.population.others.weight * values, self.count), self.weights[1])


class MeanEstimator:
    def __init__(
        self, population: Population, place: int | None, stands: Floats, sites: Division | None = None
    ) -> None:
        """For the share of the class at `place`, or else the label's mean.

        Each labelled row and then each other `stands` for so many rows of a table that was sampled.
        """
        self.population, self.place, self.stands, self.sites = population, place, stands, sites
        others = population.others
        self.whole = Division(
            population, np.zeros(len(population.labelled), int), np.zeros(len(others), int), 1
        )
        self.y, self.said = self._truth(population.labelled.y), self._column(others.X)
        self.training = self._truth(population.training.y)
        self.errors = self._errors(population.errors) if population.errors else None
        if not others.weight.any():
            self.noise, self.errors, self.overall = 0.0, None, Means(*np.zeros((3, 1)))
        elif self.errors:
            self.noise = self._noise(self.errors)
            self.overall = self._with_labels(self.errors)
        else:
            self.noise = _variance(self.training, population.training.weight)
            self.overall = self._without_labels(self.whole, self._chance(self.whole, self.noise))

    def of_whole(self) -> Means:
        return self._with_known(self.whole, self.overall)

    def of_segments(self, division: Division) -> Means:
        if self.errors is None:
            return self._with_known(division, self._without_labels(division, self._segment_gap(division)))
        if division is self.sites:
            return self._with_known(division, self.by_site)
        shift = float(self.overall.value[0] - self.whole.mean(self.said)[0])
        error = float(self.overall.high[0] - self.overall.low[0]) / 4
        value, variance = self._borrowing(division, self.errors, shift, error)
        # So that the segments add up to the whole.
        value += self.overall.value[0] - np.average(value, weights=division.weights[1])
        return self._with_known(division, self._even(value, variance))

    def _with_labels(self, errors: WeightedValues) -> Means:
        judges, spread = effective_rows(errors.weight, errors.units), _variance(errors.values, errors.weight)
        if self.sites:
            return self._of_sites(self.sites, errors, (self.noise / judges) ** 0.5)
        doubt = ((self.noise - spread) / judges + self.noise / self.whole.rows[0]) ** 0.5
        guess = None
        if (by_source := self.population.guess) is not None:
            guess = PriorMean(float(self._column(by_source[None])[0]), SOURCE_BIAS * self.noise**0.5)
        expected = WeightedValues(self.whole.mean(self.said), np.ones(1))
        value, (low, high) = population_mean(self.training, errors, expected, doubt, guess)
        return Means(*np.array([[value], [low], [high]]))

    def _of_sites(self, sites: Division, errors: WeightedValues, error: float) -> Means:
        """Some sites have far more labels than others, so the whole is the sum of its sites."""
        assert self.population.errors
        shift = float(np.average(errors.values, weights=errors.weight))
        value, variance = self._borrowing(sites, errors, shift, error)
        self.by_site, share = self._even(value, variance), sites.weights[1] / sites.weights[1].sum()
        own = value - sites.mean(self.said)
        self.said = self.said + own[sites.others]
        self.errors = replace(errors, values=errors.values - own[sites.labelled[self.population.errors.rows]])
        return self._even(np.array([share @ value]), np.array([share**2 @ variance + error**2]))

    def _borrowing(
        self, division: Division, errors: WeightedValues, shift: float, error: float
    ) -> tuple[Floats, Floats]:
        """Each segment's value and variance. The whole is off by `shift`, give or take `error`."""
        assert self.population.errors
        errors, codes = (
            replace(errors, values=errors.values - shift),
            division.labelled[self.population.errors.rows],
        )
        own = departures(errors, codes, division.judges, self.noise, self._predicted_gap(division))
        variance = own.variance + (own.borrowed * error) ** 2 + ratio(own.noise, division.rows)
        return division.mean(self.said) + shift + own.value, variance

    def _segment_gap(self, division: Division) -> Floats:
        """The variance of a segment's own miss. For sites the backtest shows it, and else it is assumed."""
        if division is self.sites and (misses := self.population.sites):
            errors = self._errors(misses.known)
            noise = _variance(errors.values, errors.weight)
            return AHEAD**2 * float(np.mean(_misses(errors) ** 2)) + self._chance(division, noise)
        return USUAL_GAP**2 * self.noise + self._predicted_gap(division) + self._chance(division, self.noise)

    def _chance(self, division: Division, noise: float) -> Floats:
        return ratio(np.full(division.count, noise), division.rows)

    def _of_new_sites(self, division: Division) -> Floats:
        """The variance that each segment takes from its sites without labels, which no backtest met."""
        population = self.population
        if not (self.sites and population.sites and (rows := np.flatnonzero(population.at_new_site)).size):
            return np.zeros(division.count)
        miss = self.noise
        if held := population.sites.new:
            # A few sites say little of how far the next may lie.
            misses = _misses(self._errors(held))
            miss = (1 + FEW_SITES / len(misses)) ** 2 * float(np.mean(misses**2))
        cells, places = np.unique(
            division.others[rows] * self.sites.count + self.sites.others[rows], return_inverse=True
        )
        squares = sums(
            cells // self.sites.count, sums(places, population.others.weight[rows]) ** 2, division.count
        )
        return miss * ratio(squares, division.weights[1] ** 2)

    def _without_labels(self, division: Division, gap: Floats) -> Means:
        population, value = self.population, division.mean(self.said)
        if population.spells:
            misses = _misses(self._errors(population.spells))
            change = AHEAD**2 * np.mean(misses**2) + AHEAD_CHANGE**2 * self.noise
        else:
            moved = self.whole.mean(self.said)[0] - np.average(
                self.training, weights=population.training.weight
            )
            usual = RULE_CHANGE if self.place is None else CLASS_RULE_CHANGE
            change = (usual**2 + 1 / len(self.training)) * self.noise + (MOVED * moved) ** 2
        found = self._even(value, change + gap + self._of_new_sites(division))
        is_silent = population.is_foreign or not self.noise
        return Means(found.value, found.low * np.nan, found.high * np.nan) if is_silent else found

    def _with_known(self, division: Division, others: Means) -> Means:
        """The labelled rows join in. Where the rows are a sample of the table, so does that error."""
        population, (known, rest) = self.population, division.weights
        if self.place is not None:
            # Rows come whole, so an end within one row of none or of all reaches it.
            low, high, step = others.low, others.high, 1 / division.rows.clip(min=1)
            others = Means(others.value, np.where(low < step, 0, low), np.where(high > 1 - step, 1, high))
        codes = np.r_[division.labelled, division.others]
        weight, total = np.r_[population.labelled.weight, population.others.weight], known + rest
        own = sums(division.labelled, population.labelled.weight * self.y, division.count)
        value, low, high = (ratio(own + np.where(rest > 0, rest * each, 0), total) for each in others)
        squares = (weight * (np.r_[self.y, self.said] - value[codes])) ** 2 * (
            1 - 1 / self.stands.clip(min=1)
        )
        sampled = 1.96 * ratio(sums(codes, squares, division.count) ** 0.5, total)
        ends = value - np.hypot(value - low, sampled), value + np.hypot(high - value, sampled)
        return Means(*(np.where(total > 0, self._possible(each), np.nan) for each in (value, *ends)))

    def _noise(self, errors: WeightedValues) -> float:
        """The variance of a row's error. The source shows how much of it lies beyond the labels' worst."""
        spread, unseen = _variance(errors.values, errors.weight), 0.0
        if held := self.population.on_source:
            theirs, ours = (np.abs(each - each.mean()) for each in (self._errors(held).values, errors.values))
            unseen = min(float(np.mean(theirs**2 * (theirs > ours.max()))), MOST_UNSEEN * spread)
        # Labels that the model got all right still leave room for half a mistake.
        least = 0 if self.place is None else 0.5 / len(errors.values)
        return max((1 + REFITTED) * spread + unseen, least)

    def _predicted_gap(self, division: Division) -> float:
        rest = division.weights[1]
        return PREDICTED_GAP * _variance(division.mean(self.said), rest) if rest.any() else 0

    def _even(self, value: Floats, variance: Floats) -> Means:
        value = self._possible(value)
        return Means(value, *even_intervals(value, variance**0.5, is_share=self.place is not None))

    def _possible(self, values: Floats) -> Floats:
        least = 0 if self.training.min() >= 0 else -np.inf
        return np.clip(values, least, np.inf if self.place is None else 1)

    def _errors(self, held: HeldOut) -> WeightedValues:
        return WeightedValues(self._truth(held.labels) - self._column(held.outputs), held.weights, held.units)

    def _truth(self, y: NDArray[Any]) -> Floats:
        return (y if self.place is None else y == self.place).astype(np.float64)

    def _column(self, output: Floats) -> Floats:
        return output if self.place is None else output[:, self.place]


def _misses(errors: WeightedValues) -> Floats:
    """Each unit's mean error."""
    return ratio(by_group(errors.weight * errors.values, errors.units), by_group(errors.weight, errors.units))


def _variance(values: Floats, weight: Floats) -> float:
    return float(np.average((values - np.average(values, weights=weight)) ** 2, weights=weight))
