"""Choosing with target labels: run the portfolio, blend it, and compare with the target's labels alone."""

from typing import Any

import numpy as np

from steelyard.core import progress
from steelyard.core.arrays import Floats, Ints
from steelyard.core.errors import Notice
from steelyard.core.learners.base import Predictor, class_totals
from steelyard.core.sample import Sample
from steelyard.core.selection.blending import fit_shares, held_out_blend
from steelyard.core.selection.clock import Clock
from steelyard.core.selection.contest import Contest, assemble, entries
from steelyard.core.selection.ensemble import UnseenClassesKept
from steelyard.core.selection.metrics import METRICS, MetricName, score
from steelyard.core.selection.portfolio import Portfolio
from steelyard.core.selection.sources import Sources, correlation
from steelyard.core.selection.verdict import judge
from steelyard.core.transfer.base import Outcome, Problem


def choose_with_labels(problem: Problem, metric: MetricName, clock: Clock, seed: int) -> Outcome:
    rng = np.random.default_rng(seed)
    contest = Contest(problem.target, METRICS[metric].smooth_loss, clock, rng)
    with progress.span(0, 0.4):
        sources = Sources(problem, clock, seed)
    with progress.span(0.4, 0.9):
        Portfolio(problem, sources, contest, seed).run()

    progress.report(0.9, "Blending the candidates")
    judges, field = contest.judges, contest.finishers
    rivals = [candidate for candidate in field if not candidate.uses_source]
    folds = judges.folds(10, rng)
    blended, alone = (held_out_blend(*entries(each), judges, contest.loss, folds) for each in (field, rivals))
    source_only = next(candidate.held_out for candidate in field if candidate.name == "source_blend")
    transfer = judge(metric, blended, source_only, alone, judges)
    hurts = transfer["verdict"] == "hurts"
    if hurts:
        field, blended = rivals, alone
    shares = fit_shares(*entries(field), judges, contest.loss)

    progress.report(0.95, "Fitting the chosen models")
    model: Predictor = assemble(field, shares, problem.n_classes)
    unseen, notices = _unseen_classes(problem.classes, sources.rows, problem.target, source_only)
    if len(unseen) and not hurts:
        model = UnseenClassesKept(model, sources.experts.blend, unseen)

    share_of = {candidate.name: share for candidate, share in zip(field, shares, strict=True)}
    worth = [correlation(output, problem.target) for output in sources.outputs] or [
        correlation(source_only, judges)
    ]
    transfer |= {
        "model": score(metric, blended, judges),
        "target_only": score(metric, alone, judges),
        "candidates": [
            each.describe(share_of.get(each.name, 0), metric, judges) for each in contest.candidates
        ],
        "sources": [
            {"name": name, "usefulness": worth[index], "used": index in sources.trusted and not hurts}
            for index, name in enumerate(problem.source_names)
        ],
    }
    return Outcome(model, details={"transfer": transfer}, notices=notices)


def _unseen_classes(
    classes: list[Any], source: Sample, target: Sample, source_only: Floats
) -> tuple[Ints, list[Notice]]:
    """The classes that no target label shows, if the source's model can be left to find them."""
    if not classes:
        return np.zeros(0, int), []
    in_source = class_totals(source)
    unseen = np.flatnonzero((class_totals(target) == 0) & (in_source > 0))
    if not len(unseen):
        return unseen, []
    # Every labelled row that it gives to such a class is a mistake, and evidence that the class is gone.
    mistakes = np.isin(source_only.argmax(axis=1), unseen).mean()
    kept = mistakes <= in_source[unseen].sum() / in_source.sum() / 2
    names = ", ".join(repr(classes[k]) for k in unseen[:10]) + (", ..." if len(unseen) > 10 else "")
    message = f"No labelled target row has the class {names}, so what is known of it comes from the source."
    return unseen if kept else unseen[:0], [Notice("class_missing_in_target", message)]
