"""How far the labelled rows can speak for the whole target, and the scores that they then support."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from steelyard.core.arrays import Floats, mean_one
from steelyard.core.errors import Notice
from steelyard.core.learners.base import Predictor
from steelyard.core.sample import Sample
from steelyard.core.selection.intervals import effective_rows
from steelyard.core.selection.metrics import METRICS, MetricName, score
from steelyard.core.selection.schemes import RowFolds, Scheme, UnitFolds
from steelyard.core.transfer.base import Problem
from steelyard.core.transfer.labelling import Labelling, examine_labelling
from steelyard.core.transfer.report import Score

MOST_UNCOVERED, FEWEST_WEIGHED_LABELS = 0.25, 10  # past either, the labels cannot speak for the target
UNLIKE = 0.5, 4  # the least and most factors on the squared error where the target is unlike any label
LATER = 0.75, 2  # likewise at times that have no labels, as far ahead as was tested
REFITTED_AS_ROWS = 5  # the served model is not its folds': its loss may differ by this over the labels
SOURCE_ERRORS, MOST_UNEVEN = 2.4, 100  # the standard errors that cover 95% on real pairs; the widest factor
ADVICE = "Labels on some rows drawn at random would give a score and a verdict."


@dataclass(frozen=True)
class Representation:
    labelling: Labelling
    sample: Sample
    """The labelled rows."""
    scheme: Scheme
    """Which of them judge which."""
    weight: Floats
    """Under which they stand for the target."""
    doubt: str = ""
    """Why they cannot, in a sentence."""
    one_group: bool = False
    unevenness: float = 0.0
    """The standard deviation of the source rows' losses, over their mean."""

    @classmethod
    def of(cls, problem: Problem, given_weight: Floats, source_model: Predictor, seed: int) -> Self:
        """`given_weight` is the labelled rows' own, before any balancing of their classes."""
        target, elsewhere = problem.target, _share_of_other_groups(problem)
        scheme = UnitFolds() if elsewhere is None else RowFolds()
        target = replace(target, groups=scheme.units(target))
        labelling = examine_labelling(
            replace(problem, target=target.with_weight(given_weight)), source_model, seed
        )
        weight = target.weight if labelling.ratio is None else mean_one(target.weight * labelling.ratio)
        found = cls(labelling, target, scheme, weight, one_group=elsewhere is not None)
        if bunch := labelling.bunch:
            found = replace(found, sample=replace(target, time=bunch.time), scheme=bunch.scheme)
        if labelling.uncovered > MOST_UNCOVERED:
            found = found.silenced(f"{labelling.uncovered:.0%} of the target is unlike any labelled row.")
        if labelling.columns and effective_rows(weight) < FEWEST_WEIGHED_LABELS:
            found = found.silenced("Weighted to stand for the target, only a handful of them count.")
        if elsewhere and elsewhere > MOST_UNCOVERED:
            found = found.silenced(f"They are of one group, and {elsewhere:.0%} of the target is of others.")
        return found

    @property
    def in_units(self) -> Sample:
        return replace(self.sample, groups=self.scheme.units(self.sample))

    def silenced(self, reason: str) -> Self:
        return self if self.doubt else replace(self, doubt=f"{reason} {ADVICE}")

    def score(self, metric: MetricName, output: Floats, judges: Sample) -> Score:
        """The interval allows for the final fit differing from its folds, and for parts with no labels."""
        value, ends = (None, None) if self.doubt else score(metric, output, judges)
        if ends and value is not None:
            rows = effective_rows(judges.weight, judges.groups)
            if METRICS[metric].scale != "share":
                # Where a few rows make most of the loss, the labels may lack them. The source shows how few.
                factor = math.exp(min(SOURCE_ERRORS * self.unevenness / rows**0.5, math.log(MOST_UNEVEN)))
                low, high = METRICS[metric].widened([value, value], factor, factor)
                ends = [min(ends[0], low), max(ends[1], high)]
            refitted = 1 + REFITTED_AS_ROWS / rows
            bunch = self.labelling.bunch
            shares = np.array([self.labelling.uncovered, bunch.outside if bunch else 0])
            later = LATER[0], LATER[1] * (bunch.scheme.untested(bunch.time) if bunch else 1)
            best, worst = (1 + shares @ (np.array([UNLIKE, later]) - 1)).tolist()
            ends = METRICS[metric].widened(ends, refitted / best, refitted * worst)
        return {"score": value, "interval": ends}

    def notices(self) -> list[Notice]:
        done = "Scores weigh them to stand for the whole target."
        # Labels that come late are expected, and a forward score allows for them.
        notices = (
            [] if self.labelling.bunch and not self.doubt else self.labelling.notices(self.doubt or done)
        )
        if self.one_group:
            message = "The labelled target rows all share one group or key, so they were held out row by row."
            notices.append(Notice("one_group", f"{message} {self.doubt or 'Scores hold for that one only.'}"))
        return notices


def _share_of_other_groups(problem: Problem) -> float | None:
    """Of the target, where all its labels are of one group. Otherwise None."""
    groups, others = problem.target.groups, problem.unlabelled_units
    if groups is None or len(groups) < 2 or np.ptp(groups):
        return None
    return 0.0 if others is None else int(np.count_nonzero(others != groups[0])) / (len(others) + len(groups))
