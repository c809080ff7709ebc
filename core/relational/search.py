"""Beam search over clauses (Kok and Domingos 2005), scored by likelihood less a price for each literal."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from steelyard.core.relational.edits import Edit, Editor
from steelyard.core.relational.fitting import Fit
from steelyard.core.relational.grounding import too_large_to_query
from steelyard.core.relational.joins import GroundingLimitError
from steelyard.core.relational.likelihood import Likelihood
from steelyard.core.relational.logic import Clause, canonical, implies_a_link, travels_as_well, variables

PATIENCE = 2
MIN_GAIN = 1e-5
"""Smaller differences are within the tolerance of weight learning."""


class Candidate(NamedTuple):
    start: Clause
    edits: tuple[Edit, ...] = ()

    @property
    def clause(self) -> Clause:
        return self.edits[-1].result if self.edits else self.start


class Scored(NamedTuple):
    score: float
    candidate: Candidate
    fit: Fit


@dataclass
class Search:
    likelihood: Likelihood
    penalty: float
    beam: int
    max_literals: int
    max_variables: int
    max_groundings: int
    links_exempt: bool = True
    """A path that implies another predicate is worth having even if its own can then not be queried whole."""
    too_large: set[Clause] = field(default_factory=set)
    """The clauses passed over for their number of groundings."""
    _forms: dict[Clause, Clause] = field(default_factory=dict)
    _allowed: set[Clause] = field(default_factory=set)

    def form(self, clause: Clause) -> Clause:
        """The canonical form, under which a clause is counted and fitted."""
        if clause not in self._forms:
            self._forms[clause] = canonical(clause)
        return self._forms[clause]

    def score(self, fit: Fit) -> float:
        return fit.objective - self.penalty * sum(map(len, fit.clauses))

    def countable(self, form: Clause) -> bool:
        """Whether the clause can be counted now and grounded later, within the bounds."""
        if form not in self._allowed and form not in self.too_large:
            try:
                exempt = self.links_exempt and implies_a_link(form)
                if not exempt and too_large_to_query(self.likelihood.world, form, self.max_groundings):
                    raise GroundingLimitError
                self.likelihood.column(form)
                self._allowed.add(form)
            except GroundingLimitError:
                self.too_large.add(form)
        return form in self._allowed

    def _worth_trying(self, candidate: Candidate) -> bool:
        clause = candidate.clause
        shortened = bool(candidate.edits) and candidate.edits[-1].action == "delete"
        small = len(clause) <= self.max_literals and len(variables(clause)) <= self.max_variables
        return (small or shortened) and travels_as_well(clause, candidate.start if shortened else None)

    def best(self, base: Fit, candidates: Iterable[Candidate], seen: set[Clause]) -> list[Scored]:
        """The beam among candidates not yet `seen`. An estimate picks a few to have all weights relearnt."""
        estimates = []
        for candidate in filter(self._worth_trying, candidates):
            if (form := self.form(candidate.clause)) not in seen:
                seen.add(form)
                if self.countable(form):
                    estimates.append((base.estimated_gain(form), candidate, form))
        # The estimate runs low by up to a factor of about two.
        estimates.sort(key=lambda entry: self.penalty * len(entry[2]) - 2 * entry[0])
        scored = []
        for _, candidate, form in estimates[: 2 * self.beam]:
            fit = base.adding(form)
            scored.append(Scored(self.score(fit), candidate, fit))
        return sorted(scored, key=lambda entry: -entry.score)[: self.beam]

    def explore(self, base: Fit, starts: Iterable[Candidate], editor: Editor, to_beat: float) -> list[Scored]:
        """The clauses met that would take `base` past a score, best first."""
        seen = {*base.clauses, *((clause[0].negated(),) for clause in base.clauses if len(clause) == 1)}
        found: list[Scored] = []
        record, stale = to_beat, 0
        while beam := self.best(base, starts, seen):
            found += [entry for entry in beam if entry.score > to_beat + MIN_GAIN]
            stale = 0 if beam[0].score > record + MIN_GAIN else stale + 1
            record = max(record, beam[0].score)
            if stale == PATIENCE:
                break
            starts = [child for entry in beam for child in _children(entry.candidate, editor)]
        return sorted(found, key=lambda entry: -entry.score)

    def revise(self, others: Fit, clause: Clause, editors: list[Editor], to_beat: float) -> Scored | None:
        """The best replacement for a clause among the others, by edits of one kind, if any beats a score."""
        found = [
            entry
            for editor in editors
            for entry in self.explore(others, _children(Candidate(clause), editor), editor, to_beat)
        ]
        return max(found, key=lambda entry: entry.score, default=None)

    def discover(self, fit: Fit, starts: list[Clause], editor: Editor) -> Scored | None:
        """The best new clause, if any is worth its price."""
        found = self.explore(fit, map(Candidate, starts), editor, self.score(fit))
        return found[0] if found else None


def _children(parent: Candidate, editor: Editor) -> list[Candidate]:
    return [Candidate(parent.start, (*parent.edits, edit)) for edit in editor(parent.clause)]
