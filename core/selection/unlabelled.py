"""Choosing with no target labels."""

from steelyard.core.selection.blending import mix
from steelyard.core.selection.clock import Clock
from steelyard.core.selection.ensemble import Ensemble
from steelyard.core.selection.experts import fit_experts
from steelyard.core.selection.metrics import MetricName
from steelyard.core.selection.verdict import score, unknown
from steelyard.core.transfer.base import Outcome, Problem


def choose_without_labels(problem: Problem, metric: MetricName, clock: Clock, seed: int) -> Outcome:
    experts = fit_experts(problem.source, seed, clock)
    judges = experts.validation.sample.take(experts.validation.judged)
    transfer = unknown(metric, "With no target labels, whether the source helps cannot be known.") | {
        "model": score(metric, mix(experts.shares, experts.held_out), judges),
        "candidates": [
            {
                "name": f"source_{name}",
                **score(metric, output, judges),
                "share": float(share),
                "dropped": False,
            }
            for name, output, share in zip(experts.members, experts.held_out, experts.shares, strict=True)
        ],
        "sources": [{"name": name, "usefulness": None, "used": True} for name in problem.source_names],
    }
    model = Ensemble.of(list(experts.members.values()), experts.shares, problem.n_classes)
    return Outcome(model, details={"transfer": transfer})
