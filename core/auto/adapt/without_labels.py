"""Adapting with no target labels: keep the source's blend unless there is evidence for another model."""

from dataclasses import replace

import numpy as np

from steelyard.core import progress
from steelyard.core.arrays import Floats, mean_one
from steelyard.core.auto import candidates
from steelyard.core.auto.adapt.target import Target
from steelyard.core.auto.blend import clearly_worse, fit_shares, held_out_blend, mix
from steelyard.core.auto.candidates.candidate import Rows
from steelyard.core.auto.runner import Runner, outputs_and_priors
from steelyard.core.auto.verdict.estimate import target_ratio, transfer_without_labels, why_no_estimate
from steelyard.core.selection.held_out import HeldOut
from steelyard.core.selection.intervals import effective_rows
from steelyard.core.selection.metrics import row_losses
from steelyard.core.selection.schemes import Scheme
from steelyard.core.transfer.base import Outcome

FEWEST_EFFECTIVE_ROWS = 30  # of weighted source rows, to change the blend


def adapt_without_labels(target: Target, rng: np.random.Generator) -> Outcome:
    """Held-out source rows are the judges, weighted to stand for the target where they can be."""
    source, problem, models, shift = target.source, target.problem, target.models, target.given.shift
    validation, sample, whole = models.validation, problem.source, Rows(problem, models, 0)
    ratio = target_ratio(target.given, rng)
    if ratio is not None:
        ratio = ratio[source.rows] if np.count_nonzero(ratio[source.rows][validation.judged]) > 1 else None
    if ratio is not None:
        sample = sample.with_weight(mean_one(sample.weight * ratio))
    folds = [(validation.rows[kept], validation.rows[held_out]) for kept, held_out in validation.folds]
    fold_rows = [
        (fold, replace(whole, problem=problem.with_source(fold[0]), models=models.in_fold(index)))
        for index, fold in enumerate(folds)
    ]
    runner = Runner(whole, sample, fold_rows, source.metric, source.clock, source.seed)
    with progress.span(0, 0.8):
        runner.run(candidates.CANDIDATES)

    shares, blended = _shares(runner, models.shares, source.scheme.inner)
    beyond = shift.uncovered.share if shift else 0.0
    model, described = runner.serve(runner.finishers, shares)
    sources = target.listed_sources([])
    transfer = transfer_without_labels(
        runner, model, described, sources, blended, ratio is not None, beyond, why_no_estimate(target.given)
    )
    held = HeldOut.of("source", source.rows[runner.judged], runner.judges, blended)
    return Outcome(model, transfer=transfer, held_out=held)


def _shares(runner: Runner, usual: dict[str, float], scheme: Scheme) -> tuple[Floats, Floats]:
    """The families' usual shares, unless other candidates clearly add to them; and the held-out output."""
    judges, (outputs, prior) = runner.judges, outputs_and_priors(runner.finishers)
    by_name = {f"source_{name}": share for name, share in usual.items()}
    is_family = np.array([entry.name in by_name for entry in runner.finishers])
    if not is_family.all() and effective_rows(judges.weight, judges.groups) >= FEWEST_EFFECTIVE_ROWS:
        folds = scheme.folds(judges, 5, np.random.default_rng(runner.seed))
        # Both get shares fitted to these rows, so that only the other candidates can make the difference.
        alone, blended = (
            held_out_blend(outputs[used], prior[used], judges, runner.loss, folds)
            for used in (is_family, np.ones_like(is_family))
        )
        before, after = row_losses(runner.loss, judges.y, np.array([alone, blended]))
        if clearly_worse(before, after, judges):
            return fit_shares(outputs, prior, judges, runner.loss), blended
    shares = np.array([by_name.get(entry.name, 0) for entry in runner.finishers])
    return shares, mix(shares, outputs)
