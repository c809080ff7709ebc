"""Balanced self-training (Jiang and Zhai 2007): learning from a model's surest guesses."""

from dataclasses import dataclass

import numpy as np

from steelyard.core import progress
from steelyard.core.arrays import Floats, Matrix
from steelyard.core.learners.base import Fitter, Learner, Predictor, class_totals
from steelyard.core.learners.pseudo_labels import class_counts, surest_rows, with_unlabelled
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
