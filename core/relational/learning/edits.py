"""The single changes by which the search moves from one clause to another."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice, product
from typing import NamedTuple, TypeAlias

from steelyard.core.relational.language.logic import Clause, Literal, Schema, variables

_MAX_LITERALS_PER_PREDICATE = 200


class Edit(NamedTuple):
    action: str
    """One of add, delete and negate."""
    literal: Literal
    result: Clause


Editor: TypeAlias = Callable[[Clause], Iterator[Edit]]


def deletions(clause: Clause) -> Iterator[Edit]:
    for literal in clause:
        rest = tuple(other for other in clause if other != literal)
        # An equality takes its variables' type from the other literals.
        if set(variables(rest)) == set(variables(other for other in rest if not other.is_equality)):
            yield Edit("delete", literal, rest)


def negations(clause: Clause) -> Iterator[Edit]:
    for literal in clause:
        yield Edit(
            "negate", literal, tuple(other.negated() if other == literal else other for other in clause)
        )


def additions(clause: Clause, schema: Schema, predicates: Sequence[str]) -> Iterator[Edit]:
    """Each well-typed literal, of either sign, that shares a variable with the clause."""
    known = schema.variable_types(clause)
    fresh = max(known, default=-1) + 1
    present = {(literal.predicate, literal.args) for literal in clause}
    for predicate in predicates:
        options = [
            [None, *(variable for variable in known if known[variable] == kind)]
            for kind in schema.predicates[predicate]
        ]
        # The first choice has only new variables.
        for choice in islice(product(*options), 1, 1 + _MAX_LITERALS_PER_PREDICATE):
            numbers = iter(range(fresh, fresh + len(choice)))
            args = tuple(next(numbers) if variable is None else variable for variable in choice)
            if (predicate, args) not in present:
                for literal in Literal(predicate, args, False), Literal(predicate, args, True):
                    yield Edit("add", literal, (*clause, literal))


def short_clauses(schema: Schema, predicates: Sequence[str]) -> Iterator[Clause]:
    """Where a search with no source starts: pairs of literals, and single ones that repeat a variable."""
    for index, predicate in enumerate(predicates):
        unit = schema.unit_clause(predicate)
        for start in unit, (unit[0].negated(),):
            for edit in additions(start, schema, predicates[index:]):
                args = edit.literal.args
                if len(set(args)) == len(args):
                    yield edit.result
                elif edit.literal.predicate == predicate and edit.literal.positive:
                    yield (edit.literal,)
