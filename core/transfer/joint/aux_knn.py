"""Wu and Dietterich (2004), "Improving SVM accuracy by training on auxiliary data sources": their kNN."""

from typing import Annotated

import numpy as np
from pydantic import Field

from steelyard.core.arrays import stack_rows, subsample
from steelyard.core.learners.registry import check_learner
from steelyard.core.method import Size
from steelyard.core.sample import Sample
from steelyard.core.transfer.base import Outcome, Problem, Trainer
from steelyard.core.transfer.joint.tuning import (
    TUNED,
    Choice,
    choose,
    grid,
    lacks_a_class,
    unseen_class_notices,
)
from steelyard.core.transfer.joint.voters import AuxKnnPredictor, Voters

QUERY_ROWS = 2_000
"""Target rows that are searched for, in tuning and in counting neighbours."""


class AuxKNN(Trainer, name="aux_knn"):
    """Nearest neighbours found in each domain apart, whose votes are then mixed."""

    min_target_labels = 1

    target_share: Annotated[
        float | None, Field(ge=0, le=1, description="The target neighbours' share of the vote." + TUNED)
    ] = None
    target_k: Annotated[int | None, Field(ge=1, le=1000, description="Target neighbours." + TUNED)] = None
    source_k: Annotated[int | None, Field(ge=1, le=1000, description="Source neighbours." + TUNED)] = None

    def check_size(self, size: Size) -> None:
        super().check_size(size)
        check_learner("knn", size)

    def solve(self, problem: Problem) -> Outcome:
        rng = np.random.default_rng(self.seed)
        voting = np.flatnonzero(problem.source.weight)
        labelled = problem.target.take(problem.target.weight > 0)
        source, target = Voters.of(problem.source.take(voting)), Voters.of(labelled)
        choice = self._tune(problem, labelled, source, target, rng)
        queries = subsample(stack_rows([labelled.X, problem.unlabelled]), QUERY_ROWS, rng)
        nearest = voting[source.neighbours.nearest(queries, choice.setting["source_k"])]
        return Outcome(
            AuxKnnPredictor(target, source, **choice.setting),
            np.bincount(nearest.ravel(), minlength=len(problem.source)).astype(np.float64),
            "neighbour_count",
            choice.details,
            unseen_class_notices(problem),
        )

    def _tune(
        self, problem: Problem, labelled: Sample, source: Voters, target: Voters, rng: np.random.Generator
    ) -> Choice:
        """Leave out each target row, with its group. One search serves every setting."""
        # With half the vote, the target's neighbours would always outvote a class that they lack.
        shares = [0.2, 0.0] if lacks_a_class(problem) else [0.5, 0.0, 0.25, 0.75, 1.0]
        settings = grid(
            target_share=(self.target_share, shares),
            target_k=(self.target_k, [3, 7, 15]),
            source_k=(self.source_k, [5, 15, 45]),
        )
        groups = np.arange(len(labelled)) if labelled.groups is None else labelled.groups
        sizes = np.unique(groups, return_counts=True)[1]
        if len(settings) == 1 or len(sizes) == 1:
            return Choice(settings[0], [])
        judged = subsample(np.arange(len(labelled)), QUERY_ROWS, rng)
        judges = labelled.take(judged)
        target_ks, source_ks = ({setting[name] for setting in settings} for name in ("target_k", "source_k"))
        nearest = target.neighbours.nearest(judges.X, max(target_ks) + sizes.max())
        other = groups[nearest] != groups[judged, None]
        by_target = {k: target.vote(nearest, other & (other.cumsum(axis=1) <= k)) for k in target_ks}
        nearest = source.neighbours.nearest(judges.X, max(source_ks))
        by_source = {k: source.vote(nearest[:, :k]) for k in source_ks}
        outputs = [
            s["target_share"] * by_target[s["target_k"]] + (1 - s["target_share"]) * by_source[s["source_k"]]
            for s in settings
        ]
        best, trials = choose(judges, settings, outputs)
        return Choice(settings[best], trials)
