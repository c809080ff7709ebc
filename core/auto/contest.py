"""The candidates run on some labelled target rows: with the source, and its rivals without."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from steelyard.core.arrays import Floats, Ints
from steelyard.core.auto import candidates, priors
from steelyard.core.auto.blend import fit_shares, held_out_blend
from steelyard.core.auto.candidates.candidate import Rows
from steelyard.core.auto.runner import Entry, Runner, outputs_and_priors
from steelyard.core.auto.source.trust import Sources
from steelyard.core.learners.base import Predictor
from steelyard.core.sample import Sample
from steelyard.core.selection.folds import Fold
from steelyard.core.selection.metrics import MetricName


@dataclass(frozen=True)
class Evidence:
    """Labelled target rows, weighted to stand for the target, and three outputs from fits without them."""

    rows: Ints
    sample: Sample
    blend: Floats
    source_only: Floats
    target_only: Floats


@dataclass(frozen=True)
class Contest:
    runner: Runner
    judges: Sample
    """The runner's, weighted to stand for the target. The candidates are fitted without those weights."""

    @classmethod
    def run(cls, sources: Sources, rows: Ints, sample: Sample, weight: Floats, metric: MetricName) -> Self:
        """`sample` is those `rows` of the labelled target, in the units that its folds must keep whole."""
        everything, seed = np.arange(len(rows)), sources.seed
        count = max(priors.FOLDS, len(rows) // priors.LABELS_PER_FOLD)
        folds = sample.folds(count, np.random.default_rng(seed))
        folds = folds[: np.searchsorted(np.cumsum([len(own) for _, own in folds]), priors.ENOUGH_JUDGES) + 1]
        whole, fold_rows = Rows(*sources.seen_by(rows), len(rows)), []
        for fold in folds or [(everything[:0], everything)]:
            seen, models = sources.seen_by(rows[fold[0]])
            fold_rows.append((fold, replace(whole, problem=seen, models=models)))
        runner = Runner(whole, sample, fold_rows, metric, sources.clock, seed)
        runner.run(candidates.CANDIDATES)
        return cls(runner, runner.judges.with_weight(weight[runner.judged]))

    def field(self, with_source: bool) -> list[Entry]:
        return [entry for entry in self.runner.finishers if with_source or not entry.uses_source]

    def evidence(self) -> Evidence:
        folds = self.judges.folds(priors.BLEND_FOLDS, np.random.default_rng(self.runner.seed))
        blend, alone = (
            held_out_blend(*outputs_and_priors(self.field(with_source)), self.judges, self.runner.loss, folds)
            for with_source in (True, False)
        )
        source_only = next(entry.held_out for entry in self.runner.finishers if entry.name == "source_blend")
        return Evidence(self.runner.judged, self.judges, blend, source_only, alone)

    def serve(self, with_source: bool) -> tuple[Predictor, list[dict[str, Any]]]:
        field = self.field(with_source)
        return self.runner.serve(field, fit_shares(*outputs_and_priors(field), self.judges, self.runner.loss))


def forward_evidence(
    sources: Sources, time: Floats, sample: Sample, weight: Floats, metric: MetricName
) -> Evidence | None:
    """From models of the earlier labels, on the later ones. None if the times are too few to split."""
    if not (folds := forward_folds(time, sources.problem.target.groups)):
        return None
    parts = []
    for kept, held_out in folds:
        contest = Contest.run(sources, kept, sample.take(kept), weight[kept], metric)
        models = contest.serve(True)[0], contest.runner.whole.models.blend, contest.serve(False)[0]
        parts.append(np.array([model.predict(sample.X[held_out]) for model in models]))
    rows = np.concatenate([held_out for _, held_out in folds])
    return Evidence(rows, sample.with_weight(weight).take(rows), *np.concatenate(parts, axis=1))


def forward_folds(time: Floats, units: Ints | None) -> list[Fold]:
    """A unit that spans a cut is left out of the fit, unless most do, as shops that report every day."""
    cuts, folds = np.unique(np.quantile(time, priors.FORWARD_CUTS, method="higher")), list[Fold]()
    for start, end in zip(cuts, [*cuts[1:], np.inf], strict=True):
        kept, held_out = np.flatnonzero(time < start), np.flatnonzero((time >= start) & (time < end))
        if units is not None and (apart := ~np.isin(units[kept], units[held_out])).sum() >= len(kept) / 2:
            kept = kept[apart]
        if len(kept) >= priors.FEWEST_UNITS:
            folds.append((kept, held_out))
    return folds
