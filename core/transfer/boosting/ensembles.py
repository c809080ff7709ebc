"""The ways in which boosted models answer together."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steelyard.core.arrays import Floats, Matrix
from steelyard.core.learners.base import Predictor
from steelyard.core.learners.blend import Panel
from steelyard.core.learners.calibration import softmax
from steelyard.core.learners.linear import LinearPredictor
from steelyard.core.storable import storable

DOUBT = 0.01
"""The probability that a vote spreads evenly over the classes, so that none is called impossible."""


@dataclass(frozen=True)
class BoostedEnsemble(Predictor):
    members: list[Predictor]
    votes: Floats

    @cached_property
    def panel(self) -> Panel:
        return Panel(self.members)


@storable("vote")
@dataclass(frozen=True)
class Vote(BoostedEnsemble):
    """Each class's share of the votes. With two classes, a negative vote goes to the class not chosen."""

    def predict(self, X: Matrix) -> Floats:
        return self.panel.reduce(X, self._count)

    def _count(self, scores: Floats) -> Floats:
        rows, _, n_classes = scores.shape
        sizes = np.abs(self.votes)
        cells = (scores.argmax(axis=2) ^ (self.votes < 0)) + n_classes * np.arange(rows)[:, None]
        totals = np.bincount(cells.ravel(), np.tile(sizes, rows), rows * n_classes).reshape(rows, n_classes)
        shares: Floats = totals * ((1 - DOUBT) / sizes.sum()) + DOUBT / n_classes
        return shares


@storable("median")
@dataclass(frozen=True)
class Median(BoostedEnsemble):
    def predict(self, X: Matrix) -> Floats:
        return self.panel.reduce(X, lambda values: weighted_median(values, self.votes))


def weighted_median(values: Floats, votes: Floats) -> Floats:
    """Each row's smallest value at which the votes for it and for all below reach half the total."""
    order, rows = np.argsort(values, axis=1), np.arange(len(values))
    reached = np.cumsum(votes[order], axis=1) >= votes.sum() * (0.5 - 1e-12)
    medians: Floats = values[rows, order[rows, reached.argmax(axis=1)]]
    return medians


def elect(members: Sequence[Predictor], votes: Floats, n_classes: int) -> Predictor:
    """The weighted vote, or for regression the weighted median. A lone voter answers for itself."""
    voters = np.flatnonzero(votes).tolist()
    if len(voters) == 1 and votes[voters[0]] > 0:
        return members[voters[0]]
    return (Vote if n_classes else Median)([members[voter] for voter in voters], votes[voters])


@storable("score_sum")
@dataclass(frozen=True)
class ScoreSum(BoostedEnsemble):
    offset: Floats

    def scores(self, X: Matrix) -> Floats:
        return self.panel.reduce(X, lambda scores: self.votes @ scores + self.offset)

    def predict(self, X: Matrix) -> Floats:
        return softmax(self.scores(X))


def sum_scores(members: Sequence[Predictor], factors: Floats, offset: Floats) -> Predictor:
    """The classifier whose scores are this sum of the members'. Linear members make one linear model."""
    linear = [member for member in members if isinstance(member, LinearPredictor)]
    if len(linear) < len(members):
        return ScoreSum(list(members), factors, offset)
    coef = np.zeros_like(linear[0].coef)
    for member, factor in zip(linear, factors, strict=True):
        coef += factor * member.coef
    return LinearPredictor(coef, factors @ np.array([member.intercept for member in linear]) + offset)


def leads(scores: Floats) -> Floats:
    """How far each class's score is above the best of the others."""
    if scores.shape[-1] == 2:
        return scores - scores[..., ::-1]
    top = np.sort(scores, axis=-1)[..., -2:]
    return scores - np.where(scores == top[..., 1:], top[..., :1], top[..., 1:])


def reach(lead: Floats) -> tuple[Floats, Floats]:
    return np.maximum(lead.max(axis=0), 1e-300), np.maximum(-lead.min(axis=0), 1e-300)


def within_one(lead: Floats, highest: Floats, deepest: Floats) -> Floats:
    """Positive leads divided by the highest, and negative ones by the deepest."""
    return np.clip(lead, -deepest, highest) / np.where(lead > 0, highest, deepest)


@storable("centred_mean")
@dataclass(frozen=True)
class CentredMean(BoostedEnsemble):
    """The score of the authors' code, with its scale and centre fixed at training time."""

    highest: Floats
    deepest: Floats
    centre: Floats

    def predict(self, X: Matrix) -> Floats:
        def mean(scores: Floats) -> Floats:
            return self.votes @ within_one(leads(scores), self.highest, self.deepest)

        # Centred scores lie between -2 and 2.
        raised: Floats = 2.001 + self.panel.reduce(X, mean) - self.centre
        raised /= raised.sum(axis=1, keepdims=True)
        return raised


def centred_mean(members: list[Predictor], probe: Matrix) -> CentredMean:
    lead = leads(Panel(members).scores(probe))
    extent = reach(lead)
    centre = within_one(lead, *extent).mean(axis=(0, 1))
    return CentredMean(members, np.full(len(members), 1 / len(members)), *extent, centre)
