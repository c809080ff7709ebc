"""Each of a report's findings in plain words. `conclusion` makes one headline of them."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal

from steelyard.core.models.reports import (
    DriftReport,
    GenerateReport,
    Measured,
    ShiftReport,
    Suggested,
    TrainReport,
    WeightsReport,
    trust,
)
from steelyard.core.transfer.report import HEADLINES
from steelyard.core.wording import METRIC_WORDS, apart, counted, in_words, percent

Tone = Literal["good", "bad", "unsure", "plain"]


@dataclass(frozen=True)
class Verdict:
    tone: Tone
    headline: str
    detail: str = ""
    next_step: str = ""


def of_job(kind: str, report: Any) -> Verdict:
    """For a job that judges nothing."""
    match kind:
        case "predict":
            detail = "There is one prediction for each row, in the rows' order."
            return Verdict("plain", f"{counted(report['details']['rows'], 'row')} scored", detail)
        case "generate":
            return _generated(report)
        case "style":
            return _painted(report["details"])
        case _:
            return Verdict("plain", "A Markov logic network was learnt for the target", report["summary"])


def of_difference(metric: str, difference: Measured) -> str:
    """How a model fares against another, by one of an evaluation's differences."""
    low, high = difference["interval"] or (None, None)
    if low is None or high is None or low <= 0 <= high:
        return "no clear difference"
    return "better" if (low > 0) == METRIC_WORDS[metric].higher_is_better else "worse"


def of_drift(report: DriftReport) -> Verdict:
    rows = counted(report["rows"], "row")
    if moved := in_words([column["name"] for column in report["columns"] if column["shifted"]]):
        headline = f"Judged on {rows}, there is a shift from the model's target, in {moved}"
        parted = [f". {in_words(pair)} no longer go together as they did" for pair in report["pairs"][:1]]
        return Verdict("unsure", "".join([headline, *parted]))
    return Verdict("good", f"No shift from the model's target shows in {rows}")


def of_clauses(clauses: list[dict[str, Any]]) -> str:
    kept = [clause for clause in clauses if clause["status"] == "kept"]
    origins = Counter(clause["origin"] for clause in kept)
    offered = sum(clause["origin"] == "source" for clause in clauses)
    revised = sum(clause["origin"] == "source" and bool(clause["edits"]) for clause in kept)
    parts = [f"{origins['unit']} for the predicates' base rates"]
    if origins["declarations"]:
        parts.append(f"{origins['declarations']} from the declarations")
    if offered:
        parts.append(f"{origins['source']} of the source's {offered} ({revised} revised)")
    found = origins["pathfinding"] + origins["search"]
    start = "The model" if offered else "Learnt from scratch, the model"
    return f"{start} has {len(kept)} clauses: {', '.join(parts)}, and {found} found in the target data."


def of_transfer(report: TrainReport) -> Verdict:
    if (transfer := report.get("transfer")) is None:
        detail = f"The method {report['method']} does not test whether the source helps."
        return Verdict("plain", f"A model of {report['label']} was trained", detail)
    headline = HEADLINES[verdict := transfer["verdict"]]
    tone: Tone = "good" if verdict == "helps" else "bad" if verdict == "hurts" else "unsure"
    rest = transfer["sentence"].removeprefix(f"{headline}: ")
    return Verdict(tone, headline, rest[:1].upper() + rest[1:])


def of_shift(report: WeightsReport) -> Verdict:
    shift, are_equal = report["shift"], trust.has_equal_weights(report)
    judged = trust.with_trust(report).get("trust")  # The command may be asking an older service.
    left_out = trust.uncompared(shift)
    match shift["verdict"]:
        case "too_little_data":
            return Verdict("unsure", "There are too few rows to compare", trust.TOO_LITTLE_DATA)
        case "no_overlap":
            if "weights" not in report:
                return Verdict("bad", "The target lies outside the source", f"{trust.outside_in(shift)}.")
            advice = " Do not rely on these weights: they correct nothing." if are_equal else ""
            return Verdict("bad", "The target lies outside the source", trust.no_overlap(shift) + advice)
        case "no_shift" if judged and is_raked_to_totals(report):
            found = "The source was near the margins already, but even small gaps can move a result."
        case "no_shift":
            asked = report.get("margins") or report.get("features", [])
            names = [each["name"] for each in asked if each["name"] not in shift.get("not_compared", [])]
            compared = in_words(list(dict.fromkeys(names))) or "the columns"
            found = (
                f"No shift was found in {compared}. That says nothing of how labels follow from the columns."
            )
            if left_out and (judged is None or judged["reasons"] == [left_out]):
                return Verdict("unsure", "Only some columns could be compared", f"{found} {left_out}")
            if judged is None or judged["verdict"] == "trust":
                return Verdict("good", "The target looks like the source", found)
        case "correctable":
            if are_equal:
                return Verdict("unsure", trust.UNCORRECTED, f"It differs {_where(shift)}.")
            if judged is None:
                return Verdict("plain", "The target differs from the source", f"It differs {_where(shift)}.")
            found = f"The target differs from the source {_where(shift)}. {left_out}".strip()
    detail = " ".join([*judged["reasons"], found, _effect(shift)])
    if judged["verdict"] == "do_not_trust":
        return Verdict("bad", "Do not trust these weights", detail)
    if judged["verdict"] == "take_care":
        return Verdict("unsure", "Use these weights with care", detail)
    done = "meet the margins" if "margins" in report else "close most of the gap"
    limit = "No weights can correct a difference that the columns do not show."
    return Verdict("good", f"The weights {done}, and can be trusted", f"{detail} {limit}")


def is_raked_to_totals(report: WeightsReport) -> bool:
    """Totals have no sampling error, so they are worth meeting even where chance explains the gaps."""
    return "margins" in report and report["target"]["dataset"] is None


def _where(shift: ShiftReport) -> str:
    responsible = shift.get("responsible_columns", [])
    charted = [gap["name"] for gap in shift["columns"] if gap["name"] in responsible]
    columns = in_words(list(dict.fromkeys([*charted, *responsible])))
    return f"most in {columns}" if columns else "in its columns taken together, though no one stands out"


def _effect(shift: ShiftReport) -> str:
    before, after = trust.largest_gaps(shift)
    size = f"{shift['effective_sample_size']:,.0f} rows ({percent(shift['effective_sample_share'])})"
    gaps = f"takes the largest gap from {before:.2f} to {after:.2f}, and " if shift["columns"] else ""
    return f"Weighting {gaps}leaves an effective sample of {size}."


def of_suggested(counts: Suggested) -> Verdict:
    step = "Fill in their labels, and train again with them."
    unlabelled = counted(counts["unlabelled_rows"], "unlabelled row")
    detail = f"They were drawn at random from the target's {unlabelled}, spread over the model's scores."
    return Verdict("plain", f"{counted(counts['rows'], 'row')} to label next", detail, step)


def _generated(report: GenerateReport) -> Verdict:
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
        first, last = apart([losses[0], losses[-1]])
        detail += f" In {counted(len(losses), 'step')} the loss went from {first} to {last}."
    return Verdict("plain", "The target was repainted in the source's style", detail)
