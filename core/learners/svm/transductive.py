"""Joachims (1999), "Transductive inference for text classification using support vector machines"."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from steelyard.core.arrays import Floats, Ints, Matrix
from steelyard.core.learners.base import Fit, Fitter, Learner, class_totals, held_out_scores
from steelyard.core.learners.calibration import fit_slope
from steelyard.core.learners.linear import LinearPredictor, linear_predictor
from steelyard.core.learners.self_training import class_counts, surest_rows, with_unlabelled
from steelyard.core.learners.svm.linear import USUAL_SLOPE, Svm
from steelyard.core.sample import Sample
from steelyard.core.selection.schemes import UnitFolds

FIRST_COST = 1e-5
MAX_SWAP_PASSES = 50
REFIT_DOMINANCE = 10
"""A refit starts where the unlabelled rows together cost this many times the labelled ones. With much less,
a handful of labelled rows would dictate the guesses, and what earlier fits learnt would be lost."""
REFIT_CEILING = 1 / 16
"""Of the full cost: the most at which a refit starts."""


@dataclass(frozen=True)
class Tsvm(Learner):
    """A linear SVM that also chooses the unlabelled rows' labels, a fixed number in each class.

    More than two classes are fitted one against the rest. With no unlabelled rows, and in regression,
    there are no labels to choose and this is the plain SVM.
    """

    is_linear = True

    C: float = 1.0
    unlabelled: Matrix = None
    shares: Floats | None = None
    """Of the classes among the unlabelled rows; by default as in the weighted sample."""
    unlabelled_cost: float | None = None
    """The paper's C*; by default C. The sample's weights do not touch it."""
    tolerance: float = 0.01
    seed: int = 0

    def fit(self, sample: Sample) -> LinearPredictor:
        if not self.applies_to(sample):
            return self.plain.fit(sample)
        fitter = TsvmFitter(sample, self)
        predictor = linear_predictor(fitter.fit(sample.weight))
        return predictor.rescaled(fitter.slope(np.arange(len(sample)), np.random.default_rng(self.seed)))

    def prepare(self, sample: Sample) -> Fitter:
        return TsvmFitter(sample, self) if self.applies_to(sample) else self.plain.prepare(sample)

    def applies_to(self, sample: Sample) -> bool:
        has_unlabelled = self.unlabelled is not None and self.unlabelled.shape[0] > 0
        return bool(has_unlabelled and sample.n_classes and np.count_nonzero(class_totals(sample)) > 1)

    @property
    def plain(self) -> Svm:
        return Svm(self.C, self.tolerance, self.seed)


class TsvmFitter(Fitter):
    """Every fit raises the unlabelled rows' cost step by step. Later ones start from the last one's labels.

    At the full cost a wide model fits any labels, so no swap pays and new weights would change nothing.
    """

    def __init__(self, sample: Sample, learner: Tsvm) -> None:
        super().__init__(sample)
        self.learner = learner
        self.svm = learner.plain.prepare(with_unlabelled(sample, learner.unlabelled))
        totals = class_totals(sample)
        shares = totals if learner.shares is None else (learner.shares + 1e-9) * (totals > 0)
        self.counts = class_counts(shares, learner.unlabelled.shape[0])
        self.cap = learner.C if learner.unlabelled_cost is None else learner.unlabelled_cost
        self.labels: Ints = np.empty(0, int)
        self.swaps = 0

    def _fit(self, sample: Sample) -> Fit:
        n = len(sample)
        if len(self.labels):
            dominant = REFIT_DOMINANCE * self.learner.C * sample.weight.sum() / len(self.labels)
            costs, growth = np.full(sample.n_classes, min(dominant + FIRST_COST, REFIT_CEILING * self.cap)), 4
        else:
            alone = self.svm.fit(np.pad(sample.weight, (0, self.counts.sum())))
            self.labels = surest_rows(alone.scores[n:], self.counts)
            costs, growth = np.full(sample.n_classes, FIRST_COST), 2
            if sample.n_classes == 2:
                costs[1] *= max(self.counts[1], 1) / max(self.counts[0], 1)
        while True:
            fit = self.settle(np.minimum(costs, self.cap))
            if costs.min() >= self.cap:
                return replace(fit, scores=fit.scores[:n], dual=None if fit.dual is None else fit.dual[:n])
            costs *= growth

    def settle(self, costs: Floats) -> Fit:
        """Refit and swap labels, at these costs by class, until no swap pays."""
        for _ in range(MAX_SWAP_PASSES):
            fit = self.refit(self.sample.weight, costs)
            swaps = swap_labels(fit.scores[len(self.sample) :], self.labels, self.learner.tolerance)
            if not swaps:
                break
            self.swaps += swaps
        return fit

    def refit(self, weight: Floats, costs: Floats) -> Fit:
        return self.svm.fit(
            np.r_[weight, costs[self.labels] / self.learner.C], np.r_[self.sample.y, self.labels]
        )

    def slope(self, rows: Ints, rng: np.random.Generator) -> float:
        """Log-odds per unit of margin, from these labelled rows, held out while the guessed labels stay."""
        judges = self.sample.take(rows)

        def scores(kept: Floats) -> Floats:
            weight = self.sample.weight.copy()
            weight[rows] = kept
            return self.refit(weight, np.full(len(self.counts), self.cap)).scores[rows]

        held_out = held_out_scores(scores, judges, UnitFolds().folds(judges, 3, rng))
        return fit_slope(held_out, judges.y, judges.weight, prior=USUAL_SLOPE)


def swap_labels(scores: Floats, labels: Ints, tolerance: float) -> int:
    """Swap, in place, all disjoint pairs of labels whose swap lowers the hinge loss; count them.

    Swapping many pairs between refits follows Sindhwani and Keerthi (2006). Gains within the solver's
    `tolerance` are left, since rows on the boundary would otherwise trade places for ever.
    """
    # A row's hinge loss with each label, less a term that does not depend on the label.
    losses = -scores - np.clip(scores, -1, 1)
    swaps = 0
    for a, b in combinations(np.flatnonzero(np.bincount(labels)), 2):
        gain = losses[:, a] - losses[:, b]
        in_a, in_b = np.flatnonzero(labels == a), np.flatnonzero(labels == b)
        in_a, in_b = in_a[gain[in_a] > gain[in_b].min()], in_b[gain[in_b] < gain[in_a].max()]
        pairs = min(len(in_a), len(in_b))
        in_a, in_b = in_a[np.argsort(-gain[in_a])[:pairs]], in_b[np.argsort(gain[in_b])[:pairs]]
        paying = gain[in_a] - gain[in_b] > 2 * tolerance
        labels[in_a[paying]], labels[in_b[paying]] = b, a
        swaps += int(paying.sum())
    return swaps
