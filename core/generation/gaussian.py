"""A Gaussian fitted on the source, used as the conjugate prior of the target's."""

from dataclasses import dataclass

import numpy as np

from steelyard.core.arrays import Floats, Ints

JITTER = 1e-6


@dataclass(frozen=True)
class Gaussian:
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
