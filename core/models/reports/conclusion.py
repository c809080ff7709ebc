"""A job's findings as one headline and one next step."""

from dataclasses import replace
from typing import Any, TypeVar, cast

from steelyard.core.models.reports import Conclusion, TrainReport, WeightsReport
from steelyard.core.models.reports.trust import outside_in, with_trust
from steelyard.core.models.reports.verdicts import (
    Verdict,
    is_raked_to_totals,
    of_job,
    of_shift,
    of_suggested,
    of_transfer,
)
from steelyard.core.wording import counted, in_words

Concluded = TypeVar("Concluded", bound=WeightsReport)
USE_IT = "Score the target's rows with this model."
CHECK_MAPPING = "Check the suggested mapping, and train again with the part of it that is right."
LABEL_SOME = (
    "Label some target rows, chosen at random, and train again. That shows how good the model is there."
)


def concluded(kind: str, report: Concluded) -> Concluded:
    """With `trust` and `conclusion`. They follow from the other sections, so older reports gain them too."""
    if kind in ("weights", "train", "suggest"):
        with_trust(report)["conclusion"] = cast(Conclusion, dict(vars(conclusion(kind, report))))
    return report


def conclusion(kind: str, report: Any) -> Verdict:
    match kind:
        case "weights":
            verdict = of_shift(report)
            return replace(verdict, next_step=_after_weighing(report, verdict))
        case "train":
            verdict = _of_training(report)
            is_waiting = report.get("suggested_mapping") and verdict.next_step != USE_IT
            return replace(verdict, next_step=CHECK_MAPPING) if is_waiting else verdict
        case "suggest":
            return of_suggested(report["suggested"])
        case _:
            return of_job(kind, report)


def _of_training(report: TrainReport) -> Verdict:
    """A doubt joins the headline, and decides the next step."""
    verdict = _with_sources(report, replace(of_transfer(report), next_step=_after_training(report)))
    verdict = _with_comparison(report, verdict)
    if (doubt := _doubt(report)) is None:
        return verdict
    is_untested = verdict.tone == "plain" or report.get("transfer", {}).get("verdict") == "unknown"
    return Verdict(
        "bad" if verdict.tone == "bad" or (is_untested and doubt.tone == "bad") else "unsure",
        f"{verdict.headline}, {'but' if verdict.tone in ('good', 'plain') else 'and'} {doubt.headline}",
        f"{verdict.detail} {doubt.detail}".strip(),
        doubt.next_step,
    )


def _with_comparison(report: TrainReport, verdict: Verdict) -> Verdict:
    """After more labels, the question is whether the model is better, and no longer what the source adds."""
    if (found := report.get("comparison")) is None:
        return verdict
    detail = f"{found['sentence']} {verdict.headline}. {verdict.detail}"
    match found["verdict"]:
        case "better":
            return Verdict("good", "This model is better than the earlier one", detail, USE_IT)
        case "worse":
            return Verdict(
                "bad", "This model is worse than the earlier one", detail, "Keep the earlier model."
            )
        case "no_clear_difference":
            return Verdict("plain", "No clear difference from the earlier model", detail, verdict.next_step)
        case _:
            return replace(verdict, detail=f"{verdict.detail} {found['sentence']}")


def _with_sources(report: TrainReport, verdict: Verdict) -> Verdict:
    sources = report["transfer"]["sources"] if "transfer" in report else []
    dropped = [str(one["name"]) for one in sources if not one["used"]]
    if not dropped:
        return verdict
    if len(dropped) == len(sources):
        which = "is" if len(sources) == 1 else f"all {len(sources)} are"
        return replace(verdict, headline=f"{verdict.headline} and {which} left out")
    headline = f"{verdict.headline}, with {len(dropped)} of its {len(sources)} tables left out"
    return replace(verdict, headline=headline, detail=f"{verdict.detail} Left out: {in_words(dropped)}.")


def _doubt(report: TrainReport) -> Verdict | None:
    """The gravest. Its headline is a clause."""
    if (shift := report.get("shift")) and shift["verdict"] == "no_overlap" and not _follows_a_move(report):
        step = "Label more target rows, chosen at random, or add source rows that are like the target's."
        return Verdict("bad", "most of the target is unlike the source", f"{outside_in(shift)}.", step)
    if (judged := with_trust(report).get("trust")) and judged["verdict"] == "do_not_trust":
        step = "Train with auto, which does not lean on these weights."
        return Verdict("bad", "its weights cannot be trusted", " ".join(judged["reasons"]), step)
    if _is_no_better_than_guessing(report):
        step = "Label more rows, or add columns that say more of the label, before you rely on this model."
        return Verdict("unsure", "the model is not shown to beat a guess", "", step)
    return None


def _follows_a_move(report: TrainReport) -> bool:
    """Such a model is made for a target that lies elsewhere, and the verdict says so."""
    tried = report["transfer"]["candidates"] if "transfer" in report else []
    return any(one["name"] == "recentred" and one["share"] > 0.5 for one in tried)


def _is_no_better_than_guessing(report: TrainReport) -> bool:
    """A forecast cannot know its rows' average, and a balanced model gives up right answers on purpose."""
    is_balanced = "transfer" in report and report["transfer"]["metric"] == "balanced_accuracy"
    if "baseline" not in report or "backtest" in report or is_balanced:
        return False
    return all(
        one["model"] <= one["guess"] + 1e-9 if name == "accuracy" else one["model"] >= one["guess"]
        for name, one in report["baseline"]["metrics"].items()
        if one["model"] is not None and one["guess"] is not None
    )


def _after_training(report: TrainReport) -> str:
    if (transfer := report.get("transfer")) is None:
        return "Train with auto, or evaluate this model on labelled target rows that it has not seen."
    if "backtest" in report:
        return f"{USE_IT} Train again as newer labels arrive."
    if transfer["verdict"] == "unknown":
        return LABEL_SOME.replace("some", "more") if report["target_labels"] else LABEL_SOME
    if transfer["verdict"] == "hurts":
        return "Check that the label and the columns mean the same in both tables."
    more = transfer.get("more_labels")
    if more and more <= report["target"]["rows"] - report["target_labels"] and "sites" not in report:
        return f"Label about {counted(more, 'more target row')}, and train again."
    return USE_IT


def _after_weighing(report: WeightsReport, verdict: Verdict) -> str:
    if report["shift"]["verdict"] == "too_little_data":
        return "Gather more rows, and weigh again."
    if verdict.tone == "bad":
        return "Add source rows that are like the target's, or narrow the target to what the source covers."
    if verdict.tone == "unsure":
        return "Work out your results with the weights and without, and report both."
    if report["shift"]["verdict"] == "no_shift" and not is_raked_to_totals(report):
        return "Use the source's rows as they are."
    return "Use these weights in every mean, share or model of the source's rows."
