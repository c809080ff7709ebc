"""One model for many sites: a blend for the sites that have labels, and another for all the rest."""

from dataclasses import replace

import numpy as np

from steelyard.core import progress
from steelyard.core.arrays import Floats, Ints
from steelyard.core.auto.blend import fit_shares, mix
from steelyard.core.auto.candidates.candidate import Candidate
from steelyard.core.auto.clock import Clock
from steelyard.core.auto.runner import Runner, outputs_and_priors
from steelyard.core.auto.site_curves import BySite, SiteAs
from steelyard.core.auto.sites.ahead import horizon_of, learn_sites_ahead
from steelyard.core.auto.sites.candidates import FOR_KNOWN_SITES, FOR_NEW_SITES, fitted_curves
from steelyard.core.auto.sites.mixed import evenly
from steelyard.core.auto.sites.pool import Pool, balanced, shared_rows
from steelyard.core.auto.sites.verdict import sites_report, with_new_sites
from steelyard.core.auto.source.fitted import as_models_read, fit_source
from steelyard.core.features.encoders.sites import site_codes
from steelyard.core.learners.base import Predictor
from steelyard.core.sample import pool as pool_samples
from steelyard.core.selection.folds import Fold, out_of_fold
from steelyard.core.selection.held_out import HeldOut
from steelyard.core.selection.intervals import effective_rows
from steelyard.core.selection.metrics import MetricName, row_losses, squared_loss
from steelyard.core.selection.schemes import SiteFolds, UnitFolds
from steelyard.core.transfer.base import Outcome, Problem, SiteFindings
from steelyard.core.transfer.report import CandidateScore

FOLDS, BLEND_FOLDS = 4, 5
ENOUGH_JUDGES, JUDGES_PER_SITE = 3000, 10  # further folds are not fitted once so many rows have been held out
NEW_SITE_ROWS, ENOUGH_NEW_SITES = 6000, 80  # to judge the blend for new sites on
LIKE, COMPARED_SITES = 3, 5000


def learn_sites(problem: Problem, metric: MetricName, clock: Clock, seed: int) -> Outcome | None:
    """None if no site has two labels, and so none can judge its own fit."""
    assert problem.sites
    rng, column = np.random.default_rng(seed), problem.layout.dense_width - 1
    pooled = pool_samples([as_models_read(side, None, "mse") for side in (problem.source, problem.target)])
    places = np.flatnonzero(pooled.weight)
    rows = as_models_read(pooled.take(places) if len(places) < len(pooled) else pooled, None, metric)
    sites = site_codes(rows.X, column)
    if not (folds := SiteFolds(column).folds(rows, FOLDS, rng)):
        return None
    with progress.span(0, 0.3):
        blind = SiteAs.nothing(column).sample(balanced(shared_rows(rows, column, seed), column))
        nobody = blind.take(slice(0))
        alone = Problem(
            blind, nobody, nobody.X, 0 * blind.y.astype(int), [0], problem.classes, problem.layout
        )
        models = fit_source(alone, metric, clock, seed, rng).part(np.ones(len(blind), bool))[1]
    progress.report(0.3, "Learning how the sites differ")
    pool = Pool.of(rows, models, problem, seed)
    with progress.span(0.35, 0.5):
        others = _new_site_folds(pool, sites, rng)
        new = _Blended(pool, others, FOR_NEW_SITES, metric, clock, are_new=True) if others else None
    found = SiteFindings(likeness(pool), new.held_out(places) if new else None)
    if horizon := horizon_of(problem, metric, seed):
        with progress.span(0.5, 1):
            ahead = learn_sites_ahead(horizon, pool, metric, clock)
        assert ahead.transfer
        return replace(
            ahead, transfer=with_new_sites(ahead.transfer, problem, metric, found.as_new), sites=found
        )

    with progress.span(0.5, 0.85):
        enough = max(ENOUGH_JUDGES, JUDGES_PER_SITE * problem.sites.labelled)
        folds = folds[: np.searchsorted(np.cumsum([len(own) for _, own in folds]), enough) + 1]
        known = _Blended(pool, folds, FOR_KNOWN_SITES, metric, clock, are_new=False)
    progress.report(0.85, "Fitting the chosen models")
    adapted, described = known.serve()
    own = next(entry.held_out for entry in known.runner.entries if not entry.uses_source)
    held = replace(known.held_out(places), target_outputs=own)
    transfer = sites_report(problem, metric, held, found.as_new, described)
    predictor = BySite(column, adapted, new.serve()[0] if new else adapted)
    return Outcome(predictor, held_out=held, transfer=transfer, sites=found)


