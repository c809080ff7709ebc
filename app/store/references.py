"""Data sets by reference: only what was pinned of them is stored."""

import contextlib
import io
import re
from dataclasses import asdict
from pathlib import Path

import orjson
from pydantic import BaseModel, Field

from steelyard.app.store.resources import Packed
from steelyard.core.errors import InputError
from steelyard.core.tables.names import listed
from steelyard.core.tables.options import ReadOptions
from steelyard.core.tables.references.reference import Reference
from steelyard.core.tables.references.urls import Address, AllowedUrls

REFERENCE = "reference"
_BODY_BYTES = 2**16


class TableUrl(BaseModel):
    """A table that stays where it is."""

    url: str = Field(description="s3://, file:// or postgresql://, under one of STEELYARD_DATA_URLS.")
    table: str | None = Field(default=None, description="A database's table or view, as NAME or SCHEMA.NAME.")
    name: str | None = Field(default=None, description="What to call the data set.")

    @classmethod
    def sent_as(cls, body: Path) -> "TableUrl | None":
        """None for any other body, such as one row of JSON Lines that has a column `url`."""
        found = None
        with contextlib.suppress(orjson.JSONDecodeError):
            found = orjson.loads(body.read_bytes()) if body.stat().st_size <= _BODY_BYTES else None
        if not isinstance(found, dict) or "url" not in found or "rows" in found:
            return None
        others = sorted(found.keys() - cls.model_fields.keys())
        if others and not re.match(r"(?i)(s3|file|postgres(ql)?)://", str(found["url"])):
            return None
        if others or found["url"] is None or not all(isinstance(one, str | None) for one in found.values()):
            message = "A reference takes the strings `url`, `table` and `name`. Options go in the query."
            raise InputError(message + f" It has {listed(others)}." * bool(others), code="invalid_url")
        return cls(**found)

    def pack(self, options: ReadOptions, allowed: AllowedUrls, name: str | None) -> Packed:
        address = Address.of(self.url, self.table)
        reference = Reference.of(address, options, allowed)
        scan = reference.scan(allowed)
        summary = {
            "kind": "table",
            "name": self.name or name or address.table or address.path.rstrip("/").rpartition("/")[2] or None,
            "url": str(address),
            "table": address.table,
            "sha256": None if scan.is_live else scan.sha256,
            "rows": scan.rows,
            "column_count": len(scan.columns),
            "notes": [asdict(note) for note in scan.table([]).notes],
        }
        info = summary | {"columns": [asdict(column) for column in scan.columns]}
        return Packed("dataset", info, {REFERENCE: io.BytesIO(reference.model_dump_json().encode())}, summary)
