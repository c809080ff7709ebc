"""What each source is worth on the target's labels, and which sources to learn from."""

import numpy as np
from numpy.typing import NDArray

from steelyard.core import progress
from steelyard.core.arrays import Floats, Ints
from steelyard.core.auto import priors
from steelyard.core.auto.blend import as_columns, clearly_worse, mix
from steelyard.core.auto.clock import Clock
from steelyard.core.auto.source.models import SourceModels, fit_source_models, quick_boosted, usual_linear
from steelyard.core.auto.source.views import View
from steelyard.core.learners.base import Predictor
from steelyard.core.learners.blend import Blend
from steelyard.core.sample import Sample
from steelyard.core.selection.held_out import HeldOut
from steelyard.core.transfer.base import Problem


def centred(output: Floats, sample: Sample) -> Floats:
    """An output as columns, less their means, so that a different base rate is not held against it."""
    columns = output.reshape(len(sample), -1)
    return columns - np.average(columns, axis=0, weights=sample.weight)


def correlation(output: Floats, sample: Sample) -> float | None:
    """Of an output with the labels, so that neither level nor units count. None if they do not vary."""
    if not np.ptp(sample.y):
        return None
    said, labels = deviations(output, sample), deviations(as_columns(sample), sample)
    return float(np.vdot(said, labels))


def deviations(output: Floats, sample: Sample) -> Floats:
    """The centred output, weighted and scaled to length 1; all zeros if it is constant."""
    weighted = centred(output, sample) * np.sqrt(sample.weight)[:, None]
    length = np.linalg.norm(weighted)
    return weighted / length if length > 1e-12 * np.linalg.norm(output) else np.zeros_like(weighted)


def source_held_out(models: SourceModels, places: Ints) -> HeldOut:
    """`places` are those of the models' source rows among all."""
    validation, outputs = models.validation, np.array([each.held_out for each in models.families.values()])
    rows = validation.rows[np.concatenate([held_out for _, held_out in validation.folds])]
    blended = mix(np.array(list(models.shares.values())), outputs)
    return HeldOut.of("source", places[rows], validation.judges, blended, speaks_for_target=False)


class Sources:
    """The sources that some target labels trust, and their models, each set of which is fitted once.

    Every fold decides from its own labels, so that the choice of sources is held out like the rest.
    """

    def __init__(self, problem: Problem, clock: Clock, seed: int) -> None:
        self.problem, self.clock, self.seed = problem, clock, seed
        self.everyone = tuple(range(len(problem.source_names)))
        self.outputs = [self._quick_output(index) for index in self.everyone] if self.everyone[1:] else []
        """With several sources: of a quick model of each, on the labelled target rows."""
        self._fitted: dict[bytes, tuple[Problem, SourceModels]] = {}
        self._whole = self._fit(self._usable(np.arange(len(problem.target))))

    def seen_by(self, rows: Ints) -> tuple[Problem, SourceModels]:
        """The problem with these labelled rows and the source rows that they may see, and models of those."""
        usable = self._usable(rows)
        found = self._fitted.get(usable.tobytes())
        if not found and self.clock.allows(
            "the source's models for each fold", priors.SOURCES_PER_FOLD_UNTIL
        ):
            with progress.listen(lambda fraction, stage: None):
                found = self._fit(usable)
        problem, models = found or self._whole
        return problem.with_target(rows), models

    def held_out(self) -> HeldOut:
        """Of the source's blend, on source rows."""
        everything = np.arange(len(self.problem.target))
        return source_held_out(self._whole[1], np.flatnonzero(self._usable(everything)))

    def _usable(self, rows: Ints) -> NDArray[np.bool_]:
        """The rows of the sources that these labels trust, less any that share a unit with another label."""
        source, target = self.problem.source, self.problem.target
        trusted = self._trusted_by(target.take(rows), [output[rows] for output in self.outputs])
        usable = np.isin(self.problem.source_ids, trusted)
        if source.groups is None or target.groups is None:
            return usable
        apart = usable & ~np.isin(source.groups, np.setdiff1d(target.groups, target.groups[rows]))
        return apart if apart.any() else usable

    def _fit(self, usable: NDArray[np.bool_]) -> tuple[Problem, SourceModels]:
        problem = self.problem.with_source(np.flatnonzero(usable))
        found = problem, fit_source_models(problem.source, problem.layout, self.seed, self.clock)
        self._fitted[usable.tobytes()] = found
        return found

    def _quick_output(self, index: int) -> Floats:
        own = self.problem.source.take(self.problem.source_ids == index)
        own, view = (
            own.at_most(priors.ROWS_PER_SOURCE, np.random.default_rng(self.seed)),
            View.of_table(self.problem.layout),
        )
        models: list[Predictor] = [usual_linear(own.X).fit(own)]
        if self.clock.allows("boosted models of single sources", priors.QUICK_SOURCES_UNTIL):
            models.append(
                view.wrap(quick_boosted(own.n_classes, priors.MIDDLING, self.seed).fit(view.sample(own)))
            )
        return Blend(models, np.ones(len(models))).predict(self.problem.target.X)

    def _trusted_by(self, sample: Sample, outputs: list[Floats]) -> tuple[int, ...]:
        """The sources that these rows do not show to be worse than the best, in shape or else in level."""
        kept = list(self.everyone)
        if outputs and len(sample):
            misses = [output.reshape(len(sample), -1) - as_columns(sample) for output in outputs]
            for errors in [centred(miss, sample) for miss in misses], misses:
                losses = np.square(errors).sum(axis=2)
                best = losses[kept][(losses[kept] @ sample.weight).argmin()]
                kept = [k for k in kept if not clearly_worse(losses[k], priors.WORSE_SOURCE * best, sample)]
        return tuple(kept)
