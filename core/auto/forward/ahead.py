"""Learning for a target ahead in time: blend models of the past, and compare with the recent rows alone."""

from dataclasses import replace

import numpy as np

from steelyard.core import progress
from steelyard.core.arrays import Floats, mean_one
from steelyard.core.auto.clock import Clock
from steelyard.core.auto.ensemble import Ensemble
from steelyard.core.auto.forward.backtest import Backtest
from steelyard.core.auto.forward.candidates import CANDIDATES, LINES, PastCandidate
from steelyard.core.auto.forward.findings import WORTH_KEEPING, findings, time_verdict
from steelyard.core.auto.forward.horizon import Horizon
from steelyard.core.auto.forward.past import Past
from steelyard.core.auto.runner import Entry, Runner, outputs_and_priors
from steelyard.core.auto.source.models import affordable_rows
from steelyard.core.features.encoders.calendar import elapsed
from steelyard.core.learners.base import Predictor
from steelyard.core.learners.blend import Blend
from steelyard.core.learners.level import Summed
from steelyard.core.sample import Sample
from steelyard.core.selection.held_out import HeldOut
from steelyard.core.selection.metrics import MetricName
from steelyard.core.transfer.base import Outcome
from steelyard.core.transfer.report import CandidateScore, TransferReport

NEW_STRETCH = 1.12  # times the misses of these few: one more may bring what none of them did
OTHER_SEASON = 0.1  # the weight of a stretch that had no last year to go by, where the target has one


def learn_ahead(
    horizon: Horizon,
    metric: MetricName,
    clock: Clock,
    seed: int,
    candidates: list[PastCandidate] = CANDIDATES,
) -> Outcome:
    problem, whole, rng = horizon.problem, horizon.whole, np.random.default_rng(seed)
    most = int(np.clip(affordable_rows(whole.rows, clock), 500, len(whole.rows) + 500))
    pasts = [horizon.seen_in(fold, most, rng) for fold in horizon.folds]
    if 5 * most < len(whole.rows):
        clock.leave_out("some source rows")
    fitted = replace(whole, rows=whole.rows.at_most(5 * most, rng))
    # As one unit the rows drop no candidate early: stretches disagree too often for one to decide.
    as_one = replace(whole.rows, groups=np.zeros(len(whole.rows), np.intp))
    runner = Runner(fitted, as_one, list(zip(horizon.folds, pasts, strict=True)), metric, clock, seed)
    with progress.span(0, 0.8):
        runner.run(candidates)

    progress.report(0.8, "Blending the candidates")
    # The rival takes no part in the blend, where a lucky stretch would give it too much.
    field, recent = ([one for one in runner.finishers if one.uses_source is uses] for uses in (True, False))
    spells = replace(runner.judges, groups=horizon.scheme.units(runner.judges))
    backtest = _backtest(runner, spells, field, pasts, has_trend=not problem.n_classes)
    rival = _backtest(runner, spells, recent, pasts, has_trend=False)
    verdict = time_verdict(metric, backtest, rival, whole)
    if problem.layout.new:
        verdict["sentence"] += " The source's rows lack the columns that only the target has."
    field, served = (recent, rival) if verdict["verdict"] == "hurts" else (field, backtest)

    progress.report(0.9, "Fitting the chosen models")
    model, described = _serve(runner, field, served)
    shares = {one["name"]: one["share"] for one in described}
    by_age, weights = _weights(whole, shares, candidates)
    # Trees also forget by cutting the time, which no weight shows. The lines can only fade.
    if lines := [entry for entry in field if entry.name in [line.name for line in LINES]]:
        own = _backtest(runner, spells, lines, pasts, has_trend=False).shares
        faded = _weights(
            whole, {entry.name: share for entry, share in zip(lines, own, strict=True)}, candidates
        )
        if faded[0].min() < min(by_age.min(), WORTH_KEEPING):
            by_age, weights = faded
    tested = max(past.far - past.time.max() for past in pasts)
    untested = max(horizon.scheme.far / tested, 1.0)
    used = verdict["verdict"] != "hurts" or bool(weights[horizon.rows < len(problem.source)].any())
    transfer: TransferReport = {
        **verdict,
        "estimate": None,
        "model": served.score(metric, served.held_out, untested),
        "target_only": rival.score(metric, rival.held_out, untested),
        "candidates": described,
        "sources": [{"name": name, "usefulness": None, "used": used} for name in problem.source_names],
    }
    # The target itself counts as tested where the stretches fall short of it by a trifle.
    until = max(
        whole.time.max() + tested, elapsed(problem.unlabelled).max(initial=whole.far) * (untested < 1.1)
    )
    cuts = [float(past.time.max()) for past in pasts]
    pooled = np.bincount(horizon.rows, weights, len(problem.source) + len(problem.target)).astype(float)
    judges = replace(served.judges, groups=whole.rows.take(runner.judged).groups)
    held = HeldOut.of("both", horizon.rows[runner.judged], judges, served.held_out)
    return Outcome(
        Ensemble.of([model], np.ones(1), problem.n_classes),
        pooled[: len(problem.source)],
        "age_and_season",
        held_out=replace(held, speaks_for_target=True, widening=NEW_STRETCH * untested**0.5),
        transfer=transfer,
        time=findings(metric, served, rival, cuts, whole, by_age, float(until)),
        tested=float(until),
    )


def _backtest(
    runner: Runner[Past], judges: Sample, field: list[Entry], pasts: list[Past], has_trend: bool
) -> Backtest:
    """A stretch counts by how much of the past its fit had."""
    whole, stretch = runner.whole, np.repeat(np.arange(len(pasts)), [len(own) for _, own in runner.folds])
    likeness = [
        np.ptp(past.time) * (1 if past.has_season == whole.has_season else OTHER_SEASON) for past in pasts
    ]
    judges = judges.with_weight(mean_one(judges.weight * np.take(likeness, stretch)))
    trend = np.concatenate([past.trend.predict(past.ahead) for past in pasts]) if has_trend else None
    return Backtest(judges, stretch, *outputs_and_priors(field), trend, runner.loss)


def _serve(
    runner: Runner[Past], field: list[Entry], backtest: Backtest
) -> tuple[Predictor, list[CandidateScore]]:
    blend, described = runner.serve(field, backtest.shares)
    model: Predictor = Blend(blend.members, blend.shares)
    if backtest.carried:
        trend = runner.whole.trend
        model = Summed([model, replace(trend, values=backtest.carried * trend.values)])
    for about, entry in zip(described, runner.entries, strict=True):
        own = backtest.score(runner.metric, entry.held_out)
        about["score"], about["interval"] = own["score"], own["interval"]
    return model, described


def _weights(whole: Past, shares: dict[str, float], candidates: list[PastCandidate]) -> tuple[Floats, Floats]:
    """Each row's, over the candidates by their shares: by age alone, and then with all else."""
    by_age, weights = np.zeros((2, len(whole.rows)))
    for candidate in candidates:
        if share := shares.get(candidate.name):
            by_age += share * mean_one(own := candidate.by_age(whole))
            weights += share * mean_one(own * candidate.by_season(whole) * whole.rows.weight)
    return by_age, weights
