"""The labelled rows of all sites as one fit sees them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np
from scipy import sparse

from steelyard.core import threads
from steelyard.core.arrays import mean_one, subsample
from steelyard.core.auto.site_curves import SiteAs
from steelyard.core.auto.sites.mixed import Mixed, Variances, evenly
from steelyard.core.auto.sites.terms import SiteBasis
from steelyard.core.auto.source.additive import LOG_OFFSET, OfLogarithm
from steelyard.core.auto.source.models import SourceModels
from steelyard.core.features.encoders.sites import site_codes
from steelyard.core.learners.base import Predictor
from steelyard.core.learners.level import Summed
from steelyard.core.sample import Sample
from steelyard.core.transfer.base import Problem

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
    def of(cls, rows: Sample, source: SourceModels, problem: Problem, seed: int) -> Self:
        """How sites differ is learnt once, from all labels: those few figures hardly depend on any one."""
        assert problem.sites
        layout, sites = problem.layout, problem.sites.labelled + 1
        rng, column = np.random.default_rng(seed), layout.dense_width - 1
        typical = SiteAs.nothing(column).rows(subsample(rows.X, TYPICAL_ROWS, rng))
        relevance = source.relevance if len(source.relevance) else np.zeros(layout.dense_width)
        terms = SiteBasis.of(typical, problem, relevance, source.tails, seed)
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

    def of_rows(self, rows: Sample) -> Self:
        return replace(self, rows=rows, is_whole=False, _done={})

    def logarithms(self) -> Self:
        assert self.of_logarithms
        logs = self.of_rows(replace(self.rows, y=np.log(self.rows.y + self.offset)))
        return replace(logs, mixed=self.of_logarithms, of_logarithms=None)

    def once(self, work: Callable[[Self], T]) -> T:
        return threads.once(self._done, work, lambda: work(self))

    @property
    def column(self) -> int:
        return self.mixed.terms.basis.width - 1

    def adapted(self, shared: Predictor) -> Predictor:
        """With each site's departure from that model."""
        return Summed([shared, self.mixed.fit(self.rows, self.seed, shared, shares=False).curves])


def shared_rows(rows: Sample, column: int, seed: int) -> Sample:
    return rows.take(evenly(site_codes(rows.X, column), SHARED_ROWS, np.random.default_rng(seed)))
