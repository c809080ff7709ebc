"""Relative uLSIF: Yamada, Suzuki, Kanamori, Hachiya and Sugiyama, NIPS 2011."""

from typing import Annotated

from pydantic import Field

from steelyard.core.weights.kernel.least_squares import LeastSquaresEstimator


class RuLSIF(LeastSquaresEstimator, name="rulsif"):
    """uLSIF for the relative ratio r / (alpha r + 1 - alpha), which is bounded and so easier to estimate."""

    alpha: Annotated[float, Field(ge=0, lt=1, description="The target's share of the reference density.")] = (
        0.1
    )

    def target_share(self) -> float:
        return self.alpha

    def ratio_kind(self) -> str:
        return "relative_density_ratio" if self.alpha else "density_ratio"
