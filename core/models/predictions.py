"""What may be asked of a model beside its predictions, and its answers as lists, JSON or a table."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
import orjson
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from steelyard.core.arrays import Floats, Ints
from steelyard.core.errors import InputError, Notice
from steelyard.core.features.encoders.base import Surprises
from steelyard.core.models.ids import Ids
from steelyard.core.models.reasons.shapley import Reasons
from steelyard.core.tables.table import ColumnType, Table


class PredictOptions(BaseModel):
    """The keywords of `Model.predict`."""

    model_config = ConfigDict(allow_inf_nan=False)

    id_column: str | None = Field(
        default=None,
        min_length=1,
        description="A column to give back as `ids`. By default the model's own, if the rows have it.",
    )
    interval: float | None = Field(
        default=None,
        gt=0,
        lt=1,
        description="How often the truth should lie between `lower` and `upper`, or in `sets`, such as 0.9.",
    )
    explain: int | None = Field(
        default=None, ge=1, description="How many columns to give as each row's `reasons`, with `base`."
    )
    threshold: float | None = Field(
        default=None,
        ge=0,
        le=1,
        description="Of two classes, predict the one that was rarer in training from this probability on.",
    )

    @classmethod
    def checked(cls, **given: Any) -> Self:
        if unknown := sorted(given.keys() - cls.model_fields.keys()):
            raise InputError(f"There is no option {unknown[0]!r}.", code="invalid_request")
        try:
            return cls(**given)
        except ValidationError as error:
            message = "; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors())
            raise InputError(f"{message}.", code="invalid_request") from error

    def keywords(self) -> dict[str, Any]:
        """For `Model.predict`. A subclass's own fields are left out."""
        return {name: getattr(self, name) for name in PredictOptions.model_fields}


@dataclass
class Predictions:
    classes: list[Any]
    """Empty for regression."""
    output: Floats
    """A probability for each row and class, or a value for each row."""
    notes: list[Notice] = field(default_factory=list)
    lines: Ints | None = None
    """Each row's line in its file, if empty rows between them were left out."""
    decided: Ints | None = None
    """Each row's class, where costs or a threshold make it other than the likeliest."""
    row_ids: Ids | None = None
    lower: Floats | None = None
    upper: Floats | None = None
    in_set: NDArray[np.bool_] | None = None
    """Rows by classes."""
    explained: Reasons | None = None
    surprises: Surprises = field(default_factory=dict)
    """The counts behind the notes on unseen and out-of-range values."""

    def followed_by(self, rest: Sequence[Self]) -> Self:
        """With the outputs, bounds and reasons of further rows."""
        parts = [self, *rest]
        names = (
            name
            for name in ("output", "decided", "lower", "upper", "in_set")
            if getattr(self, name) is not None
        )
        whole: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in names
        }
        reasons = [part.explained for part in parts if part.explained]
        return replace(self, **whole, explained=Reasons.joined(reasons) if reasons else None)

    @property
    def chosen(self) -> Ints:
        """Each row's place in `classes`."""
        return self.output.argmax(axis=1) if self.decided is None else self.decided

    @property
    def predictions(self) -> list[Any]:
        if not self.classes:
            return list(self.output.tolist())
        return [self.classes[best] for best in self.chosen.tolist()]

    @property
    def probabilities(self) -> Floats | None:
        """A column for each of `classes`; None for regression."""
        return self.output if self.classes else None

    @property
    def ids(self) -> list[Any] | None:
        return None if self.row_ids is None else self.row_ids.as_list()

    @property
    def sets(self) -> list[list[Any]] | None:
        """The classes that each row may be of, the likeliest first."""
        if self.in_set is None:
            return None
        # A rare class may be in while a likelier one is out.
        orders, sizes = np.lexsort([-self.output, ~self.in_set]), self.in_set.sum(axis=1).tolist()
        return [
            [self.classes[at] for at in order[:size].tolist()]
            for order, size in zip(orders, sizes, strict=True)
        ]

    @property
    def reasons(self) -> list[list[dict[str, Any]]] | None:
        return None if self.explained is None else self.explained.as_lists()

    @property
    def base(self) -> Floats | None:
        """For each row, what its effects start from."""
        return None if self.explained is None else self.explained.base

    def as_json(self) -> dict[str, Any]:
        """For orjson, which writes arrays itself."""
        answer: dict[str, Any] = {"predictions": self.output}
        if self.classes:
            answer = {"predictions": self.predictions, "classes": self.classes, "probabilities": self.output}
        if self.row_ids is not None:
            answer = {"ids": self.ids} | answer
        if self.lower is not None:
            answer |= {"lower": self.lower, "upper": self.upper}
        if self.in_set is not None:
            answer["sets"] = self.sets
        if self.explained is not None:
            answer |= {"reasons": self.reasons, "base": self.base}
        if self.notes:
            answer["notes"] = list(map(asdict, self.notes))
        if self.lines is not None:
            answer["lines"] = self.lines.tolist()
        return answer

    def as_table(self) -> Table:
        """One flat row for each prediction. The ids come first, under their column's name."""
        columns = dict(self._columns())
        if (ids := self.row_ids) is not None:
            columns = {f"id_{ids.name}" if ids.name in columns else ids.name: ids.as_column()} | columns
        data = pa.table(columns)
        return Table(data, {each.name: _column_type(each.type) for each in data.schema})

    def _columns(self) -> Iterator[tuple[str, Any]]:
        if self.classes:
            yield "prediction", pa.array(self.classes).take(self.chosen)
            for one, chances in zip(self.classes, self.output.T, strict=True):
                yield f"probability_{str(one).lower() if isinstance(one, bool) else one}", chances
        else:
            yield "prediction", self.output
        if self.lower is not None:
            yield from (("lower", self.lower), ("upper", self.upper))
        if (sets := self.sets) is not None:
            # As JSON, since a class may hold any separator.
            yield "set", pa.array([orjson.dumps(members) for members in sets], pa.string())
        if (reasons := self.explained) is not None:
            names = pa.array(reasons.names)
            yield "base", reasons.base
            for place, (columns, effects) in enumerate(
                zip(reasons.columns.T, reasons.effects.T, strict=True)
            ):
                yield from ((f"reason_{place + 1}", names.take(columns)), (f"effect_{place + 1}", effects))
        if self.lines is not None:
            yield "line", self.lines


def _column_type(form: pa.DataType) -> ColumnType:
    return "category" if pa.types.is_string(form) else "boolean" if pa.types.is_boolean(form) else "number"
