"""What can be said of a model's score on a target that has no labels."""

from dataclasses import replace

import numpy as np

from steelyard.core.arrays import Floats
from steelyard.core.auto.candidates.recentred import RECENTRED
from steelyard.core.auto.runner import Runner
from steelyard.core.auto.verdict.gain import spoken, unknown
from steelyard.core.diagnostics.domains import Domains, apply_scale
from steelyard.core.diagnostics.support import find_uncovered
from steelyard.core.features.layout import Kind
from steelyard.core.learners.base import Predictor
from steelyard.core.selection.expected import expected_scores
from steelyard.core.selection.intervals import Estimate, effective_rows
from steelyard.core.selection.metrics import METRICS, MetricName, score
from steelyard.core.transfer.base import Problem
from steelyard.core.transfer.report import CandidateScore, Score, SourceWorth, TargetEstimate, TransferReport
from steelyard.core.transfer.weighted import both_sides
from steelyard.core.wording import METRIC_WORDS, Figure, Interval, apart

# On the scale of the squared error. Chosen on real pairs, with a margin.
ESTIMATE_CONFIDENCE, ESTIMATE_ERRORS = 0.8, 1.28  # and that confidence in standard errors
CLASS_RULE_CHANGE, VALUE_RULE_CHANGE = (1.5, 1.7), (1.35, 2.0)  # times better, and times worse
DISCORD, REACH = 2, 0.2  # the loss added by the models' further disagreement, and at worst by their reach
WHOLLY_OUTSIDE = 0.9  # the share of the target, plainly outside the source, that rules an estimate out
MOVED_DOUBT = 0.85  # in the logarithm of the loss, for whether guessed groups are the right classes
EXPECTED_ROWS = 2000  # unlabelled rows, on which a model's expected score is taken
ASSUMPTION = (
    "the label follows the columns much as in the source, changing no more than is usual in real tables"
)
MOVED = (
    "The target's numbers have moved further than other shares of the source's rows can explain, so most of "
    f"the model ({RECENTRED}) was learnt from the target's own groups of similar rows."
)
MOVED_ASSUMPTION = "the target's groups of similar rows are the source's classes, moved"


def target_ratio(problem: Problem, rng: np.random.Generator) -> Floats | None:
    """Each source row's weight to stand for the target, if any weights can.

    Flexible classifiers can tell most real tables apart by some combination of columns, while the models
    still carry over. So an estimate is ruled out only where one column puts most of the target outside the
    source, or a simple score nearly all of it.
    """
    if (shift := problem.shift) is None or shift.stack is None:
        return None
    if shift.can_weigh:
        return shift.ratio(problem.source.X)
    if _culprit(problem):
        return None
    if find_uncovered(Domains.check(*both_sides(problem)).scaled(shift.scale), rng).share > WHOLLY_OUTSIDE:
        return None
    return shift.stack.bent()(apply_scale(problem.source.X, shift.scale))


def why_no_estimate(problem: Problem) -> str:
    if culprit := _culprit(problem):
        return (
            f"No score is given, since {culprit!r} puts most of the target outside the source. "
            "If that column has other units or spellings there, say so with `mapping`."
        )
    return "No score is given, since the source's rows could not be weighted to stand for the target."


def _culprit(problem: Problem) -> str | None:
    """Such a column is often in other units, or means something else. A text or vector is many in one."""
    layout, name = problem.layout, problem.shift.uncovered.culprit if problem.shift else None
    if name is None or name not in layout.columns:
        return None
    return name if np.isin(layout.kinds[layout.columns[name]], [Kind.NUMBER, Kind.INDICATOR]).all() else None


def transfer_without_labels(
    runner: Runner,
    model: Predictor,
    candidates: list[CandidateScore],
    sources: list[SourceWorth],
    blended: Floats,
    is_weighted: bool,
    beyond: float,
    why_none: str,
) -> TransferReport:
    """`blended` is the served `model`'s output on the runner's judges, from fits that did not see them."""
    metric, has_moved = runner.metric, any(one["name"] == RECENTRED for one in candidates)
    guess = _Guess(runner, model, blended, beyond, has_moved) if is_weighted or has_moved else None
    estimate = guess.estimate(metric) if guess else None
    sentence = why_none
    if guess and estimate and (said := guess.estimate(spoken(metric))):
        value, low, high = apart([said["value"], *(said["interval"] or ())])
        sentence = (
            f"The estimate of {METRIC_WORDS[said['metric']].phrase} on the target is {value}. The label's "
            f"rule may differ there, so expect {low} to {high} ({ESTIMATE_CONFIDENCE:.0%} confidence)."
        )
    sentence = f"{MOVED} {sentence}" if has_moved else sentence
    served = _of_source_rows(*score(metric, blended, runner.judges))
    if estimate:
        served["score"], served["interval"] = estimate["value"], estimate["interval"]
    return {
        **unknown(metric, f"With no target labels, whether the source helps is unknown. {sentence}"),
        "model": served,
        "estimate": estimate,
        "candidates": [{**one, **_of_source_rows(one["score"], one["interval"])} for one in candidates],
        "sources": sources,
    }


