"""What every weight estimator shares: checking and scaling, flattening, clipping and prior weights."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar, Protocol, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy import sparse

from steelyard.core.arrays import Floats, Matrix, as_row_values, dense
from steelyard.core.diagnostics.domains import Domains, apply_scale
from steelyard.core.diagnostics.shift import Shift
from steelyard.core.diagnostics.support import count_rows, find_uncovered
from steelyard.core.errors import InputError, Notice
from steelyard.core.features.matrix import Features, matched_matrix, remember_names
from steelyard.core.independence import effective_size, first_copies
from steelyard.core.method import Method, Size
from steelyard.core.scaling import RobustScale
from steelyard.core.storable import storable
from steelyard.core.threads import threads_for

LOW_EFFECTIVE_SHARE = 0.05

Bandwidth = Annotated[
    float | None,
    Field(
        ge=1e-6,
        le=1e6,
        description="The kernel's width, in scaled units. Chosen on held-out rows if left out.",
    ),
]


class Ratio(Protocol):
    """A fitted weight function of scaled rows, as a `@storable` dataclass."""

    def __call__(self, X: Matrix, y: NDArray[Any] | None = None) -> Floats:
        """One value per row, finite and not negative. Only label-shift ratios read `y`."""


@storable("uniform_ratio")
@dataclass(frozen=True)
class UniformRatio(Ratio):
    def __call__(self, X: Matrix, y: NDArray[Any] | None = None) -> Floats:
        return np.ones(X.shape[0])


@dataclass(frozen=True)
class FittedRatio:
    ratio: Ratio
    details: dict[str, Any] = field(default_factory=dict)
    """JSON values for the report: chosen parameters, held-out figures."""
    values: Floats | None = None
    """The source rows' values, where they are not just `ratio` of those rows."""
    kind: str = "density_ratio"
    notices: list[Notice] = field(default_factory=list)


def no_shift_found(details: dict[str, Any] | None = None) -> FittedRatio:
    """The estimate for when no candidate beats equal weights on held-out rows."""
    return FittedRatio(UniformRatio(), {**(details or {}), "shrunk_to_uniform": True})


@storable("weight_scorer")
@dataclass(frozen=True)
class WeightScorer:
    ratio: Ratio
    scale: RobustScale | None
    width: int
    is_sparse: bool
    flatten: float
    cap: float
    divisor: float
    names: list[str] | None = None
    """Of the frame that was fitted on, by which another frame's columns are matched."""

    def score(self, X: Any, y: Any = None) -> Floats:
        """Weights for new rows with a prior weight of 1, on the scale of the fitted `weights_`."""
        matrix = matched_matrix(X, "X", self.names, self.width, min_rows=0)
        rows = apply_scale(sparse.csr_array(matrix) if self.is_sparse else dense(matrix), self.scale)
        labels = None if y is None else as_row_values(y, "y", matrix.shape[0])
        return self.adjust(self.ratio(rows, labels))

    def adjust(self, raw: Floats) -> Floats:
        weights: Floats = np.clip(raw**self.flatten, None, self.cap) / self.divisor
        return weights


