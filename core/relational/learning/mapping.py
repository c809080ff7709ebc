"""Translating a source clause into the target's predicates, one clause at a time."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from steelyard.core.relational.language.logic import (
    EQUALS,
    Clause,
    Literal,
    Schema,
    Term,
    simplified,
    variables,
)

MAX_MAPPINGS = 2000
"""For one clause. Past this, only the best mappings of its first predicates are extended to the others."""


class Assignment(NamedTuple):
    predicates: dict[str, str | None]
    """None deletes the predicate's literals."""
    types: dict[str, str]


@dataclass(frozen=True)
class Mapper:
    source: Schema
    target: Schema
    candidates: list[str]
    """The target predicates that a source predicate may become."""
    given: Mapping[str, str | None]
    """The user's own choices."""
    constants: Mapping[Term, Term]

    def legal(self, clause: Clause, score: Callable[[Assignment], float]) -> tuple[list[Assignment], bool]:
        """The mappings that keep a predicate, and whether those are all there are."""
        names = dict.fromkeys(literal.predicate for literal in clause if not literal.is_equality)
        found, complete = [Assignment({}, {})], True
        # Wide predicates go first: they fix the most types, and link the others.
        for name in sorted(names, key=lambda name: -len(self.source.predicates[name])):
            longer = [list(self._extend(partial, name)) for partial in found]
            if sum(map(len, longer)) > MAX_MAPPINGS:
                ranked = sorted(zip(found, longer, strict=True), key=lambda pair: -score(pair[0]))
                longer, complete = [options for _, options in ranked], False
            found = [assignment for options in longer for assignment in options][:MAX_MAPPINGS]
        return [assignment for assignment in found if any(assignment.predicates.values())], complete

    def _extend(self, partial: Assignment, name: str) -> Iterator[Assignment]:
        kinds = self.source.predicates[name]
        # A tie goes to the first, so a predicate keeps its own name unless another does better.
        free: list[str | None] = [*sorted(self.candidates, key=lambda other: other != name), None]
        for other in [self.given[name]] if name in self.given else free:
            types = dict(partial.types)
            if other is None or (
                len(theirs := self.target.predicates[other]) == len(kinds)
                and all(types.setdefault(old, new) == new for old, new in zip(kinds, theirs, strict=True))
            ):
                yield Assignment({**partial.predicates, name: other}, types)

    def translate(self, clause: Clause, assignment: Assignment) -> Clause | None:
        """None if nothing is left, or a tautology."""
        literals = [
            Literal(name, literal.args, literal.positive)
            for literal in clause
            if (name := assignment.predicates.get(literal.predicate))
        ]
        left = set(variables(literals))
        literals += [
            literal._replace(predicate=EQUALS + assignment.types[self.source.types(literal.predicate)[0]])
            for literal in clause
            if literal.is_equality and left.issuperset(variables([literal]))
        ]
        return simplified(literal.renamed(self.constants) for literal in literals) or None
