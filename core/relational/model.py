"""A learnt Markov logic network: its answers to queries, and how well they match the truth."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import orjson

from steelyard.core.arrays import Floats
from steelyard.core.errors import InputError, LimitError, needing
from steelyard.core.lineage import Lineage
from steelyard.core.relational.inference.grounding import check_open_atoms, ground
from steelyard.core.relational.inference.marginals import Sampler, marginals
from steelyard.core.relational.inference.world import World
from steelyard.core.relational.language.alchemy import check_declared, read_db, read_mln
from steelyard.core.relational.language.logic import Network, atom_text, clause_text
from steelyard.core.storable import storable

MAX_ANSWER_CHARACTERS = 200_000_000
CLIP = 1e-4
METRICS = ("average_precision", "conditional_log_likelihood")


@storable("relational_model")
@dataclass(frozen=True)
class RelationalModel:
    mln: str
    """The network in Alchemy's syntax."""
    sampler: Sampler = "auto"
    seed: int = 0
    rates: dict[str, float] = field(default_factory=dict)
    """Each predicate's share of true atoms in training, from which samplers start."""
    lineage: Lineage | None = None
    report_json: bytes = b"{}"

    @property
    def report(self) -> dict[str, Any]:
        return dict(orjson.loads(self.report_json))

    @cached_property
    def network(self) -> Network:
        return read_mln(self.mln)

    def to_mln(self) -> str:
        return self.mln

    def describe(self) -> dict[str, Any]:
        return {
            "kind": "relational",
            "method": "tamar",
            "predicates": {name: list(kinds) for name, kinds in self.network.schema.predicates.items()},
            "clauses": [
                {"clause": clause_text(rule.clause), "weight": rule.weight, "hard": rule.hard}
                for rule in self.network.rules
            ],
            "lineage": self.lineage,
        }

    def predict(self, evidence: str, query: Sequence[str]) -> dict[str, Any]:
        """The probability of every atom of the query predicates; 1 or 0 for those that the evidence lists."""
        query, world = self._checked(query), self._world(evidence)
        for name in query:
            for kind in world.schema.predicates[name]:
                if not len(world.names[kind]):
                    raise InputError(
                        f"The evidence names no {kind}, so {name} has no atoms. List those that you want "
                        f"with a leading ?, as in ?{name}(...).",
                        code="no_constants",
                    )
        domains = {name: [world.names[kind] for kind in world.schema.predicates[name]] for name in query}
        characters = sum(
            world.n_atoms(name)
            * (len(name) + sum(sum(map(len, names)) / max(1, len(names)) for names in args))
            for name, args in domains.items()
        )
        probabilities = self._infer(world, query)
        if characters > MAX_ANSWER_CHARACTERS:
            raise LimitError(
                f"The answer would pass {MAX_ANSWER_CHARACTERS:,} characters. Use shorter names."
            )
        return {
            "atoms": [atom_text(name, args) for name in query for args in product(*domains[name])],
            "probabilities": np.concatenate(probabilities).tolist(),
        }

    def evaluate(self, evidence: str, query: Sequence[str]) -> dict[str, Any]:
        """Hide each query predicate of a complete database in turn, and score its prediction."""
        query, world = self._checked(query), self._world(evidence)
        check_open_atoms(world, query)
        scores = {}
        for name in query:
            truth, known = world.truth(name), np.ones(world.n_atoms(name), bool)
            known[world.numbers(name, world.unknown[name])] = False
            scores[name] = score_atoms(truth[known], self._infer(world.hiding(name), [name])[0][known])
        return {**mean_scores(list(scores.values())), "predicates": scores}

    def _checked(self, query: Sequence[str]) -> list[str]:
        names, declared = [query] if isinstance(query, str) else query, self.network.schema.predicates
        if not names or any(name not in declared for name in names):
            raise InputError(
                f"query must list some of the model's predicates ({', '.join(declared)}); got {list(names)}.",
                code="unknown_predicate",
            )
        return list(dict.fromkeys(names))

    def _world(self, evidence: str) -> World:
        database = read_db(evidence)
        check_declared(database, self.network.schema, "the evidence")
        return World(self.network.schema, [database])

    def _infer(self, world: World, query: list[str]) -> list[Floats]:
        network, slots = ground(self.network.rules, world, query, self.rates)
        # The two values at the end are what the slots TRUE and FALSE index.
        found = np.append(marginals(network, self.sampler, seed=self.seed), [1.0, 0.0])
        return [found[slots[name]] for name in query]


def log_likelihoods(truth: np.ndarray, probabilities: Floats) -> Floats:
    logs: Floats = np.log(np.where(truth, probabilities, 1 - probabilities).clip(CLIP, 1 - CLIP))
    return logs


def score_atoms(truth: np.ndarray, probabilities: Floats) -> dict[str, Any]:
    """Average precision is None without a true atom, and the likelihood without any atom."""
    with needing("Evaluating a Markov logic network"):
        from sklearn.metrics import average_precision_score

    return {
        "atoms": len(truth),
        "true_atoms": int(truth.sum()),
        "average_precision": float(average_precision_score(truth, probabilities)) if truth.any() else None,
        "conditional_log_likelihood": float(log_likelihoods(truth, probabilities).mean())
        if len(truth)
        else None,
    }


def mean_scores(scores: list[dict[str, Any]]) -> dict[str, float | None]:
    """Each metric's mean over the predicates for which it is defined."""
    defined = {name: [score[name] for score in scores if score[name] is not None] for name in METRICS}
    return {name: float(np.mean(values)) if values else None for name, values in defined.items()}
