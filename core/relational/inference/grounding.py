"""The ground network over the unknown atoms of one database, with the evidence folded in."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from math import prod

import numpy as np
from scipy import sparse

from steelyard.core.arrays import Floats, Ints, Matrix
from steelyard.core.errors import InputError
from steelyard.core.relational.inference.counting import Bindings, true_groundings
from steelyard.core.relational.inference.joins import MAX_ROWS, Factor, GroundingLimitError, join
from steelyard.core.relational.inference.world import Tuples, World
from steelyard.core.relational.language.logic import (
    Clause,
    Literal,
    Rule,
    clause_text,
    pieces,
    renumbered,
    repeated,
)

MAX_OPEN_ATOMS = 1_000_000
MAX_GROUND_LITERALS = 8_000_000
MAX_GROUNDING_WORK = 100_000_000
FALSE, TRUE = -1, -2


@dataclass(frozen=True)
class GroundNetwork:
    bias: Floats
    """Each unknown atom's log-odds from the soft clauses in which it is the only unknown."""
    signs: Matrix
    """The other ground clauses by atoms: 1 for a positive literal and -1 for a negative one."""
    weights: Floats
    """Infinite for a hard clause."""
    rates: Floats
    """The chance that each atom is true in a sampler's first world."""

    def part(self, atoms: Ints) -> "GroundNetwork":
        """The network of these atoms, which must be whole connected components."""
        signs = self.signs[:, atoms]
        clauses = np.flatnonzero(np.diff(signs.indptr))
        return GroundNetwork(self.bias[atoms], signs[clauses], self.weights[clauses], self.rates[atoms])


def contradiction(detail: str) -> InputError:
    return InputError(
        f"The evidence and the hard rules contradict each other: {detail}.", code="unsatisfiable"
    )


def ground(
    rules: Sequence[Rule], world: World, query: Sequence[str], rates: Mapping[str, float]
) -> tuple[GroundNetwork, dict[str, Ints]]:
    """Also gives, for every atom of a predicate with unknowns, its index in the network, FALSE or TRUE."""
    slots = _slots(world, query)
    starts = np.repeat(
        [rates.get(name, 0.5) for name in slots], [(slot >= 0).sum() for slot in slots.values()]
    )
    bias = np.zeros(len(starts))
    blocks = [sparse.csr_array((0, len(bias)), dtype=np.int8)]
    weights: list[Floats] = [np.zeros(0)]
    literals = 0
    for name, atoms, positive, weight in _tables(rules, world, slots):
        signs, rows = _undecided(atoms, positive, len(bias))
        weight, lengths = weight[rows], np.diff(signs.indptr)
        hard = np.isinf(weight)
        if (hard & (lengths == 0)).any():
            raise contradiction(f"{name} is broken")
        single = (lengths == 1) & ~hard
        first = signs.indptr[:-1][single]
        bias += np.bincount(signs.indices[first], weight[single] * signs.data[first], len(bias))
        linking = np.flatnonzero((lengths > 0) & ~single)
        blocks.append(signs[linking])
        weights.append(weight[linking])
        if (literals := literals + blocks[-1].nnz) > MAX_GROUND_LITERALS:
            raise _too_large(name)
    return GroundNetwork(bias, sparse.vstack(blocks, format="csr"), np.concatenate(weights), starts), slots


def _too_large(name: str) -> GroundingLimitError:
    return GroundingLimitError(
        f"The ground network passes its limit ({MAX_ROWS:,} groundings of a clause, {MAX_GROUND_LITERALS:,} "
        f"literals in all) at {name}. Query fewer predicates at once, or send the evidence in parts."
    )


def check_open_atoms(world: World, names: Sequence[str]) -> None:
    if (total := sum(map(world.n_atoms, names))) > MAX_OPEN_ATOMS:
        raise GroundingLimitError(
            f"There are {total:,} possible atoms of {', '.join(names)}, and the limit is {MAX_OPEN_ATOMS:,}. "
            "Query fewer predicates at once, or send the evidence in parts."
        )


def _slots(world: World, query: Sequence[str]) -> dict[str, Ints]:
    names = [name for name, rows in world.unknown.items() if name in query or len(rows.databases)]
    check_open_atoms(world, names)
    slots: dict[str, Ints] = {}
    taken = 0
    for name in names:
        slot = slots[name] = np.full(world.n_atoms(name), 0 if name in query else FALSE, np.int32)
        for rows, state in (world.unknown, 0), (world.true, TRUE), (world.stated_false, FALSE):
            slot[world.numbers(name, rows[name])] = state
        unknown = np.flatnonzero(slot == 0)
        slot[unknown] = taken + np.arange(len(unknown))
        taken += len(unknown)
    return slots


