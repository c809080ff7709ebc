"""The baselines: the source alone, the target alone, and the two taken for one."""

from dataclasses import replace

import numpy as np

from steelyard.core.learners.registry import make_learner
from steelyard.core.learners.tails import Tails
from steelyard.core.method import Size
from steelyard.core.transfer.base import LearnerTrainer, Outcome, Problem, learner_for


class SourceOnly(LearnerTrainer, name="source_only"):
    """Fit on the source rows alone."""

    def rows_fitted(self, size: Size) -> Size:
        return replace(size, labelled_target_rows=0)

    def solve(self, problem: Problem) -> Outcome:
        learner = learner_for(problem.with_target(np.empty(0, int)), self.learner, self.seed)
        return Outcome(learner.fit(problem.source))


class TargetOnly(LearnerTrainer, name="target_only"):
    """Fit on the labelled target rows alone."""

    min_target_labels = 1

    def rows_fitted(self, size: Size) -> Size:
        return replace(size, source_rows=0)

    def solve(self, problem: Problem) -> Outcome:
        learner = make_learner(self.learner, self.seed, unlabelled=problem.unlabelled)
        if learner.is_linear:
            learner = Tails.of(problem.layout, problem.target, problem.source.X).given_to(learner)
        return Outcome(learner.fit(problem.target))


class Pooled(LearnerTrainer, name="pooled"):
    """Fit on the source and the labelled target rows together, each row counting the same."""

    def solve(self, problem: Problem) -> Outcome:
        return Outcome(learner_for(problem, self.learner, self.seed).fit(problem.pooled()))
