"""Sites whose rows to predict lie ahead in time: the models of the past, each adapted to the sites."""

from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
from scipy import sparse

from steelyard.core.arrays import subsample
from steelyard.core.auto.candidates.candidate import Candidate
from steelyard.core.auto.clock import Clock
from steelyard.core.auto.forward.ahead import learn_ahead
from steelyard.core.auto.forward.candidates import CANDIDATES, PastCandidate
from steelyard.core.auto.forward.horizon import STRETCH_ROWS, Horizon
from steelyard.core.auto.forward.past import Past
from steelyard.core.auto.sites.candidates import FOR_KNOWN_SITES, alone, levels
from steelyard.core.auto.sites.pool import Pool
from steelyard.core.features.encoders.calendar import elapsed
from steelyard.core.learners.base import Predictor
from steelyard.core.learners.level import Level
from steelyard.core.selection.metrics import MetricName
from steelyard.core.threads import worked_once
from steelyard.core.transfer.base import Outcome, Problem

USUAL_LEAD = 0.1  # of the labelled time, where no row says how far ahead the model will be used


def horizon_of(problem: Problem, metric: MetricName, seed: int) -> Horizon | None:
    """If every row has its label, the rows to come are taken to be like the last ones, a little later."""
    if problem.calendar and not problem.unlabelled.shape[0]:
        X = problem.pooled().X
        time = elapsed(X)
        lead = time.max() - time[time <= time.max() - USUAL_LEAD * np.ptp(time)].max()
        X = subsample(X[time > time.max() - lead], STRETCH_ROWS, np.random.default_rng(seed))
        every = np.arange(X.shape[0])
        later = X + sparse.csr_array((np.full(len(every), lead, X.dtype), (every, 0 * every)), X.shape)
        problem = replace(problem, unlabelled=later, unlabelled_weight=None, unlabelled_units=None)
    return Horizon.of(problem, metric, seed)


@dataclass(frozen=True)
class _SitePast(Past):
    whole: Pool = field(kw_only=True)

    @worked_once
    def pool(self) -> Pool:
        return self.whole.of_rows(self.rows)

    @worked_once
    def levelled(self) -> Past:
        """With each site's level in place of its code, which lines and trees can read."""
        as_level = self.pool.once(levels)[1]
        rows, ahead = as_level.sample(self.rows), as_level.rows(self.ahead)
        return replace(Past(**_fields(self)), rows=rows, ahead=ahead)

    @worked_once
    def trend(self) -> Level:
        return self.levelled.trend


def _fields(past: Past) -> dict[str, Any]:
    return {each.name: getattr(past, each.name) for each in fields(Past)}


def learn_sites_ahead(horizon: Horizon, pool: Pool, metric: MetricName, clock: Clock) -> Outcome:
    past = horizon.whole
    whole = _SitePast(**_fields(past), whole=pool)
    candidates = [_adapted(each) for each in CANDIDATES]
    candidates += [_of_sites(each) for each in FOR_KNOWN_SITES if each.suits(pool) and each.uses_source]
    outcome = learn_ahead(replace(horizon, whole=whole), metric, clock, pool.seed, candidates)
    assert outcome.held_out
    rows = past.rows
    own = [alone(pool.of_rows(rows.take(kept))).predict(rows.X[held]) for kept, held in horizon.folds]
    held_out = replace(outcome.held_out, target_outputs=np.concatenate(own))
    # A row's weight by its age leaves out what it is worth to its own site.
    return replace(outcome, held_out=held_out, weights=None, weights_kind=None)


def _adapted(candidate: PastCandidate) -> PastCandidate:
    def fit(past: Past, seed: int) -> Predictor:
        past = past if candidate.uses_source else past.recent
        assert isinstance(past, _SitePast)
        return past.pool.adapted(past.pool.once(levels)[1].wrap(candidate.fit(past.levelled, seed)))

    return replace(candidate, fit=fit)


def _of_sites(candidate: Candidate[Pool]) -> PastCandidate:
    def fit(past: Past, seed: int) -> Predictor:
        assert isinstance(past, _SitePast)
        return candidate.fit(past.pool, seed)

    return PastCandidate(candidate.name, fit, 1, candidate.cost, bool)
