"""Learning for a target ahead in time: blend models of the past, and compare with the recent rows alone."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from steelyard.core import progress
from steelyard.core.arrays import Floats, Ints, Matrix, dense, mean_one, subsample
from steelyard.core.auto.clock import Clock
from steelyard.core.auto.ensemble import Ensemble
from steelyard.core.auto.forward.backtest import Backtest
from steelyard.core.auto.forward.candidates import CANDIDATES
from steelyard.core.auto.forward.findings import findings, time_verdict
from steelyard.core.auto.forward.level import Summed
from steelyard.core.auto.forward.past import Past
from steelyard.core.auto.runner import Entry, Runner, outputs_and_priors
from steelyard.core.auto.source.fitted import as_models_read
from steelyard.core.auto.source.models import affordable_rows
from steelyard.core.auto.verdict.estimate import EXPECTED_ROWS
from steelyard.core.features.encoders.calendar import Calendar
from steelyard.core.learners.base import Predictor
from steelyard.core.learners.blend import Blend
from steelyard.core.learners.tails import Tails
from steelyard.core.sample import Sample
from steelyard.core.selection.folds import Fold
from steelyard.core.selection.held_out import HeldOut
from steelyard.core.selection.metrics import MetricName
from steelyard.core.selection.schemes import LeadFolds
from steelyard.core.transfer.base import Outcome, Problem
from steelyard.core.transfer.report import CandidateScore, TransferReport

STRETCHES, STRETCH_FIT_ROWS, STRETCH_ROWS = 4, 10_000, 2000
OTHER_SEASON = 0.1  # the weight of a stretch that had no last year to go by, where the target has one
STRAYS = 0.02  # of the rows to predict, at either end of their time


@dataclass(frozen=True)
class Horizon:
    """The labelled rows of both sides, and the stretches of them that stand in for the rows to predict."""

    problem: Problem
    whole: Past
    rows: Ints
    """The places of its rows in the pooled problem."""
    scheme: LeadFolds
    folds: list[Fold]

    @classmethod
    def of(cls, problem: Problem, metric: MetricName, seed: int) -> Self | None:
        """None if there is no time column, the target does not lie ahead, or no stretch can be tested."""
        if (calendar := problem.calendar) is None:
            return None
        pooled, rng = problem.pooled(), np.random.default_rng(seed)
        rows = np.flatnonzero(pooled.weight)
        sample = _timed(as_models_read(pooled.take(rows), None, metric), calendar)
        ahead = _rows_ahead(problem, sample, rng)
        assert sample.time is not None
        near, far = np.quantile(elapsed(ahead), [STRAYS, 1 - STRAYS / 2]).tolist()
        if np.median(elapsed(ahead)) <= np.quantile(sample.time[rows < len(problem.source)], 1 - STRAYS):
            return None
        last = float(sample.time.max(where=sample.time <= near, initial=sample.time.min()))
        units = problem.unlabelled_units
        new_units = units is not None and len(units) > 0 and np.isin(units, pooled.groups).mean() < 0.5
        scheme = LeadFolds(near - last, far - last, bool(new_units))
        is_dated = ~_lacks_time(sample.X, calendar)
        folds = [
            (subsample(kept, STRETCH_FIT_ROWS, rng), subsample(own[is_dated[own]], STRETCH_ROWS, rng))
            for kept, own in scheme.folds(sample, STRETCHES, rng)
        ]
        folds = [(kept, own) for kept, own in folds if len(own) and np.ptp(sample.time[kept])]
        whole = Past(sample, ahead, calendar, problem.layout, Tails.of(problem.layout, sample, ahead), seed)
        return cls(problem, whole, rows, scheme, folds) if folds else None

    def seen_in(self, fold: Fold, most: int, rng: np.random.Generator) -> Past:
        rows = self.whole.rows.take(fold[0]).at_most(most, rng)
        return replace(self.whole, rows=rows, ahead=self.whole.rows.X[fold[1]])


def elapsed(X: Matrix) -> Floats:
    return dense(X[:, :1])[:, 0].astype(np.float64)


def learn_ahead(horizon: Horizon, metric: MetricName, clock: Clock, seed: int) -> Outcome:
    problem, whole, rng = horizon.problem, horizon.whole, np.random.default_rng(seed)
    most = int(np.clip(affordable_rows(whole.rows, clock), 500, len(whole.rows) + 500))
    pasts = [horizon.seen_in(fold, most, rng) for fold in horizon.folds]
    if 5 * most < len(whole.rows):
        clock.leave_out("some source rows")
    fitted = replace(whole, rows=whole.rows.at_most(5 * most, rng))
    runner = Runner(
        fitted, _judges(horizon), list(zip(horizon.folds, pasts, strict=True)), metric, clock, seed
    )
    with progress.span(0, 0.8):
        runner.run(CANDIDATES)

    progress.report(0.8, "Blending the candidates")
    field = runner.finishers
    backtest = _backtest(runner, field, pasts, has_trend=not problem.n_classes)
    recent = [entry for entry in field if not entry.uses_source]
    rival = _backtest(runner, recent, pasts, has_trend=False)
    verdict = time_verdict(metric, backtest, rival, whole)
    field, served = (recent, rival) if verdict["verdict"] == "hurts" else (field, backtest)

    progress.report(0.9, "Fitting the chosen models")
    model, described = _serve(runner, field, served)
    shares = {one["name"]: one["share"] for one in described}
    by_age, weights = _weights(whole, shares)
    tested = max(past.far - past.time.max() for past in pasts)
    untested = max(horizon.scheme.far / tested, 1.0)
    used = verdict["verdict"] != "hurts" or bool(weights[horizon.rows < len(problem.source)].any())
    transfer: TransferReport = {
        **verdict,
        "model": served.score(metric, served.held_out, untested),
        "target_only": rival.score(metric, rival.held_out, untested),
        "candidates": described,
        "sources": [{"name": name, "usefulness": None, "used": used} for name in problem.source_names],
    }
    # The target itself counts as tested where the stretches fall short of it by a trifle.
    until = max(whole.time.max() + tested, whole.far if untested < 1.1 else -np.inf)
    cuts = [float(past.time.max()) for past in pasts]
    pooled = np.bincount(horizon.rows, weights, len(problem.source) + len(problem.target))
    judges = replace(served.judges, groups=whole.rows.take(runner.judged).groups)
    held = HeldOut.of("both", horizon.rows[runner.judged], judges, served.held_out)
    return Outcome(
        model,
        pooled[: len(problem.source)],
        "age_and_season",
        held_out=replace(held, speaks_for_target=True),
        transfer=transfer,
        time=findings(metric, served, rival, cuts, whole, by_age, float(until)),
        tested=float(until),
    )


def _judges(horizon: Horizon) -> Sample:
    """In spells of the time that is judged, which errors share."""
    rows = horizon.whole.rows
    judged = np.unique(np.concatenate([own for _, own in horizon.folds]))
    spells = np.zeros(len(rows), np.intp)
    spells[judged] = horizon.scheme.units(rows.take(judged))
    return replace(rows, groups=spells)


def _backtest(runner: Runner[Past], field: list[Entry], pasts: list[Past], has_trend: bool) -> Backtest:
    """A stretch counts by how much of the past its fit had."""
    whole, stretch = runner.whole, np.repeat(np.arange(len(pasts)), [len(own) for _, own in runner.folds])
    likeness = [
        np.ptp(past.time) * (1 if past.has_season == whole.has_season else OTHER_SEASON) for past in pasts
    ]
    judges = runner.judges.with_weight(mean_one(runner.judges.weight * np.take(likeness, stretch)))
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
        if not about["dropped"]:
            about.update(backtest.score(runner.metric, entry.held_out))
    return model, described


def as_served(model: Predictor, n_classes: int) -> Ensemble:
    return Ensemble.of([model], np.ones(1), n_classes)


def _weights(whole: Past, shares: dict[str, float]) -> tuple[Floats, Floats]:
    """Each row's, over the candidates by their shares: by age alone, and then with all else."""
    by_age, weights = np.zeros((2, len(whole.rows)))
    for candidate in CANDIDATES:
        if share := shares.get(candidate.name):
            by_age += share * mean_one(own := candidate.by_age(whole))
            weights += share * mean_one(own * candidate.by_season(whole) * whole.rows.weight)
    return by_age, weights


