"""The mapping that the two tables themselves imply: first names, then values, then units."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from steelyard.core.align.mapping.columns import guess_names
from steelyard.core.align.mapping.guess import CLEAR, LIKELY, Guess
from steelyard.core.align.mapping.sides import Sides
from steelyard.core.align.mapping.spelling import stated_factor
from steelyard.core.align.mapping.terms import UNCHANGED, ColumnMapping, TableMapping
from steelyard.core.align.mapping.units import guess_units
from steelyard.core.align.mapping.values import guess_values


@dataclass
class Inferred:
    clear: TableMapping = field(default_factory=dict)
    doubtful: TableMapping = field(default_factory=dict)


def infer(sides: Sides, *, is_applied: bool = True) -> Inferred:
    """Each step reads the source as the clear guesses before it have rewritten it."""
    found, former = Inferred(), dict[str, str]()

    def settle(guesses: Iterable[Guess], least: float = LIKELY) -> Sides:
        clear: TableMapping = {}
        for guess in guesses:
            own = former.get(guess.column, guess.column)
            if guess.evidence >= CLEAR:
                _add(clear, guess.column, guess.change)
                _add(found.clear, own, guess.change)
                former[guess.change.name or guess.column] = own
            elif guess.evidence >= least:
                _add(found.doubtful, own, guess.change)
        return sides.rewritten(clear)

    # Each match is context for the next, which counts where few names are shared.
    sides = settle(guess_names(sides), CLEAR)
    sides = settle(guess_names(sides))
    worded = [name for name in sides.shared if sides.kinds(name) in ({"category"}, {"category", "number"})]
    sides = settle(guess for name in worded for guess in guess_values(sides, name))
    # A column that is plainly in other units must not pass for a real shift of its neighbours.
    numbers = [name for name in sides.shared if sides.kinds(name) == {"number"}]
    for least in CLEAR, LIKELY:
        moved = []
        for name in sorted(numbers, key=lambda name: name == sides.label):
            own = former.get(name, name)
            if found.clear.get(own, UNCHANGED).moves_numbers:
                continue
            if guesses := list(guess_units(sides, name, stated_factor(own, name) if own != name else None)):
                sides = settle(guesses, least)
                moved.append(name)
        numbers = moved
    if is_applied:
        return found
    for name, change in found.clear.items():
        _add(found.doubtful, name, change)
    return Inferred({}, found.doubtful)


def _add(mapping: TableMapping, name: str, change: ColumnMapping) -> None:
    before = mapping.get(name, UNCHANGED)
    units = change if change.moves_numbers else before
    mapping[name] = replace(units, name=change.name or before.name, values=before.values | change.values)
