"""A target beside a fitted source: which source rows its labels trust, and may see."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from steelyard.core import progress
from steelyard.core.arrays import Ints
from steelyard.core.auto.blend import as_columns, centred, clearly_worse
from steelyard.core.auto.source.fitted import FittedSource, as_models_read
from steelyard.core.auto.source.models import SourceModels
from steelyard.core.auto.source.views import scaled
from steelyard.core.auto.verdict.gain import correlation
from steelyard.core.selection.held_out import HeldOut
from steelyard.core.transfer.base import Problem
from steelyard.core.transfer.report import SourceWorth

WORSE_SOURCE = 1.15  # times the best one's loss; the margin keeps a source that is merely smaller


class Target:
    """Every fold chooses its sources from its own labels, so that the choice is held out like the rest."""

    def __init__(self, source: FittedSource, given: Problem) -> None:
        self.source, self.given = source, given
        self.rows = rows = np.flatnonzero(given.target.weight)
        """The position of each labelled row that counts, among those given."""
        self.labelled = as_models_read(given.target.take(rows), source.scale, source.metric)
        self.problem = replace(
            source.problem,
            target=self.labelled,
            unlabelled=scaled(given.unlabelled, source.scale),
            unlabelled_weight=given.unlabelled_weight,
            unlabelled_units=given.unlabelled_units,
            times={name: (own[rows], others) for name, (own, others) in given.times.items()},
            ignored={name: (own[rows], others) for name, (own, others) in given.ignored.items()},
        )
        self.quick_outputs = (
            [each.predict(self.labelled.X) for each in source.quick_models] if len(rows) else []
        )
        self._trusted = self._usable(np.arange(len(rows)))
        self.models = source.part(self._trusted)[1]
        """Of the sources that all its labels trust."""

    def seen_by(self, rows: Ints) -> tuple[Problem, SourceModels]:
        """The problem with these labelled rows and the source rows that they may see, and models of those."""
        source, usable = self.source, self._usable(rows)
        if not (
            source.has_fitted(usable) or source.clock.allows("the source's models for each fold", until=0.5)
        ):
            usable = self._trusted
        with progress.listen(lambda fraction, stage: None):
            part, models = source.part(usable)
        seen = replace(
            self.problem, source=part.source, source_ids=part.source_ids, source_names=part.source_names
        )
        return seen.with_target(rows), models

    def source_held_out(self) -> HeldOut:
        """Of the source's blend, on source rows."""
        validation = self.models.validation
        rows = self.source.rows[self._trusted][validation.judged]
        return HeldOut.of("source", rows, validation.judges, self.models.held_out)

    def listed_sources(self, worth: list[float | None], is_served: bool = True) -> list[SourceWorth]:
        """For the report. `worth` is a lone source's. One with no usable rows is still listed."""
        worth = self._ranked(np.arange(len(self.rows)))[1] if self.quick_outputs else worth
        worth_of = dict(zip(self.problem.source_names, worth, strict=False))
        used = self.source.part(self._trusted)[0].source_names if is_served else []
        return [
            {"name": name, "usefulness": worth_of.get(name), "used": name in used}
            for name in self.given.source_names
        ]

    def _usable(self, rows: Ints) -> NDArray[np.bool_]:
        """The rows of the sources that these labels trust, less any that share a unit with another label."""
        source, target = self.problem.source, self.labelled
        usable = np.isin(self.problem.source_ids, self._trusted_by(rows))
        if source.groups is None or target.groups is None:
            return usable
        apart = usable & ~np.isin(source.groups, np.setdiff1d(target.groups, target.groups[rows]))
        return apart if apart.any() else usable

    def _trusted_by(self, rows: Ints) -> list[int]:
        """The sources that these rows do not show to be worse than the best, in shape or else in level."""
        if self.quick_outputs and len(rows):
            return self._ranked(rows)[0]
        return list(range(len(self.problem.source_names)))

    def _ranked(self, rows: Ints) -> tuple[list[int], list[float | None]]:
        """The trusted sources, and each one's usefulness. None that is trusted has less than one that is not.

        The best source's is its correlation with the labels. The others lose what their further error would
        cost in correlation, once the best one's gap in level is allowed for, as the blend will allow for it.
        """
        kept, sample = list(range(len(self.quick_outputs))), self.labelled.take(rows)
        labels, share = as_columns(sample), sample.weight / sample.weight.sum()
        misses = np.array([each[rows].reshape(len(rows), -1) - labels for each in self.quick_outputs])
        for errors in [centred(miss, sample) for miss in misses], misses:
            losses = np.square(errors).sum(axis=2)
            best = kept[int((losses[kept] @ share).argmin())]
            kept = [k for k in kept if not clearly_worse(losses[k], WORSE_SOURCE * losses[best], sample)]
        further = np.square(misses - share @ misses[best]).sum(axis=2) @ share
        further = np.maximum(further - further[best], 0)
        limit = np.delete(further, kept).min(initial=np.inf)
        said = self.quick_outputs[best][rows]
        spreads = [float(share @ np.square(centred(each, sample)).sum(axis=1)) for each in (said, labels)]
        unit, usual = 2 * np.prod(spreads) ** 0.5 or spreads[1], correlation(said, sample)
        worth = [None if usual is None else max(float(usual - each / unit), -1.0) for each in further]
        return np.flatnonzero((further < limit) | (further == 0)).tolist(), worth
