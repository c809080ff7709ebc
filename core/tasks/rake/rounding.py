"""What the digits of published figures say of how exact they are."""

from collections.abc import Sequence
from decimal import Decimal

COARSEST = 0.01
"""Of the total. Shares such as 0.3 and 0.7 are taken to be right to a whole percent."""


def half_step(figures: Sequence[float]) -> float:
    """The most by which rounding moved each figure: half of the last digit that any of them uses."""
    digits = [Decimal(f"{figure:.12g}").normalize() for figure in figures if figure]
    step = 10.0 ** min((int(each.as_tuple().exponent) for each in digits), default=0)
    if step == 1 and not any(figure % 5 for figure in figures):
        step = 5  # As many statistics offices round counts.
    total = sum(figures)
    return min(step, COARSEST * max(total, 1)) / 2


def is_total(figure: float, parts: Sequence[float]) -> bool:
    """Whether the figure is the sum of two or more parts, to within their rounding."""
    return len(parts) > 1 and abs(figure - sum(parts)) <= half_step(parts) * (len(parts) + 1)
