"""What each source is worth on the target's labels, and which sources to learn from."""

from dataclasses import dataclass

import numpy as np

from steelyard.core.arrays import Floats, Ints
from steelyard.core.learners.blend import Blend
from steelyard.core.learners.gbm import Gbm
from steelyard.core.learners.linear import Linear
from steelyard.core.sample import Sample
from steelyard.core.selection.blending import as_columns
from steelyard.core.selection.contest import clearly_worse
from steelyard.core.selection.experts import some_rows
from steelyard.core.transfer.base import Problem

ROWS_PER_SOURCE = 4000


def centred(output: Floats, sample: Sample) -> Floats:
    """An output as columns, less their means, so that a different base rate is not held against it."""
    columns = output.reshape(len(sample), -1)
    return columns - np.average(columns, axis=0, weights=sample.weight)


def usefulness(output: Floats, sample: Sample) -> float | None:
    """The share of the labels' variance that a source's model explains. None if they do not vary."""
    labels = centred(as_columns(sample), sample)
    if not np.ptp(sample.y):
        return None
    left = sample.weight @ np.square(labels - centred(output, sample)).sum(axis=1)
    return float(1 - left / (sample.weight @ np.square(labels).sum(axis=1)))


@dataclass(frozen=True)
class SourceScores:
    target: Sample
    outputs: Floats
    """Of a quick model of each source, on the labelled target rows."""

    @classmethod
    def of(cls, problem: Problem, linear: Linear, seed: int) -> "SourceScores":
        rng, outputs = np.random.default_rng(seed), []
        for index in range(len(problem.source_names)):
            own = some_rows(problem.source.take(problem.source_ids == index), ROWS_PER_SOURCE, rng)
            model = Blend([linear.fit(own), Gbm(rounds=60, depth=4, seed=seed).fit(own)], [1, 1])
            outputs.append(model.predict(problem.target.X))
        return cls(problem.target, np.array(outputs))

    def trusted(self, rows: Ints) -> tuple[int, ...]:
        """The sources that these target rows do not show to be worse than the best, in shape or in level."""
        kept = list(range(len(self.outputs)))
        if len(rows):
            sample = self.target.take(rows)
            misses = [output[rows].reshape(len(rows), -1) - as_columns(sample) for output in self.outputs]
            for errors in [centred(miss, sample) for miss in misses], misses:
                losses = np.square(errors).sum(axis=2)
                best = losses[kept][(losses[kept] @ sample.weight).argmin()]
                # The margin keeps a source that is merely smaller than the best.
                kept = [index for index in kept if not clearly_worse(losses[index], 1.15 * best, sample)]
        return tuple(kept)
