"""What each mistake costs, and the decisions that cost least."""

from dataclasses import dataclass
from typing import Annotated, Any, Self, TypeAlias

import numpy as np
from pydantic import BeforeValidator, Field

from steelyard.core.align.label import Label
from steelyard.core.arrays import Floats, Ints
from steelyard.core.errors import InputError
from steelyard.core.storable import storable
from steelyard.core.tables.names import listed

ClassName: TypeAlias = Annotated[str, BeforeValidator(str)]
"""JSON's keys are strings, but a caller of the library writes a class as it is, such as 1 or True."""
GivenCosts: TypeAlias = dict[ClassName, dict[ClassName, Annotated[float, Field(ge=-1e30, le=1e30)]]]


@storable("costs")
@dataclass(frozen=True)
class Costs:
    table: Floats
    """Actual classes by predicted classes."""

    @classmethod
    def of(cls, given: GivenCosts, label: Label) -> Self:
        if not label.classes:
            raise _invalid(f"`costs` needs classes, but the label {label.name!r} is a quantity.")
        table = 1 - np.eye(len(label.classes))
        for actual, row in zip(_places(given, label), given.values(), strict=True):
            table[actual, _places(row, label)] = list(row.values())
        return cls(table)

    def paid(self, actual: Ints, decided: Ints) -> Floats:
        """Each row's cost. A class that the model lacks comes after the others, or is -1, and costs 1."""
        paid: Floats = np.pad(self.table, (0, 1), constant_values=1)[actual, decided]
        return paid


def decide(probabilities: Floats, costs: Costs | None) -> Ints:
    """Each row's class of least expected cost. Without `costs`, that is the likeliest."""
    chosen: Ints = (probabilities @ costs.table).argmin(axis=1) if costs else probabilities.argmax(axis=1)
    return chosen


def _places(names: dict[str, Any], label: Label) -> list[int]:
    spelled = {str(one): place for place, one in enumerate(label.classes)}
    places = [spelled.get(name, label.levels.code(name)) for name in names]
    if unknown := [name for name, place in zip(names, places, strict=True) if place < 0]:
        message = f"`costs` names {listed(unknown)}, but the classes of {label.name!r} are"
        raise _invalid(f"{message} {listed(label.classes, 20)}.")
    if len(set(places)) < len(places):
        raise _invalid(f"`costs` names one class twice among {listed(names)}.")
    return places


def _invalid(message: str) -> InputError:
    return InputError(message, code="invalid_costs")
