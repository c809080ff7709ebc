"""Adapting with target labels: blend the candidates, and compare with the target's labels alone."""

from dataclasses import replace

import numpy as np

from steelyard.core import progress
from steelyard.core.arrays import Ints
from steelyard.core.auto import candidates
from steelyard.core.auto.adapt.target import Target
from steelyard.core.auto.blend import fit_shares, held_out_blend
from steelyard.core.auto.candidates.candidate import Rows
from steelyard.core.auto.runner import Entry, Runner, outputs_and_priors
from steelyard.core.auto.verdict.estimate import EXPECTED_ROWS
from steelyard.core.auto.verdict.gain import correlation, judge, unknown
from steelyard.core.auto.verdict.representation import Representation
from steelyard.core.auto.verdict.row_values import extreme_rows
from steelyard.core.errors import Notice
from steelyard.core.learners.base import Predictor
from steelyard.core.selection.held_out import HeldOut
from steelyard.core.selection.metrics import METRICS
from steelyard.core.transfer.base import Outcome
from steelyard.core.transfer.report import CandidateScore, JudgedGain, TransferReport
from steelyard.core.transfer.unseen import UnseenClassesKept, divide_seen, keep_unseen_classes

FOLDS, LABELS_PER_FOLD = 5, 3000
WORTH_REFITTING = 0.1  # of the labels; with fewer held out, a refit lowers the loss by about a hundredth
REFITS = 3  # of the whole second step, for labels that are bunched in time
ENOUGH_JUDGES = 1000  # further folds are not fitted once this many rows have been held out
BLEND_FOLDS = 10  # shares are cheap to refit, so they get more folds than the candidates
LABELS_FOR_OWN_EXPECTATION = 500  # from which the verdict does without unlabelled rows


