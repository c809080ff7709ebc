"""A mixed model: one function for all sites, and for each site a Gaussian process that departs from it.

Both are linear in the same terms. The variances are learnt from all the sites together by MacKay's (1992)
fixed point, so a site with few labels departs only as the others show that sites do. For classes each pass
is also a Newton step.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg, special
from scipy.linalg import lapack

from steelyard.core.arrays import Floats, Ints
from steelyard.core.auto.site_curves import SiteCurves
from steelyard.core.auto.sites.terms import SiteBasis
from steelyard.core.features.encoders.sites import site_codes
from steelyard.core.learners.base import Predictor, class_totals
from steelyard.core.sample import Sample

SHARED, OWN = np.array([1, 1, 0.3, 0.3]), np.array([0.1, 0.02, 0.01, 0.02])  # first guesses, for each `Form`
USUAL_REACH, USUAL_NOISE = 15, 15  # terms and rows that it takes to show a site further off, or noisier
BLOCK_ROWS, SITE_ROWS = 20_000, 5000  # that are fitted at once, and that one site is fitted on
FEWEST_FOR_CURVES = 3  # with fewer labels a site gets a level alone, since its factors would spell out a row


@dataclass(frozen=True)
class Variances:
    shared: Floats
    own: Floats
    """Of a site's departure. Both have one for each group of terms."""
    noise: float

    @classmethod
    def guess(cls, terms: SiteBasis, rows: Sample) -> Self:
        unit = 1.0 if rows.n_classes else float(rows.y.var()) or 1.0
        shared, own = (unit * terms.shares * sizes[terms.forms] for sizes in (SHARED, OWN))
        return cls(shared, 3 * own, 1.0) if rows.n_classes else cls(shared, own, 0.3 * unit)

    def times(self, factor: float) -> "Variances":
        return Variances(self.shared * factor, self.own * factor, self.noise * factor)


@dataclass(frozen=True)
class Mixed:
    terms: SiteBasis
    variances: Variances
    sites: int
    """One more than the highest code."""

    def learnt(self, rows: Sample, passes: int, start: Predictor | None = None) -> Self:
        """With the variances that these rows show."""
        panel, guess = _Panel(self, rows, _start_scores(start, rows)), Variances.guess(self.terms, rows)
        for _ in range(passes):
            panel.learn(panel.step(with_shared=True), guess)
        return replace(self, variances=panel.variances)

    def alone(self) -> Self:
        """For sites that borrow no function from one another."""
        own = self.variances.own + self.variances.shared
        return replace(self, variances=replace(self.variances, own=own))

    def fit(
        self, rows: Sample, seed: int, start: Predictor | None = None, *, shares: bool = True
    ) -> "Fitted":
        """Scores to add to `start`'s. Without `shares` there is no shared function, only the departures."""
        column, rng = self.terms.basis.width - 1, np.random.default_rng(seed)
        sites = site_codes(rows.X, column)
        some = evenly(sites, BLOCK_ROWS, rng)
        outputs, base = _outputs(rows), _start_scores(None, rows)[0]
        own, doubt = np.zeros((self.sites, len(self.terms.groups), outputs)), np.zeros(self.sites)
        shared, passes = np.zeros(own.shape[1:]), 3 if rows.n_classes else 2
        blocks = [some] if len(some) == len(rows) else [some] * shares + _blocks(sites, rng)
        for block in blocks:
            part = rows.take(block)
            scores = _start_scores(start, part) if start else np.tile(base, (len(part), 1))
            panel = _Panel(self, part, scores, shared)
            # Sites so large that they do not fit in one block need no second look at their scale.
            for _ in range(passes - (len(blocks) > 1)):
                panel.step(with_shared=shares and block is some)
            shared, own[panel.codes], doubt[panel.codes] = panel.shared, panel.own, panel.doubt
        own[0] = 0
        coef = self.terms.change @ (shared + own)
        coef[:, 0] += 0 if start else base
        return Fitted(SiteCurves(self.terms.basis, coef, rows.n_classes), own, doubt)


class Fitted(NamedTuple):
    curves: SiteCurves
    departures: Floats
    """Sites by terms by outputs."""
    doubt: Floats
    """The variance that each site's departure still has."""


