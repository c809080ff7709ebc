"""One run of TAMAR, a method for each of its steps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import numpy as np

from steelyard.core import progress
from steelyard.core.errors import Notice
from steelyard.core.relational.inference.world import World
from steelyard.core.relational.language.logic import (
    Clause,
    Rule,
    clause_text,
    is_self_inferring,
    literal_text,
    travels_as_well,
)
from steelyard.core.relational.learning.damping import Damper
from steelyard.core.relational.learning.diagnosis import Firings, diagnose
from steelyard.core.relational.learning.edits import (
    Edit,
    Editor,
    additions,
    deletions,
    negations,
    short_clauses,
)
from steelyard.core.relational.learning.fitting import FINAL_TOLERANCE, ClauseWeights
from steelyard.core.relational.learning.likelihood import Likelihood
from steelyard.core.relational.learning.mapping import MAX_MAPPINGS, Assignment, Mapper
from steelyard.core.relational.learning.pathfinding import path_clauses
from steelyard.core.relational.learning.search import MIN_GAIN, BeamSearch

Origin = Literal["unit", "declarations", "source", "pathfinding", "search"]
Status = Literal["kept", "pruned", "duplicate", "skipped"]


@dataclass
class History:
    """What happened to a clause, for the report."""

    origin: Origin
    start: Clause | None = None
    """The clause in the target's terms, before any edit."""
    written: Rule | None = None
    """The rule as its file had it."""
    mapping: Assignment | None = None
    bins: Firings | None = None
    marks: list[str] = field(default_factory=list)
    edits: tuple[Edit, ...] = ()
    weight: float | None = None
    hard: bool = False
    status: Status = "kept"
    reason: str | None = None

    @property
    def clause(self) -> Clause:
        return self.edits[-1].result if self.edits else self.start or ()

    def drop(self, status: Status, reason: str) -> None:
        self.status, self.reason = status, reason

    def as_json(self) -> dict[str, Any]:
        written, mapping = self.written, self.mapping
        return {
            "clause": clause_text(self.clause) or None,
            "weight": self.weight,
            "hard": self.hard,
            "status": self.status,
            "reason": self.reason,
            "origin": self.origin,
            "source": written
            and {"line": written.line, "clause": clause_text(written.clause), "weight": written.weight},
            "mapping": mapping and mapping._asdict(),
            "before_edits": clause_text(self.start) if self.start else None,
            "diagnosis": self.bins and {"bins": self.bins._asdict(), "marks": self.marks},
            "edits": [{"action": edit.action, "literal": literal_text(edit.literal)} for edit in self.edits],
        }


