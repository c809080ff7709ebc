"""Short hashes of the rows that a model was trained on, by which `evaluate` knows them again."""

from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
import scipy
from numpy.typing import NDArray

from steelyard.core.arrays import Floats, Matrix
from steelyard.core.features.layout import Layout
from steelyard.core.features.text.embedding import first_embedded, has_embeddings
from steelyard.core.independence import row_hashes
from steelyard.core.storable import storable

Prints: TypeAlias = NDArray[np.uint32]

MAX_KEPT = 250_000
BY_CHANCE = 1e-3


def fingerprints(X: Matrix, y: Floats, layout: Layout) -> Prints:
    """Without texts' embeddings, which only a sample may have had, and whose last bits depend on the CPU."""
    if has_embeddings(layout):
        X = X[:, : first_embedded(layout)]
    odd = np.uint64(0x9E3779B97F4A7C15)
    mixed = (row_hashes(X) + row_hashes(y.astype(np.float64)[:, None]) * odd) * odd
    return (mixed >> np.uint64(32)).astype(np.uint32)


@storable("trained_rows")
@dataclass(frozen=True)
class TrainedRows:
    prints: Prints
    twin_share: float
    """How often a new row can be expected to equal a trained one by chance."""

    @classmethod
    def of(cls, source: Prints, target: Prints) -> Self:
        kept = np.concatenate([target, source])[:MAX_KEPT]
        prints, inverse, counts = np.unique(kept, return_inverse=True, return_counts=True)
        has_twin = counts[inverse] > 1
        sides = [side.mean() for side in np.split(has_twin, [len(target)]) if len(side)]
        return cls(prints, float(max(*sides, 1 / len(kept))))

    def among(self, prints: Prints) -> NDArray[np.bool_]:
        """Which rows were trained on; none, if no more of them match than chance would make."""
        found = np.isin(prints, self.prints)
        by_chance = scipy.stats.binom.sf(found.sum() - 1, len(found), min(1.0, 1.5 * self.twin_share))
        return found & bool(by_chance < BY_CHANCE)
