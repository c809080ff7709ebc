"""The labelled rows of all sites as one fit sees them, and the candidates that are made of them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self, TypeVar, cast

import numpy as np
from scipy import sparse

from steelyard.core.arrays import Floats, Ints, Matrix, mean_one, subsample
from steelyard.core.auto.candidates.candidate import Candidate, Cost
from steelyard.core.auto.sites.curves import Curves, SiteAs
from steelyard.core.auto.sites.mixed import Fitted, Mixed, Variances, evenly
from steelyard.core.auto.sites.terms import Terms
from steelyard.core.auto.source.additive import LOG_OFFSET, Exponential, OfLogarithm
from steelyard.core.auto.source.models import SourceModels
from steelyard.core.features.encoders.sites import site_codes
from steelyard.core.features.layout import Layout
from steelyard.core.learners.base import Predictor
from steelyard.core.learners.blend import Blend
from steelyard.core.learners.gbm import Gbm, StartedTrees
from steelyard.core.learners.level import Summed
from steelyard.core.sample import Sample

T = TypeVar("T")
SHARED_ROWS, TYPICAL_ROWS = 100_000, 2000  # to fit the shared models on, and to shape the terms
VARIANCE_ROWS, VARIANCE_SITES, VARIANCE_PASSES = 3000, 150, 8
LABELS_PER_SITE = 15  # from so many, a site's further labels say little more about other sites


def balanced(rows: Sample, column: int) -> Sample:
    """Weighted to speak of sites, not of the largest site; and with each site as one unit."""
    sites = site_codes(rows.X, column)
    weight = mean_one(rows.weight / (LABELS_PER_SITE + np.bincount(sites)[sites]))
    return replace(rows, weight=weight, groups=sites)


@dataclass(frozen=True)
class Pool:
    rows: Sample
    source: SourceModels
    """Of all the labelled rows, without their sites. A fold refits its learners."""
    mixed: Mixed
    of_logarithms: Mixed | None
    offset: float
    """Added to the labels before their logarithm is taken."""
    seed: int
    is_whole: bool = True
    _done: dict[Any, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, rows: Sample, source: SourceModels, layout: Layout, sites: int, seed: int) -> Self:
        """How sites differ is learnt once, from all labels: those few figures hardly depend on any one."""
        rng, column = np.random.default_rng(seed), layout.dense_width - 1
        typical = SiteAs.nothing(column).rows(subsample(rows.X, TYPICAL_ROWS, rng))
        relevance = source.relevance if len(source.relevance) else np.zeros(layout.dense_width)
        terms = Terms.of(typical, layout, relevance, source.tails, rows.n_classes, seed)
        codes = site_codes(rows.X, column)
        some = np.flatnonzero(np.isin(codes, subsample(np.unique(codes), VARIANCE_SITES, rng)))
        few, is_dense = rows.take(some[evenly(codes[some], VARIANCE_ROWS, rng)]), not sparse.issparse(rows.X)
        # The terms know nothing of sparse columns, so there they start from a model that does.
        start = None if is_dense else SiteAs.nothing(column).wrap(source.blend)
        mixed = Mixed(terms, Variances.guess(terms, few), sites).learnt(few, VARIANCE_PASSES, start)
        if not (is_dense and OfLogarithm.suits(rows) and np.ptp(few.y)):
            return cls(rows, source, mixed, None, 0, seed)
        offset = 0.0 if rows.y.min() > 0 else LOG_OFFSET * float(rows.y.mean())
        logs = replace(few, y=np.log(few.y + offset))
        scaled = replace(mixed, variances=mixed.variances.times(logs.y.var() / few.y.var()))
        return cls(rows, source, mixed, scaled.learnt(logs, VARIANCE_PASSES // 2), offset, seed)

    def only(self, rows: Ints) -> Self:
        return replace(self, rows=self.rows.take(rows), is_whole=False, _done={})

    def once(self, work: Callable[[Self], T]) -> T:
        if work not in self._done:
            self._done[work] = work(self)
        return cast(T, self._done[work])

    @property
    def column(self) -> int:
        return self.mixed.terms.basis.width - 1

    def adapted(self, shared: Predictor) -> Predictor:
        """With each site's departure from that model."""
        return Summed([shared, self.mixed.fit(self.rows, self.seed, shared, shares=False).curves])


def shared_rows(rows: Sample, column: int, seed: int) -> Sample:
    return rows.take(evenly(site_codes(rows.X, column), SHARED_ROWS, np.random.default_rng(seed)))


def fitted_curves(pool: Pool) -> Fitted:
    return pool.mixed.fit(pool.rows, pool.seed)


def _curves(pool: Pool) -> Predictor:
    return pool.once(fitted_curves).curves


