"""TrAdaBoost's default rule, which judges each model on rows that it has not seen.

The published rule reads errors off the training rows, so it stands still when the learner fits them all,
and otherwise drives the source out whether or not it helps. Here every round holds out one fold, the
source's total fades on a schedule, and the held-out target rows decide which part of that path votes.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from steelyard.core.arrays import Floats, Ints, Matrix, stack_rows
from steelyard.core.learners.base import Fit, Predictor
from steelyard.core.learners.blend import Panel
from steelyard.core.learners.calibration import softmax
from steelyard.core.sample import Sample
from steelyard.core.selection.folds import assign_folds
from steelyard.core.transfer.boosting.ensembles import sum_scores
from steelyard.core.transfer.boosting.loop import (
    Judgement,
    Round,
    WeightUpdate,
    mistakes,
    source_rate,
    vote_for,
)
from steelyard.core.transfer.boosting.threshold import Threshold, fit_threshold, share_votes, spread

FOLDS = 5
FIRST_SOURCE_RATIO, FINAL_SOURCE_RATIO = 5.0, 0.01
"""The source's total weight against the target's, in the first round and the last."""

AMPLE_ROWS = 2000
"""The source starts with no less weight than this, or its own: it is all that a few labels can lean on."""

LIGHT = 0.25
"""The weight under which a source row is thinned."""

MEMORY = 0.9
"""What is left, a round later, of a source's held-out error as a candidate."""

TARGET_RATE = 0.5
"""Of AdaBoost's step. The full step soon leaves a few noisy rows with all of the target's weight."""


def fading(source: float, target: float, rounds: int, *, wide: bool, first: float | None = None) -> Floats:
    """The source's total weight in each round, given each domain's own total.

    It falls by a constant factor. A `wide` linear model changes only once the source is about as light as the
    target, so there one cycle keeps the source whole and the rest start low.
    """
    whole = FOLDS if wide and first is None and rounds >= 3 * FOLDS else 0
    first = first or min(source, max(FIRST_SOURCE_RATIO * target, 0 if wide else AMPLE_ROWS))
    falling = np.geomspace(first, min(first, FINAL_SOURCE_RATIO * target), rounds - whole)
    return np.concatenate([np.full(whole, source), falling])


