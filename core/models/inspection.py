"""Whether a model file from anyone is fit to serve: every part has its declared type, and every use works."""

import dataclasses
from collections.abc import Callable, Sequence
from functools import cache
from itertools import repeat
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import orjson
from typing_extensions import is_protocol, is_typeddict

from steelyard.core.errors import InputError
from steelyard.core.features.text.download import is_configured
from steelyard.core.features.text.sentence_encoder import TextEncoder
from steelyard.core.models.model import Model
from steelyard.core.relational.model import RelationalModel
from steelyard.core.storable import NOT_STORED, from_bytes, parts


def inspected(data: bytes) -> Model | RelationalModel:
    """Any error means that it is unfit. A file can ask for much time and memory, so limit them outside."""
    model = from_bytes(data)
    if not isinstance(model, Model | RelationalModel):
        raise InputError("This file holds no model.", code="unreadable_model")
    for part in parts(model):
        for name, declared in _declared(type(part)).items():
            if not _fits(getattr(part, name), declared):
                raise TypeError(f"{type(part).__name__}.{name} has the wrong type.")
        if isinstance(part, TextEncoder) and not is_configured(part):
            message = (
                f"The model holds the text encoder {str(part.name)[:100]!r}, a program that this service"
            )
            advice = "The operator can name it in STEELYARD_TEXT_ENCODER."
            raise InputError(f"{message} was not set up to run. {advice}", code="unknown_encoder")
    orjson.dumps([model.describe(), dict(model.report)])
    if isinstance(model, Model):
        _use(model)
    return model


_hints: Callable[[Any], dict[str, Any]] = cache(get_type_hints)


def _declared(cls: Any) -> dict[str, Any]:
    hints = _hints(cls)
    return {
        field.name: hints[field.name] for field in dataclasses.fields(cls) if field.metadata != NOT_STORED
    }


def _fits(value: Any, hint: Any) -> bool:
    """What is inside an array or another part is not looked at."""
    kind, inner = get_origin(hint) or hint, get_args(hint)
    if kind in (Union, UnionType):
        return any(_fits(value, each) for each in inner)
    if kind is Literal:
        return isinstance(value, str | int) and value in inner
    if kind in (list, tuple, Sequence):
        members = inner if kind is tuple and ... not in inner else repeat(inner[0])
        return isinstance(value, list | tuple) and all(map(_fits, value, members))
    if is_typeddict(kind) or kind is dict:
        return isinstance(value, dict) and (
            not inner or all(_fits(each, inner[1]) for each in value.values())
        )
    if kind is Any or not isinstance(kind, type):
        return True
    if is_protocol(kind):
        return dataclasses.is_dataclass(value)
    return isinstance(value, int | float if kind is float else kind)


def _use(model: Model) -> None:
    can = model.describe()
    rows = [{column["name"]: "1:1" if column["type"] == "sparse" else None for column in can["columns"]}] * 2
    answer = model.predict(rows, interval=can["max_interval"] and min(can["max_interval"], 0.5))
    if answer.output.shape != ((2, len(model.label.classes)) if model.label.classes else (2,)):
        raise ValueError("Its predictions do not fit its label.")
    if can["explains"]:
        model.predict(rows, explain=1)
    if model.profile:
        model.drift(rows)
