"""The fields of a job, which are also the keywords of `train` and `weigh`."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from steelyard.core.align.roles import ROLES, Roles
from steelyard.core.errors import InputError
from steelyard.core.method import Method, find_method
from steelyard.core.selection.metrics import MetricName

OutputUrl = Annotated[
    str | None,
    Field(
        min_length=1,
        description="A new folder under one of STEELYARD_OUTPUT_URLS, to get the result as Parquet files.",
        examples=["s3://results/scores/2025-01"],
    ),
]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    params: dict[str, Any] = Field(default={}, description="The method's parameters: see GET /v1/methods.")
    seed: int = Field(default=0, ge=0, lt=2**31, description="The same seed gives the same result.")
    time_limit: float | None = Field(
        default=None,
        gt=0,
        description="Seconds. Training with `auto` returns its best model by then; any other job is stopped.",
    )

    def stop_after(self) -> float | None:
        """The seconds after which the work is ended from outside."""
        return self.time_limit


class TableRequest(Roles, Request):
    method: str = Field(default="auto", description="One of GET /v1/methods, of this job's kind.")
    metric: MetricName | None = Field(default=None, description="What `auto` training optimises and reports.")

    def input_ids(self) -> list[str]:
        return self.table_ids()

    def table_ids(self) -> list[str]:
        return list(dict.fromkeys(selection.dataset for role in ROLES for selection in self.selections(role)))

    def method_params(self, kind: str, **offered: Any) -> tuple[type[Method], dict[str, Any]]:
        """The method, and `params` joined by the job's seed and by those `offered` that are not None."""
        method, params = find_method(kind, self.method), dict(self.params)
        if self.metric is not None and "metric" not in method.params_model().model_fields:
            message = f"The {kind} method {self.method} cannot use `metric`. Only `auto` training does."
            raise InputError(message, code="invalid_params")
        for name, value in {"seed": self.seed or None, "metric": self.metric, **offered}.items():
            if value is not None and params.setdefault(name, value) != value:
                message = f"{name} is {value!r} in the job and {params[name]!r} in its params. Give it once."
                raise InputError(message, code="invalid_params")
        return method, params
