"""The baseline that takes the two domains for one."""

from steelyard.core.transfer.base import Outcome, Problem
from steelyard.core.transfer.learner import LearnerTrainer, learner_for


class Pooled(LearnerTrainer, name="pooled"):
    """Fit on the source and the labelled target rows together, each row counting the same."""

    def solve(self, problem: Problem) -> Outcome:
        return Outcome(learner_for(problem, self.learner, self.seed).fit(problem.pooled()))
