"""What a request may say about its file, and how large a file may be."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, TypeAdapter, WithJsonSchema, field_validator

from steelyard.core.errors import InputError, LimitError
from steelyard.core.tables.table import ColumnType, Table
from steelyard.core.validation import validated

Format = Literal[
    "csv",
    "tsv",
    "xlsx",
    "parquet",
    "json",
    "jsonl",
    "svmlight",
    "xls",
    "ods",
    "feather",
    "arff",
    "sav",
    "por",
    "dta",
    "sas7bdat",
    "xpt",
]

_TYPE_PAIR = re.compile(rf"(.+?):\s*({'|'.join(get_args(ColumnType))})\s*(?:,|\Z)", re.DOTALL)


@dataclass(frozen=True)
class Limits:
    unpacked_bytes: int = 2 * 2**30
    """A packed file's content, or a binary file's values."""
    unpacking_ratio: int = 300
    """How many times its own size a packed file may unpack to, once past a sixteenth of `unpacked_bytes`."""
    document_bytes: int = 512 * 2**20
    """One JSON document or an unpacked workbook: these are parsed whole, at several times their size."""
    columns: int = 20_000
    cells: int = 250_000_000
    cell_length: int = 1_000_000
    line_length: int = 16_000_000
    json_depth: int = 32
    sparse_index: int = 2**26
    rows: int | None = None

    def check_shape(self, rows: int, columns: int) -> None:
        _check_count(rows, self.rows, "rows")
        self.check_cells(rows, columns)

    def check_cells(self, lines: int, columns: int) -> None:
        """For lines that need not all be rows."""
        _check_count(columns, self.columns, "columns")
        _check_count(lines * max(columns, 1), self.cells, "cells (rows times columns)")


def _check_count(found: int, most: int | None, what: str) -> None:
    if most is not None and found > most:
        raise LimitError(f"The table has at least {found:,} {what}; the limit is {most:,}.")


def check_bytes(found: int, most: int, what: str) -> None:
    if found > most:
        raise LimitError(f"{what} is over the limit of {most:,} bytes.")


@dataclass(frozen=True)
class Expected:
    """What a model knows of one of its columns."""

    type: ColumnType | None
    convention: str | None
    missing: Sequence[str] = ()
    name: str | None = None
    """As the model spells it. None for a column that is not a model's."""
    is_spare: bool = False
    """Whether it is read for a model that has no use for it."""


