"""What a report comes to, in plain words. The page and the command line both lead with this."""

from dataclasses import dataclass
from typing import Any, Literal

from steelyard.app.pages.wording import counted, listed, number, percent

Tone = Literal["good", "bad", "unsure", "plain"]
Report = dict[str, Any]

TRANSFER: dict[str, tuple[Tone, str]] = {
    "helps": ("good", "The source helps"),
    "hurts": ("bad", "The source hurts"),
    "no_clear_difference": ("unsure", "The source makes no clear difference"),
    "unknown": ("unsure", "Whether the source helps is unknown"),
}


@dataclass(frozen=True)
class Verdict:
    tone: Tone
    headline: str
    detail: str


def verdicts(kind: str, report: Report) -> list[Verdict]:
    """The main one first."""
    match kind:
        case "weights":
            return [_shift(report)]
        case "train":
            return [_transfer(report), _shift(report)]
        case "generate":
            return [_generated(report)]
        case "style":
            return [_painted(report["details"])]
        case _:
            return [Verdict("plain", "A Markov logic network was learnt for the target", report["summary"])]


def _transfer(report: Report) -> Verdict:
    if (transfer := report.get("transfer")) is None:
        detail = (
            f"{report['method']} does not test whether the source helps. To find out, train with auto, or "
            "evaluate this model on labelled target rows that it has not seen."
        )
        return Verdict("plain", f"A model of {report['label']} was trained", detail)
    tone, headline = TRANSFER[transfer["verdict"]]
    rest = transfer["sentence"].removeprefix(f"{headline}: ")
    return Verdict(tone, headline, rest[:1].upper() + rest[1:])


def _shift(report: Report) -> Verdict:
    shift = report["shift"]
    columns = listed(shift.get("responsible_columns", []))
    uniform = " The weights are no correction." if report.get("weights", {}).get("kind") == "uniform" else ""
    match shift["verdict"]:
        case "no_shift":
            detail = "No shift was found in the columns. That says nothing of how labels follow from them."
            return Verdict("good", "The target looks like the source", detail)
        case "too_little_data":
            detail = f"No shift can be measured until both have more rows.{uniform}"
            return Verdict("unsure", "There are too few rows to compare", detail)
        case "no_overlap":
            where = f", in {columns}" if columns else ""
            detail = f"The source has no rows like most of the target's{where}, and no weights can mend that."
            return Verdict("bad", "The target lies outside the source", detail)
    where = f"It differs most in {columns}." if columns else "No one column stands out, but together they do."
    if "weights" not in report or not shift["columns"]:
        return Verdict("plain", "The target differs from the source", where)
    before, after = (max(gap[when] for gap in shift["columns"]) for when in ("before", "after"))
    detail = (
        f"{where} Weighting takes the largest gap from {before:.2f} to {after:.2f}, at the price of "
        f"an effective sample of {shift['effective_sample_size']:,.0f} rows, "
        f"{percent(shift['effective_sample_share'])} of the source."
    )
    if after <= before / 2:
        return Verdict("good", "The target differs, and the weights close most of the gap", detail)
    return Verdict("plain", "The target differs from the source", detail)


def _generated(report: Report) -> Verdict:
    detail = (
        f"They come from a model of the source, adapted to the target's rows, {report['target_labels']:,} of "
        "them labelled. They hold no new facts, so test a model on real rows only."
    )
    rows = report["params"].get("rows")
    return Verdict("plain", f"{counted(rows, 'labelled row') if rows else 'Labelled rows'} generated", detail)


def _painted(details: dict[str, Any]) -> Verdict:
    losses = [loss for loss in details["loss"]["total"] if loss is not None]
    detail = f"It is {details['width']} by {details['height']} pixels, painted with {details['backbone']}."
    if losses:
        steps = counted(len(losses), "step")
        detail += f" In {steps} the loss went from {number(losses[0])} to {number(losses[-1])}."
    return Verdict("plain", "The target was repainted in the source's style", detail)
