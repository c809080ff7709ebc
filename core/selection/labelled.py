"""Choosing with target labels: run the portfolio, blend it, and compare with the target's labels alone."""

from typing import Any

import numpy as np

from steelyard.core import progress
from steelyard.core.arrays import Floats, Ints
from steelyard.core.errors import Notice
from steelyard.core.learners.base import Predictor, class_totals
from steelyard.core.selection.blending import fit_shares, held_out_blend
from steelyard.core.selection.clock import Clock
from steelyard.core.selection.contest import Candidate, Contest
from steelyard.core.selection.ensemble import Ensemble, UnseenClassesKept
from steelyard.core.selection.experts import some_rows
from steelyard.core.selection.metrics import METRICS, MetricName
from steelyard.core.selection.portfolio import Portfolio
from steelyard.core.selection.rows import row_values
from steelyard.core.selection.sources import usefulness
from steelyard.core.selection.verdict import judge, score
from steelyard.core.transfer.base import Outcome, Problem

VALUED_ON_ROWS = 200


def choose_with_labels(
    problem: Problem, metric: MetricName, clock: Clock, seed: int
) -> tuple[Outcome, Floats]:
    """The outcome, and each source row's usefulness."""
    rng = np.random.default_rng(seed)
    contest = Contest(problem.target, METRICS[metric].smooth_loss, clock, rng)
    with progress.span(0, 0.85):
        portfolio = Portfolio(problem, contest, seed)
        portfolio.run()

    progress.report(0.85, "Blending the candidates")
    judges, field = contest.judges, contest.finishers
    rivals = [candidate for candidate in field if not candidate.uses_source]
    folds = judges.folds(10, rng)
    blended, alone = (held_out_blend(*_inputs(contest, each), folds) for each in (field, rivals))
    source_only = next(candidate.held_out for candidate in field if candidate.name == "source_blend")
    transfer = judge(metric, blended, source_only, alone, judges)
    hurts = transfer["verdict"] == "hurts"
    if hurts:
        field, blended = rivals, alone
    shares = fit_shares(*_inputs(contest, field))
    share_of = {candidate.name: float(share) for candidate, share in zip(field, shares, strict=True)}

    progress.report(0.9, "Fitting the chosen models")
    chosen = np.flatnonzero(shares)
    model: Predictor = Ensemble.of(
        [field[index].build() for index in chosen], shares[chosen], problem.n_classes
    )
    unseen, notices = _unseen_classes(problem, source_only)
    if len(unseen) and not hurts:
        model = UnseenClassesKept(model, portfolio.experts.blend, unseen)

    own_outputs = (
        [(source_only, judges)]
        if portfolio.scores is None
        else [(o, problem.target) for o in portfolio.scores.outputs]
    )
    transfer |= {
        "model": score(metric, blended, judges),
        "target_only": score(metric, alone, judges),
        "candidates": [
            _entry(each, share_of.get(each.name, 0.0), metric, contest) for each in contest.candidates
        ],
        "sources": [
            {
                "name": name,
                "usefulness": usefulness(*own_outputs[index]),
                "used": index in portfolio.trusted and not hurts,
            }
            for index, name in enumerate(problem.source_names)
        ],
    }
    values = np.zeros(len(problem.source))
    if clock.allows("helpful and misleading rows", until=0.9):
        values = row_values(problem.source, some_rows(problem.target, VALUED_ON_ROWS, rng))
    return Outcome(model, details={"transfer": transfer}, notices=notices), values


def _inputs(contest: Contest, field: list[Candidate]) -> Any:
    outputs, prior = np.array([each.held_out for each in field]), np.array([each.prior for each in field])
    return outputs, contest.judges, prior, contest.loss


def _entry(candidate: Candidate, share: float, metric: MetricName, contest: Contest) -> dict[str, Any]:
    seen = contest.judges.take(slice(len(candidate.held_out)))
    scored = score(metric, candidate.held_out, seen)
    return {"name": candidate.name, **scored, "share": share, "dropped": len(seen) < len(contest.judges)}


def _unseen_classes(problem: Problem, source_only: Floats) -> tuple[Ints, list[Notice]]:
    """The classes that no target label shows, if the source's model can be left to find them."""
    if not problem.n_classes:
        return np.zeros(0, int), []
    in_source = class_totals(problem.source)
    unseen = np.flatnonzero((class_totals(problem.target) == 0) & (in_source > 0))
    if not len(unseen):
        return unseen, []
    # Every labelled row that it gives to such a class is a mistake, and evidence that the class is gone.
    mistakes = np.isin(source_only.argmax(axis=1), unseen).mean()
    kept = mistakes <= in_source[unseen].sum() / in_source.sum() / 2
    names = ", ".join(repr(problem.classes[k]) for k in unseen[:10]) + (", ..." if len(unseen) > 10 else "")
    message = f"No labelled target row has the class {names}, so what is known of it comes from the source."
    return unseen if kept else unseen[:0], [Notice("class_missing_in_target", message)]
