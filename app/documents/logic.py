"""Markov logic data sets: networks (.mln) and databases (.db) in Alchemy's syntax."""

import re
import tempfile
from itertools import islice
from pathlib import Path
from typing import Literal

from steelyard.app.documents import Document
from steelyard.core.errors import InputError
from steelyard.core.relational.language.alchemy import MAX_DB_CHARACTERS, read_db, read_mln
from steelyard.core.relational.language.syntax import Atom, Domain, Statement, parse_statement, statements
from steelyard.core.tables.formats.text_file import open_text
from steelyard.core.tables.options import check_bytes

LogicFormat = Literal["mln", "db"]

MEDIA_TYPE = "text/plain; charset=utf-8"

_START_BYTES = 16_384
_START_STATEMENTS = 12
_RESEMBLES_LOGIC = re.compile(r"#include\b|[^\W\d][\w-]*\s*=\s*\{|[-+.\w\s!?*(]*[^\W\d][\w'-]*\s*\(")


def read_logic(path: Path, format: LogicFormat | None = None) -> Document | None:
    """The upload as a data set in UTF-8, or None if no format is given and it does not start like one."""
    format = format or _format(path)
    if format is None:
        return None
    check_bytes(path.stat().st_size, 2 * MAX_DB_CHARACTERS, f"The .{format} file's size")
    text = _text(path)
    if format == "mln":
        rows = len(read_mln(text).rules)
    elif not (rows := sum(map(len, read_db(text).values()))):
        raise InputError("The database lists no atom, such as friends(Ann, Bob).", code="invalid_logic")
    return Document(format, MEDIA_TYPE, text.encode(), rows)


def _text(path: Path) -> str:
    return open_text(path, None, MAX_DB_CHARACTERS).read()


def _format(path: Path) -> LogicFormat | None:
    found = _first_statements(path)
    resembling = [(line, text) for line, text in found if _RESEMBLES_LOGIC.match(text)]
    if 2 * len(resembling) <= len(found) or resembling[0] != found[0]:
        return None
    kinds = [kind for line, text in resembling if (kind := _statement_format(line, text))]
    # Half is enough, so that a file with a faulty line still gets the error that names it.
    return kinds[0] if 2 * len(kinds) >= len(found) else None


def _first_statements(path: Path) -> list[tuple[int, str]]:
    with path.open("rb") as file:
        start = file.read(_START_BYTES)
    is_cut = len(start) == _START_BYTES
    if is_cut:
        # Cut at a space, so as not to split a character: in UTF-16 that also takes an even length.
        start = start[: max(start.rfind(b" "), start.rfind(b"\n"), 0)]
        start = start[: len(start) - len(start) % 2] if b"\0" in start else start
    if b"(" not in start and b"{" not in start:
        return []
    with tempfile.NamedTemporaryFile() as copy:
        Path(copy.name).write_bytes(start)
        try:
            text = _text(Path(copy.name))
        except InputError:
            return []
    # The added line closes a comment or a list of constants that the cut left open.
    found = list(
        islice(statements(f"{text} }}\n// */" if is_cut else f"{text}\n// */"), _START_STATEMENTS + 1)
    )
    return found[:-1] if is_cut and len(found) > 1 else found


def _statement_format(line: int, text: str) -> LogicFormat | None:
    try:
        parsed: Statement | Domain = parse_statement(line, text.removeprefix("?"))
    except InputError:
        return "mln" if text.startswith("#include") else None
    match parsed:
        case Statement(formula, None, False):
            atom = formula if isinstance(formula, Atom) or formula.operator != "not" else formula.parts[0]
            if isinstance(atom, Atom) and not any(arg.is_variable for arg in atom.args):
                return "db"
    return "mln"
