"""Joachims's (1999) transductive SVM on source, labelled target and unlabelled target rows."""

from typing import Annotated

import numpy as np
from pydantic import Field

from steelyard.core import progress
from steelyard.core.errors import InputError, LimitError, Notice
from steelyard.core.learners.base import class_totals
from steelyard.core.learners.linear import linear_predictor
from steelyard.core.learners.svm.transductive import Tsvm, TsvmFitter
from steelyard.core.method import Size
from steelyard.core.transfer.base import Outcome, Problem, Trainer
from steelyard.core.transfer.joint.aux_svm import SourceCost, fit_two_costs, support
from steelyard.core.transfer.joint.tuning import unseen_class_notices
from steelyard.core.transfer.shares import target_shares

MAX_ROWS = 200_000


class TSVM(Trainer, name="tsvm"):
    """A linear SVM whose boundary also keeps clear of the unlabelled target rows."""

    tasks = ("classification",)

    target_cost: Annotated[
        float, Field(gt=0, le=1e6, description="The cost of a labelled target row's slack.")
    ] = 1.0
    source_cost: SourceCost = None
    unlabelled_cost: Annotated[
        float | None, Field(gt=0, le=1e6, description="The paper's C*; by default target_cost.")
    ] = None
    class_shares: Annotated[
        list[Annotated[float, Field(gt=0)]] | None,
        Field(description="Of the unlabelled rows, in sorted order of the classes. Estimated if left out."),
    ] = None

    def check_size(self, size: Size) -> None:
        rows = size.source_rows + size.labelled_target_rows + size.unlabelled_target_rows
        if rows > MAX_ROWS:
            raise LimitError(
                f"tsvm takes at most {MAX_ROWS:,} rows in all and got {rows:,}. "
                "jiang_zhai also learns from unlabelled rows, and has no limit."
            )
        if self.source_cost == 0 and not size.labelled_target_rows:
            raise InputError(
                "With source_cost 0, tsvm needs labelled target rows.", code="target_labels_needed"
            )
        if self.class_shares is not None and size.classes not in (0, len(self.class_shares)):
            message = f"class_shares has {len(self.class_shares)} values for {size.classes} classes."
            raise InputError(message, code="invalid_params")

    def solve(self, problem: Problem) -> Outcome:
        # The trade-off is tuned on the plain SVM: annealing again in every fold would cost fifty times more.
        with progress.span(0, 0.3):
            choice, fit = fit_two_costs(
                problem, self.target_cost, self.source_cost, self.target_cost, self.seed
            )
        n, source_cost, slope = len(problem.source), choice.setting["source_cost"], choice.slope
        costs = np.r_[source_cost * problem.source.weight, self.target_cost * problem.target.weight]
        rows = problem.pooled().with_weight(costs)
        learner = Tsvm(
            unlabelled=problem.unlabelled,
            shares=np.array(self.class_shares or target_shares(problem.source, problem.target)),
            unlabelled_cost=self.unlabelled_cost or self.target_cost,
            seed=self.seed,
        )
        details, notices = choice.details, unseen_class_notices(problem)
        if learner.applies_to(rows):
            progress.report(0.3, "labelling the unlabelled rows")
            fitter = TsvmFitter(rows, learner)
            fit = fitter.fit(costs)
            judges = np.arange(n if len(problem.target) else 0, len(rows))
            slope = fitter.slope(judges, np.random.default_rng(self.seed))
            details |= {"unlabelled_class_counts": fitter.counts.tolist(), "swaps": fitter.swaps}
        elif np.count_nonzero(class_totals(rows)) > 1:
            notices.append(
                Notice("no_unlabelled_rows", "Every target row has a label, so this is a plain SVM.")
            )
        assert fit.dual is not None
        predictor = linear_predictor(fit).rescaled(slope)
        return Outcome(predictor, support(fit.dual[:n], source_cost), "dual_coefficient", details, notices)