class WeightEstimator(Method, ABC):
    kind = "weights"
    needs_labels: ClassVar[bool] = False
    meets_margins: ClassVar[bool] = False
    """Such a method has `fit_means`, and gets columns as they are, since scaling would move their means."""

    flatten: Annotated[
        float, Field(ge=0, le=1, description="Raise the ratio to this power: 0 gives equal weights.")
    ] = 1.0
    clip: Annotated[
        float | None, Field(gt=0, description="Cap the flattened ratio here, before rescaling to mean 1.")
    ] = None
    clip_quantile: Annotated[
        float | None, Field(gt=0, le=1, description="Cap the flattened ratio at this quantile of its values.")
    ] = None
    scale: Annotated[bool, Field(description="Scale dense columns, so that units do not matter.")] = True
    check_overlap: Annotated[
        bool, Field(description="Give equal weights when most of the target is outside the source's support.")
    ] = True

    @abstractmethod
    def estimate(self, domains: Domains, rng: np.random.Generator) -> FittedRatio:
        """The method itself, on scaled rows, at least two of each domain."""

    def estimate_after(self, shift: Shift, domains: Domains, rng: np.random.Generator) -> FittedRatio:
        """`estimate`, for a method that can save work by what the analysis of these rows has fitted."""
        return self.estimate(domains, rng)

    def fit(
        self,
        X_source: Any,
        X_target: Any,
        *,
        y_source: Any = None,
        sample_weight: Any = None,
        target_weight: Any = None,
        shift: Shift | None = None,
    ) -> Self:
        """Learn `weights_`: the ratio (`raw_weights_`) flattened, clipped, times the prior, at mean 1.

        `sample_weight` and `target_weight` are prior row weights: the ratio is that of the weighted samples.
        `shift` is what `diagnose` said of these rows, and takes the place of a quicker check of the overlap.
        """
        self.check_params()
        source = Features.of(X_source, "X_source")
        domains = Domains.check(source, X_target, sample_weight, target_weight)
        self.check_size(Size(domains.n, 0, domains.m, sparse=domains.is_sparse))
        if self.needs_labels:
            if y_source is None:
                raise InputError(f"{self.name} needs the source's labels.", code="label_needed")
            domains = replace(domains, labels=as_row_values(y_source, "y_source", domains.n))
        scale = domains.fit_scale() if self.scale and not self.meets_margins else None
        domains = domains.scaled(scale)

        with threads_for(domains.source, domains.target):
            estimate = self._screened_estimate(domains, shift)
            raw = (
                estimate.ratio(domains.source, domains.labels) if estimate.values is None else estimate.values
            )
        if not self.needs_labels:
            # Copies can differ by rounding, by their folds, or by a solver's arbitrary split between them.
            copies = first_copies(domains.source)
            raw = np.bincount(copies, raw)[copies] / np.bincount(copies)[copies]
        return self._keep(estimate, raw, source, domains, scale)

    def fit_means(self, X_source: Features, means: Floats, rounding: Floats | None = None) -> Self:
        """`fit`, for a population that is known only by its mean in each column, to within `rounding`."""
        raise InputError(f"{self.name} needs the target's rows, and cannot meet margins. Use rake.")

    def _keep(
        self,
        estimate: FittedRatio,
        raw: Floats,
        source: Features,
        domains: Domains,
        scale: RobustScale | None,
    ) -> Self:
        scorer = WeightScorer(
            estimate.ratio,
            scale,
            domains.width,
            domains.is_sparse,
            self.flatten,
            self._cap(raw),
            1.0,
            source.names,
        )
        weights = scorer.adjust(raw) * domains.source_weight
        if not weights.mean() > 1e-12:
            raise InputError(
                f"With these parameters {self.name} gives every source row a weight of 0. "
                "Leave them out, so that they are chosen from the data.",
                code="degenerate_weights",
            )
        self.n_features_in_ = domains.width
        remember_names(self, source)
        self.scorer_ = replace(scorer, divisor=float(weights.mean()))
        self.raw_weights_ = raw
        self.weights_ = weights / weights.mean()
        self.weights_kind_ = estimate.kind
        self.details_ = {**estimate.details, "effective_sample_size": effective_size(weights)}
        self.notices_ = [*estimate.notices, *_concentration_notices(weights)]
        return self

    def _screened_estimate(self, domains: Domains, shift: Shift | None) -> FittedRatio:
        """Equal weights where none can be estimated, and what the user should know of the overlap."""
        _, overlap_rng, rng = np.random.default_rng(self.seed).spawn(3)
        priors = domains.source_weight, domains.target_weight
        if shift:
            uncovered = shift.uncovered
        elif self.check_overlap and not count_rows(*priors).too_few:
            scale = domains.fit_scale() if self.meets_margins else None
            uncovered = find_uncovered(domains.scaled(scale), overlap_rng)
        else:
            uncovered = count_rows(*priors, at_least=2)
        notices = shift.notices if shift else uncovered.notices()
        if uncovered.too_few or (uncovered.is_most and self.check_overlap):
            return FittedRatio(UniformRatio(), kind="uniform", notices=notices)
        estimate = self.estimate_after(shift, domains, rng) if shift else self.estimate(domains, rng)
        if shift and shift.verdict == "correctable" and isinstance(estimate.ratio, UniformRatio):
            advice = "More rows may help." if self.name == "auto" else "Try the method `auto`."
            message = f"The domains differ, but {self.name} found no weights better than equal ones. {advice}"
            estimate = replace(estimate, kind="uniform", notices=[Notice("shift_not_corrected", message)])
        return replace(estimate, notices=[*notices, *estimate.notices])

    def _cap(self, raw: Floats) -> float:
        flattened = raw**self.flatten
        # A new row may lie where no source row does, and there the ratio is only extrapolated.
        caps = [float(flattened.max())]
        if self.clip is not None:
            caps.append(self.clip)
        if self.clip_quantile is not None:
            caps.append(float(np.quantile(flattened, self.clip_quantile)))
        return min(caps)


def _concentration_notices(weights: Floats) -> list[Notice]:
    size = effective_size(weights)
    if size >= LOW_EFFECTIVE_SHARE * len(weights):
        return []
    message = (
        f"The weights leave an effective sample of {size:.0f} of {len(weights)} source rows. "
        "flatten or clip trades some of the correction for less variance."
    )
    return [Notice("low_effective_sample", message)]
