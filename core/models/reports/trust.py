"""Whether a job's weights can be trusted, and why not. The limits are rules of thumb."""

from typing import NamedTuple, TypeVar

from steelyard.core.models.reports import ShiftReport, WeightsReport
from steelyard.core.wording import in_words, percent

# Where weights begin to need care, and where they stop deserving trust.
SOME_UNCOVERED, MUCH_UNCOVERED = 0.05, 0.25
SMALL_SHARE, TINY_SHARE = 0.2, 0.05
FEW_ROWS, TOO_FEW_ROWS, PLENTY_OF_ROWS = 100, 30, 1000
SMALL_GAP, LARGE_GAP = 0.05, 0.15

TOO_LITTLE_DATA = "No shift can be measured until both have more rows, so nothing was corrected."
UNCORRECTED = "The target differs, and these weights correct nothing"

Judged = TypeVar("Judged", bound=WeightsReport)


class Doubt(NamedTuple):
    reason: str
    is_grave: bool = False


def with_trust(report: Judged) -> Judged:
    """With `trust`, if it has weights that were meant to close the gaps of a measured shift.

    The verdict follows from the other sections alone, so this also completes an earlier release's report.
    """
    if "trust" in report or "shift" not in report:
        return report
    if weighs_for_shift(report) or has_equal_weights(report):
        doubts = _doubts(report)
        is_grave = any(doubt.is_grave for doubt in doubts)
        report["trust"] = {
            "verdict": "do_not_trust" if is_grave else "take_care" if doubts else "trust",
            "reasons": [doubt.reason for doubt in doubts],
        }
    return report


def weighs_for_shift(report: WeightsReport) -> bool:
    """Other weights, such as boosting's, say how well a row's label fits, and are not meant to close gaps."""
    return "weights" in report and report["weights"]["kind"].endswith(("ratio", "selection_probability"))


def has_equal_weights(report: WeightsReport) -> bool:
    return "weights" in report and report["weights"]["kind"] == "uniform"


def largest_gaps(shift: ShiftReport) -> tuple[float, float]:
    """Before and after weighting."""
    gaps = shift["columns"]
    return max((g["before"] or 0 for g in gaps), default=0), max((g["after"] or 0 for g in gaps), default=0)


def outside_in(shift: ShiftReport) -> str:
    together = "the combination of " if shift.get("outside_in_combination") else ""
    where = f", in {together}{in_words(columns)}" if (columns := shift.get("responsible_columns")) else ""
    return f"The source has no rows like most of the target's{where}"


def no_overlap(shift: ShiftReport) -> str:
    return f"{outside_in(shift)}, and no weights can mend that."


def uncompared(shift: ShiftReport) -> str:
    names = shift.get("not_compared")
    return f"The tables may still differ in {in_words(names)}, which could not be compared." if names else ""


def _doubts(report: WeightsReport) -> list[Doubt]:
    shift, doubts = report["shift"], []
    if shift["verdict"] == "no_shift" and (left_out := uncompared(shift)):
        doubts.append(Doubt(left_out))
    if shift["verdict"] == "too_little_data":
        return [Doubt(TOO_LITTLE_DATA)]
    if shift["verdict"] == "no_overlap":
        return [Doubt(no_overlap(shift), is_grave=True)]
    if has_equal_weights(report):
        return [Doubt(f"{UNCORRECTED}.")] if shift["verdict"] == "correctable" else doubts
    if (uncovered := shift.get("outside_support") or 0) >= SOME_UNCOVERED:
        lack = f"The source has no rows like {percent(uncovered)} of the target"
        doubts.append(Doubt(f"{lack}, so the weights miss that part.", uncovered >= MUCH_UNCOVERED))
    size, share = shift["effective_sample_size"], shift["effective_sample_share"]
    if share < SMALL_SHARE or (size < FEW_ROWS and share < 0.5):
        noisy = "A small part of the rows carries most of the weight, so results will be noisy."
        doubts.append(Doubt(noisy, size < TOO_FEW_ROWS or (share < TINY_SHARE and size < PLENTY_OF_ROWS)))
    before, after = largest_gaps(shift)
    if _misses_margins(report):
        doubts.append(Doubt("Some margins are not met."))
    elif shift["verdict"] == "correctable" and after > min(before / 2, LARGE_GAP):
        left = "A clear gap remains." if after > SMALL_GAP else "The gaps were small, and hardly shrank."
        doubts.append(Doubt(left))
    return doubts


def _misses_margins(report: WeightsReport) -> bool:
    """A margin is met once a tenth of its miss is left, or no more than rounding."""
    figures = ((one["wanted"], one["before"], one["after"]) for one in report.get("margins", []))
    rounding = report.get("details", {}).get("rounding", 0)
    return any(warning["code"] == "margins_not_met" for warning in report["warnings"]) or any(
        abs(after - wanted) > abs(before - wanted) / 10 + 1e-4 * abs(wanted or 1) + rounding
        for wanted, before, after in figures
        if wanted is not None and before is not None and after is not None
    )
