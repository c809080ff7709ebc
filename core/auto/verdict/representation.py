"""How far the labelled rows can speak for the whole target, and the scores that they then support."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from steelyard.core.arrays import Floats, mean_one
from steelyard.core.auto.blend import as_columns
from steelyard.core.diagnostics.labelling import drifts
from steelyard.core.errors import Notice
from steelyard.core.learners.base import Predictor
from steelyard.core.sample import Sample
from steelyard.core.selection.intervals import effective_rows
from steelyard.core.selection.metrics import METRICS, MetricName, score
from steelyard.core.selection.schemes import ForwardFolds, RowFolds, Scheme, UnitFolds
from steelyard.core.transfer.base import Problem
from steelyard.core.transfer.labelling import Labelling, examine_labelling
from steelyard.core.transfer.report import Score

MOST_UNCOVERED, FEWEST_WEIGHED_LABELS = 0.25, 10  # past either, the labels cannot speak for the target
FURTHEST_REACH = 0.2  # of the labelled time; validating forward tests little further, so drift could hide
UNLIKE = 0.5, 4  # the least and most factors on the squared error where the target is unlike any label
LATER = 0.75, 2  # likewise at times that have no labels
REFITTED_AS_ROWS = 5  # the served model is not its folds': its loss may differ by this over the labels
SPELLS = 10  # stretches of time that count as units, where errors drift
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
            spells = SPELLS * _drifts(target, source_model, bunch.time)
            found = replace(found, sample=replace(target, time=bunch.time), scheme=ForwardFolds(spells))
            if spells and bunch.reach > FURTHEST_REACH:
                found = found.silenced("Errors drift with time, and the other rows are far from the labels.")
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
        if ends:
            refitted = 1 + REFITTED_AS_ROWS / effective_rows(judges.weight, judges.groups)
            bunch = self.labelling.bunch
            shares = np.array([self.labelling.uncovered, bunch.outside if bunch else 0])
            best, worst = (1 + shares @ (np.array([UNLIKE, LATER]) - 1)).tolist()
            ends = METRICS[metric].widened(ends, refitted / best, refitted * worst)
        return {"score": value, "interval": ends}

    def notices(self) -> list[Notice]:
        done = "Scores weigh them to stand for the whole target."
        if self.labelling.bunch:
            done = "They are bunched in time, so scores come from models of one part, tested on the next."
        notices = self.labelling.notices(self.doubt or done)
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


def _drifts(target: Sample, source_model: Predictor, time: Floats) -> bool:
    """For classes, in the misses of the commonest."""
    labels = as_columns(target)
    misses = labels - source_model.predict(target.X).reshape(labels.shape)
    return drifts(misses[:, labels.sum(axis=0).argmax()], time)
