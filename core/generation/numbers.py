"""Numeric columns: each one's distribution in the target, and a Gaussian of their normal scores."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from steelyard.core.arrays import Floats, Ints
from steelyard.core.transfer.shares import as_shares, source_trust

KNOTS = 2000
FEW_VALUES = 20
"""A column with no more values than this is a scale or a code, with nothing in between."""
JITTER = 1e-6


@dataclass(frozen=True)
class Marginal:
    knots: Floats
    """Equally likely values, in order. Each occurs in the data, so bounds, units and steps all hold."""
    source_share: float

    @classmethod
    def fit(cls, source: Floats, target: Floats, strength: float | None) -> Self:
        """Mix the two domains' values, of which at least one must have some that are not NaN."""
        source, target = source[~np.isnan(source)], target[~np.isnan(target)]
        share = 0.0
        if len(source):
            # The outer edges give values beyond the source's range bins of their own.
            edges = np.unique(
                [*np.quantile(source, np.linspace(0, 1, 7)), np.nextafter(source.max(), np.inf)]
            )
            prior, counts = (
                np.bincount(edges.searchsorted(values, "right"), minlength=len(edges) + 1).astype(float)
                for values in (source, target)
            )
            share = source_trust(as_shares(prior), counts, strength).item()
        seen = np.unique(np.concatenate([source, target]))
        from_source = round(share * KNOTS)
        knots = [
            np.quantile(
                values,
                (np.arange(count) + 0.5) / count,
                method="hazen" if len(seen) > FEW_VALUES else "inverted_cdf",
            )
            for values, count in ((source, from_source), (target, KNOTS - from_source))
            if count
        ]
        nearest = ((seen[1:] + seen[:-1]) / 2).searchsorted(np.sort(np.concatenate(knots)))
        return cls(seen[nearest], share)

    def values(self, levels: Floats) -> Floats:
        """The quantile function."""
        values: Floats = self.knots[np.minimum((levels * KNOTS).astype(int), KNOTS - 1)]
        return values

    def bins(self, values: Floats) -> Ints:
        """A coarse code for each value, for categories to depend on."""
        edges = np.unique(self.knots)
        if len(edges) > FEW_VALUES:
            edges = np.unique(self.values(np.array([0.25, 0.5, 0.75])))
        return edges.searchsorted(values)


def normal_scores(values: Floats, reference: Floats, rng: np.random.Generator) -> Floats:
    """Where `values` stand in the sorted `reference`, as a standard normal; ties are spread at random."""
    rank = rng.uniform(reference.searchsorted(values, "left"), reference.searchsorted(values, "right"))
    edge = 0.25 / max(len(values), 1)
    scores: Floats = ndtri(np.clip(rank / len(reference), edge, 1 - edge))
    return scores


@dataclass(frozen=True)
class Gaussian:
    """Fitted on the source, it is the conjugate prior of the target's."""

    mean: Floats
    covariance: Floats

    def adapted(self, rows: Floats, mean_rows: float, covariance_rows: float) -> "Gaussian":
        """The normal-inverse-Wishart update, with this mean and covariance worth so many `rows`."""
        count = len(rows)
        if not count:
            return self
        centre = rows.mean(axis=0)
        gap = centre - self.mean
        scatter = (rows - centre).T @ (rows - centre)
        scatter += mean_rows * count / (mean_rows + count) * np.outer(gap, gap)
        return Gaussian(
            self.mean + gap * count / (mean_rows + count),
            (covariance_rows * self.covariance + scatter) / (covariance_rows + count),
        )

    @property
    def spread(self) -> Floats:
        spread: Floats = np.sqrt(self.covariance.diagonal() + JITTER)
        return spread

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        factor = np.linalg.cholesky(self.covariance + JITTER * np.eye(len(self.mean)))
        return self.mean + rng.standard_normal((count, len(self.mean))) @ factor.T


def class_gaussians(rows: Floats, y: Ints, n_classes: int, shrinkage: float) -> list[Gaussian]:
    """Each class's Gaussian. A class with few rows, or none, borrows the covariance within all classes."""
    members = [rows[y == k] for k in range(n_classes)]
    residuals = np.vstack([member - member.mean(axis=0) for member in members if len(member)])
    pooled = Gaussian(rows.mean(axis=0), residuals.T @ residuals / len(rows))
    fitted = [pooled.adapted(member, 0, rows.shape[1]) for member in members]
    keep = 1 - shrinkage * (1 - np.eye(rows.shape[1]))
    return [Gaussian(gaussian.mean, gaussian.covariance * keep) for gaussian in fitted]
