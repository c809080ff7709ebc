"""Choosing with no target labels: keep the source's blend unless there is evidence for another model."""

from dataclasses import replace

import numpy as np

from steelyard.core import progress
from steelyard.core.arrays import Floats, mean_one
from steelyard.core.auto import candidates, priors
from steelyard.core.auto.blend import clearly_worse, fit_shares, held_out_blend, mix
from steelyard.core.auto.candidates.candidate import Rows
from steelyard.core.auto.clock import Clock
from steelyard.core.auto.runner import Runner, outputs_and_priors
from steelyard.core.auto.source.models import SourceModels, fit_source_models
from steelyard.core.auto.verdict.estimate import outcome_without_labels
from steelyard.core.diagnostics.support import NOTABLE
from steelyard.core.selection.intervals import effective_rows
from steelyard.core.selection.metrics import MetricName, row_losses, squared_loss
from steelyard.core.transfer.base import Outcome, Problem


def choose_without_labels(
    problem: Problem, ratio: Floats | None, beyond: float, metric: MetricName, clock: Clock, seed: int
) -> Outcome:
    """`ratio` weighs source rows to stand for the target, of which the share `beyond` is outside them."""
    source = problem.source
    with progress.span(0.2, 0.7):
        models = fit_source_models(source, problem.layout, seed, clock)
    validation = models.validation
    folds = [(validation.rows[kept], validation.rows[held_out]) for kept, held_out in validation.folds]
    if ratio is not None and np.count_nonzero(ratio[np.concatenate([rows for _, rows in folds])]) < 2:
        ratio = None
    whole = Rows(problem, models, 0)
    fold_rows = [
        (fold, replace(whole, problem=problem.with_source(fold[0]), models=models.in_fold(index)))
        for index, fold in enumerate(folds)
    ]
    sample = source if ratio is None else source.with_weight(mean_one(source.weight * ratio))
    runner = Runner(whole, sample, fold_rows, metric, clock, seed)
    with progress.span(0.7, 0.95):
        runner.run(candidates.CANDIDATES)

    is_shifted = beyond >= NOTABLE or (ratio is not None and np.ptp(ratio) > 0)
    usual = _shares_elsewhere(models) if is_shifted and problem.layout.dense_width else models.shares
    shares, blended = _shares(runner, usual)
    model, described = runner.serve(runner.finishers, shares)

    return outcome_without_labels(runner, model, described, blended, ratio is not None, beyond)


def _shares_elsewhere(models: SourceModels) -> dict[str, float]:
    """A small lead on source rows says little of other rows, so only a large one moves these from equal."""
    outputs, judges = np.array([each.held_out for each in models.families.values()]), models.validation.judges
    shares = fit_shares(
        outputs, np.ones(len(outputs)), judges, squared_loss(judges), priors.SHIFTED_ROWS_COUNTED
    )
    return dict(zip(models.families, shares.tolist(), strict=True))


def _shares(runner: Runner, usual: dict[str, float]) -> tuple[Floats, Floats]:
    """The families' usual shares, unless other candidates clearly add to them; and the held-out output."""
    judges, (outputs, prior) = runner.judges, outputs_and_priors(runner.finishers)
    by_name = {f"source_{name}": share for name, share in usual.items()}
    is_family = np.array([entry.name in by_name for entry in runner.finishers])
    if not is_family.all() and effective_rows(judges.weight, judges.groups) >= priors.FEWEST_EFFECTIVE_ROWS:
        folds = judges.folds(priors.FOLDS, np.random.default_rng(runner.seed))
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
