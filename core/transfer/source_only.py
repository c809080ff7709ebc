"""The baseline that ignores the target's labels."""

from dataclasses import replace

import numpy as np

from steelyard.core.method import Size
from steelyard.core.transfer.base import Outcome, Problem
from steelyard.core.transfer.learner import LearnerTrainer, learner_for


class SourceOnly(LearnerTrainer, name="source_only"):
    """Fit on the source rows alone."""

    def rows_fitted(self, size: Size) -> Size:
        return replace(size, labelled_target_rows=0)

    def solve(self, problem: Problem) -> Outcome:
        learner = learner_for(problem.with_target(np.empty(0, int)), self.learner, self.seed)
        return Outcome(learner.fit(problem.source))
