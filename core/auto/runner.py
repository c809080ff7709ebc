"""The one runner: candidates scored on the same folds, within the clock, with clear losers dropped early.

The folds are of the target's labelled rows or, where there are none, of the source's rows. For a target
ahead in time they are stretches of both.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import chain
from typing import Any, Generic

import numpy as np

from steelyard.core import progress
from steelyard.core.arrays import Floats, Ints
from steelyard.core.auto.blend import clearly_worse
from steelyard.core.auto.candidates.candidate import Candidate, Cost, Rows, Seen
from steelyard.core.auto.clock import Clock
from steelyard.core.auto.correction.corrected import members_of, outputs_of
from steelyard.core.auto.correction.corrector import Corrector
from steelyard.core.auto.ensemble import Ensemble
from steelyard.core.learners.base import Predictor
from steelyard.core.sample import Sample
from steelyard.core.selection.folds import Fold
from steelyard.core.selection.metrics import METRICS, MetricName, row_losses, score
from steelyard.core.threads import allowed_threads, side_by_side
from steelyard.core.transfer.report import CandidateScore

BEATEN = 1.3  # times the leader's loss; a model that is only a little behind can still improve a blend
FEWEST_ROWS_TO_RACE = 15


@dataclass(frozen=True)
class Entry:
    """A candidate that has run."""

    name: str
    uses_source: bool
    prior: float
    held_out: Floats
    """Its output on the judged rows: on the first of them if it was dropped, on none if it is not judged."""
    build: Callable[[], Predictor]
    """Fits it for serving, if that is not yet done."""


def outputs_and_priors(field: list[Entry]) -> tuple[Floats, Floats]:
    return np.array([each.held_out for each in field]), np.array([each.prior for each in field])


class Runner(Generic[Seen]):
    def __init__(
        self,
        whole: Seen,
        sample: Sample,
        folds: list[tuple[Fold, Seen]],
        metric: MetricName,
        clock: Clock,
        seed: int,
    ) -> None:
        """The served models see `whole`. Each fold of `sample` comes with all that a fit in it may see."""
        self.whole, self.sample, self.metric, self.clock, self.seed = whole, sample, metric, clock, seed
        self.loss = METRICS[metric].smooth_loss
        self.folds = [fold for fold, _ in folds]
        self.fold_rows = [rows for _, rows in folds]
        self.judged = np.concatenate([held_out for _, held_out in self.folds])
        self.judges = sample.take(self.judged)
        self.entries: list[Entry] = []

    @property
    def finishers(self) -> list[Entry]:
        return [entry for entry in self.entries if len(entry.held_out) == len(self.judges)]

    def run(self, candidates: Iterable[Candidate[Seen]]) -> None:
        suited = [each for each in candidates if all(map(each.suits, [self.whole, *self.fold_rows]))]
        suited.sort(key=lambda each: each.cost)
        # In a single fold nothing is raced, so the dearest candidates need not wait for the others.
        apart = [c for c in suited if c.cost == Cost.HEAVY and not c.corrections and len(self.folds) == 1]
        queues = [[each for each in suited if each not in apart], *([each] for each in apart)]
        if math.isinf(self.clock.limit):
            queues.reverse()  # The cores finish together if the longest work starts first.
        side_by_side([partial(self._run_in_turn, queue) for queue in queues], "Trying the candidates")
        names = [each.name for each in suited]
        self.entries.sort(key=lambda entry: names.index(entry.name))

    def _run_in_turn(self, queue: list[Candidate[Seen]]) -> None:
        for done, candidate in enumerate(queue):
            progress.report(done / len(queue), f"Trying {candidate.name}")
            with progress.listen(lambda fraction, stage: None):
                if self._has_time(candidate) and (entry := self._entry(candidate)):
                    self.entries.append(entry)

    def serve(self, field: list[Entry], shares: Floats) -> tuple[Ensemble, list[CandidateScore]]:
        """The blend, with the entries that no rows can judge, and the report on every entry."""
        unjudged = [entry for entry in self.entries if not len(entry.held_out)]
        given = [entry.prior for entry in unjudged]
        field, shares = field + unjudged, np.r_[shares * (1 - sum(given)), given]
        used, share_of = np.flatnonzero(shares), dict(zip(map(id, field), shares.tolist(), strict=True))
        with progress.listen(lambda fraction, stage: None):
            members = side_by_side([field[index].build for index in used[::-1]])[::-1]
        model = Ensemble.of(members, shares[used], self.sample.n_classes)
        return model, [self._described(entry, share_of.get(id(entry), 0.0)) for entry in self.entries]

    def _described(self, entry: Entry, share: float) -> CandidateScore:
        judged = len(entry.held_out)
        value, ends = score(self.metric, entry.held_out, self.judges.take(slice(judged)))
        dropped = 0 < judged < len(self.judges)
        return {"name": entry.name, "score": value, "interval": ends, "share": share, "dropped": dropped}

    @cached_property
    def _corrector(self) -> Corrector:
        assert isinstance(self.whole, Rows)
        return Corrector(self.judges, self.whole.problem, self.whole.models, self.clock, self.seed)

    def _has_time(self, candidate: Candidate[Seen]) -> bool:
        return not candidate.cost or self.clock.allows(candidate.name)

    def _entry(self, candidate: Candidate[Seen]) -> Entry | None:
        prior = candidate.prior(self.whole, self.seed) if callable(candidate.prior) else candidate.prior
        entry = partial(Entry, candidate.name, candidate.uses_source, prior)
        build = cache(partial(candidate.fit, self.whole, self.seed))
        held_out = self._held_out(candidate, build) if prior and candidate.is_judged else np.zeros(0)
        if not prior or held_out is None:
            return None
        if candidate.corrections is None:
            return entry(held_out, build)
        hypotheses = candidate.corrections(bool(self.sample.n_classes))
        model, held_out = self._corrector.fit(build(), held_out.swapaxes(0, 1), hypotheses)
        return entry(held_out, lambda: model)

    def _held_out(self, candidate: Candidate[Seen], build: Callable[[], Predictor]) -> Floats | None:
        """Fold by fold while it keeps up; None if time ran out. A correction needs each member's output."""

        def predict(rows: Seen, held_out: Ints) -> Floats:
            model = build() if rows is self.whole else candidate.fit(rows, self.seed)
            X = self.sample.X[held_out]
            if candidate.corrections is None:
                return model.predict(X)
            return outputs_of(members_of(model)[0], X, self.sample.n_classes).swapaxes(0, 1)

        tasks: list[Callable[[], Any]] = [
            partial(predict, rows, own) for rows, (_, own) in zip(self.fold_rows, self.folds, strict=True)
        ]
        # Dear folds are fitted a few at once, but raced one by one, so that the cores decide nothing.
        count, parts = allowed_threads() if candidate.cost else 1, []
        if len(tasks) % count and self.fold_rows[0] is not self.whole:
            tasks.append(build)  # A core would otherwise be idle.
        waves = (side_by_side(tasks[at : at + count], candidate.name) for at in range(0, len(tasks), count))
        for output in chain.from_iterable(waves):
            parts.append(output)
            if len(parts) == len(self.folds) or self._is_losing(candidate, np.concatenate(parts)):
                break
            if not self._has_time(candidate):
                return None
        return np.concatenate(parts)

    def _is_losing(self, candidate: Candidate[Seen], output: Floats) -> bool:
        """Target-only candidates answer only to one another, so that the source's rival stays whole."""
        rivals = [
            e.held_out[: len(output)] for e in self.finishers if candidate.uses_source or not e.uses_source
        ]
        if not (candidate.cost and rivals) or candidate.corrections or len(output) < FEWEST_ROWS_TO_RACE:
            return False
        seen = self.judges.take(slice(len(output)))
        own, others = row_losses(self.loss, seen.y, output), row_losses(self.loss, seen.y, np.array(rivals))
        return clearly_worse(own, BEATEN * others[(others @ seen.weight).argmin()], seen)
