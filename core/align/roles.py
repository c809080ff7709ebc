"""What a user says of a job's tables: which they are, and which column plays which role."""

from typing import Annotated, Literal, TypeAlias

from pydantic import BaseModel, Field

from steelyard.core.align.mapping.terms import TableMapping
from steelyard.core.align.where import Selection, SourceSelection
from steelyard.core.labels import Task

Role: TypeAlias = Literal["source", "target"]
ROLES: tuple[Role, Role] = ("source", "target")
MAX_DOMAINS = 100
_SOME = Field(min_length=1, max_length=MAX_DOMAINS)
DomainList: TypeAlias = str | Selection | Annotated[list[str | Selection], _SOME]
SourceList: TypeAlias = str | SourceSelection | Annotated[list[str | SourceSelection], _SOME]


class Roles(BaseModel):
    source: SourceList = Field(
        description="Where rows are plentiful: a data set's id, a data set with `where`, or a list of those."
    )
    target: DomainList = Field(
        description="Where the result must work, in the same forms. A list is stacked, and "
        "a later data set's label replaces the earlier one of the same row."
    )
    label: str | None = Field(
        default=None,
        description="The column to predict, which is never a feature. In svmlight it is `label`.",
    )
    task: Task | None = Field(
        default=None, description="Inferred, except for a label of whole numbers with 3 to 20 values."
    )
    features: list[str] | None = Field(
        default=None, description="Use exactly these columns, even those that look like keys."
    )
    ignore: list[str] = Field(default=[], description="Columns to leave out of the features.")
    id_column: str | None = Field(
        default=None, description="A column that names the rows. Results give it back as typed."
    )
    weight_column: str | None = Field(
        default=None, description="Prior row weights, such as a survey's, in either table or both."
    )
    group_column: str | None = Field(default=None, description="Rows with one value here stay in one fold.")
    mapping: TableMapping | None = Field(
        default=None,
        description="The source's columns in the target's terms. Inferred unless given, even as `{}`.",
        examples=[{"weight_kg": {"name": "grams", "factor": 1000}, "sex": {"values": {"F": "female"}}}],
    )

    def site_name(self) -> str | None:
        """The column that was named as each row's site. Only a train job has one."""
        return None

    def time_names(self) -> list[str]:
        """The columns that were named as saying when each row happened. Only a train job has any."""
        return []

    def takes_new_columns(self) -> bool:
        """Whether the job can learn from a column that only the target has."""
        return False

    def selections(self, role: Role) -> list[Selection]:
        given = getattr(self, role)
        kind = SourceSelection if role == "source" else Selection
        domains = given if isinstance(given, list) else [given]
        return [kind(dataset=domain) if isinstance(domain, str) else domain for domain in domains]
