"""Data for the weighted pseudo-log-likelihood, WPLL (Kok and Domingos 2005): a row per ground atom."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from steelyard.core.arrays import Floats, Ints
from steelyard.core.relational.inference.counting import Bindings, flip_differences
from steelyard.core.relational.inference.joins import GroundingLimitError
from steelyard.core.relational.inference.world import Memo, World
from steelyard.core.relational.language.logic import Clause

MAX_DIFFERENCE = 2**30
_MIN_DIVISOR = 500


class AtomSample(NamedTuple):
    atoms: Bindings
    numbers: Ints
    flips: Floats
    """1 for a false atom and -1 for a true one."""
    stands_for: Floats
    """How many atoms each represents: 1 unless the predicate has too many to use them all."""


def sample_atoms(world: World, predicate: str, size: int, rng: np.random.Generator) -> AtomSample:
    """Up to `size` true atoms, and up to `size` false ones or ten for each true one. None is unknown."""
    true = world.numbers(predicate, world.true[predicate])
    not_false = np.concatenate([true, world.numbers(predicate, world.unknown[predicate])])
    total = world.n_atoms(predicate)
    some_true = true if len(true) <= size else np.sort(rng.choice(true, size, replace=False))
    wanted = max(size, 10 * len(some_true))
    drawn = rng.choice(total, min(total, wanted + len(not_false)), replace=False)
    some_false = np.sort(drawn[~np.isin(drawn, not_false)][:wanted])
    numbers, lengths = np.concatenate([some_true, some_false]), [len(some_true), len(some_false)]
    shares = np.array([len(true), total - len(not_false)]) / np.maximum(lengths, 1)
    atoms = Bindings(world, world.atoms(predicate, numbers))
    return AtomSample(atoms, numbers, np.repeat([-1.0, 1.0], lengths), shares.repeat(lengths))


class ClauseCounts(NamedTuple):
    """Where a clause has a say: how many more groundings are true with the atom as it is than flipped."""

    rows: Ints
    values: Floats

    @property
    def nbytes(self) -> int:
        return self.rows.nbytes + self.values.nbytes


class Likelihood:
    def __init__(
        self,
        world: World,
        *,
        sample_size: int,
        seed: int = 0,
        prior_deviation: float = 100.0,
        atoms_per_true_atom: int | None = None,
        min_atoms: int = 0,
        hard: Sequence[Clause] = (),
    ) -> None:
        rng = np.random.default_rng(seed)
        self.world, self.precision = world, prior_deviation**-2
        self.samples = {name: sample_atoms(world, name, sample_size, rng) for name in world.schema.predicates}
        lengths = [len(sample.flips) for sample in self.samples.values()]
        ends = np.cumsum([0, *lengths]).tolist()
        self.spans = dict(zip(self.samples, map(slice, ends, ends[1:]), strict=True))
        """The rows of each predicate."""
        self._memo = Memo()
        shares, masses = [], []
        for _, _, flips, stands_for in self.samples.values():
            atoms = divisor = stands_for.sum()
            if atoms_per_true_atom is not None:
                # Averaged over all its atoms, a sparse predicate's whole loss can be less than the price of
                # one clause, and then the more data there is, the less is learnt.
                divisor = min(atoms, max(_MIN_DIVISOR, atoms_per_true_atom * stands_for[flips < 0].sum()))
            shares.append(stands_for / max(atoms, 1))
            # In a small database, `min_atoms` makes a literal cost a few nats, which chance seldom pays.
            masses.append(stands_for / max(divisor, min_atoms, 1))
        self.shares: Floats = np.concatenate(shares)
        """Each row's weight in the WPLL: the predicates count equally."""
        self.masses: Floats = np.concatenate(masses)
        """Each row's weight in learning."""
        for clause in hard:
            # An atom that a hard clause forces is certain, whatever the weights.
            forced = self.column(clause).rows
            self.shares[forced] = self.masses[forced] = 0

    @property
    def is_exact(self) -> bool:
        return all((sample.stands_for == 1).all() for sample in self.samples.values())

    def column(self, clause: Clause) -> ClauseCounts:
        column: ClauseCounts | None = self._memo.get(clause)
        if column is None:
            rows, values = [np.zeros(0, np.int64)], [np.zeros(0)]
            for predicate in dict.fromkeys(
                literal.predicate for literal in clause if not literal.is_equality
            ):
                atoms, _, flips, _ = self.samples[predicate]
                support = flip_differences(clause, predicate, atoms, flips) * flips
                found = (support != 0).nonzero()[0]
                rows.append(found + self.spans[predicate].start)
                values.append(-support[found])
            column = ClauseCounts(np.concatenate(rows), np.concatenate(values))
            if np.abs(column.values).max(initial=0) > MAX_DIFFERENCE:
                raise GroundingLimitError(f"One atom decides more than {MAX_DIFFERENCE:,} groundings.")
            self._memo.put(clause, column)
        return column
