"""`Features`: a matrix that knows its columns and its rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from steelyard.core.arrays import Floats, Ints, Matrix, as_matrix, like
from steelyard.core.features.layout import Layout
from steelyard.core.tables.names import require_names


@dataclass(frozen=True)
class Features:
    X: Matrix
    layout: Layout
    weight: Floats | None = None
    """Prior weights. None stands for equal ones."""
    units: Ints | None = None
    """Rows with one code are one piece of evidence, in source and target alike. None: each row is its own."""
    are_named: bool = True
    """False for a bare array, whose columns can only be matched by position."""

    @classmethod
    def of(cls, X: Any, name: str, *, beside: "Features | None" = None, min_rows: int = 1) -> "Features":
        """A user's array or frame, checked. One that is `beside` another gets that one's columns."""
        if isinstance(X, Features):
            return X
        if beside is None:
            matrix, names = as_matrix(X, name, min_rows=min_rows), frame_names(X)
            return cls(matrix, Layout.of_array(matrix, names), are_named=names is not None)
        matrix = matched_matrix(X, name, beside.names, beside.layout.width, min_rows)
        return cls(like(matrix, beside.X), beside.layout, are_named=beside.are_named)

    def __len__(self) -> int:
        return int(self.X.shape[0])

    @property
    def names(self) -> list[str] | None:
        return self.layout.names if self.are_named else None

    def take(self, rows: NDArray[Any] | slice) -> Self:
        weight, units = (None if each is None else each[rows] for each in (self.weight, self.units))
        return replace(self, X=self.X[rows], weight=weight, units=units)  # type: ignore[arg-type]


def frame_names(X: Any) -> list[str] | None:
    names = list(getattr(X, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def matched_matrix(X: Any, name: str, names: list[str] | None, width: int, min_rows: int = 1) -> Matrix:
    """`X` as a matrix. Where it and the source both have names, its columns are picked by them."""
    if names is not None and (own := frame_names(X)) is not None:
        X = X[list(require_names(names, own, name).values())]
    return as_matrix(X, name, width=width, min_rows=min_rows)


def remember_names(estimator: Any, source: Features) -> None:
    """As in scikit-learn, `feature_names_in_` exists only after a fit on a frame."""
    vars(estimator).pop("feature_names_in_", None)
    if source.names is not None:
        estimator.feature_names_in_ = np.array(source.names, object)


def known_names(estimator: Any) -> list[str] | None:
    return list(getattr(estimator, "feature_names_in_", ())) or None
