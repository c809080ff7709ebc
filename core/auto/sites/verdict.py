"""The verdict and the scores of a model of sites, from the held-out rows that can speak for the target."""

import numpy as np

from steelyard.core.arrays import Floats, Ints
from steelyard.core.auto.verdict.gain import judge, spoken, unknown
from steelyard.core.features.encoders.sites import site_codes
from steelyard.core.sample import Sample
from steelyard.core.selection.held_out import HeldOut
from steelyard.core.selection.metrics import MetricName, score
from steelyard.core.transfer.base import Problem
from steelyard.core.transfer.report import CandidateScore, JudgedGain, Score, TransferReport
from steelyard.core.wording import METRIC_WORDS, number

FEWEST_JUDGES = 10  # with fewer of its own, a target is judged on the rows of others


def sites_report(
    problem: Problem, metric: MetricName, held: HeldOut, as_new: HeldOut | None, tried: list[CandidateScore]
) -> TransferReport:
    """`held` was predicted with its sites' other labels, and `as_new` without them."""
    assert held.target_outputs is not None
    labelled, ours = _sites(problem)
    rows = _speaking(problem, held.rows, np.isin(labelled[held.rows], ours[ours > 0]))
    judges, blend, alone = held.judges.take(rows), held.outputs[rows], held.target_outputs[rows]
    report: TransferReport = {
        **_verdict(metric, blend, alone, judges),
        "model": _scored(metric, blend, judges),
        "target_only": _scored(metric, alone, judges),
        "estimate": None,
        "candidates": tried,
        "sources": [],
    }
    return with_new_sites(report, problem, metric, as_new)


def _sites(problem: Problem) -> tuple[Ints, Ints]:
    """Of the labelled rows, and of the target's rows. A site without labels is 0."""
    sides = problem.source.X, problem.target.X, problem.unlabelled
    source, known, others = (site_codes(X, problem.layout.dense_width - 1) for X in sides)
    return np.r_[source, known], np.r_[source[: len(source) * problem.is_one_table], known, others]


def with_new_sites(
    report: TransferReport, problem: Problem, metric: MetricName, as_new: HeldOut | None
) -> TransferReport:
    """With the score of sites without labels: beside the others' or, if the target has no other, instead."""
    if as_new is None or site_codes(problem.unlabelled, problem.layout.dense_width - 1).all():
        return report
    expected = _held_out_whole(metric, as_new)
    if not _sites(problem)[1].any():
        known, model = report["model"], _scored(metric, as_new.outputs, as_new.judges)
        model["source_score"], model["source_interval"] = known["score"], known["interval"]
        verdict = unknown(metric, f"None of the target's sites has a label.{expected}")
        return {
            **verdict,
            "model": model,
            "estimate": None,
            "candidates": report["candidates"],
            "sources": [],
        }
    if not expected:
        return report
    return {**report, "sentence": f"{report['sentence']} That is for the sites with labels.{expected}"}


def _held_out_whole(metric: MetricName, as_new: HeldOut) -> str:
    if (value := score(spoken(metric), as_new.outputs, as_new.judges)[0]) is None:
        return ""
    return f" On sites that were held out whole, {METRIC_WORDS[spoken(metric)].phrase} is {number(value)}."


def _speaking(problem: Problem, places: Ints, is_at_its_site: np.ndarray) -> Ints:
    """The target's own labels, or else those of its sites, or else all."""
    choices = [] if problem.is_one_table else [places >= len(problem.source), is_at_its_site]
    return np.flatnonzero(next((each for each in choices if each.sum() >= FEWEST_JUDGES), places >= 0))


def _scored(metric: MetricName, output: Floats, judges: Sample) -> Score:
    value, ends = score(metric, output, judges)
    return {"score": value, "interval": ends}


def _verdict(metric: MetricName, blend: Floats, alone: Floats, judges: Sample) -> JudgedGain:
    """The sites alone are in the blend, so it can lose to them only for want of labels."""
    judged = judge(metric, blend, blend, alone, judges)
    if judged["verdict"] == "hurts":
        return unknown(metric, "The sites have too few labels to show whether they help one another.")
    judged["sentence"] += " Each site's source is the rows of all the others."
    return judged