class AdaptiveRule(WeightUpdate):
    """A cycle is a run of rounds in which every row is held out once."""

    def __init__(
        self,
        sample: Sample,
        n_source: int,
        fade: Floats,
        *,
        unlabelled: Matrix,
        class_shares: Floats,
        cost_unit: float,
        thin: bool,
        erratic: bool,
        rng: np.random.Generator,
    ) -> None:
        """`fade` is the source's total weight in each round, and `cost_unit` multiplies every cost.

        With `thin`, light source rows take part only now and then, at the same weight on average. That is for
        learners in which a row, however light, rules its own neighbourhood. `erratic` learners, such as
        single trees, gain more from averaging than from choosing, so their cycles' votes are evened out.
        """
        super().__init__(sample, n_source)
        self.fade, self.cost_unit, self.thin, self.rng = fade, cost_unit, thin, rng
        self.unlabelled, self.class_shares, self.erratic = unlabelled, class_shares, erratic
        self.y_source, self.y_target = sample.y[self.source], sample.y[self.target]
        self.source_totals = np.bincount(self.y_source, sample.weight[self.source], sample.n_classes)
        self.target_total = sample.weight[self.target].sum()
        rounds = len(fade)
        self.rate = source_rate(n_source, rounds)
        self.cycle_ends = np.linspace(0, rounds, -(-rounds // FOLDS) + 1).round().astype(int)
        self.done = 0
        self.waiting: list[Ints] = []
        """The folds that this cycle has yet to hold out; the last is this round's."""
        self.source_errors = np.zeros(n_source)
        self.target_errors = np.full(len(self.y_target), np.nan)
        self.always_held_out = np.ones(len(self.y_target), bool)
        self.held_out: list[tuple[Ints, Floats]] = []
        """For each round, the target rows that it held out and their scores."""
        self.candidate_errors: Floats | float = 0.0
        self.cycles: list[dict[str, Any]] = []

    def costs(self) -> Floats:
        if not self.waiting:
            self._deal_folds()
        costs = np.concatenate([self.shares(self.source), self.shares(self.target)])
        costs[self.waiting[-1]] = 0
        for rows, total in ((self.source, self.fade[self.done]), (self.target, self.target_total)):
            # Under small costs a hinge loss gives up on the lighter class, so the classes weigh the same.
            # Their real shares return with the threshold.
            y = self.sample.y[rows]
            totals = np.bincount(y, costs[rows])
            each = self.cost_unit * total / max(np.count_nonzero(totals), 1)
            costs[rows] *= (each / np.maximum(totals, 1e-200)).take(y)
        if self.thin:
            source = costs[self.source]
            drawn = LIGHT * (self.rng.random(self.n_source) * LIGHT < source)
            costs[self.source] = np.where(source < LIGHT, drawn, source)
        return costs

    def candidate_costs(self, costs: Floats) -> Floats:
        return costs

    def faults(self, target_scores: list[Floats]) -> list[tuple[float, float]]:
        """What ranks candidates: the held-out errors of their sources, the recent ones above all."""
        rows = self._held_out_rows()[1]
        weight, y = self.sample.weight[self.target][rows], self.y_target[rows]
        # Scores of one spread, and steep enough that this is nearly a count of mistakes.
        errors = [
            weight @ (1 - softmax(s[rows] * 4 / spread(s))[np.arange(len(y)), y]) for s in target_scores
        ]
        self.candidate_errors = totals = MEMORY * self.candidate_errors + np.array(errors)
        return [(float(total), 0.0) for total in totals]

    def update(self, fit: Fit) -> Judgement:
        source_rows, target_rows = self._held_out_rows()
        wrong = mistakes(fit.scores[self.target], self.y_target)
        self.held_out.append((target_rows, fit.scores[self.target][target_rows]))
        self.target_errors[target_rows] = wrong[target_rows]
        self.source_errors[source_rows] = mistakes(fit.scores[source_rows], self.y_source[source_rows])
        self.log_weight[self.source] -= self.rate * self._trust() * self.source_errors

        weight = self.shares(self.target)
        weight[target_rows] = 0
        weight /= max(weight.sum(), 1e-300)
        # Doubt keeps the target's weights moving when no row is outright wrong.
        doubt = 1 - softmax(fit.scores[self.target])[np.arange(len(weight)), self.y_target]
        doubt[target_rows] = mean_doubt = max(float(weight @ doubt), 1e-3)
        self.log_weight[self.target] += TARGET_RATE * vote_for(mean_doubt, self.sample.n_classes) * doubt
        self.waiting.pop()
        self.done += 1
        # Votes go to cycles, once all are known.
        return Judgement(float(weight @ wrong), vote=0.0)

    def source_weights(self) -> Floats:
        """With each class's total as it began, since a rare class's rows are the most often wrong."""
        weight = self.shares(self.source)
        totals = np.bincount(self.y_source, weight, self.sample.n_classes)
        weight *= (self.source_totals / np.maximum(totals, 1e-200))[self.y_source]
        return weight

    def combine(self, rounds: list[Round]) -> Predictor:
        """The members' scores, brought to one spread on the target, averaged by the cycles' votes."""
        members = [round_.predictor for round_ in rounds]
        probed = Panel(members).scores(stack_rows([self.unlabelled, self.sample.X[self.target][:1000]]))
        units = 1 / spread(probed)
        unlabelled = probed[: self.unlabelled.shape[0]]
        judged = np.flatnonzero(self.always_held_out)
        y, weight = self.y_target[judged], self.sample.weight[self.target][judged]
        cycles = [range(start, end) for start, end in pairwise(self.cycle_ends)]
        held_out = np.zeros((len(cycles), len(self.y_target), self.sample.n_classes))
        mixes = np.zeros((len(cycles), len(rounds)))
        for index, cycle in enumerate(cycles):
            mixes[index, cycle] = units[cycle] / len(cycle)
            for round_ in cycle:
                rows, scores = self.held_out[round_]
                held_out[index, rows] = scores * units[round_]
        held_out = held_out[:, judged]

        def threshold(scores: Floats, mix: Floats) -> Threshold:
            return fit_threshold(scores, y, weight, mix @ unlabelled, self.class_shares)

        losses = np.array([threshold(*pair).loss for pair in zip(held_out, mixes, strict=True)])
        votes = share_votes(losses / (4 if self.erratic else 1), held_out, y, weight)
        self.cycles = [
            {"first_round": cycle.start + 1, "last_round": cycle.stop, "loss": loss, "vote": vote}
            for cycle, loss, vote in zip(cycles, losses.tolist(), votes.tolist(), strict=True)
        ]
        mix = votes @ mixes
        final = threshold(np.tensordot(votes, held_out, 1), mix)
        voters = np.flatnonzero(mix) if mix.any() else [0]
        return sum_scores([members[voter] for voter in voters], final.slope * mix[voters], final.offset)

    def _deal_folds(self) -> None:
        count = int(self.cycle_ends[self.cycle_ends > self.done][0]) - self.done
        sample, groups = self.sample, self.sample.groups
        if groups is None:
            source_folds = self.rng.integers(count, size=self.n_source)
            fold = np.concatenate([source_folds, assign_folds(self.y_target, count, self.rng)])
        else:
            strata = np.concatenate([self.y_source, sample.n_classes + self.y_target])
            fold = assign_folds(strata, count, self.rng, groups)
        for rows in (self.source, self.target):
            # Rows that are all that a domain has of their class are never held out.
            cells = (sample.y[rows] * count + fold[rows])[sample.weight[rows] > 0]
            filled = np.bincount(cells, minlength=sample.n_classes * count).reshape(-1, count) > 0
            fold[rows][(filled.sum(axis=1) < 2)[sample.y[rows]]] = -1
        self.waiting = [np.flatnonzero(fold == index) for index in range(count)]
        # Only rows that every cycle holds out can compare the cycles.
        self.always_held_out &= fold[self.target] >= 0

    def _held_out_rows(self) -> tuple[Ints, Ints]:
        """This round's, by their places in the source and in the target."""
        rows = self.waiting[-1]
        split = np.searchsorted(rows, self.n_source)
        return rows[:split], rows[split:] - self.n_source

    def _trust(self) -> float:
        """From 0 to 1: how far recent models beat chance on the target. Only so far may they blame rows."""
        judged = np.isfinite(self.target_errors)
        weight, chance = self.sample.weight[self.target][judged], 1 - 1 / self.sample.n_classes
        # One imagined row, halfway to chance, stands in until there are real ones.
        error = (weight @ self.target_errors[judged] + chance / 2) / (weight.sum() + 1)
        return float(max(0.0, 1 - error / chance))
