"""Markov logic by its definitions, with loops over all constants, and random small problems to compare on."""

from itertools import product

import numpy as np
from hypothesis import strategies as st

from steelyard.core.relational.language.logic import Fact, Literal, Schema, simplified

CONSTANTS = {"person": ["A", "B", "C"], "thing": ["S", "T"]}
SCHEMA = Schema(
    {"tall": ("person",), "knows": ("person", "person"), "owns": ("person", "thing"), "red": ("thing",)},
    CONSTANTS,
)
ATOMS = [
    (name, args) for name, kinds in SCHEMA.predicates.items() for args in product(*map(CONSTANTS.get, kinds))
]
_TERMS = {"person": [0, 1, 2, 0, 1, "A"], "thing": [3, 4, 3, "T"]}


def _literals(name):
    args = st.tuples(*(st.sampled_from(_TERMS[kind]) for kind in SCHEMA.types(name)))
    return st.builds(Literal, st.just(name), args, st.booleans())


literals = st.sampled_from([*SCHEMA.predicates, "knows", "knows", "=person"]).flatmap(_literals)
clauses = st.lists(literals, min_size=1, max_size=4).map(simplified).filter(bool)
states = st.integers(0, 2**20).map(
    lambda seed: {
        atom for atom, draw in zip(ATOMS, np.random.default_rng(seed).random(99), strict=False) if draw < 0.45
    }
)


def as_database(true, false=(), unknown=()):
    database = {}
    for atoms, truth in (true, True), (false, False), (unknown, None):
        for name, args in atoms:
            database.setdefault(name, {})[args] = Fact(truth, 1)
    return database


def groundings(clause, constants=CONSTANTS):
    kinds = SCHEMA.variable_types(clause)
    for values in product(*map(constants.get, kinds.values())):
        yield [literal.renamed(dict(zip(kinds, values, strict=True))) for literal in clause]


def holds(literal, true):
    value = literal.args[0] == literal.args[1] if literal.is_equality else literal[:2] in true
    return value == literal.positive


def count_true(clause, true, constants=CONSTANTS):
    return sum(any(holds(literal, true) for literal in ground) for ground in groundings(clause, constants))


def marginals(rules, true, unknown):
    """None if no world satisfies the hard rules."""
    grounded = [(rule, list(groundings(rule.clause))) for rule in rules]
    worlds, scores = np.array(list(product([False, True], repeat=len(unknown)))), []
    for values in worlds:
        state = true | {atom for atom, value in zip(unknown, values, strict=True) if value}
        broken = [
            rule
            for rule, grounds in grounded
            for ground in grounds
            if not any(holds(x, state) for x in ground)
        ]
        scores.append(-sum(np.inf if rule.hard else rule.weight for rule in broken))
    if np.isinf(scores).all():
        return None
    shares = np.exp(np.array(scores) - max(scores))
    return shares @ worlds / shares.sum()
