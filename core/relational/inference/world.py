"""Databases as arrays. Several are held side by side, each with constants of its own."""

from collections import OrderedDict
from collections.abc import Hashable, Sequence
from copy import copy
from math import prod
from typing import Any, NamedTuple, Self

import numpy as np

from steelyard.core.arrays import Ints
from steelyard.core.errors import LimitError
from steelyard.core.relational.language.logic import EQUALS, Database, Schema

_MEMO_BYTES = 128 << 20
_ENTRY_BYTES = 1000


class Tuples(NamedTuple):
    """Tuples of constants: the atoms of one predicate, or assignments to variables."""

    columns: Sequence[Ints]
    databases: Ints

    def take(self, rows: Any) -> "Tuples":
        return Tuples([column[rows] for column in self.columns], self.databases[rows])


class Memo:
    """Remembers values that have `nbytes`, dropping those unused for longest when memory is spent."""

    def __init__(self) -> None:
        self._values: OrderedDict[Hashable, Any] = OrderedDict()
        self._bytes = 0

    def get(self, key: Hashable) -> Any:
        if (value := self._values.get(key)) is not None:
            self._values.move_to_end(key)
        return value

    def put(self, key: Hashable, value: Any) -> None:
        self._values[key] = value
        self._bytes += value.nbytes + _ENTRY_BYTES
        while self._bytes > _MEMO_BYTES:
            self._bytes -= self._values.popitem(last=False)[1].nbytes + _ENTRY_BYTES


class World:
    """The constants of a type are numbered through all the databases, as are the atoms of a predicate."""

    def __init__(self, schema: Schema, databases: Sequence[Database]) -> None:
        self.schema = schema
        self.n_databases = len(databases)
        self.memo = Memo()
        self.rows_joined = 0
        kinds = dict.fromkeys(kind for kinds in schema.predicates.values() for kind in kinds)
        names: dict[str, list[str]] = {kind: [] for kind in kinds}
        starts = {kind: [0] for kind in kinds}
        listed: dict[tuple[str, bool | None], list[list[int]]] = {}
        for index, database in enumerate(databases):
            numbers = {}
            for kind, members in _domains(schema, database).items():
                numbers[kind] = {name: number for number, name in enumerate(members, len(names[kind]))}
                names[kind] += members
                starts[kind].append(len(names[kind]))
            for predicate, facts in database.items():
                lookups = [numbers[kind] for kind in schema.predicates[predicate]]
                for args, fact in facts.items():
                    row = [lookup[arg] for lookup, arg in zip(lookups, args, strict=True)]
                    listed.setdefault((predicate, fact.truth), []).append([*row, index])

        self.names = {kind: np.array(members, dtype=object) for kind, members in names.items()}
        self._starts = {kind: np.array(offsets) for kind, offsets in starts.items()}
        self.sizes = {kind: np.diff(offsets) for kind, offsets in self._starts.items()}
        """How many constants of each type each database has."""
        self._offsets = {predicate: self._atom_offsets(predicate) for predicate in schema.predicates}

        def stated(predicate: str, truth: bool | None) -> Tuples:
            table = np.array(listed.get((predicate, truth), []), np.int64)
            *columns, homes = table.reshape(-1, len(schema.predicates[predicate]) + 1).T.copy()
            rows = Tuples(columns, homes)
            return rows.take(self.numbers(predicate, rows).argsort())

        self.true = {predicate: stated(predicate, True) for predicate in schema.predicates}
        self.stated_false = {predicate: stated(predicate, False) for predicate in schema.predicates}
        self.unknown = {predicate: stated(predicate, None) for predicate in schema.predicates}
        for kind, sizes in self.sizes.items():
            homes = np.arange(len(databases)).repeat(sizes)
            self.true[EQUALS + kind] = Tuples([np.arange(len(homes))] * 2, homes)

    def _atom_offsets(self, predicate: str) -> Ints:
        sizes = [self.sizes[kind].tolist() for kind in self.schema.predicates[predicate]]
        if prod(map(sum, sizes)) >= 2**62:
            raise LimitError(f"{predicate} has more than 2^62 possible atoms. Give it fewer arguments.")
        return np.cumsum([0, *map(prod, zip(*sizes, strict=True))])

    def n_atoms(self, predicate: str) -> int:
        return int(self._offsets[predicate][-1])

    def rates(self) -> dict[str, float]:
        """The share of each predicate's atoms that are true."""
        return {name: len(self.true[name].databases) / max(1, self.n_atoms(name)) for name in self._offsets}

    def truth(self, predicate: str) -> np.ndarray:
        """Whether each of the predicate's atoms is true."""
        truth = np.zeros(self.n_atoms(predicate), bool)
        truth[self.numbers(predicate, self.true[predicate])] = True
        return truth

    def numbers(self, predicate: str, atoms: Tuples) -> Ints:
        numbers = np.zeros(len(atoms.databases), np.int64)
        for kind, column in zip(self.schema.predicates[predicate], atoms.columns, strict=True):
            numbers = (
                numbers * self.sizes[kind][atoms.databases] + column - self._starts[kind][atoms.databases]
            )
        return numbers + self._offsets[predicate][atoms.databases]

    def atoms(self, predicate: str, numbers: Ints) -> Tuples:
        """The inverse of `numbers`."""
        databases = self._offsets[predicate].searchsorted(numbers, "right") - 1
        rest = numbers - self._offsets[predicate][databases]
        columns = []
        for kind in reversed(self.schema.predicates[predicate]):
            rest, local = np.divmod(rest, self.sizes[kind][databases])
            columns.append(local + self._starts[kind][databases])
        return Tuples(columns[::-1], databases)

    def with_true_atoms(self, predicate: str, numbers: Ints) -> Self:
        changed = copy(self)
        changed.true = {**self.true, predicate: self.atoms(predicate, numbers)}
        changed.memo, changed.rows_joined = Memo(), 0
        return changed

    def hiding(self, predicate: str) -> Self:
        """The same constants, with no atom of this predicate stated."""
        changed = self.with_true_atoms(predicate, np.zeros(0, np.int64))
        changed.stated_false = {**self.stated_false, predicate: changed.true[predicate]}
        return changed


def _domains(schema: Schema, database: Database) -> dict[str, list[str]]:
    """Sorted, so that no result depends on the order of a file's lines."""
    found = {
        kind: set(schema.constants.get(kind, ())) for kinds in schema.predicates.values() for kind in kinds
    }
    for predicate, facts in database.items():
        for kind, column in zip(schema.predicates[predicate], zip(*facts, strict=True), strict=True):
            found[kind].update(column)
    return {kind: sorted(members) for kind, members in found.items()}
