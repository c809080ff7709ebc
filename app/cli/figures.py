"""Scores, comparisons, drift and outcomes, as the commands print them."""

from collections.abc import Mapping
from typing import Any

from steelyard.app.cli.terminal import COLOURS, say, show_notices, show_table, show_verdicts
from steelyard.core.models.reports.verdicts import of_difference, of_drift
from steelyard.core.wording import METRIC_WORDS, apart, change, counted, estimated, interval, number, percent

Figures = Mapping[str, Any]

NOT_SHOWN = ("mse",)
"""RMSE says the same in the label's own units."""
MOST_COLUMNS, MOST_CONFUSIONS, MOST_ESTIMATES = 10, 16, 20


def show_report(kind: str, report: dict[str, Any], names: Mapping[str, str]) -> None:
    show_verdicts(kind, report, names)
    if (added := report.get("target", {}).get("added")) and "target_labels" in report:
        changed = f", and changed {counted(added['changed_labels'], 'label')}" * bool(added["changed_labels"])
        say(f"Added {counted(added['labels'], 'label')} and {counted(added['rows'], 'row')}{changed}.")
        say()
    if kind == "train" and (estimates := report.get("estimates")):
        _show_estimates(estimates[1::2] if len(report["classes"]) == 2 else estimates)
    if kind != "weights":
        return
    if outcomes := report.get("outcomes"):
        rows = [[o["name"], *estimated([o["before"], o["after"]], o["interval"])] for o in outcomes]
        show_table([["Outcome", "Before", "Weighted", "95% interval"], *rows])
        say()
    if effect := report.get("weights", {}).get("design_effect"):
        worth = f"{report['weights']['effective_sample_size']:,.0f}"
        say(f"The design effect is {effect:.2f}: the weighted rows are worth {worth} of equal weight.")
        say()


def _show_estimates(estimates: list[Figures]) -> None:
    rows = [["Rows of", "Mean of", "Rows", "Labels", "Estimate", "95% interval"]]
    for one in estimates[:MOST_ESTIMATES]:
        where = [f"{name}={_class(value, '(empty)')}" for name, value in (one["segment"] or {}).items()]
        counts = f"{one['rows']:,}", f"{one['labels']:,}"
        rows.append(
            [*(where or ["the target"]), one["name"], *counts, *estimated([one["value"]], one["interval"])]
        )
    show_table(rows)
    if estimates[MOST_ESTIMATES:]:
        say(f"The report has {counted(len(estimates) - MOST_ESTIMATES, 'more estimate')}.")
    say()


def show_evaluation(scores: Mapping[str, Any]) -> None:
    show_notices("Warning", scores["warnings"], {})
    say(f"On {counted(scores['rows'], 'labelled row')}:")
    if "difference" in scores:
        _show_comparison(scores["metrics"], scores["difference"])
    else:
        show_metrics(scores["metrics"])
        _show_decisions(scores)
        if "baseline" in scores:
            say()
            say(scores["baseline"]["sentence"])
    if segments := scores.get("segments"):
        say()
        _show_segments(segments, [name for name in scores["metrics"] if name not in NOT_SHOWN])


def _show_segments(segments: list[Figures], names: list[str]) -> None:
    rows = [[*segments[0]["segment"], "Rows", *(METRIC_WORDS[name].title for name in names)]]
    for one in segments:
        figures = [number(one["metrics"].get(name, {}).get("value")) for name in names]
        rows.append(
            [*(_class(value, "(empty)") for value in one["segment"].values()), f"{one['rows']:,}", *figures]
        )
    show_table(rows)


def _show_decisions(scores: Figures) -> None:
    if 0 < len(cells := scores.get("confusion", [])) <= MOST_CONFUSIONS:
        say()
        rows = [[_class(cell["actual"]), _class(cell["predicted"]), f"{cell['rows']:,}"] for cell in cells]
        show_table([["Actual", "Predicted", "Rows"], *rows])
    if classes := scores.get("per_class"):
        say()
        rows = [[_class(one["class"]), number(one["precision"]), number(one["recall"])] for one in classes]
        show_table([["Class", "Precision", "Recall"], *rows])


def _class(value: object, gap: str = "(another)") -> str:
    return gap if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def show_metrics(metrics: Figures) -> None:
    rows = [
        [METRIC_WORDS[name].title, number(one["value"]), interval(one["interval"])]
        for name, one in metrics.items()
        if name not in NOT_SHOWN
    ]
    show_table([["Metric", "Value", "95% interval"], *rows])


def _show_comparison(metrics: Figures, differences: Figures) -> None:
    rows = [["Metric", "This", "Other", "Difference", "95% interval", "Verdict"]]
    for name, difference in differences.items():
        own, gap = metrics[name]["value"], difference["value"]
        if name in NOT_SHOWN or own is None or gap is None:
            continue
        words, other = METRIC_WORDS[name], own - gap
        share = f" ({change(gap / other)})" if other > 0 and not words.higher_is_better else ""
        figures = [*apart([own, other]), number(gap) + share, interval(difference["interval"])]
        rows.append([words.title, *figures, of_difference(name, difference)])
    show_table(rows)


def show_drift(found: Any) -> None:
    show_notices("Warning", found["warnings"], {})
    verdict = of_drift(found)
    say(f"{verdict.headline}.", bold=True, fg=COLOURS[verdict.tone])
    if "expected" in found:
        say(found["expected"]["sentence"])
    if moved := [[one["name"], percent(one["gap"])] for one in found["columns"] if one["shifted"]]:
        show_table([["Column", "Gap"], *moved[:MOST_COLUMNS]])


def show_predicate_scores(scores: Figures) -> None:
    keys = ("atoms", "true_atoms", "average_precision", "conditional_log_likelihood")
    rows = [[name, *(number(one[key]) for key in keys)] for name, one in scores.items()]
    show_table([["Predicate", *(key.replace("_", " ").capitalize() for key in keys)], *rows])