def evenly(sites: Ints, total: int, rng: np.random.Generator) -> Ints:
    """About `total` rows at most. The largest sites are thinned first, and each keeps one."""
    if len(sites) <= total:
        return np.arange(len(sites))
    sizes = np.sort(np.unique(sites, return_counts=True)[1])
    most = ((total - (sizes.cumsum() - sizes)) / np.arange(len(sizes), 0, -1)).max()
    return np.flatnonzero(_places(sites, rng) < max(most, 1))


def _places(sites: Ints, rng: np.random.Generator) -> Ints:
    """Each row's, in a random order of its site's rows."""
    order = rng.permutation(len(sites))
    order = order[np.argsort(sites[order], kind="stable")]
    places = np.empty(len(sites), np.intp)
    places[order] = np.arange(len(sites)) - sites[order].searchsorted(sites[order])
    return places


def _blocks(sites: Ints, rng: np.random.Generator) -> list[Ints]:
    """Of whole sites."""
    rows = np.flatnonzero(_places(sites, rng) < SITE_ROWS)
    rows = rows[np.argsort(sites[rows], kind="stable")]
    return np.split(rows, np.unique(sites[rows].searchsorted(sites[rows][::BLOCK_ROWS]))[1:])


def _outputs(rows: Sample) -> int:
    return rows.n_classes if rows.n_classes > 2 else 1


def _start_scores(start: Predictor | None, rows: Sample) -> Floats:
    """Rows by outputs. With no model to start from, those of the mean label."""
    if start:
        scores = start.scores(rows.X).reshape(len(rows), -1)
    else:
        usual = (
            np.log(class_totals(rows) + 0.5) if rows.n_classes else np.average(rows.y, weights=rows.weight)
        )
        scores = np.tile(usual, (len(rows), 1))
    if rows.n_classes:
        scores = special.log_softmax(scores, axis=1).clip(min=-12)
    return scores[:, 1:] - scores[:, :1] if rows.n_classes == 2 else scores.astype(np.float64)


class _Tally(NamedTuple):
    """For each term, its factors' squares and how many of them the labels have determined."""

    squares: Floats
    determined: Floats