def _curves_of_logarithms(pool: Pool) -> Predictor:
    """For causes that multiply. The mean of the logarithms falls short of the logarithm of the mean."""
    assert pool.of_logarithms
    rows, logs = pool.rows, np.log(pool.rows.y + pool.offset)
    model = Exponential(pool.of_logarithms.fit(replace(rows, y=logs), pool.seed).curves, 0, 1, logs.max())
    rows = rows.at_most(5 * TYPICAL_ROWS, np.random.default_rng(pool.seed))
    factor = rows.weight @ (rows.y + pool.offset) / (rows.weight @ model.predict(rows.X))
    return replace(model, offset=pool.offset, factor=float(factor))


def levels(pool: Pool) -> tuple[Curves, SiteAs]:
    """The mixed model with nothing but a level for each site, and the site as that level."""
    curves, departures, _ = pool.once(fitted_curves)
    own = departures[:, 0] * pool.mixed.terms.change[0, 0]
    coef = np.repeat(curves.coef[:1], len(own), axis=0)
    coef[:, 0] += own
    widest = own[:, own.var(axis=0).argmax()]
    return replace(curves, coef=coef), SiteAs(np.array([pool.column]), widest / (widest.std() or 1))


@dataclass(frozen=True)
class _Given(Predictor):
    """The scores of the rows that are being fitted."""

    known: Floats

    def scores(self, X: Matrix) -> Floats:
        return self.known

    predict = scores


def _boosted(pool: Pool) -> Predictor:
    """Trees that read the site's level, so that sites of one level can share what no curve shows."""
    (start, as_level), rows = levels(pool), shared_rows(pool.rows, pool.column, pool.seed)
    usual = pool.source.families["boosted"].learner
    assert isinstance(usual, Gbm)
    grown = replace(usual, start=_Given(start.scores(rows.X))).fit(as_level.sample(rows))
    assert isinstance(grown, StartedTrees)
    return Summed([start, as_level.wrap(grown.trees)])


def _families(pool: Pool) -> dict[str, Predictor]:
    """The source's models. The kernel's cannot be refitted, and the curves have its part."""
    source, blind = pool.source, SiteAs.nothing(pool.column)
    members = {name: member for name, member in source.members.items() if name != "kernel"}
    if not pool.is_whole:
        rows = blind.sample(balanced(shared_rows(pool.rows, pool.column, pool.seed), pool.column))
        members = {}
        for name, family in source.families.items():
            if name != "kernel":
                # Any guide is the linear model, which comes first.
                view = replace(family.view, guides=[*members.values()][: len(family.view.guides)])
                members[name] = view.wrap(family.learner.fit(view.sample(rows)))
    return {name: blind.wrap(member) for name, member in members.items()}


def _source_blend(pool: Pool) -> Predictor:
    members = pool.once(_families)
    return Blend([*members.values()], np.array([pool.source.shares[name] + 0.01 for name in members]))


def _alone(pool: Pool) -> Predictor:
    return pool.mixed.alone().fit(pool.rows, pool.seed, shares=False).curves


def _is_table(pool: Pool) -> bool:
    return not sparse.issparse(pool.rows.X)


def _candidate(
    name: str,
    fit: Callable[[Pool], Predictor],
    prior: float,
    cost: Cost,
    suits: Callable[[Pool], bool] = bool,
) -> Candidate[Pool]:
    return Candidate(
        name, lambda pool, seed: pool.once(fit), prior, cost, suits, uses_source=fit is not _alone
    )


def _adapted(shared: Callable[[Pool], Predictor], pool: Pool) -> Predictor:
    return pool.adapted(pool.once(shared))


def _family(name: str) -> Candidate[Pool]:
    def fit(pool: Pool) -> Predictor:
        return pool.once(_families)[name]

    return _candidate(f"source_{name}", fit, 0.5, Cost.FREE, lambda pool: name in pool.source.families)


_CURVES = [
    _candidate("site_curves", _curves, 1, Cost.FREE, _is_table),
    _candidate(
        "site_log_curves", _curves_of_logarithms, 0.7, Cost.LIGHT, lambda pool: bool(pool.of_logarithms)
    ),
]
FOR_KNOWN_SITES = [
    *_CURVES,
    _candidate("site_alone", _alone, 0.02, Cost.FREE),
    _candidate("site_adapted_source", partial(_adapted, _source_blend), 1, Cost.FREE),
    _candidate("site_boosted", partial(_adapted, _boosted), 1, Cost.HEAVY, _is_table),
]
FOR_NEW_SITES = [
    *_CURVES,
    *map(_family, ("linear", "boosted", "additive")),
    _candidate("site_boosted", _boosted, 1, Cost.HEAVY, _is_table),
]
