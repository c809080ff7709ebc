"""Reading and writing Alchemy's .mln and .db files."""

import math
import re
from functools import cache

from steelyard.core.errors import InputError, LimitError, Notice
from steelyard.core.relational.language.cnf import (
    ClauseBudget,
    Converter,
    NoConstantsError,
    atoms,
    term_types,
)
from steelyard.core.relational.language.logic import (
    EQUALS,
    Database,
    Fact,
    Network,
    Rule,
    Schema,
    atom_text,
    clause_text,
)
from steelyard.core.relational.language.syntax import (
    Argument,
    Atom,
    Domain,
    Statement,
    excerpt,
    fault,
    parse_statement,
    statements,
    terminal_pattern,
)

MAX_MLN_CHARACTERS = 1_000_000
MAX_DB_CHARACTERS = 32_000_000
MAX_ATOMS = 500_000
MAX_PREDICATES = 200
MAX_ARITY = 8

_TRUTH = {"": True, "!": False, "?": None}


def read_mln(text: str) -> Network:
    if len(text) > MAX_MLN_CHARACTERS:
        raise LimitError(f"An .mln file may have at most {MAX_MLN_CHARACTERS:,} characters.")
    schema, budget = Schema({}), ClauseBudget()
    named: list[tuple[str, str]] = []
    formulas: list[tuple[int, Statement]] = []
    for line, source in statements(text):
        parsed = parse_statement(line, source)
        if isinstance(parsed, Domain):
            named += [(member, parsed.name) for member in _members(parsed, line, budget)]
        elif parsed.weight is not None and parsed.hard:
            raise fault(line, "a formula has a weight or a final period (which makes it hard), never both.")
        elif not math.isfinite(parsed.weight or 0):
            raise fault(line, "the weight is too large. End the formula with a period to make it hard.")
        elif not _declare(parsed, line, schema):
            formulas.append((line, parsed))
    if not schema.predicates and not formulas:
        raise InputError(
            "The file declares no predicate, such as friends(person, person).", code="invalid_logic"
        )
    for line, statement in formulas:
        named += term_types(list(atoms(statement.formula, line, budget)), line, schema)
    for name, kind in dict.fromkeys(named):
        if not Argument(name).is_variable:
            schema.constants.setdefault(kind, []).append(name)

    network = Network(schema, [])
    for line, statement in formulas:
        _convert(Converter(statement, line, schema, budget), network)
    return network


def _members(domain: Domain, line: int, budget: ClauseBudget) -> list[str]:
    match domain.members:
        case [first, "...", last] if re.fullmatch(r"-?\d{1,15},-?\d{1,15}", f"{first},{last}"):
            numbers = range(int(first), int(last) + 1)
            # Ten steps each keeps the list short enough to be written out and read again.
            budget.spend(10 * len(numbers), line)
            return list(map(str, numbers))
    for member in domain.members:
        if member == "...":
            raise fault(line, "a range is written with two whole numbers, as in {1, ..., 10}.")
        _check_constant(member, line)
    return domain.members


def _check_constant(name: str, line: int) -> None:
    if name[0].islower():
        raise fault(line, f"{excerpt(name)} is no constant: start it with a capital or a digit, or quote it.")


def _declare(statement: Statement, line: int, schema: Schema) -> bool:
    """Record the statement if it is a declaration: a bare atom of a new predicate, or the same one again."""
    atom = statement.formula
    if not isinstance(atom, Atom) or atom.predicate == EQUALS or statement[1:] != (None, False):
        return False
    kinds = tuple(arg.name for arg in atom.args)
    if atom.predicate in schema.predicates or atom.both_signs or any(arg.per_constant for arg in atom.args):
        return schema.predicates.get(atom.predicate) == kinds
    if not all(re.fullmatch(terminal_pattern("NAME"), kind) for kind in kinds):
        raise fault(
            line, f"the declaration of {atom.predicate} must name types. Ground atoms go in a .db file."
        )
    if len(kinds) > MAX_ARITY or len(schema.predicates) == MAX_PREDICATES:
        raise LimitError(f"Line {line}: the limit is {MAX_PREDICATES} predicates of {MAX_ARITY} arguments.")
    schema.predicates[atom.predicate] = kinds
    if marked := tuple(position for position, arg in enumerate(atom.args) if arg.exclusive):
        schema.exclusive[atom.predicate] = marked
    return True


