"""The shape of a report's `shift`."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from steelyard.core.wording import Figure

ShiftVerdict = Literal["no_shift", "correctable", "no_overlap", "too_little_data"]


class ColumnGap(TypedDict):
    name: str
    before: Figure
    after: Figure


class ShiftTests(TypedDict):
    """What is found before any weights are fitted."""

    domain_auc: Figure
    responsible_columns: NotRequired[list[str]]
    mmd: NotRequired[dict[str, Figure]]
    kl_divergence: NotRequired[dict[str, float]]
    outside_support: NotRequired[Figure]
    outside_in_combination: NotRequired[bool]
    not_compared: NotRequired[list[str]]


class ShiftReport(ShiftTests):
    verdict: ShiftVerdict
    effective_sample_size: float
    effective_sample_share: float
    design_effect: NotRequired[Figure]
    columns: list[ColumnGap]
