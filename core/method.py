"""The one declaration of a method, from which validation, OpenAPI, the docs and the common tests follow."""

import dataclasses
import inspect
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from typing import Annotated, Any, ClassVar, Self, dataclass_transform, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from sklearn.base import BaseEstimator

from steelyard.core.errors import InputError

METHODS: dict[str, dict[str, type["Method"]]] = {}
"""The methods imported so far, by job kind and then by name. `steelyard.core.methods` imports them all."""


@dataclasses.dataclass(frozen=True)
class Size:
    """What is known of a job's data when it is submitted."""

    source_rows: int
    labelled_target_rows: int
    unlabelled_target_rows: int
    sparse: bool = False
    classes: int = 0


@dataclass_transform(kw_only_default=True, eq_default=False)
class _Declared(BaseEstimator):  # type: ignore[misc]
    """Turns each subclass's annotated attributes into the keywords of a constructor that only stores."""

    name: ClassVar[str]
    kind: ClassVar[str]

    def __init_subclass__(cls, name: str | None = None, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        dataclasses.dataclass(cls, kw_only=True, eq=False, repr=False)
        if name is not None:
            cls.name = name
            METHODS.setdefault(cls.kind, {})[name] = cls


class Method(_Declared):
    """Declare a method as `class KMM(WeightEstimator, name="kmm")`.

    The docstring's first line is its summary, and its annotated attributes are its parameters.
    """

    seed: Annotated[int, Field(ge=0, lt=2**31, description="The same seed gives the same result.")] = 0

    @classmethod
    def summary(cls) -> str:
        return (inspect.getdoc(cls) or "").partition("\n")[0]

    @classmethod
    @cache
    def params_model(cls) -> type[BaseModel]:
        hints = get_type_hints(cls, include_extras=True)
        fields: dict[str, Any] = {
            field.name: (hints[field.name], field.default) for field in dataclasses.fields(cls)
        }
        config = ConfigDict(extra="forbid", allow_inf_nan=False, arbitrary_types_allowed=True)
        return create_model(f"{cls.__name__}Params", __config__=config, **fields)

    @classmethod
    def from_params(cls, params: Mapping[str, Any]) -> Self:
        """Build the method from a user's parameters, or say which are wrong."""
        model = cls.params_model()
        try:
            method = cls(**dict(model.model_validate(params)))
        except ValidationError as error:
            faults = [
                f"{fault['loc'][0]} is unknown (it takes {', '.join(model.model_fields)})"
                if fault["type"] == "extra_forbidden"
                else f"{fault['loc'][0]}: {fault['msg']}, got {fault['input']!r}"
                for fault in error.errors()
            ]
            message = f"Bad parameters for {cls.name}. {'; '.join(faults)}."
            raise InputError(message, code="invalid_params") from error
        method.check_combination()
        return method

    def check_params(self) -> None:
        self.from_params(self.get_params(deep=False))

    def check_combination(self) -> None:
        """Raise `InputError` if parameters that are each valid contradict one another."""

    def check_size(self, size: Size) -> None:
        """Raise `InputError` if the method cannot take data of this size, naming one that can."""


def find_method(kind: str, name: str) -> type[Method]:
    import_module("steelyard.core.methods")
    if name not in METHODS[kind]:
        known = ", ".join(sorted(METHODS[kind]))
        raise InputError(f"There is no {kind} method {name!r}. Choose from {known}.", code="unknown_method")
    return METHODS[kind][name]