class Adapted:
    """The candidates fitted to some of a target's labelled `rows`: to all, or to those of one fold."""

    def __init__(self, target: Target, labels: Representation, rows: Ints) -> None:
        source, self.rows, self.scheme = target.source, rows, labels.scheme.inner
        sample, count = labels.in_units.take(rows), max(FOLDS, len(rows) // LABELS_PER_FOLD)
        folds = self.scheme.folds(sample, count, np.random.default_rng(source.seed))
        folds = folds[: np.searchsorted(np.cumsum([len(own) for _, own in folds]), ENOUGH_JUDGES) + 1]
        whole, fold_rows = Rows(*target.seen_by(rows), len(rows)), []
        for fold in folds or [(np.arange(0), np.arange(len(rows)))]:
            seen, models = target.seen_by(rows[fold[0]])
            fold_rows.append((fold, replace(whole, problem=seen, models=models)))
        self.problem = whole.problem
        if len(folds) == 1 and len(folds[0][1]) < WORTH_REFITTING * len(rows):
            whole = fold_rows[0][1]
        self.runner = Runner(whole, sample, fold_rows, source.metric, source.clock, source.seed)
        self.runner.run(candidates.CANDIDATES)
        self.judges = self.runner.judges.with_weight(labels.weight[rows][self.runner.judged])
        """The runner's, weighted to stand for the target. The candidates are fitted without those weights."""

    def serve(self, with_source: bool) -> tuple[Predictor, list[CandidateScore]]:
        field = self._field(with_source)
        return self.runner.serve(field, fit_shares(*outputs_and_priors(field), self.judges, self.runner.loss))

    def held_out(self) -> HeldOut:
        """From the candidates' own folds."""
        runner = self.runner
        folds = self.scheme.folds(self.judges, BLEND_FOLDS, np.random.default_rng(runner.seed))
        blend, alone = (
            held_out_blend(*outputs_and_priors(self._field(with_source)), self.judges, runner.loss, folds)
            for with_source in (True, False)
        )
        source = next(entry.held_out for entry in runner.finishers if entry.name == "source_blend")
        held = HeldOut.of("target", self.rows[runner.judged], self.judges, blend)
        return replace(held, source_outputs=source, target_outputs=alone)

    def _field(self, with_source: bool) -> list[Entry]:
        return [entry for entry in self.runner.finishers if with_source or not entry.uses_source]


def held_out_by_refitting(target: Target, labels: Representation) -> HeldOut | None:
    """From adapting anew in each of the scheme's folds. None if it has none, or there is no time."""
    if not target.source.clock.allows("validation forward in time"):
        return None
    parts, folds = [], labels.scheme.folds(labels.sample, REFITS, np.random.default_rng(target.source.seed))
    for kept, held_out in folds:
        with progress.listen(lambda fraction, stage: None):
            adapted = Adapted(target, labels, kept)
        models = adapted.serve(True)[0], adapted.runner.whole.models.blend, adapted.serve(False)[0]
        parts.append(np.array([model.predict(labels.sample.X[held_out]) for model in models]))
    if not folds:
        return None
    rows, (blend, source, alone) = np.concatenate([own for _, own in folds]), np.concatenate(parts, axis=1)
    held = HeldOut.of("target", rows, labels.in_units.with_weight(labels.weight).take(rows), blend)
    return replace(held, source_outputs=source, target_outputs=alone)


def adapt_with_labels(target: Target, rng: np.random.Generator) -> Outcome:
    metric, seed, source_model = target.source.metric, target.source.seed, target.models.blend
    labels = Representation.of(target.problem, target.given.target.weight[target.rows], source_model, seed)
    labels = replace(labels, unevenness=target.models.unevenness(METRICS[metric].smooth_loss))
    with progress.span(0, 0.8):
        adapted = Adapted(target, labels, np.arange(len(target.rows)))

    progress.report(0.8, "Blending the candidates")
    refitted = None
    if labels.scheme != adapted.scheme and not (refitted := held_out_by_refitting(target, labels)):
        labels = labels.silenced("They could not be validated forward in time.")
    held = refitted or adapted.held_out()
    assert held.source_outputs is not None and held.target_outputs is not None

    progress.report(0.9, "Fitting the chosen models")
    model, described = adapted.serve(True)
    draws, served, notices = np.random.default_rng(seed), held.outputs, list[Notice]()
    judged = _verdict(labels, held, adapted, model, draws)
    if hurts := judged["verdict"] == "hurts":
        (model, described), served = adapted.serve(False), held.target_outputs
    else:
        model, notices = keep_unseen_classes(model, source_model, adapted.problem, draws)
    if isinstance(model, UnseenClassesKept):
        served = divide_seen(served, held.source_outputs, np.delete(np.arange(served.shape[1]), model.unseen))

    for about, entry in zip(described, adapted.runner.entries, strict=True):
        # Refitting scores the blends alone, and the candidates' own folds would flatter them.
        own = labels.score(metric, entry.held_out, adapted.judges.take(slice(len(entry.held_out))))
        about["score"], about["interval"] = (None, None) if refitted else (own["score"], own["interval"])
    transfer: TransferReport = {
        **judged,
        "model": labels.score(metric, served, held.judges),
        "target_only": labels.score(metric, held.target_outputs, held.judges),
        "candidates": described,
        "sources": target.listed_sources([correlation(held.source_outputs, held.judges)], not hurts),
    }
    rows, notices = extreme_rows(target.source, target.labelled, rng), labels.notices() + notices
    held = replace(held, rows=target.rows[held.rows], outputs=served, speaks_for_target=not labels.doubt)
    return Outcome(model, notices=notices, held_out=held, transfer=transfer, valued_rows=rows)


def _verdict(
    labels: Representation, held: HeldOut, adapted: Adapted, model: Predictor, rng: np.random.Generator
) -> JudgedGain:
    metric = adapted.runner.metric
    if labels.doubt:
        return unknown(metric, f"The labelled rows cannot speak for the whole target. {labels.doubt}")
    X, elsewhere = adapted.problem.typical_unlabelled(EXPECTED_ROWS, rng), None
    if X.shape[0] and len(held.rows) < LABELS_FOR_OWN_EXPECTATION:
        elsewhere = np.array([model.predict(X), adapted.serve(False)[0].predict(X)])
    assert held.source_outputs is not None and held.target_outputs is not None
    return judge(metric, held.outputs, held.source_outputs, held.target_outputs, held.judges, elsewhere)