def _convert(converter: Converter, network: Network) -> None:
    line = converter.line
    try:
        network.rules.extend(list(converter.rules()))
    except RecursionError:
        raise fault(line, "this formula is nested too deeply.") from None
    except NoConstantsError as kind:
        message = f"Line {line} is left out: EXIST needs the constants of its type, as in {kind} = {{A, B}}."
        network.notices.append(Notice("formula_skipped", message))
    for name in converter.per_constant:
        if not converter.members(name):
            message = (
                f"Line {line}: +{name} gets one weight in all, as the file lists no {converter.types[name]}."
            )
            network.notices.append(Notice("one_weight_for_all_constants", message))


@cache
def _fact_patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    # A database line is regular, and matching it whole is ten times faster than parsing it.
    term = f"(?:{terminal_pattern('TERM')}|{terminal_pattern('STRING')})"
    name = terminal_pattern("NAME")
    line = rf"(?P<sign>[!?]?)\s*(?P<name>{name})\s*\(\s*(?P<args>{term}(?:\s*,\s*{term})*)\s*\)"
    return re.compile(line), re.compile(term)


def read_db(text: str) -> Database:
    if len(text) > MAX_DB_CHARACTERS:
        raise LimitError(f"A database may have at most {MAX_DB_CHARACTERS:,} characters.")
    whole, term = _fact_patterns()
    database: Database = {}
    for index, (line, source) in enumerate(statements(text)):
        if index == MAX_ATOMS:
            raise LimitError(f"Line {line}: a database may list at most {MAX_ATOMS:,} atoms.")
        if not (match := whole.fullmatch(source)):
            parse_statement(line, source.removeprefix("?"))
            raise fault(
                line, f"expected one ground atom, such as friends(Ann, Bob), and got {excerpt(source)}."
            )
        name, args = match["name"], tuple(term.findall(match["args"]))
        for arg in args:
            _check_constant(arg, line)
        facts = database.setdefault(name, {})
        if len(first := next(iter(facts), args)) != len(args):
            raise fault(
                line, f"{name} has {len(args)} arguments, but {len(first)} on line {facts[first].line}."
            )
        fact = Fact(_TRUTH[match["sign"]], line)
        if facts.setdefault(args, fact).truth != fact.truth:
            raise fault(line, f"{excerpt(atom_text(name, args))} contradicts line {facts[args].line}.")
    return database


def check_declared(database: Database, schema: Schema, name: str) -> None:
    for predicate, facts in database.items():
        args, fact = next(iter(facts.items()))
        if predicate not in schema.predicates:
            problem = f"{predicate} is not among the declared predicates ({', '.join(schema.predicates)})"
        elif len(args) != len(schema.predicates[predicate]):
            problem = f"{predicate} takes {len(schema.predicates[predicate])} arguments and got {len(args)}"
        else:
            continue
        raise InputError(f"Line {fact.line} of {name}: {problem}.", code="undeclared_predicate")


def write_mln(network: Network) -> str:
    schema = network.schema
    domains = [f"{kind} = {{{', '.join(members)}}}" for kind, members in schema.constants.items()]
    declarations = [
        atom_text(
            name, [kind + "!" * (at in schema.exclusive.get(name, ())) for at, kind in enumerate(kinds)]
        )
        for name, kinds in schema.predicates.items()
    ]
    sections = [domains, declarations, [_rule_text(rule) for rule in network.rules]]
    return "\n\n".join("\n".join(section) for section in sections if section) + "\n"


def _rule_text(rule: Rule) -> str:
    text = clause_text(rule.clause)
    return f"{text}." if rule.hard else text if rule.weight is None else f"{rule.weight!r}  {text}"