class _Panel:
    """Some sites' rows, and the fit to them so far."""

    def __init__(self, model: Mixed, rows: Sample, start: Floats, shared: Floats | None = None) -> None:
        self.terms, self.variances = model.terms, model.variances
        sites = site_codes(rows.X, model.terms.basis.width - 1)
        order = np.argsort(sites, kind="stable")
        self.rows, self.start, self.values = rows.take(order), start[order], model.terms.rows(rows.X[order])
        self.codes, self.site, self.sizes = np.unique(sites[order], return_inverse=True, return_counts=True)
        self.own = np.zeros((len(self.codes), self.values.shape[1], start.shape[1]))
        self.shared = np.zeros(self.own.shape[1:]) if shared is None else shared.copy()
        self.scores, self.doubt = self.start + self.values @ self.shared, np.zeros(len(self.codes))
        self.reach, self.noise = np.ones((2, len(self.codes)))
        """Each site's factors on the variances."""

    def step(self, with_shared: bool) -> tuple[_Tally, _Tally, float]:
        """One pass. It tallies the shared factors and the sites', and estimates the noise."""
        prior, of_shared = self.variances.own[self.terms.groups], self.variances.shared[self.terms.groups]
        priors = self.reach[:, None] * prior
        priors[self.sizes < FEWEST_FOR_CURVES, 1:] = 0
        known, shared_known = np.zeros(priors.shape), np.zeros(len(prior))
        for output in range(self.own.shape[2]):
            goal, weight = self._goal(output)
            if not with_shared:
                goal -= self.values @ self.shared[:, output]
            white, left, starts = self._whitened(goal, weight, priors)
            if with_shared:
                # Scaled by the prior, so that variances far apart do not spoil the inverse.
                root = np.sqrt(of_shared)
                spread = linalg.inv(root[:, None] * (white.T @ white) * root + np.eye(len(root)))
                self.shared[:, output] = root * (spread @ (root * (left @ white)))
                left = left - white @ self.shared[:, output]
                shared_known += 1 - spread.diagonal()
            self.own[..., output] = priors * np.add.reduceat(white * left[:, None], starts)
            known += priors * np.add.reduceat(np.square(white), starts)
            factors = (self.own[..., output] + self.shared[:, output])[self.site]
            self.scores[:, output] = self.start[:, output] + np.einsum("nt,nt->n", self.values, factors)
        self.doubt = (priors * (self.own.shape[2] - known)) @ self.terms.products.diagonal()
        # The shared function takes up one site's worth of what the departures seem to determine.
        known *= 1 - with_shared / max(len(self.codes), 2)
        squares = np.square(self.own).sum(axis=2)
        own = _Tally((squares / self.reach[:, None]).sum(axis=0), known.sum(axis=0))
        self.reach = (squares @ (1 / prior) + USUAL_REACH) / (known.sum(axis=1) + USUAL_REACH)
        noise = self._renew_noise(known.sum(axis=1), shared_known.sum())
        return _Tally(np.square(self.shared).sum(axis=1), shared_known), own, noise

    def learn(self, found: tuple[_Tally, _Tally, float], guess: Variances) -> None:
        """Each group's variance leans on that of its form, as if on `lean` more factors."""

        def renewed(tally: _Tally, guessed: Floats, belief: float, lean: float) -> Floats:
            squares, determined = (np.bincount(self.terms.groups, each) for each in tally)
            forms = self.terms.forms
            usual = (np.bincount(forms, squares / guessed) + belief) / (
                np.bincount(forms, determined) + belief
            )
            variances: Floats = (squares + lean * guessed * usual[forms]) / (determined + lean)
            return variances

        # Labels with hardly any noise would else keep the guess alive in the variances.
        belief = min(1.0, found[2] / guess.noise)
        shared, own = (
            renewed(found[0], guess.shared, 0.1 * belief, 0.2),
            renewed(found[1], guess.own, belief, 1),
        )
        self.variances = Variances(shared, own, max(found[2], 1e-7 * guess.noise))

    def _goal(self, output: int) -> tuple[Floats, Floats]:
        """What the terms are to fit, and each row's precision."""
        rows, scores = self.rows, self.scores
        if not rows.n_classes:
            return rows.y - self.start[:, 0], rows.weight / (self.variances.noise * self.noise[self.site])
        is_pair = rows.n_classes == 2
        chance = special.expit(scores[:, 0]) if is_pair else special.softmax(scores, axis=1)[:, output]
        miss = (rows.y == output + is_pair) - chance
        # A step toward a surprising label is kept short.
        curvature = np.maximum(chance * (1 - chance), np.abs(miss) / 8 + 1e-6)
        return (scores - self.start)[:, output] + miss / curvature, rows.weight * curvature

    def _whitened(self, goal: Floats, weight: Floats, priors: Floats) -> tuple[Floats, Floats, Ints]:
        """The terms and the goal, with what a site's rows have in common divided out; and each site's start.

        A site with more rows than there are terms is first summed up in that many.
        """
        both, parts = np.column_stack([self.values, goal]) * np.sqrt(weight)[:, None], []
        for own, prior in zip(np.split(both, self.sizes.cumsum()[:-1]), priors, strict=True):
            rows = _summed_up(own) if len(own) > own.shape[1] else own
            scaled = rows[:, :-1] * np.sqrt(prior)
            covariance = scaled @ scaled.T
            covariance.flat[:: len(rows) + 1] += 1
            parts.append(lapack.dtrtrs(lapack.dpotrf(covariance, lower=1)[0], rows, lower=1)[0])
        white = np.concatenate(parts)
        return white[:, :-1], white[:, -1], np.cumsum([0, *map(len, parts[:-1])])

    def _renew_noise(self, known: Floats, shared_known: float) -> float:
        if self.rows.n_classes:
            return 1.0
        squares = np.bincount(self.site, self.rows.weight * (self.rows.y - self.scores[:, 0]) ** 2)
        free = np.maximum(self.sizes - known, 1e-3) * max(1 - shared_known / len(self.rows), 1e-3)
        usual = float((squares / self.noise).sum() / free.sum()) or self.variances.noise
        self.noise = (squares / usual + USUAL_NOISE) / (free + USUAL_NOISE)
        return usual


def _summed_up(rows: Floats) -> Floats:
    """As many rows as columns, with the same sums of products."""
    products = rows.T @ rows
    products.flat[:: len(products) + 1] *= 1 + 1e-10
    products.flat[:: len(products) + 1] += 1e-12
    root: Floats = lapack.dpotrf(products)[0]
    return root
