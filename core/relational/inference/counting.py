"""Counting the groundings of a clause by joins over true atoms alone.

A ground clause is false when all its literals are. A negative literal is false on the true atoms, which is
a join. A positive one is false on all the others, which is everything less that same join.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, count
from typing import NamedTuple

import numpy as np

from steelyard.core.arrays import Floats
from steelyard.core.relational.inference.joins import Factor, GroundingLimitError, sum_product
from steelyard.core.relational.inference.world import Tuples, World
from steelyard.core.relational.language.logic import (
    EQUALS,
    Clause,
    Literal,
    Schema,
    Term,
    pieces,
    renumbered,
    variables,
)

MAX_LINKED_LITERALS = 8
"""The work doubles with each literal that can meet another in one atom, or that must be subtracted."""

_DATABASE = -1
_serials = count()


def true_groundings(world: World, atoms: Sequence[Literal], bound: int) -> tuple[Factor, list[int]]:
    """Count where all of some linked atoms are true, by the values of their variables below `bound`.

    The factor numbers those variables from 0, in the order returned. With none, it counts by database.
    """
    order = variables(atoms)
    kept = [variable for variable in order if variable < bound]
    names: dict[Term, Term] = {old: new for new, old in enumerate(kept + [v for v in order if v >= bound])}
    renamed = tuple([atom.renamed(names) for atom in atoms])
    factor: Factor | None = world.memo.get(key := (renamed, len(kept)))
    if factor is None:
        factors = [_atom_factor(world, atom, by_database=not kept) for atom in renamed]
        factor, work = sum_product(factors, range(len(kept)) or [_DATABASE])
        world.rows_joined += work
        factor = factor if kept else factor.renamed({_DATABASE: 0})
        world.memo.put(key, factor)
    return factor, kept


def _atom_factor(world: World, atom: Literal, *, by_database: bool) -> Factor:
    rows, kinds = world.true[atom.predicate], world.schema.types(atom.predicate)
    positions: dict[int, int] = {}
    for position, arg in enumerate(atom.args):
        if isinstance(arg, str):
            rows = rows.take((world.names[kinds[position]] == arg)[rows.columns[position]])
        elif (first := positions.setdefault(arg, position)) != position:
            rows = rows.take(rows.columns[position] == rows.columns[first])
    columns = {variable: rows.columns[position] for variable, position in positions.items()}
    sizes = {variable: len(world.names[kinds[position]]) for variable, position in positions.items()}
    if by_database:
        columns[_DATABASE], sizes[_DATABASE] = rows.databases, world.n_databases
    return Factor(columns, sizes, np.ones(len(rows.databases)))


class Bindings:
    """Many assignments to the first few variables, for all of which groundings are counted at once."""

    def __init__(self, world: World, rows: Tuples) -> None:
        self.world, self.rows, self.bound = world, rows, len(rows.columns)
        self._serial = next(_serials)

    @classmethod
    def of_databases(cls, world: World) -> "Bindings":
        """No variable is bound, so the counts are each database's totals."""
        return cls(world, Tuples([], np.arange(world.n_databases)))

    def falsifying(self, literals: Sequence[Literal]) -> Floats:
        """For each assignment, in how many ways the other variables make every literal false."""
        total: Floats | None = None
        for piece in pieces(literals, self.bound):
            counts = self._linked(piece)
            total = counts if total is None else total * counts
        return np.ones(len(self.rows.databases)) if total is None else total

    def choices(self, literals: Sequence[Literal], besides: Sequence[Literal] = ()) -> Floats | float:
        """In how many ways the unbound variables that are in `literals`, and not in `besides`, can be set."""
        taken = variables(besides)
        ways = None
        for variable, kind in self.world.schema.variable_types(literals).items():
            if variable >= self.bound and variable not in taken:
                ways = self.world.sizes[kind] * (1.0 if ways is None else ways)
        return 1.0 if ways is None else ways[self.rows.databases]

    def _linked(self, piece: list[Literal]) -> Floats:
        piece.sort(key=lambda literal: (literal.positive, literal.predicate))
        literals = renumbered(piece, self.bound)
        counts: Floats | None = self.world.memo.get(key := (self._serial, literals))
        if counts is not None:
            return counts
        *others, last = literals
        if not last.positive:
            factor, kept = true_groundings(self.world, literals, self.bound)
            counts = factor.at([self.rows.columns[variable] for variable in kept] or [self.rows.databases])
        elif sum(literal.positive for literal in literals) > MAX_LINKED_LITERALS:
            raise GroundingLimitError(f"A clause links more than {MAX_LINKED_LITERALS} positive literals.")
        else:
            either_way = self.falsifying(others) * self.choices([last], others)
            counts = either_way - self._linked([*others, last.negated()])
        self.world.memo.put(key, counts)
        return counts


class Meeting(NamedTuple):
    """The groundings in which some literals of one predicate are all the same atom.

    That atom's arguments are the variables 0, 1 and so on.
    """

    positives: int
    negatives: int
    conditions: list[Literal]
    """False exactly for the atoms that fit all those literals."""
    rest: list[Literal]


def meetings(clause: Clause, predicate: str, schema: Schema) -> Iterator[Meeting]:
    kinds = schema.predicates[predicate]
    own = [literal for literal in clause if literal.predicate == predicate]
    if len(own) > MAX_LINKED_LITERALS:
        raise GroundingLimitError(f"A clause holds {predicate} more than {MAX_LINKED_LITERALS} times.")
    unbound: dict[Term, Term] = {variable: variable + len(kinds) for variable in variables(clause)}
    for size in range(1, len(own) + 1):
        for chosen in combinations(own, size):
            positions: dict[Term, Term] = {}
            conditions = []
            for literal in chosen:
                for position, arg in enumerate(literal.args):
                    same = arg if isinstance(arg, str) else positions.setdefault(arg, position)
                    if same != position:
                        conditions.append(Literal(EQUALS + kinds[position], (position, same), False))
            names = unbound | positions
            positives = sum(literal.positive for literal in chosen)
            rest = [literal.renamed(names) for literal in clause if literal not in chosen]
            yield Meeting(positives, size - positives, conditions, rest)


def flip_differences(clause: Clause, predicate: str, atoms: Bindings, flips: Floats) -> Floats:
    """For each atom, the clause's true groundings with the atom true, less those with it false.

    `flips` is 1 for an atom that is false in the world and -1 for one that is true. The number of false
    groundings is a sum of products of literals. Flipping an atom changes each factor that it stands in, so
    the change is a sum over the sets of literals that meet in it.
    """
    total = np.zeros(len(flips))
    for positives, negatives, conditions, rest in meetings(clause, predicate, atoms.world.schema):
        term = atoms.falsifying(conditions + rest)
        if (positives + negatives) % 2 == 0:
            term = term * flips
        if positives % 2:
            total += term
        else:
            total -= term
    return total
