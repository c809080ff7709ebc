"""Beam search over clauses (Kok and Domingos 2005), scored by likelihood less a price for each literal."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from steelyard.core.relational.inference.grounding import too_large_to_query
from steelyard.core.relational.inference.joins import GroundingLimitError
from steelyard.core.relational.language.logic import (
    Clause,
    canonical,
    implies_a_link,
    travels_as_well,
    variables,
)
from steelyard.core.relational.learning.edits import Edit, Editor
from steelyard.core.relational.learning.fitting import ClauseWeights
from steelyard.core.relational.learning.likelihood import Likelihood

PATIENCE = 2
_POOL = 400
"""New clauses start from this many, and the rest are ranked again only when these are spent."""
MIN_GAIN = 1e-5
"""Smaller differences are within the tolerance of weight learning."""


class Proposal(NamedTuple):
    start: Clause
    edits: tuple[Edit, ...] = ()

    @property
    def clause(self) -> Clause:
        return self.edits[-1].result if self.edits else self.start


class ScoredClause(NamedTuple):
    score: float
    candidate: Proposal
    fit: ClauseWeights


@dataclass
class BeamSearch:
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

    def score(self, fit: ClauseWeights) -> float:
        return fit.objective - self.penalty * sum(map(len, fit.clauses))

    def countable(self, form: Clause, *, chosen: bool = False) -> bool:
        """Whether the clause can be counted now and, unless the user has `chosen` it, grounded later."""
        if form not in self._allowed and (chosen or form not in self.too_large):
            try:
                exempt = chosen or (self.links_exempt and implies_a_link(form))
                if not exempt and too_large_to_query(self.likelihood.world, form, self.max_groundings):
                    raise GroundingLimitError
                self.likelihood.column(form)
                self._allowed.add(form)
            except GroundingLimitError:
                self.too_large.add(form)
        return form in self._allowed

    def _worth_trying(self, candidate: Proposal) -> bool:
        clause = candidate.clause
        shortened = bool(candidate.edits) and candidate.edits[-1].action == "delete"
        small = len(clause) <= self.max_literals and len(variables(clause)) <= self.max_variables
        return (small or shortened) and travels_as_well(clause, candidate.start if shortened else None)

    def _ranked(
        self, base: ClauseWeights, candidates: Iterable[Proposal], seen: set[Clause]
    ) -> list[Proposal]:
        """The candidates not yet `seen`, most promising first."""
        estimates = []
        for candidate in filter(self._worth_trying, candidates):
            if (form := self.form(candidate.clause)) not in seen:
                seen.add(form)
                if self.countable(form):
                    # The estimate runs low by up to a factor of about two.
                    estimates.append((2 * base.estimated_gain(form) - self.penalty * len(form), candidate))
        return [candidate for _, candidate in sorted(estimates, key=lambda entry: -entry[0])]

    def _beam(
        self, base: ClauseWeights, candidates: Iterable[Proposal], seen: set[Clause]
    ) -> list[ScoredClause]:
        """The best few by their real scores, with all weights relearnt."""
        scored = []
        for candidate in self._ranked(base, candidates, seen)[: 2 * self.beam]:
            fit = base.adding(self.form(candidate.clause))
            scored.append(ScoredClause(self.score(fit), candidate, fit))
        return sorted(scored, key=lambda entry: -entry.score)[: self.beam]

    def _explore(
        self, base: ClauseWeights, starts: list[Proposal], editor: Editor, to_beat: float
    ) -> ScoredClause | None:
        """The best clause met, if it takes `base` past a score."""
        seen, best, stale = _present(base), None, 0
        while beam := self._beam(base, starts, seen):
            if beam[0].score > (best.score if best else to_beat) + MIN_GAIN:
                best, stale = beam[0], 0
            elif (stale := stale + 1) == PATIENCE:
                break
            starts = [child for entry in beam for child in _children(entry.candidate, editor)]
        return best

    def revise(
        self, others: ClauseWeights, clause: Clause, editors: list[Editor], to_beat: float
    ) -> ScoredClause | None:
        """The best replacement for a clause among the others, by edits of one kind, if any beats a score."""
        found = [self._explore(others, _children(Proposal(clause), each), each, to_beat) for each in editors]
        return max(filter(None, found), key=lambda entry: entry.score, default=None)

    def discoveries(self, fit: ClauseWeights, starts: list[Clause], editor: Editor) -> Iterator[ScoredClause]:
        """Add the best new clause again and again, while one is worth its price."""
        while True:
            ranked, before = self._ranked(fit, map(Proposal, starts), _present(fit)), fit
            while found := self._explore(fit, ranked[:_POOL], editor, self.score(fit)):
                fit = found.fit
                yield found
            if fit is before or len(ranked) <= _POOL:
                return


def _present(fit: ClauseWeights) -> set[Clause]:
    return {*fit.clauses, *((clause[0].negated(),) for clause in fit.clauses if len(clause) == 1)}


def _children(parent: Proposal, editor: Editor) -> list[Proposal]:
    return [Proposal(parent.start, (*parent.edits, edit)) for edit in editor(parent.clause)]