class ReadOptions(BaseModel):
    """Overrides for what would be found from the file's content."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    format: Format | None = Field(default=None, description="The file's format.")
    encoding: str | None = Field(
        default=None, max_length=40, description="The charset, if not UTF-8, UTF-16 or cp1252."
    )
    separator: str | None = Field(
        default=None,
        pattern=r"^(tab|space|[\t !#-/:-@\[-`{-~])$",
        description="The character between fields, or `tab` or `space`.",
    )
    quotes: bool = Field(default=True, description="False if a double quote is an ordinary character.")
    sheet: str | None = Field(default=None, description="The workbook's sheet: its name, or number from 1.")
    header_line: int | None = Field(
        default=None, ge=0, le=10_000, description="The line of the column names, from 1; 0 if there is none."
    )
    skip_lines: list[Annotated[int, Field(ge=1, le=2**40)]] = Field(
        default=[], description="Lines to leave out, from 1, such as units or totals."
    )
    decimal: Literal[".", ","] | None = Field(default=None, description="The decimal mark.")
    date_order: Literal["dmy", "mdy", "ymd"] | None = Field(
        default=None, description="How to read dates such as 03/04/2024."
    )
    missing: list[str] = Field(default=[], description="Values that stand for a gap, such as NA or -999.")
    types: Annotated[dict[str, ColumnType], WithJsonSchema({"type": "string"})] = Field(
        default_factory=dict,
        description="Column types to impose, such as `zip:category,joined:datetime`. "
        "The types are number, category, boolean, datetime, text and vector.",
    )

    _expected: dict[str, Expected] | None = PrivateAttr(default=None)
    _others: Expected | None = PrivateAttr(default=None)

    @field_validator("types", mode="before")
    @classmethod
    def _parse_types(cls, given: object) -> object:
        if not isinstance(given, str):
            return given
        if given.startswith("{") and given.count("{") == 1 and "[" not in given:
            return json.loads(given)
        types, position = {}, 0
        while position < len(given):
            if not (pair := _TYPE_PAIR.match(given, position)):
                raise ValueError(f"expected name:type pairs, the types being {get_args(ColumnType)}")
            types[pair[1].strip()], position = pair[2], pair.end()
        return types

    def expecting(
        self,
        types: Mapping[str, ColumnType | None],
        conventions: Mapping[str, str] | None = None,
        missing: Mapping[str, Sequence[str]] | None = None,
    ) -> Self:
        """These options for a model: only the named columns are read, as the given types (None: as found).

        Names match in any letter case, and absent ones are ignored. The request's own `types` come first.
        `conventions` (see `shared_conventions`) settle only what the file itself leaves ambiguous.
        `missing` has the values that stood for gaps in training.
        """
        expected = {
            name: Expected(kind, (conventions or {}).get(name), (missing or {}).get(name, ()), name)
            for name, kind in types.items()
        }
        options = self.model_copy()
        options._expected = {name_key(name): column for name, column in expected.items()} | expected
        return options

    def keeping_others(self, kind: ColumnType | None = None) -> Self:
        """These options for a model, with the columns that it has no use for read too."""
        options = self.model_copy()
        options._others = Expected(kind, None, is_spare=True)
        return options

    def whole_json(self) -> str:
        """With what a model expects, for another process."""
        return TypeAdapter(_Whole).dump_json((self, self._expected, self._others)).decode()

    @staticmethod
    def of_whole_json(text: str) -> "ReadOptions":
        options, expected, others = TypeAdapter(_Whole).validate_json(text)
        options._expected, options._others = expected, others
        return options

    @property
    def for_model(self) -> bool:
        return self._expected is not None

    def expected(self, name: str) -> Expected | None:
        """What is known of a file's column, or None if it is not to be read."""
        if self._expected is None:
            return Expected(None, None)
        return self._expected.get(name) or self._expected.get(name_key(name)) or self._others

    def model_name(self, name: str) -> str | None:
        """The model's column that a file's column stands for, if any."""
        return column.name if (column := self.expected(name)) else None


_Whole = tuple[ReadOptions, dict[str, Expected] | None, Expected | None]


def typed_options(typed: Mapping[str, list[str]], others: Iterable[str] = ()) -> ReadOptions:
    """From each option's values, as typed in a query or a command that also takes the options `others`."""
    lists = {name for name, field in ReadOptions.model_fields.items() if get_origin(field.annotation) is list}
    return given_options(
        {name: one if name in lists else ",".join(one) for name, one in typed.items()}, others
    )


def given_options(given: Mapping[str, Any] | None, others: Iterable[str] = ()) -> ReadOptions:
    for name in given if isinstance(given, Mapping) else ():
        if name not in ReadOptions.model_fields:
            known = ", ".join([*others, *ReadOptions.model_fields])
            raise InputError(f"There is no option {name!r}. The options are {known}.", code="unknown_option")
    return validated(ReadOptions.model_validate, given or {})


def name_key(name: str) -> str:
    """Equal for names that differ only in letter case, spaces, hyphens or underscores."""
    return re.sub(r"[\s_-]+", "", name.casefold())


def shared_conventions(tables: Iterable[Table]) -> dict[str, str]:
    """The decimal marks and date orders on which a model's training tables do not disagree."""
    pairs = [pair for table in tables for pair in table.conventions.items()]
    seen: dict[str, set[str]] = {}
    for name, convention in pairs:
        seen.setdefault(name_key(name), set()).add(convention)
    return {name: convention for name, convention in pairs if len(seen[name_key(name)]) == 1}


NO_OVERRIDES = ReadOptions()
DEFAULT_LIMITS = Limits()
