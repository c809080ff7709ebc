"""Literals, clauses, networks and databases: the values that the rest of the folder exchanges."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby, permutations, product
from typing import NamedTuple, TypeAlias

from steelyard.core.errors import Notice

Term: TypeAlias = int | str
"""A variable is a number, and a constant is its name."""

EQUALS = "="
"""Equality within a type is the built-in predicate named by this sign and the type: `=person`."""

_VARIABLE_NAMES = "xyzuwst"
_MAX_TIED_LITERALS = 6


class Literal(NamedTuple):
    predicate: str
    args: tuple[Term, ...]
    positive: bool

    def negated(self) -> "Literal":
        return Literal(self.predicate, self.args, not self.positive)

    def renamed(self, terms: Mapping[Term, Term]) -> "Literal":
        return Literal(self.predicate, tuple([terms.get(arg, arg) for arg in self.args]), self.positive)

    @property
    def is_equality(self) -> bool:
        return self.predicate.startswith(EQUALS)


Clause: TypeAlias = tuple[Literal, ...]


@dataclass(frozen=True)
class Rule:
    clause: Clause
    weight: float | None = None
    """None for a hard rule, and for one whose weight is still to be learnt."""
    hard: bool = False
    line: int = 0


@dataclass(frozen=True)
class Schema:
    predicates: dict[str, tuple[str, ...]]
    """The types of each predicate's arguments."""
    constants: dict[str, list[str]] = field(default_factory=dict)
    """The constants of each type that exist in every world."""
    exclusive: dict[str, tuple[int, ...]] = field(default_factory=dict)
    """The positions marked `!`: given the other arguments, exactly one of their values is true."""

    def types(self, predicate: str) -> tuple[str, ...]:
        return self.predicates.get(predicate) or (predicate.removeprefix(EQUALS),) * 2

    def typed_args(self, literals: Iterable[Literal]) -> Iterator[tuple[Term, str]]:
        for literal in literals:
            yield from zip(literal.args, self.types(literal.predicate), strict=True)

    def variable_types(self, clause: Iterable[Literal]) -> dict[int, str]:
        return {arg: kind for arg, kind in self.typed_args(clause) if isinstance(arg, int)}

    def with_constants_of(self, clauses: Iterable[Clause]) -> "Schema":
        named = {kind: list(members) for kind, members in self.constants.items()}
        for arg, kind in self.typed_args(chain.from_iterable(clauses)):
            if isinstance(arg, str) and arg not in named.setdefault(kind, []):
                named[kind].append(arg)
        return Schema(self.predicates, named, self.exclusive)

    def unit_clause(self, predicate: str) -> Clause:
        return (Literal(predicate, tuple(range(len(self.predicates[predicate]))), True),)


@dataclass(frozen=True)
class Network:
    """A Markov logic network in clausal form."""

    schema: Schema
    rules: list[Rule]
    notices: list[Notice] = field(default_factory=list)


class Fact(NamedTuple):
    truth: bool | None
    """None when unknown."""
    line: int


Database: TypeAlias = dict[str, dict[tuple[str, ...], Fact]]
"""The atoms listed in one mega-example, by predicate and then by arguments."""


def variables(literals: Iterable[Literal]) -> list[int]:
    """In order of first appearance."""
    return list({arg: None for literal in literals for arg in literal.args if isinstance(arg, int)})


def renumbered(literals: Iterable[Literal], keep: int = 0) -> Clause:
    """Number the variables in order of appearance, leaving alone those below `keep`."""
    numbers: dict[int, int] = {}
    result = []
    for predicate, args, positive in literals:
        terms = [
            arg if isinstance(arg, str) or arg < keep else numbers.setdefault(arg, keep + len(numbers))
            for arg in args
        ]
        result.append(Literal(predicate, tuple(terms), positive))
    return tuple(result)


def simplified(literals: Iterable[Literal]) -> Clause | None:
    """The clause without repeated literals, or None if it is a tautology."""
    distinct = dict.fromkeys(literals)
    return None if any(literal.negated() in distinct for literal in distinct) else tuple(distinct)


