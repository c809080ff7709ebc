"""The model that `auto` serves: the chosen candidates, with each shared member evaluated once."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from steelyard.core.arrays import Floats, Ints, Matrix
from steelyard.core.auto.blend import mix
from steelyard.core.auto.correction.corrected import Corrected, Correction, outputs_of
from steelyard.core.auto.fused import fuse
from steelyard.core.auto.source.views import scaled
from steelyard.core.compiled.program import Program
from steelyard.core.compiled.walks import is_worth_loading
from steelyard.core.learners.base import Predictor
from steelyard.core.learners.blend import Blend
from steelyard.core.scaling import RobustScale
from steelyard.core.storable import storable
from steelyard.core.threads import in_blocks

BLOCK_ROWS = 2048
WALKS_PER_ROW = 100
"""What a row costs the members, beside their own walks down trees."""
WIDEST_SPARSE = 8000
"""A program spends time on each zero of a sparse row, which the members skip."""


@storable("ensemble")
@dataclass(frozen=True)
class Ensemble(Predictor):
    n_classes: int
    members: list[Predictor]
    shares: Floats
    corrections: list[tuple[float, Ints, Correction]]
    """Each with its share, and the members that it reads."""

    @classmethod
    def of(cls, predictors: list[Predictor], shares: Floats, n_classes: int) -> "Ensemble":
        members: dict[int, Predictor] = {}
        totals: dict[int, float] = {}
        corrections = []

        def add(predictor: Predictor, share: float) -> None:
            if isinstance(predictor, Blend):
                for member, part in zip(predictor.predictors, predictor.shares, strict=True):
                    if part:
                        add(member, share * part / sum(predictor.shares))
            elif isinstance(predictor, Corrected):
                corrections.append(
                    (share, np.array([place(m) for m in predictor.members], int), predictor.correction)
                )
            else:
                place(predictor)
                totals[id(predictor)] = totals.get(id(predictor), 0) + share

        def place(member: Predictor) -> int:
            members[id(member)] = member
            return list(members).index(id(member))

        add(Blend(predictors, shares), 1.0)
        return cls(
            n_classes, list(members.values()), np.array([totals.get(m, 0.0) for m in members]), corrections
        )

    def predict(self, X: Matrix) -> Floats:
        return in_blocks(self._predict, X, BLOCK_ROWS)

    def _predict(self, X: Matrix) -> Floats:
        # In double precision throughout, as a `Program` is.
        X = X.astype(np.float64) if isinstance(X, np.ndarray) else X
        outputs = outputs_of(self.members, X, self.n_classes)
        corrected = (share * one.apply(X, outputs[read]) for share, read, one in self.corrections)
        return sum(corrected, mix(self.shares, outputs))

    def for_serving(self) -> Predictor:
        return self._fused

    @cached_property
    def _fused(self) -> Predictor:
        return _Fused(self)


class _Fused(Predictor):
    """The ensemble's answers, but for rounding, from one compiled call once that is worth loading."""

    def __init__(self, ensemble: Ensemble) -> None:
        self._ensemble = ensemble
        self._programs: dict[int, Program | None] = {}

    def predict(self, X: Matrix) -> Floats:
        own, (rows, width) = self._ensemble, X.shape
        if not (
            (isinstance(X, np.ndarray) or width <= WIDEST_SPARSE) and is_worth_loading(WALKS_PER_ROW * rows)
        ):
            return own.predict(X)
        if width not in self._programs:
            self._programs[width] = fuse(width, own.n_classes, own.members, own.shares, own.corrections)
        program = self._programs[width]
        if not program:
            return own.predict(X)
        output = program.run(X)
        return output if own.n_classes else output[:, 0]


@storable("scaled_input")
@dataclass(frozen=True)
class ScaledInput(Predictor):
    """A model of scaled dense rows or, without a `scale`, of rows as they come."""

    inner: Predictor
    scale: RobustScale | None

    def predict(self, X: Matrix) -> Floats:
        return in_blocks(lambda rows: self.inner.predict(scaled(rows, self.scale)), X, BLOCK_ROWS)

    def for_serving(self) -> Predictor:
        inner = self.inner.for_serving()
        return inner if self.scale is None else replace(self, inner=inner)
