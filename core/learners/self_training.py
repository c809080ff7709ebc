"""Guessing a set number of labels in each class, and balanced self-training on them (Jiang and Zhai 2007)."""

from dataclasses import dataclass, replace

import numpy as np

from steelyard.core import progress
from steelyard.core.arrays import Floats, Ints, Matrix, stack_rows
from steelyard.core.learners.base import Fitter, Learner, Predictor, class_totals
from steelyard.core.sample import Sample


@dataclass(frozen=True)
class SelfTrained:
    predictor: Predictor
    fitter: Fitter
    """Holds the labelled rows, then the unlabelled ones, with the last round's weights and labels."""


def self_train(
    learner: Learner,
    labelled: Sample,
    unlabelled: Matrix,
    shares: Floats,
    *,
    rounds: int = 12,
    balance: float = 2.0,
) -> SelfTrained:
    """Guess labels for a growing part of `unlabelled`, refitting each round.

    The guessed rows together weigh `balance` times as much as the labelled ones. Classes are guessed in the
    proportions `shares` at first, which keeps a model biased by the source from feeding its own bias. As the
    model adapts, its own proportions take over, so a wrong estimate of the shares does little harm.
    """
    n, count = len(labelled), unlabelled.shape[0]
    fitter = learner.prepare(with_unlabelled(labelled, unlabelled))
    fit = fitter.fit(fitter.sample.weight)
    shares = shares * (class_totals(labelled) > 0)
    for done in range(rounds if count else 0):
        progress.report(done / rounds, "self-training")
        reach, scores = (done + 1) / rounds, fit.scores[n:]
        own = np.bincount(scores.argmax(axis=1), minlength=len(shares)) / count
        counts = class_counts((1 - reach) * shares + reach * own, max(1, round(reach * count)))
        labels = surest_rows(scores, counts)
        weight = (labels >= 0) * (balance * labelled.weight.sum() / counts.sum())
        fit = fitter.fit(np.r_[labelled.weight, weight], np.r_[labelled.y, np.maximum(labels, 0)])
    return SelfTrained(fit.predictor, fitter)


def with_unlabelled(sample: Sample, unlabelled: Matrix) -> Sample:
    """The sample followed by the unlabelled rows, which for now have no weight."""
    count = unlabelled.shape[0]
    return replace(
        sample,
        X=stack_rows([sample.X, unlabelled]),
        y=np.pad(sample.y, (0, count)),
        weight=np.pad(sample.weight, (0, count)),
        groups=None,
    )


def class_counts(shares: Floats, rows: int) -> Ints:
    """Whole numbers in these proportions that sum to `rows`. Given the rows, no class with a share gets 0."""
    edges = np.round(np.cumsum(shares) / shares.sum() * rows).astype(int)
    counts: Ints = np.diff(edges, prepend=0)
    for starved in np.flatnonzero((counts == 0) & (shares > 0)):
        if counts.max() > 1:
            counts[counts.argmax()] -= 1
            counts[starved] = 1
    return counts


def surest_rows(scores: Floats, counts: Ints) -> Ints:
    """Give each class its count of the rows where it leads the others most. Rows left over get -1."""
    labels = np.full(len(scores), -1)
    # Rare classes choose first, since a common one has more rows to choose from.
    for k in np.argsort(counts, kind="stable"):
        free = np.flatnonzero(labels < 0)
        lead = scores[free, k] - np.delete(scores[free], k, axis=1).max(axis=1)
        labels[free[np.argsort(-lead, kind="stable")[: counts[k]]]] = k
    return labels
