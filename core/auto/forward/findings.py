"""What a report says of time: the stretches, whether older rows help, and how far back is worth keeping."""

import numpy as np

from steelyard.core.arrays import Floats
from steelyard.core.auto.forward.backtest import Backtest
from steelyard.core.auto.forward.past import Past
from steelyard.core.auto.verdict.gain import CONFIDENCE, CONFIDENCE_TO_CONDEMN, gain, spoken, unknown
from steelyard.core.selection.metrics import MetricName, score
from steelyard.core.transfer.report import HEADLINES, JudgedGain, Stretch, TimeFindings, TransferVerdict
from steelyard.core.wording import METRIC_WORDS, apart, percent

KEPT_WEIGHT = 0.9
WORTH_KEEPING = 0.5  # the weight of the oldest rows, against the mean, from which all are worth keeping


def time_verdict(metric: MetricName, blend: Backtest, rival: Backtest, whole: Past) -> JudgedGain:
    """`rival` is of the recent rows alone."""
    judges, outputs = blend.judges, (blend.held_out, rival.held_out)
    earned, strict = (gain(metric, *outputs, judges, level) for level in (CONFIDENCE, CONFIDENCE_TO_CONDEMN))
    if earned is None or strict is None or not np.ptp(judges.y):
        return unknown(metric, "The past is too short or too alike to show whether its older rows help.")
    # Stretches overlap, so one upheaval can fill several spells.
    hurts = strict.high < 0 and blend.is_always_beaten(rival)
    verdict: TransferVerdict = "helps" if earned.low > 0 else "hurts" if hurts else "no_clear_difference"
    ours, theirs = apart([score(spoken(metric), output, judges)[0] for output in outputs])
    window = whole.calendar.duration(float(np.ptp(whole.recent.time)))
    sentence = (
        f"{HEADLINES[verdict]}: tested on stretches of the past, {METRIC_WORDS[spoken(metric)].phrase} is "
        f"{ours} with all the earlier rows and {theirs} with the nearest {window} alone."
    )
    return {
        "verdict": verdict,
        "sentence": sentence + " The served model leaves the others out." * (verdict == "hurts"),
        "metric": metric,
        "gain": earned.value,
        "interval": [earned.low, earned.high],
        "more_labels": None,
        "confidence": CONFIDENCE,
    }


def findings(
    metric: MetricName,
    served: Backtest,
    rival: Backtest,
    cuts: list[float],
    whole: Past,
    by_age: Floats,
    tested: float,
) -> TimeFindings:
    """`cuts` are the last times that each stretch's fit saw."""
    calendar, stretches = whole.calendar, list[Stretch]()
    for rows, cut in zip(served.parts, cuts, strict=True):
        judges = served.judges.take(rows)
        assert judges.time is not None
        start, end = sorted([judges.time.min(), judges.time.max()], reverse=calendar.span < 0)
        stretches.append(
            {
                "start": calendar.moment(start),
                "end": calendar.moment(end),
                "rows": len(rows),
                "score": score(metric, served.held_out[rows], judges)[0],
                "fitted_until": calendar.moment(cut),
                "recent_only": score(metric, rival.held_out[rows], judges)[0],
            }
        )
    keep_from, sentence = _worth_keeping(whole, by_age)
    return {
        "backtest": stretches[:: -1 if calendar.span > 0 else 1],
        "time": {
            "columns": calendar.time.names,
            "sentence": sentence,
            "keep_from": calendar.moment(keep_from),
            "tested_until": calendar.moment(tested),
            "cycles": calendar.cycles,
            "trend_carried": served.carried,
        },
    }


def _worth_keeping(whole: Past, by_age: Floats) -> tuple[float, str]:
    order, calendar = np.argsort(whole.age, kind="stable"), whole.calendar
    time, weights = whole.time[order], by_age[order]
    side, others = ("last", "oldest") if calendar.span > 0 else ("first", "latest")
    if (oldest := weights[-1]) >= WORTH_KEEPING:
        sentence = f"All {calendar.duration(time[0] - time[-1])} of labelled rows are worth keeping."
        return time[-1], f"{sentence} The {others} have {percent(min(oldest, 1))} of an average row's weight."
    # The weight that every row has is no sign of how far back is worth keeping.
    extra = np.cumsum(weights - oldest)
    start = time[extra.searchsorted(KEPT_WEIGHT * extra[-1])]
    start = min(start, time[time < time[0]][0])
    share = percent(weights[time >= start].sum() / weights.sum())
    return start, (
        f"The {side} {calendar.duration(time[0] - start)} of labelled rows are worth keeping, from "
        f"{calendar.moment(start)}. They carry {share} of the weight."
    )
