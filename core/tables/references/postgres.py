"""A table or view of a Postgres database, read in one snapshot."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import psycopg
import pyarrow as pa
import pyarrow.csv
from psycopg import sql

from steelyard.core.errors import InputError
from steelyard.core.tables.options import ReadOptions
from steelyard.core.tables.references.folders import DataUnavailable
from steelyard.core.tables.references.streams import scan_stream
from steelyard.core.tables.references.urls import Address
from steelyard.core.tables.scan import Scan

_BLOCK_BYTES = 2**24
# The catalogues are left out, since they hold passwords' hashes and other sessions' queries.
_FIND = """
    SELECT c.oid, n.nspname, c.relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^(pg_|information_schema$)'
    AND (c.relname::text = %(name)s AND pg_table_is_visible(c.oid)
        OR n.nspname || '.' || c.relname = %(name)s)
    ORDER BY c.relname::text = %(name)s DESC"""
_KEY = """
    SELECT a.attname FROM pg_index i
    JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = ANY(i.indkey)
    WHERE i.indrelid = %s AND i.indisprimary ORDER BY array_position(i.indkey::int2[], a.attnum)"""
_SETTINGS = "SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'; SET LOCAL extra_float_digits = 3"
_FORMS = {
    **dict.fromkeys(["int2", "int4", "int8"], pa.int64()),
    **dict.fromkeys(["float4", "float8", "numeric"], pa.float64()),
    "bool": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "timestamptz": pa.timestamp("us", "UTC"),
}


def scan_table(address: Address, options: ReadOptions, limit: int | None = None) -> Scan:
    """As it is now, in the order of its primary key if it has one. One statement reads all its rows."""
    if not address.table or address.path == "/":
        message = "A postgresql:// URL needs a database, and `table`: the name of a table or view."
        raise InputError(message, code="invalid_url")
    server, name = f"postgresql://{address.server}", address.table
    try:
        with psycopg.connect(
            server, dbname=address.path[1:], connect_timeout=5, client_encoding="utf8"
        ) as link:
            link.read_only, link.isolation_level = True, psycopg.IsolationLevel.REPEATABLE_READ
            link.execute(_SETTINGS)
            if not (found := link.execute(_FIND, {"name": name}).fetchone()):
                raise InputError(f"There is no table or view {name!r} in {address}.", code="unknown_table")
            table = sql.Identifier(*found[1:])
            described = link.execute(sql.SQL("SELECT * FROM {} LIMIT 0").format(table)).description or []
            columns = {column.name: _read_as(column) for column in described}
            key = [sql.Identifier(found[2], name) for (name,) in link.execute(_KEY, [found[0]])]
            query = sql.SQL("COPY (SELECT {} FROM {} {} LIMIT {}) TO STDOUT (FORMAT csv)").format(
                sql.SQL(", ").join(cell for cell, _ in columns.values()),
                table,
                sql.SQL("ORDER BY " * bool(key)) + sql.SQL(", ").join(key),
                limit,
            )
            schema = pa.schema({name: form for name, (_, form) in columns.items()})
            with link.cursor().copy(query) as rows:
                return replace(scan_stream(schema, _tables(rows, schema), options, name), is_live=True)
    except (psycopg.Error, pa.ArrowInvalid) as error:
        message = f"Cannot read {name!r} in {address}: {' '.join(str(error).split())[:400]}"
        is_outage = isinstance(error, psycopg.OperationalError)
        raise (DataUnavailable(message) if is_outage else InputError(message, "unreadable_file")) from None


def _read_as(column: Any) -> tuple[sql.Composable, pa.DataType]:
    cell, kind = sql.Identifier(column.name), psycopg.postgres.types.get(column.type_code)
    if kind and kind.array_oid == column.type_code:
        return sql.SQL("to_json({})").format(cell), pa.string()
    if kind and kind.name == "numeric" and column.scale == 0:
        return cell, pa.int64() if column.precision <= 18 else pa.string()
    if pa.types.is_temporal(form := _FORMS.get(kind.name if kind else "", pa.string())):
        return sql.SQL("CASE WHEN isfinite({0}) THEN {0} END").format(cell), form
    return cell, form


def _tables(rows: Iterable[Any], schema: pa.Schema) -> Iterator[pa.Table]:
    """The server sends a row at a time."""

    def parsed(text: io.BytesIO) -> pa.Table:
        return pyarrow.csv.read_csv(
            pa.BufferReader(text.getvalue()),
            pyarrow.csv.ReadOptions(column_names=schema.names, block_size=text.tell() + 1),
            pyarrow.csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=schema,
                null_values=[""],
                strings_can_be_null=True,
                true_values=["t"],
                false_values=["f"],
            ),
        )

    text = io.BytesIO()
    for row in rows:
        text.write(row)
        if text.tell() > _BLOCK_BYTES:
            yield parsed(text)
            text = io.BytesIO()
    if text.tell():
        yield parsed(text)