def _new_site_folds(pool: Pool, sites: Ints, rng: np.random.Generator) -> list[Fold]:
    """Whole sites are held out. Rows of no site always stay, since they may be most of the labels."""
    some = evenly(sites, NEW_SITE_ROWS, rng)
    named = some[sites[some] > 0]
    folds = UnitFolds().folds(replace(pool.rows.take(named), groups=sites[named]), FOLDS, rng)
    counts = np.cumsum([len(np.unique(sites[named[own]])) for _, own in folds])
    folds = folds[: np.searchsorted(counts, ENOUGH_NEW_SITES) + 1]
    return [(np.setdiff1d(some, named[own]), named[own]) for _, own in folds]


class _Blended:
    def __init__(
        self,
        pool: Pool,
        folds: list[Fold],
        candidates: list[Candidate[Pool]],
        metric: MetricName,
        clock: Clock,
        *,
        are_new: bool,
    ) -> None:
        """Shares are chosen so that small sites count too. For sites that `are_new`, each is one unit."""
        seen = [(fold, pool.of_rows(pool.rows.take(fold[0]))) for fold in folds]
        by_site = balanced(pool.rows, pool.column)
        self.runner = runner = Runner(pool, by_site if are_new else pool.rows, seen, metric, clock, pool.seed)
        runner.run(candidates)
        self.judges = runner.judges.with_weight(by_site.weight[runner.judged])
        self.outputs, self.priors = outputs_and_priors(runner.finishers)

    def serve(self) -> tuple[Predictor, list[CandidateScore]]:
        return self.runner.serve(self.runner.finishers, self._shares(np.arange(len(self.judges))))

    def held_out(self, places: Ints) -> HeldOut:
        """Under shares that were fitted without the row."""
        runner, outputs = self.runner, self.outputs
        folds = UnitFolds().folds(self.judges, BLEND_FOLDS, np.random.default_rng(runner.seed))
        blend = out_of_fold(folds, lambda kept, own: mix(self._shares(kept), outputs[:, own]), self._usual)
        held = HeldOut.of("both", places[runner.judged], runner.judges, blend)
        return replace(held, speaks_for_target=True)

    @property
    def _usual(self) -> Floats:
        return mix(self.priors / self.priors.sum(), self.outputs)

    def _shares(self, rows: Ints) -> Floats:
        """Where one odd site makes most of the loss, its few rows are all the evidence that there is."""
        judges = self.judges.take(rows)
        losses = judges.weight * row_losses(squared_loss(judges), judges.y, self._usual[rows])
        evidence = effective_rows(losses / losses.max()) if losses.any() else np.inf
        return fit_shares(self.outputs[:, rows], self.priors, judges, self.runner.loss, evidence)


def likeness(pool: Pool) -> list[list[int]]:
    """For each site, those whose functions are expected to lie closest, allowing for how little is known."""
    _, departures, doubt = pool.once(fitted_curves)
    values, directions = np.linalg.eigh(pool.mixed.terms.products)
    placed = (departures.swapaxes(1, 2) @ (directions * values.clip(min=0) ** 0.5)).reshape(len(doubt), -1)
    labels = np.bincount(site_codes(pool.rows.X, pool.column))
    others = np.argsort(-labels[1:], kind="stable")[: min(COMPARED_SITES, np.count_nonzero(labels[1:]))] + 1
    theirs, found = placed[others], list[list[int]]()
    far = np.square(theirs).sum(axis=1) + doubt[others]
    for site, own in enumerate(placed):
        closest = others[np.argsort(far - 2 * theirs @ own, kind="stable")[: LIKE + 1]]
        found.append(closest[closest != site][:LIKE].tolist())
    return found
