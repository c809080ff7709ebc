"""A formula to weighted clauses, as Alchemy converts it."""

from collections.abc import Iterator, Mapping
from itertools import chain, count, product
from math import prod

from steelyard.core.errors import LimitError
from steelyard.core.relational.language.logic import (
    EQUALS,
    Clause,
    Literal,
    Rule,
    Schema,
    Term,
    renumbered,
    simplified,
)
from steelyard.core.relational.language.syntax import Atom, Formula, Statement, fault

MAX_STEPS = 500_000
"""Bounds the conversion of one file, since a short formula can have exponentially many clauses."""


class NoConstantsError(Exception):
    """An existential quantifier ranges over this type, of which the file names no constant."""


class ClauseBudget:
    def __init__(self) -> None:
        self.left = MAX_STEPS

    def spend(self, steps: int, line: int) -> None:
        self.left -= steps
        if self.left < 0:
            raise LimitError(
                f"Line {line}: the formulas so far expand to too many clauses (over {MAX_STEPS:,} steps). "
                "Write them as clauses, or use fewer constants."
            )


def atoms(formula: Formula, line: int, budget: ClauseBudget) -> Iterator[Atom]:
    waiting = [formula]
    while waiting:
        budget.spend(1, line)
        if isinstance(part := waiting.pop(), Atom):
            yield part
        else:
            waiting.extend(reversed(part.parts))


def is_equality(atom: Atom, schema: Schema) -> bool:
    """Alchemy's `equals(x, y)` is `x = y`, unless the file declares a predicate of that name."""
    is_built_in = atom.predicate in (EQUALS, "equals") and len(atom.args) == 2
    return is_built_in and atom.predicate not in schema.predicates


def term_types(found: list[Atom], line: int, schema: Schema) -> list[tuple[str, str]]:
    """Each variable and constant of a formula with its type, after checking it against the declarations."""
    pairs: dict[tuple[str, str], None] = {}
    known: dict[str, str] = {}
    # Equalities come last, since they take their types from the other atoms.
    for atom in sorted(found, key=lambda atom: is_equality(atom, schema)):
        if is_equality(atom, schema):
            kinds = [known[arg.name] for arg in atom.args if arg.name in known][:1] * 2
            if not kinds and any(arg.is_variable for arg in atom.args):
                raise fault(
                    line, f"no predicate gives the type of {atom.args[0].name} = {atom.args[1].name}."
                )
        elif atom.predicate not in schema.predicates:
            raise fault(line, f"{atom.predicate} is not declared. Declare it as {atom.predicate}(type, ...).")
        elif len(kinds := list(schema.predicates[atom.predicate])) != len(atom.args):
            raise fault(line, f"{atom.predicate} takes {len(kinds)} arguments and got {len(atom.args)}.")
        for arg, kind in zip(atom.args, kinds, strict=False):
            if arg.exclusive:
                raise fault(line, f"{arg.name}! is allowed only where {atom.predicate} is declared.")
            if arg.is_variable and known.setdefault(arg.name, kind) != kind:
                raise fault(line, f"{arg.name} is used as both {known[arg.name]} and {kind}.")
            pairs[arg.name, kind] = None
    return list(pairs)


class Converter:
    """Converts one statement."""

    def __init__(self, statement: Statement, line: int, schema: Schema, budget: ClauseBudget) -> None:
        self.statement, self.line, self.schema, self.budget = statement, line, schema, budget
        self.atoms = list(atoms(statement.formula, line, budget))
        self.types = {name: kind for name, kind in term_types(self.atoms, line, schema) if name[0].islower()}
        self.numbers = count()
        self.flipped: set[int] = set()
        marked = {arg.name: None for atom in self.atoms for arg in atom.args if arg.per_constant}
        self.per_constant = [name for name in marked if name in self.types]

    def members(self, variable: str) -> list[str]:
        return self.schema.constants.get(self.types[variable], [])

    def rules(self) -> Iterator[Rule]:
        free: dict[str, Term] = {name: next(self.numbers) for name in self.types}
        expanded = [name for name in self.per_constant if self.members(name)]
        starred = list({id(atom): None for atom in self.atoms if atom.both_signs})
        for values in product(*map(self.members, expanded)):
            for flips in product((False, True), repeat=len(starred)):
                self.flipped = {atom for atom, flip in zip(starred, flips, strict=True) if flip}
                terms = free | dict(zip(expanded, values, strict=True))
                yield from self._weighted(self._clauses(self.statement.formula, True, terms))

    def _weighted(self, found: list[Clause]) -> Iterator[Rule]:
        _, weight, hard = self.statement
        distinct = {frozenset(clause): clause for clause in map(simplified, found) if clause is not None}
        if frozenset() in distinct:
            raise fault(self.line, "this formula can never be true.")
        signed = [(clause, 1) for clause in distinct.values()]
        singles = [clause[0].negated() for clause in distinct.values() if len(clause) == 1]
        if len(singles) > 1 and not hard:
            signed = [(tuple(singles), -1), *[pair for pair in signed if len(pair[0]) > 1]]
        for clause, sign in signed:
            yield Rule(renumbered(clause), weight and sign * weight / len(signed), hard, self.line)

    def _clauses(self, formula: Formula, positive: bool, terms: Mapping[str, Term]) -> list[Clause]:
        """The clauses whose conjunction is the formula, or its negation."""
        self.budget.spend(1, self.line)
        if isinstance(formula, Atom):
            return self._literal(formula, positive != (id(formula) in self.flipped), terms)
        if formula.operator == "not":
            return self._clauses(formula.parts[0], not positive, terms)
        if formula.operator in ("and", "or"):
            parts = [self._clauses(part, positive, terms) for part in formula.parts]
            return list(chain(*parts)) if (formula.operator == "and") == positive else self._either(parts)
        names = [name for name in formula.names if name in self.types]
        if (formula.operator == "forall") == positive:
            fresh = {name: next(self.numbers) for name in names}
            return self._clauses(formula.parts[0], positive, {**terms, **fresh})
        for name in names:
            if not self.members(name):
                raise NoConstantsError(self.types[name])
        choices = (dict(zip(names, values, strict=True)) for values in product(*map(self.members, names)))
        return self._either([self._clauses(formula.parts[0], positive, {**terms, **c}) for c in choices])

    def _either(self, parts: list[list[Clause]]) -> list[Clause]:
        longest = sum(max(map(len, part), default=0) for part in parts)
        self.budget.spend(prod(map(len, parts)) * max(1, longest), self.line)
        return [tuple(chain(*choice)) for choice in product(*parts)]

    def _literal(self, atom: Atom, positive: bool, terms: Mapping[str, Term]) -> list[Clause]:
        args = tuple(terms.get(arg.name, arg.name) for arg in atom.args)
        if not is_equality(atom, self.schema):
            return [(Literal(atom.predicate, args, positive),)]
        if args[0] == args[1] or all(isinstance(arg, str) for arg in args):
            return [] if (args[0] == args[1]) == positive else [()]
        kind = next(self.types[arg.name] for arg in atom.args if arg.is_variable)
        variable_first = tuple(sorted(args, key=lambda arg: isinstance(arg, str)))
        return [(Literal(EQUALS + kind, variable_first, positive),)]