def _of_source_rows(value: Figure, ends: Interval) -> Score:
    """`score` always means the target's, so one on source rows goes under a name of its own."""
    return {"score": None, "interval": None, "source_score": value, "source_interval": ends}


class _Guess:
    """What held-out source rows and the models' outputs on the target's rows say of the target's score."""

    def __init__(
        self, runner: Runner, model: Predictor, blended: Floats, beyond: float, has_moved: bool
    ) -> None:
        """A model for a target that `has_moved` already allows for that, and is as unsure as it should be."""
        self.judges, self.blended, self.has_moved = runner.judges, blended, has_moved
        self.beyond = MOVED_DOUBT if has_moved else beyond
        members, weight = runner.whole.models.members, runner.judges.weight
        X = runner.whole.problem.typical_unlabelled(EXPECTED_ROWS, np.random.default_rng(runner.seed))
        self.output = model.predict(X)
        held_out = {entry.name: entry.held_out for entry in runner.finishers}
        at_home = np.array([held_out[f"source_{name}"] for name in members])
        away = np.array([member.predict(X) for member in members.values()])
        gaps = [self._squares(each - each.mean(axis=0)).mean(axis=0) for each in (away, at_home)]
        self.discord = max(gaps[0].mean() - np.average(gaps[1], weights=weight), 0.0)
        """How much more the source's models disagree on the target than on the source."""
        self.reach = self._squares(self.output - blended.mean(axis=0)).mean()
        """How far the predictions go from the source's average. The further, the more a new rule costs."""

    def estimate(self, name: MetricName) -> TargetEstimate | None:
        metric, judges = METRICS[name], self.judges
        squared = self._base("brier" if judges.n_classes else "mse")
        found = self._base(name)
        narrow = metric.interval(found, judges.weight, judges.groups) if found else None
        if squared is None or found is None or narrow is None:
            return None
        loss = squared.value or 1e-12 * (self.reach or 1.0)
        likely = 1 if self.has_moved else 1 + DISCORD * self.discord / loss
        noise = np.hypot(ESTIMATE_ERRORS * squared.standard_error(judges.groups) / loss, self.beyond)
        usual = CLASS_RULE_CHANGE if judges.n_classes else VALUE_RULE_CHANGE
        better, worse = np.exp(np.hypot(np.log(usual), noise)).tolist()
        worse += min(REACH * self.reach / (loss * likely), 1)
        value, *narrow = (metric.times(each, likely) for each in (found.value, *narrow))
        low, high = metric.widened([value, value], better, worse)
        ceiling = {"brier": min(judges.n_classes - 1, 2)}.get(name, np.inf)
        ends = np.minimum([value, *narrow, min(low, narrow[0]), max(high, narrow[1])], ceiling).tolist()
        return {
            "metric": name,
            "value": ends[0],
            "interval": ends[3:],
            "confidence": ESTIMATE_CONFIDENCE,
            "sampling_interval": ends[3:] if self.has_moved else ends[1:3],
            "effective_sample_size": effective_rows(judges.weight, judges.groups),
            "assumption": MOVED_ASSUMPTION if self.has_moved else ASSUMPTION,
        }

    def _base(self, name: MetricName) -> Estimate | None:
        """The weighted source's score. For classes, halfway to what the model expects on the target."""
        found = METRICS[name].score(self.judges.y, self.blended, self.judges.weight)
        if found and self.judges.n_classes and (own := expected_scores(name, self.output[None])):
            return replace(found, value=own[0] if self.has_moved else (found.value + own[0]) / 2)
        return found

    def _squares(self, gaps: Floats) -> Floats:
        """For each row, on the scale of the squared error or of the Brier score."""
        classes = self.judges.n_classes
        return np.square(gaps).sum(axis=-1) / (2 if classes == 2 else 1) if classes else np.square(gaps)
