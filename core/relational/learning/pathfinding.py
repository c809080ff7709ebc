"""Relational pathfinding (Richards and Mooney 1992): other routes between an atom's constants."""

from collections import Counter
from collections.abc import Iterator
from itertools import combinations, islice, pairwise, permutations, product
from typing import TypeAlias

import numpy as np

from steelyard.core.relational.inference.world import World
from steelyard.core.relational.language.logic import Clause, Literal, Term, canonical

Node: TypeAlias = tuple[str, int]
Edge: TypeAlias = tuple[str, tuple[Node, ...]]
Graph: TypeAlias = dict[Node, dict[Node, list[Edge]]]

SAMPLED_ATOMS = 20
CLAUSES_PER_PREDICATE = 30
_MAX_BRANCHES = 12
_MAX_PARALLEL_PATHS = 16


def path_clauses(world: World, max_edges: int, rng: np.random.Generator) -> list[Clause]:
    """Clauses "path => atom": for each predicate, those that hold for most of a sample of its true atoms."""
    edges = {name: _edges(world, name) for name, kinds in world.schema.predicates.items() if len(kinds) > 1}
    everything = [edge for group in edges.values() for edge in group]
    graph: Graph = {}
    # Shuffled, so that a node's first few neighbours are a random few.
    for index in rng.permutation(len(everything)):
        for start, end in permutations(dict.fromkeys(everything[index][1]), 2):
            graph.setdefault(start, {}).setdefault(end, []).append(everything[index])

    clauses: list[Clause] = []
    forms: dict[Clause, Clause] = {}
    for group in edges.values():
        support: Counter[Clause] = Counter()
        for index in rng.permutation(len(group))[:SAMPLED_ATOMS]:
            found = dict.fromkeys(
                _clause(path, group[index]) for path in _paths(graph, group[index], max_edges)
            )
            forms |= {clause: canonical(clause) for clause in found if clause not in forms}
            support.update(list(dict.fromkeys(forms[clause] for clause in found)))
        ranked = sorted(support, key=lambda clause: -support[clause] / len(clause))
        clauses += ranked[:CLAUSES_PER_PREDICATE]
    return clauses


def _edges(world: World, predicate: str) -> list[Edge]:
    kinds = world.schema.predicates[predicate]
    rows = zip(*(column.tolist() for column in world.true[predicate].columns), strict=True)
    return [(predicate, tuple(zip(kinds, row, strict=True))) for row in rows]


def _paths(graph: Graph, atom: Edge, max_edges: int) -> Iterator[tuple[Edge, ...]]:
    for start, end in combinations(dict.fromkeys(atom[1]), 2):
        for route in _routes(graph, [start], end, max_edges):
            steps = [[edge for edge in graph[a][b] if edge != atom] for a, b in pairwise(route)]
            for path in islice(product(*steps), _MAX_PARALLEL_PATHS):
                if len(set(path)) == len(path):
                    yield path


def _routes(graph: Graph, route: list[Node], end: Node, edges_left: int) -> Iterator[list[Node]]:
    near = graph[route[-1]]
    if end in near:
        yield [*route, end]
    if edges_left > 1:
        fewer, more = sorted([near, graph[end]], key=len) if edges_left == 2 else (near, near)
        onward = (node for node in fewer if node in more and node != end and node not in route)
        for node in islice(onward, _MAX_BRANCHES if edges_left > 2 or len(route) == 1 else 3):
            yield from _routes(graph, [*route, node], end, edges_left - 1)


def _clause(path: tuple[Edge, ...], atom: Edge) -> Clause:
    numbers: dict[Node, Term] = {}
    return tuple(
        Literal(edge[0], tuple([numbers.setdefault(node, len(numbers)) for node in edge[1]]), edge is atom)
        for edge in (*path, atom)
    )
