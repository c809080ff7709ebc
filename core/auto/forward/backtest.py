"""What the stretches say: the candidates' shares, how much of the trend to carry on, and the score ahead."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from steelyard.core.arrays import Floats, Ints, mean_one
from steelyard.core.auto.blend import as_columns, fit_shares, mix
from steelyard.core.sample import Sample
from steelyard.core.selection.metrics import METRICS, LossName, MetricName, row_losses, score, squared_loss
from steelyard.core.transfer.report import Score

ROWS_COUNTED, ROWS_COUNTED_FOR_TREND = 400, 40  # a few stretches say no more, however many rows they have
TREND_PRIOR = 0.3
USUAL_SPREAD, USUAL_AS_STRETCHES = 0.45, 2  # of the logarithm of the loss between stretches; its worth
UNLUCKY_LEVEL = 8  # times its error in the stretches, which are only a draw or two of a wandering level
SPREADS = 2.1  # in the score's interval, to either side


@dataclass(frozen=True)
class Backtest:
    judges: Sample
    """The stretches' rows, one stretch after another, weighted by how like the target's their case is."""
    stretch: Ints
    outputs: Floats
    """Each candidate's."""
    prior: Floats
    trend: Floats | None
    """What carrying on the whole trend adds."""
    loss: LossName

    @cached_property
    def parts(self) -> list[Ints]:
        return [np.flatnonzero(self.stretch == own) for own in np.unique(self.stretch)]

    @cached_property
    def shares(self) -> Floats:
        return self._fitted(self.outputs, self.prior, ROWS_COUNTED)

    @cached_property
    def carried(self) -> float:
        """The share of the trend."""
        if self.trend is None:
            return 0.0
        flat = mix(self.shares, self.outputs)
        return float(
            self._fitted(
                np.array([flat, flat + self.trend]),
                np.array([1 - TREND_PRIOR, TREND_PRIOR]),
                ROWS_COUNTED_FOR_TREND,
            )[1]
        )

    @cached_property
    def held_out(self) -> Floats:
        """Each stretch's blend under the other stretches' choices, so that its score pays for choosing."""
        if len(self.parts) == 1:
            return mix(self.prior / self.prior.sum(), self.outputs)
        blends = []
        for rows in self.parts:
            others = self._of(np.flatnonzero(self.stretch != self.stretch[rows[0]]))
            blend = mix(others.shares, self.outputs[:, rows])
            blends.append(blend if self.trend is None else blend + others.carried * self.trend[rows])
        return np.concatenate(blends)

    def score(self, metric: MetricName, output: Floats, untested: float = 1.0) -> Score:
        """The interval is for one more stretch, which lies `untested` times as far ahead as these."""
        value, sampling = score(metric, output, replace(self.judges, groups=None))
        if value is None:
            return {"score": None, "interval": None}
        pooled, own = self._losses(output)
        logs, weight = (
            np.log(np.maximum(own / (pooled or 1), 1e-3)),
            np.bincount(self.stretch, self.judges.weight),
        )
        usual = np.average(logs, weights=weight)
        squares = USUAL_AS_STRETCHES * USUAL_SPREAD**2 + len(logs) * np.average(
            (logs - usual) ** 2, weights=weight
        )
        reach = SPREADS * (squares / (USUAL_AS_STRETCHES + len(logs) - 1)) ** 0.5
        shared = self._shared(output) / (pooled or 1)
        better = max(np.exp(reach - usual), 1 / max(1 - shared, 0.01))
        worse = max(np.exp(reach + usual), 1 + UNLUCKY_LEVEL * shared) * untested
        low, high = METRICS[metric].widened([value, value], float(better), float(worse))
        ends = sampling or [value, value]
        return {"score": value, "interval": [min(low, ends[0]), max(high, ends[1])]}

    def is_always_beaten(self, rival: Self) -> bool:
        return bool((self._losses(self.held_out)[1] > self._losses(rival.held_out)[1]).all())

    def _shared(self, output: Floats) -> float:
        """The part of the squared error that the rows of a spell have in common, as when the level is off."""
        assert self.judges.groups is not None
        spell = np.unique(self.judges.groups * len(self.parts) + self.stretch, return_inverse=True)[1]
        weight = self.judges.weight
        misses = weight * (as_columns(self.judges) - output.reshape(len(weight), -1)).T
        misses = misses[1:] if len(misses) == 2 else misses
        # Products of different rows' misses, so that noise adds nothing.
        products = sum(np.bincount(spell, own) ** 2 - np.bincount(spell, own**2) for own in misses)
        return max(float(np.sum(products / np.bincount(spell, weight)) / weight.sum()), 0)

    def _losses(self, output: Floats) -> tuple[float, Floats]:
        """The squared error of all the rows, and of each stretch."""
        losses, weight = row_losses(squared_loss(self.judges), self.judges.y, output), self.judges.weight
        own = [np.average(losses[rows], weights=weight[rows]) for rows in self.parts]
        return float(np.average(losses, weights=weight)), np.array(own)

    def _fitted(self, outputs: Floats, prior: Floats, rows_counted: int) -> Floats:
        """Each stretch counts relative to its best candidate, or one upheaval would decide alone."""
        best, weight = np.min([self._losses(each)[1] for each in outputs], axis=0), self.judges.weight.copy()
        for rows, loss in zip(self.parts, best, strict=True):
            weight[rows] /= max(loss, best.max() / 100) or 1
        judges = replace(self.judges, weight=mean_one(weight), groups=None)
        return fit_shares(outputs, prior, judges, self.loss, rows_counted)

    def _of(self, rows: Ints) -> Self:
        trend = None if self.trend is None else self.trend[rows]
        taken = replace(self, judges=self.judges.take(rows), stretch=self.stretch[rows])
        return replace(taken, outputs=self.outputs[:, rows], trend=trend)
