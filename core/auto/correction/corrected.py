"""A model corrected by Gaussian processes, as it is stored and served."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from steelyard.core.arrays import Floats, Matrix
from steelyard.core.auto.blend import mix
from steelyard.core.auto.source.spaces import Partition, Space, similarity
from steelyard.core.auto.source.spread import Spread
from steelyard.core.learners.base import Predictor
from steelyard.core.learners.blend import Blend
from steelyard.core.storable import identity, storable

LARGEST_LATENT = 30
SUREST = 0.998  # beyond this a model's certainty is not believed, so that a few labels can overrule it


@storable("kernel_term")
@dataclass(frozen=True)
class KernelTerm:
    space: Space
    smooth: bool
    anchors: Floats
    dual: Floats
    """Anchors by (processes x outputs)."""
    holds_rows: bool = True
    """In the models of the first two releases, the anchors are the labelled rows."""


class _SpaceTerms:
    """The sum of the terms that share a space."""

    def __init__(self, terms: list[KernelTerm]) -> None:
        self._space, self._kernels = terms[0].space, list[KernelTerm]()
        for term in sorted(terms, key=lambda term: term.smooth):
            last = self._kernels[-1] if self._kernels else None
            if last and last.smooth == term.smooth and np.array_equal(last.anchors, term.anchors):
                self._kernels[-1] = replace(last, dual=last.dual + term.dual)
            else:
                self._kernels.append(term)

    def apply(self, X: Matrix) -> Floats:
        placed = self._space.place(X)
        total: Floats = np.sum(
            [similarity(placed, k.anchors, k.smooth) @ k.dual for k in self._kernels], axis=0
        )
        return total


@storable("leaf_term")
@dataclass(frozen=True)
class LeafTerm:
    partition: Partition
    values: Floats
    """Nodes by outputs."""

    def apply(self, X: Matrix) -> Floats:
        total: Floats = self.values[self.partition.leaves(X)].sum(axis=0)
        return total


@storable("correction")
@dataclass(frozen=True)
class Correction:
    n_classes: int
    member_shares: Floats
    coef: Floats
    """Processes by outputs by the features of `score_features`."""
    terms: list[KernelTerm | LeafTerm]
    process_shares: Floats
    """The corrector sums its processes into one, but a stored model may have several."""
    spread: Spread | None = None
    """A factor on the terms."""
    reach: float | Floats = np.inf
    """The most that members were seen to depart from their blend. No label has vouched for more."""

    def apply(self, X: Matrix, outputs: Floats) -> Floats:
        """The corrected output, given that of each member."""
        features = score_features(outputs, self.member_shares, self.n_classes)
        features[..., 2:] = features[..., 2:].clip(-self.reach, self.reach)
        latent = np.einsum("nkf,hkf->hnk", features, self.coef)
        size = self.spread.at(features[:, :1, 1]) if self.spread else 1
        for term in self._merged:
            latent += (size * term.apply(X)).reshape(-1, *self.coef.shape[:2]).swapaxes(0, 1)
        return mix(self.process_shares, from_latent(latent, self.n_classes))

    @cached_property
    def _merged(self) -> list["_SpaceTerms | LeafTerm"]:
        """Sparse rows have one space for every kernel, and placing them in it is most of the work."""
        by_space: dict[Hashable, list[KernelTerm]] = {}
        for term in self.terms:
            if isinstance(term, KernelTerm):
                by_space.setdefault(identity(term.space), []).append(term)
        return [
            *map(_SpaceTerms, by_space.values()),
            *(one for one in self.terms if isinstance(one, LeafTerm)),
        ]


@storable("corrected")
@dataclass(frozen=True)
class Corrected(Predictor):
    members: list[Predictor]
    correction: Correction

    def predict(self, X: Matrix) -> Floats:
        return self.correction.apply(X, outputs_of(self.members, X, self.correction.n_classes))


def members_of(model: Predictor) -> tuple[list[Predictor], Floats]:
    """With their shares, which a correction may change."""
    return (
        (list(model.predictors), np.asarray(model.shares))
        if isinstance(model, Blend)
        else ([model], np.ones(1))
    )


def outputs_of(members: list[Predictor], X: Matrix, n_classes: int) -> Floats:
    """Members by rows, then by classes. There may be no members."""
    shape = (len(members), X.shape[0], n_classes) if n_classes else (len(members), X.shape[0])
    return np.array([member.predict(X) for member in members], np.float64).reshape(shape)


def score_features(outputs: Floats, shares: Floats, n_classes: int) -> Floats:
    """Rows by outputs by: 1, the blend's score, and each member's departure from that."""
    score = to_latent(mix(shares, outputs), n_classes)
    return np.stack([np.ones_like(score), score, *(to_latent(outputs, n_classes) - score)], axis=-1)


def modelled(columns: Floats, n_classes: int) -> Floats:
    """Of two classes only the second needs a process."""
    return columns[..., 1:] if n_classes == 2 else columns


def believed_chances(n_classes: int) -> tuple[float, float]:
    """The least and the most."""
    return (1 - SUREST) * 2 / n_classes, SUREST


def to_latent(output: Floats, n_classes: int) -> Floats:
    if not n_classes:
        return output[..., None]
    chance = modelled(output, n_classes).clip(*believed_chances(n_classes))
    odds: Floats = np.log(chance / (1 - chance))
    return odds


def from_latent(latent: Floats, n_classes: int) -> Floats:
    if not n_classes:
        return latent[..., 0]
    chance: Floats = 1 / (1 + np.exp(-latent.clip(-LARGEST_LATENT, LARGEST_LATENT)))
    if n_classes == 2:
        return np.concatenate([1 - chance, chance], axis=-1)
    chance /= chance.sum(axis=-1, keepdims=True)
    return chance
