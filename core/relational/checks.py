"""What must hold between a source, the target's declarations and its databases."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from steelyard.core.errors import InputError
from steelyard.core.relational.inference.counting import Bindings
from steelyard.core.relational.inference.world import World
from steelyard.core.relational.language.logic import Database, Network, Schema, clause_text


def borrowed_declarations(databases: list[Database], source: Network | None) -> Network:
    """The source's declarations, if they cover the target. A database does not say which types it has."""
    known = source.schema.predicates if source else {}
    missing = sorted({name for database in databases for name in database if name not in known})
    if source is None or missing:
        raise InputError(
            f"declarations is needed: an .mln file that gives the argument types of {', '.join(missing)}, "
            "with lines such as friends(person, person).",
            code="declarations_needed",
        )
    return Network(replace(source.schema, constants={}), [])


def check_mapping(
    predicates: Mapping[str, str | None], constants: Mapping[str, str], source: Schema, target: Schema
) -> None:
    named = {name for members in source.constants.values() for name in members}
    faults = [f"the source has no constant {name}" for name in constants if name not in named]
    for old, new in predicates.items():
        if old not in source.predicates:
            faults.append(f"{old} is not among the source's predicates ({', '.join(source.predicates)})")
        elif new is not None and new not in target.predicates:
            faults.append(f"{new} is not among the target's predicates ({', '.join(target.predicates)})")
        elif new is not None and len(source.predicates[old]) != len(target.predicates[new]):
            faults.append(f"{old} and {new} take different numbers of arguments")
    if faults:
        raise InputError(f"Bad mapping: {'; '.join(faults)}.", code="invalid_params")


def check_constraints(databases: list[Database], declared: Network) -> None:
    """The data must obey the declarations' hard rules and ! marks, wherever it has no unknown atom."""
    schema, hard = declared.schema, [rule for rule in declared.rules if rule.hard]
    if not hard and not schema.exclusive:
        return
    world = World(schema, databases)
    partial = {name for name, rows in world.unknown.items() if len(rows.databases)}
    for rule in hard:
        complete = partial.isdisjoint(literal.predicate for literal in rule.clause)
        if complete and Bindings.of_databases(world).falsifying(rule.clause).any():
            raise InputError(
                f"The target breaks the hard rule {clause_text(rule.clause)} on line {rule.line} of the "
                "declarations. Remove its final period to have it weighted instead.",
                code="unsatisfiable",
            )
    for name, marked in schema.exclusive.items():
        kinds, (columns, homes) = schema.predicates[name], world.true[name]
        others = [position for position in range(len(kinds)) if position not in marked]
        blocks = np.prod([np.ones(len(databases)), *(world.sizes[kinds[at]] for at in others)], axis=0).sum()
        filled = np.unique([homes, *(columns[at] for at in others)], axis=1).shape[1]
        if filled < len(homes) or (filled < blocks and name not in partial):
            raise InputError(
                f"{name} is declared with !, so it needs exactly one true value in each of {blocks:,.0f} "
                f"cases. The target has {len(homes):,} in {filled:,}. Mend the data or remove the !.",
                code="unsatisfiable",
            )