class Training:
    def __init__(self, search: BeamSearch, declared: Sequence[Rule]) -> None:
        self.search, self.world = search, search.likelihood.world
        self.schema = schema = self.world.schema
        self.observed = [name for name in schema.predicates if len(self.world.true[name].databases)]
        """A predicate with no true atom can tell nothing about the others."""
        self.hard = [rule for rule in declared if rule.hard]
        self.notices: list[Notice] = []
        self.histories = [History("unit", schema.unit_clause(name)) for name in schema.predicates]
        self.live = {history.clause: history for history in self.histories}
        """The history of each soft clause now in the network, by its canonical form."""
        self.fit = self.units = ClauseWeights.learn(search.likelihood, self.live)
        self.scores: list[float] = []
        """The penalised score at the start of the search and after each change."""
        self._waiting: dict[Clause, History] = {}
        self._cut_short = False
        self._alone: dict[Clause, float] = {}
        for rule in declared:
            self.histories.append(history := History("declarations", rule.clause, rule, hard=rule.hard))
            if not rule.hard:
                self._admit(history)

    def _admit(self, history: History) -> None:
        form = self.search.form(history.clause)
        negated = self.search.form((form[0].negated(),)) if len(form) == 1 else form
        if twin := self.live.get(form) or self.live.get(negated):
            history.drop("duplicate", f"The network already has {clause_text(twin.clause)}.")
        elif self.search.countable(form, chosen=True):
            self.live[form] = history
        else:
            history.drop("skipped", "It has too many groundings.")

    def _accept(self, fit: ClauseWeights) -> None:
        self.fit = fit
        self.scores.append(self.search.score(fit) - self.search.penalty * sum(map(len, self._waiting)))

    def _score_alone(self, clause: Clause) -> float:
        """The objective of a network of only this clause and the unit clauses."""
        form = self.search.form(clause)
        if form not in self._alone:
            self._alone[form] = self.units.adding(form).objective
        return self._alone[form]

    def map(self, rules: Sequence[Rule], mapper: Mapper) -> None:
        for index, rule in enumerate(rules):
            progress.report(index / len(rules), "Mapping the source's clauses")
            self.histories.append(history := History("source", written=rule))
            self._map_clause(rule, history, mapper)

    def _map_clause(self, rule: Rule, history: History, mapper: Mapper) -> None:
        chosen = all(literal.is_equality or literal.predicate in mapper.given for literal in rule.clause)
        if not chosen and any(isinstance(arg, str) for literal in rule.clause for arg in literal.args):
            return history.drop(
                "skipped", "It holds constants, so params.mapping must map all its predicates."
            )

        def score(assignment: Assignment) -> float:
            clause = mapper.translate(rule.clause, assignment)
            if clause is None or not (chosen or travels_as_well(clause, rule.clause)):
                return -np.inf
            if not self.search.countable(self.search.form(clause), chosen=chosen):
                return -np.inf
            return round(self._score_alone(clause) / MIN_GAIN, 0)

        assignments, complete = mapper.legal(rule.clause, score)
        if not complete:
            message = f"Line {rule.line} has over {MAX_MAPPINGS:,} mappings; the most promising were tried."
            self.notices.append(Notice("mappings_cut_short", message))
        best = max(assignments, key=score, default=None)
        if best is None or score(best) == -np.inf:
            return history.drop(
                "skipped", "No mapping gives a linked, well-typed clause within max_groundings."
            )
        history.mapping, history.start = best, mapper.translate(rule.clause, best)
        for arg, kind in self.schema.typed_args(history.clause):
            if isinstance(arg, str) and arg not in self.world.names[kind]:
                return history.drop("skipped", f"The target has no {kind} {arg}; see params.constants.")
        return self._admit(history)

    def diagnose(self, worlds: Sequence[World], threshold: float, sample_size: int, seed: int) -> None:
        """Learn weights for the clauses brought in, and mark those to revise."""
        self.fit = ClauseWeights.learn(self.search.likelihood, self.live)
        brought = {form: history for form, history in self.live.items() if history.origin != "unit"}
        if not brought:
            return
        rules = [Rule(form, self.fit.weight(form)) for form in self.live]
        bins, unsampled = diagnose(rules, worlds, self.observed, sample_size, seed)
        if unsampled:
            message = f"Too large to sample, so diagnosed on the data as it is: {', '.join(unsampled)}."
            self.notices.append(Notice("diagnosis_not_sampled", message))
        for form, history in brought.items():
            history.bins, history.marks = bins[form], bins[form].marks(threshold)

    def improve(self, max_edges: int, max_clauses: int, min_weight: float, seed: int) -> None:
        """Revise, add and prune, in two rounds.

        A query hides a whole predicate, and then a clause that infers it from itself has nothing to go on.
        Such clauses wait at weight 0 for the second round, so that they explain only what others cannot.
        """
        brought = [form for form, history in self.live.items() if history.origin != "unit"]
        self._waiting = {form: self.live.pop(form) for form in brought if is_self_inferring(form)}
        self._accept(ClauseWeights.learn(self.search.likelihood, self.live))
        paths = path_clauses(self.world, max_edges, np.random.default_rng(seed)) if max_clauses else []
        short = list(short_clauses(self.schema, self.observed)) if max_clauses else []
        starts = dict.fromkeys(short, False) | dict.fromkeys(paths, True)
        unary = [name for name in self.observed if len(self.schema.predicates[name]) == 1]

        with progress.span(0, 0.5):
            self._revise([form for form in brought if form in self.live], may_repeat=False)
            plain = {clause: is_path for clause, is_path in starts.items() if not is_self_inferring(clause)}
            self._discover(plain, partial(self._refinements, predicates=unary, may_repeat=False), max_clauses)
            self._prune(min_weight, settled=set())
        with progress.span(0.5, 1):
            settled, self.search.links_exempt = set(self.live), False
            self._revise(self._release(), may_repeat=True)
            editor = partial(self._refinements, predicates=self.observed, may_repeat=True)
            self._discover(starts, editor, max_clauses)
            self._prune(min_weight, settled)
        if self._cut_short:
            message = f"The search stopped at max_new_clauses ({max_clauses}) with the score still rising."
            self.notices.append(Notice("search_cut_short", message))

    def _release(self) -> list[Clause]:
        released = []
        for form in list(self._waiting):
            self._admit(history := self._waiting.pop(form))
            if history.status == "kept":
                released.append(form)
                self._accept(self.fit.adding(form))
        return released

    def _revise(self, forms: list[Clause], may_repeat: bool) -> None:
        def lengthen(clause: Clause) -> Iterator[Edit]:
            edits = additions(clause, self.schema, self.observed)
            return (edit for edit in edits if may_repeat or not is_self_inferring(edit.result))

        editors: dict[str, Editor] = {"shorten": deletions, "lengthen": lengthen}
        for index, form in enumerate(forms):
            progress.report(0.4 * index / len(forms), "Revising the marked clauses")
            if not (history := self.live[form]).marks:
                continue
            without = self.fit.dropping(form)
            marked = [editors[mark] for mark in history.marks]
            if not (
                found := self.search.revise(without, history.clause, marked, self.search.score(self.fit))
            ):
                continue
            # Otherwise a useless clause would be whittled down to whichever stump costs least.
            if "shorten" in history.marks and self.search.score(without) >= found.score:
                self.live.pop(form).drop("pruned", "Revision did best by deleting all its literals.")
                self._accept(without)
            else:
                history.edits = found.candidate.edits
                self.live[found.fit.clauses[-1]] = self.live.pop(form)
                self._accept(found.fit)

    def _discover(self, starts: dict[Clause, bool], editor: Editor, max_clauses: int) -> None:
        """Add clauses while the score rises. `starts` says of each whether it is a path."""
        progress.report(0.4, "Adding new clauses")
        for index, found in enumerate(self.search.discoveries(self.fit, list(starts), editor), 1):
            if sum(history.origin in ("pathfinding", "search") for history in self.histories) == max_clauses:
                self._cut_short = True
                return
            progress.report(0.4 + 0.6 * index / (index + 5), "Adding new clauses")
            start, edits = found.candidate
            self.histories.append(History("pathfinding" if starts[start] else "search", start, edits=edits))
            self.live[found.fit.clauses[-1]] = self.histories[-1]
            self._accept(found.fit)

    def _refinements(self, clause: Clause, predicates: list[str], may_repeat: bool) -> Iterator[Edit]:
        present = set() if may_repeat else {literal.predicate for literal in clause}
        yield from (edit for edit in negations(clause) if may_repeat or not is_self_inferring(edit.result))
        yield from additions(clause, self.schema, [name for name in predicates if name not in present])

    def _prune(self, min_weight: float, settled: set[Clause]) -> None:
        """Drop weightless clauses and needless new ones, unless the score would fall."""
        for form, history in list(self.live.items()):
            weightless = abs(self.fit.weight(form)) < min_weight
            is_new = history.written is None and form not in settled
            if history.origin != "unit" and (weightless or is_new):
                without = self.fit.dropping(form)
                if self.search.score(without) >= self.search.score(self.fit):
                    reason = f"Its weight is under {min_weight}." if weightless else "Later clauses cover it."
                    self.live.pop(form).drop("pruned", reason)
                    self._accept(without)

    def finish(self, likelihood: Likelihood) -> None:
        """Learn the final weights, on as many atoms as this likelihood has."""
        self.fit = ClauseWeights.learn(likelihood, self.live, FINAL_TOLERANCE)

    def damp(self, worlds: Sequence[World], seed: int) -> None:
        damper = Damper(self.fit, worlds, self.hard, seed)
        damper.damp()
        if damper.too_large:
            message = f"On data this large, a query for {' or '.join(damper.too_large)} would be refused."
            self.notices.append(Notice("too_large_to_query", message))
        if poor := damper.poor:
            message = (
                f"With none of their atoms given, the model predicts these worse than their base rates do, "
                f"even on the training data: {', '.join(poor)}. Give some of their atoms as evidence."
            )
            self.notices.append(Notice("poor_when_hidden", message))
        self.fit = damper.fit
        for form, name in damper.causes.items():
            self.live[form].reason = f"Its weight was lowered, as it ran away with all of {name} hidden."
            if not self.fit.weight(form):
                self.live.pop(form).drop(
                    "pruned", f"At any weight tried, it ran away with all of {name} hidden."
                )

    def rules(self) -> list[Rule]:
        for form, history in self.live.items():
            history.weight = self.fit.weight(form)
        kept = [history for history in self.histories if history.status == "kept"]
        return [Rule(history.clause, history.weight, history.hard) for history in kept]
