"""Choosing with target labels: blend the candidates, and compare with the target's labels alone."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from steelyard.core import progress
from steelyard.core.arrays import Floats, Matrix
from steelyard.core.auto import priors
from steelyard.core.auto.clock import Clock
from steelyard.core.auto.contest import Contest, Evidence, forward_evidence
from steelyard.core.auto.source.trust import Sources, correlation
from steelyard.core.auto.verdict.gain import judge, unknown
from steelyard.core.auto.verdict.standing import UNSCORED, Standing
from steelyard.core.errors import Notice
from steelyard.core.learners.base import Predictor
from steelyard.core.selection.held_out import HeldOut
from steelyard.core.selection.metrics import MetricName
from steelyard.core.transfer.base import Outcome, Problem
from steelyard.core.transfer.unseen import UnseenClassesKept, keep_unseen_classes


@dataclass(frozen=True)
class _Known(Predictor):
    output: Floats

    def predict(self, X: Matrix) -> Floats:
        return self.output


def choose_with_labels(
    problem: Problem, given_weight: Floats, metric: MetricName, clock: Clock, seed: int
) -> Outcome:
    rng, everything = np.random.default_rng(seed), np.arange(len(problem.target))
    with progress.span(0, 0.4):
        sources = Sources(problem, clock, seed)
    seen, models = sources.seen_by(everything)
    standing = Standing.of(problem, given_weight, models.blend, seed)
    with progress.span(0.4, 0.9):
        contest = Contest.run(sources, everything, standing.sample, standing.weight, metric)

    progress.report(0.9, "Blending the candidates")
    evidence, forward = contest.evidence(), None
    if bunch := standing.labelling.bunch:
        if clock.allows("validation forward in time", priors.TRIALS_UNTIL):
            with progress.listen(lambda fraction, stage: None):
                forward = forward_evidence(sources, bunch.time, standing.sample, standing.weight, metric)
        standing = standing if forward else standing.silenced("They could not be validated forward in time.")
    evidence = forward or evidence

    progress.report(0.95, "Fitting the chosen models")
    model, described = contest.serve(True)
    transfer = _verdict(metric, standing, evidence, contest, model, rng)
    served, notices = evidence.blend, list[Notice]()
    if hurts := transfer["verdict"] == "hurts":
        (model, described), served = contest.serve(False), evidence.target_only
    else:
        model, notices = keep_unseen_classes(model, models.blend, seen, rng)
    judges = evidence.sample
    if isinstance(model, UnseenClassesKept):
        served = replace(model, inner=_Known(served), source=_Known(evidence.source_only)).predict(judges.X)

    for about, entry in zip(described, contest.runner.entries, strict=True):
        # Validating forward scores the blends alone, and the candidates' own folds would flatter them.
        own = contest.judges.take(slice(len(entry.held_out)))
        about |= UNSCORED if forward else standing.score(metric, entry.held_out, own)
    target = problem.target.with_weight(standing.weight)
    worth = [correlation(each, target) for each in sources.outputs] or [
        correlation(evidence.source_only, judges)
    ]
    transfer |= {
        "model": standing.score(metric, served, judges),
        "target_only": standing.score(metric, evidence.target_only, judges),
        "candidates": described,
        "sources": [
            {"name": name, "usefulness": useful, "used": name in seen.source_names and not hurts}
            for name, useful in zip(problem.source_names, worth, strict=True)
        ],
    }
    return Outcome(
        model,
        details={"transfer": transfer},
        notices=standing.notices() + notices,
        held_out=HeldOut.of(
            "target", evidence.rows, judges, served, evidence.source_only, not standing.doubt
        ),
        source_held_out=sources.held_out(),
    )


def _verdict(
    metric: MetricName,
    standing: Standing,
    evidence: Evidence,
    contest: Contest,
    model: Predictor,
    rng: np.random.Generator,
) -> dict[str, Any]:
    if standing.doubt:
        return unknown(metric, f"The labelled rows cannot speak for the whole target. {standing.doubt}")
    X, elsewhere = contest.runner.whole.problem.typical_unlabelled(priors.EXPECTED_ROWS, rng), None
    if X.shape[0] and len(evidence.rows) < priors.LABELS_FOR_OWN_EXPECTATION:
        elsewhere = np.array([model.predict(X), contest.serve(False)[0].predict(X)])
    return judge(
        metric, evidence.blend, evidence.source_only, evidence.target_only, evidence.sample, elsewhere
    )