def canonical(clause: Clause) -> Clause:
    """One form for all clauses that differ only in variable names and the order of literals."""
    uses: dict[Term, list[tuple[str, bool, int]]] = {}
    for predicate, args, positive in clause:
        for position, arg in enumerate(args):
            uses.setdefault(arg, []).append((predicate, positive, position))
    roles = {arg: (arg if isinstance(arg, str) else "", sorted(use)) for arg, use in uses.items()}

    def role(literal: Literal) -> tuple[bool, str, list[tuple[str, list[tuple[str, bool, int]]]]]:
        return literal.positive, literal.predicate, [roles[arg] for arg in literal.args]

    ties = [list(tie) for _, tie in groupby(sorted(clause, key=role), key=role)]
    tied = sum(len(tie) for tie in ties if len(tie) > 1)
    # Past the bound a duplicate may go unnoticed, which costs time and changes no probability.
    if not 0 < tied <= _MAX_TIED_LITERALS:
        return renumbered(chain.from_iterable(ties))
    orders = product(*map(permutations, ties))
    return min(renumbered(chain.from_iterable(order)) for order in orders)


def pieces(literals: Sequence[Literal], bound: int = 0) -> list[list[Literal]]:
    """Group the literals that are linked by variables numbered `bound` or above."""
    groups: list[tuple[set[int], list[Literal]]] = []
    for literal in literals:
        links = {arg for arg in literal.args if isinstance(arg, int) and arg >= bound}
        members = [literal]
        apart = []
        for group in groups:
            if links.isdisjoint(group[0]):
                apart.append(group)
            else:
                links |= group[0]
                members = group[1] + members
        groups = [*apart, (links, members)]
    return [members for _, members in groups]


def is_local(clause: Clause) -> bool:
    """Whether true atoms link all the variables, so that the counts do not grow with the database's size."""
    negative = [literal for literal in clause if not literal.positive]
    count = len(variables(clause))
    return count <= 1 or (len(variables(negative)) == count and len(pieces(negative)) == 1)


def repeated(clause: Clause) -> list[str]:
    """The predicates that the clause holds more than once."""
    names = [literal.predicate for literal in clause if not literal.is_equality]
    return list(dict.fromkeys(name for name in names if names.count(name) > 1))


def implies_a_link(clause: Clause) -> bool:
    """Whether the literals that repeat a predicate form a path between the variables of one that does not."""
    twice = repeated(clause)
    if any(literal.positive and literal.predicate in twice for literal in clause):
        return False
    path = [arg for literal in clause if literal.predicate in twice for arg in variables([literal])]
    ends = {arg for arg in path if path.count(arg) == 1}
    others = [literal for literal in clause if literal.predicate not in twice and not literal.is_equality]
    return len(ends) > 1 and any(ends.issubset(literal.args) for literal in others)


def is_self_inferring(clause: Clause) -> bool:
    """Whether it repeats a predicate, other than as a path that implies another."""
    return bool(repeated(clause)) and not implies_a_link(clause)


def travels_as_well(clause: Clause, original: Clause | None) -> bool:
    """Whether a clause made from `original`, or from nothing, depends no more on the database's size.

    Weights of clauses that do depend on it fit only the training data. One that also repeats a predicate can
    read an atom's value off the number of other true atoms, which fits perfectly and predicts nothing.
    """
    if len(pieces(clause)) > 1:
        return False
    return is_local(clause) or not (
        original is None or is_local(original) or len(repeated(clause)) > len(repeated(original))
    )


def literal_text(literal: Literal) -> str:
    names = [
        arg if isinstance(arg, str) else _VARIABLE_NAMES[arg] if arg < len(_VARIABLE_NAMES) else f"x{arg}"
        for arg in literal.args
    ]
    atom = f"({names[0]} = {names[1]})" if literal.is_equality else atom_text(literal.predicate, names)
    return atom if literal.positive else f"!{atom}"


def atom_text(predicate: str, args: Iterable[str]) -> str:
    return f"{predicate}({','.join(args)})"


def clause_text(clause: Clause) -> str:
    return " v ".join(map(literal_text, sorted(clause, key=lambda literal: literal.positive)))
