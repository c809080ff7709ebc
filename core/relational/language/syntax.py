"""Alchemy text to statements. The grammar is in alchemy.lark."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple, TypeAlias

from lark import Lark, Transformer, UnexpectedInput

from steelyard.core.errors import InputError

MAX_STATEMENT_CHARACTERS = 1_000_000

_STRING_OR_COMMENT = re.compile(r'"[^"\n]*"|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_UNFINISHED = ("^", "=>", " v", "=")
_FUNCTION_DECLARATION = re.compile(r"[^\W\d]\w*\s+(\w+)\s*\([\w\s,]*\)")


class Argument(NamedTuple):
    name: str
    per_constant: bool = False
    exclusive: bool = False

    @property
    def is_variable(self) -> bool:
        return self.name[0].islower()


class Atom(NamedTuple):
    predicate: str
    """`=` for an equality."""
    args: tuple[Argument, ...]
    both_signs: bool = False


class Compound(NamedTuple):
    operator: str
    """One of not, and, or, forall and exist."""
    parts: tuple["Formula", ...]
    names: tuple[str, ...] = ()
    """The variables of a quantifier."""


Formula: TypeAlias = Atom | Compound


class Statement(NamedTuple):
    formula: Formula
    weight: float | None
    hard: bool


class Domain(NamedTuple):
    name: str
    members: list[str]


def fault(line: int, message: str) -> InputError:
    return InputError(f"Line {line}: {message}", code="invalid_logic")


def excerpt(text: str) -> str:
    return repr(text if len(text) <= 60 else f"{text[:60]}...")


def statements(text: str) -> Iterator[tuple[int, str]]:
    """Each statement without its comments, and the line on which it starts."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")

    def blank(match: re.Match[str]) -> str:
        found = match[0]
        if found.startswith("/*") and not found.endswith("*/"):
            raise fault(text.count("\n", 0, match.start()) + 1, "this /* comment is never closed.")
        return found if found.startswith('"') else " " + "\n" * found.count("\n")

    start, parts, in_braces = 0, list[str](), False
    for number, raw in enumerate(_STRING_OR_COMMENT.sub(blank, text).split("\n"), 1):
        if not (line := raw.strip()):
            continue
        start = start if parts else number
        parts.append(line)
        in_braces = (in_braces or "{" in line.partition('"')[0]) and not line.endswith("}")
        if not in_braces and not line.endswith(_UNFINISHED):
            yield start, " ".join(parts)
            parts = []
    if parts:
        yield start, " ".join(parts)


def parse_statement(line: int, text: str) -> Statement | Domain:
    if text.startswith("#"):
        raise fault(line, f"{excerpt(text.split()[0])} is not supported. Put everything in one file.")
    if len(text) > MAX_STATEMENT_CHARACTERS:
        raise fault(line, f"a statement may have at most {MAX_STATEMENT_CHARACTERS:,} characters.")
    try:
        parsed: Any = _parser().parse(text)
    except _FunctionError as error:
        raise fault(line, f"functions such as {error} are not supported. Use a predicate.") from None
    except UnexpectedInput as error:
        if function := _FUNCTION_DECLARATION.fullmatch(text):
            raise fault(
                line, f"functions such as {function[1]} are not supported. Use a predicate."
            ) from None
        if getattr(getattr(error, "token", None), "type", None) == "$END":
            raise fault(line, f"{excerpt(text)} ends too soon.") from None
        raise fault(
            line, f"did not expect {excerpt(text[error.pos_in_stream :])} in {excerpt(text)}."
        ) from None
    result: Statement | Domain = parsed
    return result


class _FunctionError(Exception):
    pass


def _negation(formula: Formula) -> Formula:
    return Compound("not", (formula,))


class _Builder(Transformer[Any, Any]):
    """One method for each rule of the grammar."""

    def domain(self, items: list[Any]) -> Domain:
        return Domain(str(items[0]), [str(item) for item in items[1:] if item is not None])

    def statement(self, items: list[Any]) -> Statement:
        weight, formula, period = items
        return Statement(formula, None if weight is None else float(weight), period is not None)

    def iff(self, items: list[Formula]) -> Formula:
        return Compound("and", (self.implies(items), self.implies(items[::-1])))

    def implies(self, items: list[Formula]) -> Formula:
        return Compound("or", (_negation(items[0]), items[1]))

    def disjunction(self, items: list[Formula]) -> Formula:
        return Compound("or", tuple(items))

    def conjunction(self, items: list[Formula]) -> Formula:
        return Compound("and", tuple(items))

    def negation(self, items: list[Formula]) -> Formula:
        return _negation(items[0])

    def quantified(self, items: list[Any]) -> Formula:
        return Compound("forall" if items[0].lower() == "forall" else "exist", (items[2],), items[1])

    def names(self, items: list[Any]) -> tuple[str, ...]:
        return tuple(map(str, items))

    def atom(self, items: list[Any]) -> Formula:
        return Atom(str(items[1]), tuple(items[2:]), items[0] is not None)

    def equal(self, items: list[Any]) -> Formula:
        return Atom("=", tuple(Argument(str(item)) for item in items))

    def unequal(self, items: list[Any]) -> Formula:
        return _negation(self.equal(items))

    def argument(self, items: list[Any]) -> Argument:
        return Argument(str(items[1]), items[0] is not None, items[2] is not None)

    def function(self, items: list[Any]) -> None:
        raise _FunctionError(items[1])


@cache
def _parser() -> Lark:
    return Lark.open("alchemy.lark", rel_to=__file__, parser="lalr", transformer=_Builder())


def terminal_pattern(name: str) -> str:
    """The grammar's regular expression for a kind of word."""
    return _parser().get_terminal(name).pattern.to_regexp()
