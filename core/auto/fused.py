"""The served blend as one `Program`, where its members would each make their own array calls."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from steelyard.core.arrays import Floats, Ints, stack_rows
from steelyard.core.auto.correction.corrected import (
    LARGEST_LATENT,
    Correction,
    KernelTerm,
    LeafTerm,
    believed_chances,
)
from steelyard.core.auto.correction.stacked import Magnified, ScoreView, Stacked
from steelyard.core.auto.site_curves import Basis, SiteAs, SiteCurves
from steelyard.core.auto.source.additive import BEND, Bends, Exponential
from steelyard.core.auto.source.spaces import LINEAR_PART, SMOOTH_PART, KernelPredictor, Partition, Space
from steelyard.core.auto.source.spread import Spread
from steelyard.core.auto.source.views import View, Viewed
from steelyard.core.compiled.program import CannotFuse, Program, Values, Writer, linear, scaled
from steelyard.core.compiled.splits import Splits
from steelyard.core.compiled.steps import Step
from steelyard.core.learners.base import SMALLEST_PROBABILITY, Predictor
from steelyard.core.learners.blend import Blend
from steelyard.core.learners.expansion import Expanded
from steelyard.core.learners.gbm import StartedTrees
from steelyard.core.learners.level import Level, Summed
from steelyard.core.learners.linear import LinearPredictor
from steelyard.core.learners.tails import Tails
from steelyard.core.learners.tree_predictor import TreesPredictor
from steelyard.core.scaling import LINEAR_RANGE
from steelyard.core.storable import identity


def fuse(
    width: int,
    n_classes: int,
    members: Sequence[Predictor],
    shares: Floats,
    corrections: Sequence[tuple[float, Ints, Correction]],
) -> Program | None:
    """Of an `Ensemble`. None if it has a part that no step can do."""
    fuser = _Fuser(width, n_classes)
    try:
        outputs = [fuser.output(member, fuser.inputs) for member in members]
        corrected = [fuser.corrected(one, [outputs[at] for at in read]) for _, read, one in corrections]
        all_shares = [*shares, *(share for share, _, _ in corrections)]
        return fuser.finish(fuser.mixed(all_shares, outputs + corrected))
    except CannotFuse:
        return None


class _Fuser(Writer):
    def __init__(self, width: int, n_classes: int) -> None:
        super().__init__(width)
        self.n_classes = n_classes
        self._done: dict[Hashable, tuple[Values, Values]] = {}

    def output(self, model: Predictor, X: Values) -> Values:
        """As `model.predict`."""
        return self._once(self._output, model, X)

    def mixed(self, shares: Sequence[float] | Floats, outputs: Sequence[Values]) -> Values:
        total = self.constant(np.zeros(self.n_classes or 1))
        return sum((share * output for share, output in zip(shares, outputs, strict=True)), total)

    def corrected(self, correction: Correction, outputs: list[Values]) -> Values:
        """As `correction.apply`."""
        count, width, _ = correction.coef.shape
        score = self._latent(self.mixed(correction.member_shares, outputs))
        features = [self.constant(np.ones(width)), score]
        if outputs:
            reach = np.broadcast_to(correction.reach, (width, len(outputs))).T.ravel()
            departures = self._latent(*outputs) - stack_rows([score] * len(outputs))
            features.append(self.apply(Step.CLIP, departures, -reach, reach))
        terms = sum(map(self._term, correction.terms), self.constant(np.zeros(count * width)))
        if correction.spread:
            terms = self.times(terms, self._size(correction.spread, score))
        processes, place = [], np.tile(np.eye(width), (correction.coef.shape[2], 1))
        for at, coef in enumerate(correction.coef):
            latent = linear(scaled(stack_rows(features), coef.T.ravel()), place)
            processes.append(self._from_latent(latent + terms[at * width : (at + 1) * width]))
        return self.mixed(correction.process_shares, processes)

    def _once(self, work: Callable[[Any, Values], Values], part: object, X: Values) -> Values:
        key = work, identity(part), id(X)
        if key not in self._done:
            self._done[key] = work(part, X), X  # Holding X keeps its identity from being reused.
        return self._done[key][0]

    def _output(self, model: Predictor, X: Values) -> Values:
        match model:
            case Viewed(inner, view):
                return self.output(inner, self._rows(view, X))
            case Stacked(inner, scores):
                return self.output(inner, self._rows(scores, X))
            case Expanded(inner, expansion):
                return self.output(inner, self._once(self._rows, expansion, X))
            case Blend(members, shares):
                used, parts = np.flatnonzero(shares).tolist(), np.divide(shares, np.sum(shares))
                return self.mixed(parts[used], [self.output(members[at], X) for at in used])
            case Exponential(inner, offset, factor, highest):
                capped = self.apply(Step.CLIP, logs := self.output(inner, X), -np.inf, highest)
                grown = self.times(self.apply(Step.EXP, capped), self.one + logs - capped)
                return factor * grown - offset * self.one
        scores = self._scores(model, X)
        if self.n_classes == 2:
            return self._pair(scores[1:] - scores[:1])
        return self.apply(Step.SOFTMAX, scores) if self.n_classes else self.held(scores)

    def _scores(self, model: Predictor, X: Values) -> Values:
        match model:
            case LinearPredictor(coef, intercept):
                return linear(X, coef) + self.constant(intercept)
            case Expanded(inner, expansion):
                return self._scores(inner, self._once(self._rows, expansion, X))
            case StartedTrees(start, trees):
                return self._scores(start, X) + self._scores(trees, X)
            case Summed([first_part, *parts]):
                return sum((self._scores(part, X) for part in parts), self._scores(first_part, X))
            case SiteCurves(basis, coef):
                own = self.looked_up(X[[basis.width - 1]], self._once(self._rows, basis, X), coef)
                return stack_rows([0 * own, own]) if self.n_classes == 2 else own
            case Blend() | Exponential() | Viewed():
                output = self.output(model, X)
                least = SMALLEST_PROBABILITY
                return (
                    self.apply(Step.LOG, self.apply(Step.CLIP, output, least, 1))
                    if self.n_classes
                    else output
                )
            case Level():
                return self._once(self._level, model, X)
            case TreesPredictor(Splits(zero_side=None) as splits, leaves, first, base, "scores" | "value"):
                return self.trees(X, splits, leaves, first, len(base)) + self.constant(base)
            case KernelPredictor(space, anchors, LinearPredictor(coef, intercept)):
                return self._kernel(KernelTerm(space, True, anchors, coef), X) + self.constant(intercept)
        raise CannotFuse

    def _level(self, level: Level, X: Values) -> Values:
        """A sum of ramps."""
        low, high, values = level.knots[:-1], level.knots[1:], level.values.reshape(len(level.knots), -1)
        ramps = self.apply(Step.CLIP, X[np.zeros(len(low), int)], low, high) - self.constant(low)
        return self.constant(values[0]) + linear(ramps, np.diff(values, axis=0) / (high - low)[:, None])

    def _rows(self, change: object, X: Values) -> Values:
        match change:
            case View(None, guides, None, marks_target):
                outputs = [self.held(self.output(guide, X)) for guide in guides]
                return stack_rows([X, *outputs, *[self.one] * marks_target])
            case ScoreView(columns, guide, _, centre, spread):
                scores = self._latent(self.output(guide, X)) - self.constant(centre)
                return stack_rows([X[columns], self.held(scores / spread)])
            case SiteAs(columns, values):
                column = int(columns[0])
                own = self.looked_up(X[[column]], self.one, values[:, None, None])
                return stack_rows([X[:column], own, X[column + 1 :]])
            case Basis():
                return self._basis(change, X)
            case Magnified(columns, scale):
                copies = scaled(X[columns] - self.constant(scale.centre), 1 / scale.spread)
                return stack_rows([X, self.apply(Step.CLIP, copies, -LINEAR_RANGE, LINEAR_RANGE)])
            case Bends(columns, knots):
                return stack_rows([X, BEND * self.apply(Step.ABS, X[columns] - self.constant(knots))])
            case Tails(columns, low, high):
                both = self.apply(Step.UNSQUEEZE, X[np.tile(columns, 2)], np.tile(low, 2), np.tile(high, 2))
                order = np.r_[: X.shape[0], X.shape[0] + len(columns) : X.shape[0] + 2 * len(columns)]
                order[columns] = X.shape[0] + np.arange(len(columns))
                return stack_rows([X, both])[order]
        raise CannotFuse

    def _basis(self, basis: Basis, X: Values) -> Values:
        straight = self._once(self._rows, basis.tails, X) if len(basis.tails.columns) else X
        parts = [self.one, straight[basis.columns]]
        if len(basis.ramped):
            parts.append(self.apply(Step.CLIP, X[basis.ramped], basis.low, basis.high))
        if basis.space:
            parts.append(self._matern(basis.space, basis.centres, X[basis.space.columns]))
        return stack_rows(parts)

    def _term(self, term: KernelTerm | LeafTerm) -> Values:
        match term:
            case KernelTerm():
                return self._kernel(term, self.inputs)
            case LeafTerm(Partition(Splits(zero_side=None) as splits, view), leaves):
                first = np.zeros(len(splits.roots), int)
                return self.trees(self._rows(view, self.inputs), splits, leaves, first, leaves.shape[1])
        raise CannotFuse

    def _kernel(self, term: KernelTerm, X: Values) -> Values:
        space: Space = term.space
        raw = self._once(self._coordinates, space, X)
        slopes = space.stretch[:, None] * (term.anchors.T @ np.column_stack([term.dual]))
        line = linear(raw, slopes) - self.constant(space.centre @ slopes)
        if not term.smooth:
            return line
        if (key := (identity(space), term.anchors.tobytes(), id(raw))) not in self._done:
            self._done[key] = self._matern(space, term.anchors, raw), raw
        smooth = linear(self._done[key][0], term.dual)
        return SMOOTH_PART * smooth + LINEAR_PART * line

    def _coordinates(self, space: Space, X: Values) -> Values:
        """As `space.place`, before it centres and stretches them."""
        if space.topics is None:
            raw = (self._once(self._rows, space.tails, X) if space.tails else X)[space.columns]
            return raw if space.turn is None else self.held(linear(raw, space.turn))
        raw = self.held(linear(X[space.columns], space.topics))
        logs = self.apply(Step.LOG, self.apply(Step.CLIP, self.squares(raw, np.ones(1)), 1e-12, np.inf))
        return self.times(raw, self.apply(Step.EXP, logs / -2))

    def _matern(self, space: Space, anchors: Floats, raw: Values) -> Values:
        # The rows are not centred, so that their zeros stay: |x s - a|^2 = |x s|^2 - 2 x s a + |a|^2.
        anchors = anchors + space.centre * space.stretch
        coef = np.vstack([np.ones(len(anchors)), -2 * (anchors * space.stretch).T, (anchors**2).sum(axis=1)])
        squared = linear(stack_rows([self.squares(raw, space.stretch**2), raw, self.one]), 2 * coef)
        return self.apply(Step.MATERN, squared)

    def _size(self, spread: Spread, score: Values) -> Values:
        """As `spread.at`: a sum of ramps."""
        low, high = spread.values[:-1], spread.values[1:]
        if not (high - low > 1e-6 * np.abs(high)).all():
            raise CannotFuse
        ramps = self.apply(Step.CLIP, score[np.zeros(len(low), int)], low, high) - self.constant(low)
        return spread.sizes[0] * self.one + linear(ramps, np.diff(spread.sizes) / (high - low))

    def _latent(self, *outputs: Values) -> Values:
        """As `to_latent`."""
        if not self.n_classes:
            return stack_rows(outputs)
        chances = stack_rows([output[1:] if self.n_classes == 2 else output for output in outputs])
        return self.apply(Step.LOG_ODDS, self.apply(Step.CLIP, chances, *believed_chances(self.n_classes)))

    def _from_latent(self, latent: Values) -> Values:
        if not self.n_classes:
            return latent
        latent = self.apply(Step.CLIP, latent, -LARGEST_LATENT, LARGEST_LATENT)
        if self.n_classes == 2:
            return self._pair(latent)
        return self.apply(Step.NORMALISE, self.apply(Step.SIGMOID, latent))

    def _pair(self, log_odds: Values) -> Values:
        held = self.held(log_odds)
        return self.apply(Step.SIGMOID, stack_rows([-held, held]))