def _lacks_time(X: Matrix, calendar: Calendar) -> Floats:
    return dense(X[:, 1:2])[:, 0] > 0 if calendar.has_gaps else np.zeros(X.shape[0], bool)


def _timed(sample: Sample, calendar: Calendar) -> Sample:
    """A labelled row with no time is taken to be from the middle of the past, and not from the target."""
    X, gaps = sample.X, np.flatnonzero(_lacks_time(sample.X, calendar))
    if len(gaps):
        moves = np.median(np.delete(elapsed(X), gaps)) - elapsed(X)[gaps]
        X = X + sparse.csr_array((moves.astype(X.dtype), (gaps, 0 * gaps)), X.shape)
    return replace(sample, X=X, time=elapsed(X))


def _rows_ahead(problem: Problem, labelled: Sample, rng: np.random.Generator) -> Matrix:
    """The unlabelled rows. If every row has its label, the target over again, after its own end."""
    if problem.unlabelled.shape[0]:
        return problem.typical_unlabelled(EXPECTED_ROWS, rng)
    X = subsample(problem.target.X, EXPECTED_ROWS, rng)
    time, every = elapsed(X), np.arange(X.shape[0])
    moves = np.full(len(time), max(time.max() - 1, 0), X.dtype)
    return X + sparse.csr_array((moves, (every, 0 * every)), X.shape)