def _tables(
    rules: Sequence[Rule], world: World, slots: dict[str, Ints]
) -> Iterator[tuple[str, Ints, list[bool], Floats]]:
    """Sets of ground clauses: a name, their open literals' slots and signs, and their weights."""
    work = 0
    for rule in rules:
        opened = [literal for literal in rule.clause if literal.predicate in slots]
        if not (rule.hard or (opened and rule.weight)):
            continue
        name = clause_text(rule.clause)
        clause = renumbered(opened + [literal for literal in rule.clause if literal not in opened])
        try:
            rows = _assignments(world, clause[: len(opened)], clause[len(opened) :])
            work += len(rows.databases) * len(clause)
            if work + world.rows_joined > MAX_GROUNDING_WORK:
                raise GroundingLimitError
            counts = Bindings(world, rows).falsifying(clause[len(opened) :])
        except GroundingLimitError as error:
            raise _too_large(name) from error
        rows, counts = rows.take(counts > 0), counts[counts > 0]
        atoms = np.empty((len(counts), len(opened)), np.int32)
        for position, literal in enumerate(clause[: len(opened)]):
            atoms[:, position] = slots[literal.predicate][_atom_numbers(world, literal, rows)]
        weight = np.inf if rule.hard else rule.weight or 0.0
        yield name, atoms, [literal.positive for literal in opened], counts * weight
    for predicate in world.schema.exclusive:
        if predicate in slots and len(slots[predicate]):
            yield from _exactly_one(world, predicate, slots[predicate])


def _assignments(world: World, opened: Clause, closed: Clause) -> Tuples:
    """The values of the open literals' variables at which no negative literal of evidence is always true."""
    kinds = world.schema.variable_types(opened)
    factors = [Factor({}, {}, np.ones(1))]
    for piece in pieces([literal for literal in closed if not literal.positive], len(kinds)):
        factor, kept = true_groundings(world, piece, len(kinds))
        if kept:
            factors.append(factor.renamed(dict(enumerate(kept))))
    table = reduce(join, sorted(factors, key=lambda factor: -len(factor.columns)))
    for variable, kind in kinds.items():
        if variable not in table.columns:
            size = len(world.names[kind])
            table = join(table, Factor({variable: np.arange(size)}, {variable: size}, np.ones(size)))
    return Tuples([table.columns[variable] for variable in kinds], np.zeros(len(table.counts), np.int64))


def _atom_numbers(world: World, literal: Literal, rows: Tuples) -> Ints:
    numbers = np.zeros(len(rows.databases), np.int64)
    for arg, kind in zip(literal.args, world.schema.types(literal.predicate), strict=True):
        names = world.names[kind]
        numbers = numbers * len(names) + (
            rows.columns[arg] if isinstance(arg, int) else names.searchsorted(arg)
        )
    return numbers


def _exactly_one(world: World, predicate: str, slot: Ints) -> Iterator[tuple[str, Ints, list[bool], Floats]]:
    name, marked = f"the ! in the declaration of {predicate}", world.schema.exclusive[predicate]
    shape = [len(world.names[kind]) for kind in world.schema.predicates[predicate]]
    size = prod(shape[position] for position in marked)
    if len(slot) * (size - 1) // 2 > MAX_ROWS:
        raise _too_large(name)
    blocks = np.moveaxis(slot.reshape(shape), marked, range(-len(marked), 0)).reshape(-1, size)
    pairs = blocks[:, np.transpose(np.triu_indices(size, 1))].reshape(-1, 2)
    yield name, blocks, [True] * size, np.full(len(blocks), np.inf)
    yield name, pairs, [False, False], np.full(len(pairs), np.inf)


def _undecided(atoms: Ints, positive: list[bool], n_atoms: int) -> tuple[Matrix, Ints]:
    """Drop the clauses that are true whatever happens, and the literals that are false or repeated."""
    rows = np.flatnonzero(~(atoms == np.where(positive, TRUE, FALSE)).any(axis=1))
    # Sorted as 2 x atom + sign, the literals of one atom lie side by side.
    codes = np.sort(2 * atoms[rows] + np.array(positive, np.int32), axis=1)
    live = codes >= 0
    tautology = (live[:, 1:] & (codes[:, 1:] ^ codes[:, :-1] == 1)).any(axis=1)
    live[:, 1:] &= codes[:, 1:] != codes[:, :-1]
    live[tautology] = False
    starts = np.concatenate([[0], live.sum(axis=1)[~tautology].cumsum()]).astype(np.int32)
    flat = codes[live]
    signs = (2 * (flat & 1) - 1).astype(np.int8)
    return sparse.csr_array((signs, flat >> 1, starts), shape=(len(starts) - 1, n_atoms)), rows[~tautology]


def too_large_to_query(world: World, clause: Clause, enough: int) -> bool:
    """Whether querying some one predicate of a database would link its atoms by over `enough` ground clauses.

    As many clauses as the predicate has atoms are always allowed, since a query costs that much anyway.
    """
    for name in repeated(clause):
        totals = Bindings.of_databases(world)
        opened = [literal for literal in clause if literal.predicate == name]
        allowed = np.maximum(enough, totals.choices(world.schema.unit_clause(name)))
        if (totals.choices(opened) > allowed).any():
            joined = [literal for literal in clause if literal.predicate != name and not literal.positive]
            rows = totals.falsifying(joined) * totals.choices(opened, joined)
            if (np.minimum(rows, totals.choices(opened)) > allowed).any():
                return True
    return False
