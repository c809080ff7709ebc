"""What a report comes to, in plain words. The page and the command line both lead with this."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from steelyard.app.pages.wording import counted, listed, metric_title, number, percent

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
            return [_transfer(report), _shift(report)] if "shift" in report else [_transfer(report)]
        case "generate":
            return [_generated(report)]
        case "style":
            return [_painted(report["details"])]
        case _:
            return [Verdict("plain", "A Markov logic network was learnt for the target", report["summary"])]


def weighs_for_shift(report: Report) -> bool:
    """Other weights, such as boosting's, say how well a row's label fits, and are not meant to close gaps."""
    kind = report.get("weights", {}).get("kind", "")
    return bool(kind.endswith("ratio") or kind == "inverse_selection_probability")


def _transfer(report: Report) -> Verdict:
    if (transfer := report.get("transfer")) is None:
        detail = (
            f"The method {report['method']} does not test whether the source helps. To find out, train "
            "with auto, or evaluate this model on labelled target rows that it has not seen."
        )
        return Verdict("plain", f"A model of {report['label']} was trained", detail)
    tone, headline = TRANSFER[transfer["verdict"]]
    rest, metric = transfer["sentence"].removeprefix(f"{headline}: "), transfer["metric"]
    rest = re.sub(rf"\b{metric}\b", metric_title(metric), rest)
    return Verdict(tone, headline, rest[:1].upper() + rest[1:])


def _shift(report: Report) -> Verdict:
    shift = report["shift"]
    responsible = shift.get("responsible_columns", [])
    match shift["verdict"]:
        case "no_shift":
            detail = "No shift was found in the columns. That says nothing of how labels follow from them."
            return Verdict("good", "The target looks like the source", detail)
        case "too_little_data":
            detail = "No shift can be measured until both have more rows, so nothing was corrected."
            return Verdict("unsure", "There are too few rows to compare", detail)
        case "no_overlap":
            where = f", in {listed(responsible)}" if responsible else ""
            detail = f"The source has no rows like most of the target's{where}, and no weights can mend that."
            if report.get("weights", {}).get("kind") == "uniform":
                detail += " These weights correct nothing."
            return Verdict("bad", "The target lies outside the source", detail)
    differs = "The target differs from the source"
    # In the order of the report's charts.
    columns = listed([gap["name"] for gap in shift["columns"] if gap["name"] in responsible])
    where = f"most in {columns}" if columns else "in its columns taken together, though no one stands out"
    if not (weighs_for_shift(report) and shift["columns"]):
        return Verdict("plain", differs, f"It differs {where}.")
    before, after = (max(gap[when] for gap in shift["columns"]) for when in ("before", "after"))
    size = f"{shift['effective_sample_size']:,.0f} rows ({percent(shift['effective_sample_share'])})"
    effect = (
        f"Weighting takes the largest gap from {before:.2f} to {after:.2f}, "
        f"and leaves an effective sample of {size}."
    )
    if after <= before / 2:
        return Verdict("good", "The weights close most of the gap", f"{differs} {where}. {effect}")
    return Verdict("plain", differs, f"It differs {where}. {effect}")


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
