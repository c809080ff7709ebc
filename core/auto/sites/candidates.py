"""The candidates for the sites that have labels, and those for all other sites."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from steelyard.core.arrays import Floats, Matrix
from steelyard.core.auto.candidates.candidate import Candidate, Cost
from steelyard.core.auto.site_curves import SiteAs, SiteCurves
from steelyard.core.auto.sites.mixed import Fitted
from steelyard.core.auto.sites.pool import TYPICAL_ROWS, Pool, balanced, shared_rows
from steelyard.core.auto.source.additive import Exponential
from steelyard.core.learners.base import Predictor
from steelyard.core.learners.blend import Blend
from steelyard.core.learners.forest import Forest
from steelyard.core.learners.gbm import Gbm, StartedTrees
from steelyard.core.learners.level import Summed
from steelyard.core.sample import Sample

FOREST_TREES, FOREST_ROWS = 30, 5000


def fitted_curves(pool: Pool) -> Fitted:
    return pool.mixed.fit(pool.rows, pool.seed)


def _curves(pool: Pool) -> Predictor:
    return pool.once(fitted_curves).curves


def _of_logarithms(fit: Callable[[Pool], Predictor], pool: Pool) -> Predictor:
    """For causes that multiply. The mean of the logarithms falls short of the logarithm of the mean."""
    logs = pool.once(Pool.logarithms)
    model = Exponential(fit(logs), 0, 1, logs.rows.y.max())
    rows = pool.rows.at_most(5 * TYPICAL_ROWS, np.random.default_rng(pool.seed))
    factor = rows.weight @ (rows.y + pool.offset) / (rows.weight @ model.predict(rows.X))
    return replace(model, offset=pool.offset, factor=float(factor))


def levels(pool: Pool) -> tuple[SiteCurves, SiteAs]:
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


def _boosted(pool: Pool, start: Predictor) -> Predictor:
    """Trees that read the site's level, so that sites of one level can share what no curve shows."""
    as_level, rows = pool.once(levels)[1], shared_rows(pool.rows, pool.column, pool.seed)
    usual = pool.source.families["boosted"].learner
    assert isinstance(usual, Gbm)
    grown = replace(usual, start=_Given(start.scores(rows.X))).fit(as_level.sample(rows))
    assert isinstance(grown, StartedTrees)
    return Summed([start, as_level.wrap(grown.trees)])


def _boosted_curves(pool: Pool) -> Predictor:
    return _boosted(pool, _curves(pool))


def _boosted_levels(pool: Pool) -> Predictor:
    return _boosted(pool, pool.once(levels)[0])


def _without_sites(pool: Pool) -> Sample:
    rows = balanced(shared_rows(pool.rows, pool.column, pool.seed), pool.column)
    return SiteAs.nothing(pool.column).sample(rows)


def _refitted(name: str, pool: Pool) -> Predictor:
    """One of the source's models, on the rows that this fit may see."""
    if pool.is_whole:
        return pool.source.members[name]
    family = pool.source.families[name]
    # Any guide is the linear model.
    view = replace(family.view, guides=[pool.once(_FAMILIES["linear"]) for _ in family.view.guides])
    return view.wrap(family.learner.fit(view.sample(pool.once(_without_sites))))


_FAMILIES = {name: partial(_refitted, name) for name in ("linear", "boosted", "additive")}
"""The kernel's cannot be refitted, and the curves have its part."""


def _source(names: list[str], pool: Pool) -> Predictor:
    names = [name for name in names if name in pool.source.members]
    members = [SiteAs.nothing(pool.column).wrap(pool.once(_FAMILIES[name])) for name in names]
    return Blend(members, np.array([pool.source.shares[name] + 0.01 for name in names]))


def _flat(pool: Pool) -> Predictor:
    """A new site often lies beyond the others in some column, where trees do not run away as lines do."""
    rows = pool.once(_without_sites).at_most(FOREST_ROWS, np.random.default_rng(pool.seed))
    trees = Gbm(60, 4, 0.08, 0.3, pool.seed) if rows.n_classes else Forest(FOREST_TREES, 10, pool.seed)
    return SiteAs.nothing(pool.column).wrap(trees.fit(rows))


def alone(pool: Pool) -> Predictor:
    return pool.mixed.alone().fit(pool.rows, pool.seed, shares=False).curves


def _adapted(shared: Callable[[Pool], Predictor], pool: Pool) -> Predictor:
    return pool.adapted(shared(pool))


def _is_table(pool: Pool) -> bool:
    return not sparse.issparse(pool.rows.X)


def _has_logarithms(pool: Pool) -> bool:
    return pool.of_logarithms is not None


def _candidate(
    name: str, fit: Callable[[Pool], Predictor], cost: Cost, suits: Callable[[Pool], bool] = bool
) -> Candidate[Pool]:
    prior = 0.02 if fit is alone else 1
    return Candidate(name, lambda pool, seed: pool.once(fit), prior, cost, suits, fit is not alone)


def _family(name: str) -> Candidate[Pool]:
    return _candidate(
        f"source_{name}", partial(_source, [name]), Cost.FREE, lambda pool: name in pool.source.members
    )


_CURVES = [
    _candidate("site_curves", _curves, Cost.FREE, _is_table),
    _candidate("site_log_curves", partial(_of_logarithms, _curves), Cost.LIGHT, _has_logarithms),
]
FOR_KNOWN_SITES = [
    *_CURVES,
    _candidate("site_alone", alone, Cost.FREE),
    _candidate("site_adapted_source", partial(_adapted, partial(_source, [*_FAMILIES])), Cost.FREE),
    _candidate("site_boosted", _boosted_curves, Cost.MIDDLING, _is_table),
    _candidate(
        "site_log_boosted",
        partial(_of_logarithms, partial(_adapted, _boosted_levels)),
        Cost.HEAVY,
        _has_logarithms,
    ),
]
FOR_NEW_SITES = [
    *_CURVES,
    *map(_family, _FAMILIES),
    _candidate("source_trees", _flat, Cost.LIGHT, _is_table),
    _candidate("site_boosted", _boosted_levels, Cost.MIDDLING, _is_table),
]
