"""Wu and Dietterich (2004), "Improving SVM accuracy by training on auxiliary data sources".

Two solvers find the LP-SVM for two classes:

    minimise sum(a) + cost . slack   subject to   y_i f(x_i) >= 1 - slack_i,  a >= 0,  slack >= 0
    where f(x_i) = sum over candidates l of a_l y_l gram[l, i] + b

Its dual maximises sum(u), with 0 <= u <= cost, y . u = 0, and y_l gram[l] . (y u) <= 1 for each candidate.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy import optimize, sparse

from steelyard.core import progress
from steelyard.core.arrays import Floats, Ints, dense, row_blocks, subsample
from steelyard.core.errors import InputError, LimitError
from steelyard.core.kernels import centre_of, centred, gaussian_kernel, median_distance
from steelyard.core.learners.base import Fit, Predictor, class_totals
from steelyard.core.learners.linear import class_fit, linear_predictor
from steelyard.core.learners.svm.kernel import LandmarkPredictor
from steelyard.core.learners.svm.linear import USUAL_SLOPE
from steelyard.core.method import Size
from steelyard.core.sample import Sample, pool
from steelyard.core.transfer.base import Outcome, Problem, Trainer, has_text
from steelyard.core.transfer.joint.aux_svm import SourceCost, source_costs, support
from steelyard.core.transfer.joint.tuning import (
    TUNED,
    Choice,
    Setting,
    grid,
    options,
    tune,
    unseen_class_notices,
)

MAX_ROWS = {"column_generation": 10_000, "whole": 2_000, "cvxpy": 2_000}
"""Labelled rows. The kernel matrix is held whole, and the whole programme holds several copies of it."""
TUNING_ROWS = 400
TOLERANCE = 1e-3
"""No candidate left out would lower the objective by more than this share."""
BATCH = 30
LARGEST_ENTRY = 1e12
"""HiGHS takes entries a little beyond this for infinite."""


class LPSVM(Trainer, name="lp_svm"):
    """A sparse kernel SVM that uses source rows as support vectors, as constraints, or as both."""

    tasks = ("classification",)
    min_target_labels = 1

    source_as: Annotated[
        Literal["both", "support_vectors", "constraints", "neither"],
        Field(description="What the source rows may be."),
    ] = "both"
    target_cost: Annotated[
        float | None, Field(gt=0, le=1e6, description="The cost of a target row's slack." + TUNED)
    ] = None
    source_cost: SourceCost = None
    kernel: Annotated[
        Literal["gaussian", "linear"] | None,
        Field(description="By default gaussian, or linear on text."),
    ] = None
    bandwidth: Annotated[
        float | None, Field(ge=1e-6, le=1e12, description="By default the median distance between rows.")
    ] = None
    solver: Annotated[
        Literal["column_generation", "whole", "cvxpy"],
        Field(description="`whole`, also named `cvxpy`, finds the same optimum in one far slower step."),
    ] = "column_generation"

    def check_size(self, size: Size) -> None:
        super().check_size(size)
        rows = size.source_rows + size.labelled_target_rows
        if rows > MAX_ROWS[self.solver]:
            raise LimitError(
                f"lp_svm with the solver {self.solver} takes at most {MAX_ROWS[self.solver]:,} labelled rows "
                f"and got {rows:,}. aux_svm weighs the two domains in the same way, and has no limit."
            )

    def solve(self, problem: Problem) -> Outcome:
        n, rows, rng = len(problem.source), problem.pooled(), np.random.default_rng(self.seed)
        bandwidth = None
        if self.kernel == "gaussian" or (self.kernel is None and not has_text(problem)):
            bandwidth = self.bandwidth or median_distance(centred(rows.X, centre_of(rows.X)), rng)
        with progress.span(0, 0.5):
            choice = self._tune(problem, bandwidth, rng)
        progress.report(0.5, "solving the linear programme")
        programme = _Programme(rows, n, bandwidth, self)
        fit = programme.fit(choice.setting, problem.target.weight)

        coefficient = np.abs(linear_predictor(fit).coef).sum(axis=1)
        assert fit.dual is not None
        multiplier = support(fit.dual[:n], choice.setting["source_cost"])
        is_constraint = self.source_as in ("both", "constraints")
        return Outcome(
            programme.predictor(fit, choice.slope),
            multiplier if is_constraint else coefficient[:n],
            "dual_multiplier" if is_constraint else "support_coefficient",
            {
                **choice.details,
                "bandwidth": bandwidth,
                "objective": float(fit.dual.sum()),
                "support_vectors": {
                    "source": int((coefficient[:n] > 0).sum()),
                    "target": int((coefficient[n:] > 0).sum()),
                },
            },
            unseen_class_notices(problem),
            row_values={"coefficient": coefficient[:n], "slack": programme.slack(fit)[:n]},
        )

    def _tune(self, problem: Problem, bandwidth: float | None, rng: np.random.Generator) -> Choice:
        """On samples of the rows: the simplex method's time grows with about their square."""
        source, target = (
            side.take(subsample(np.arange(len(side)), TUNING_ROWS, rng))
            for side in (problem.source, problem.target)
        )
        programme = _Programme(pool([source, target]), len(source), bandwidth, self)
        costs = source_costs(problem, 1.0, 1.0) if self.source_as in ("both", "constraints") else [0.0]
        thinning = len(problem.source) / len(source) * len(target) / len(problem.target)

        def scores(setting: Setting, weight: Floats) -> Floats:
            # A sampled row stands for several, but a cost above 1 would buy it a support vector of its own.
            cost = min(setting["source_cost"] * thinning, max(setting["source_cost"], 1))
            return programme.fit({**setting, "source_cost": cost}, weight).scores[len(source) :]

        settings = grid(
            target_cost=(self.target_cost, options(problem, [1.0], [10.0])),
            source_cost=(self.source_cost, costs),
        )
        return tune(target, settings, scores, self.seed, usual_slope=USUAL_SLOPE)


class _Programme:
    """The kernel matrix of `n` source rows and then the target's, with a solver for each class."""

    def __init__(self, rows: Sample, n: int, bandwidth: float | None, method: LPSVM) -> None:
        self.rows, self.n, self.bandwidth, self.source_as = rows, n, bandwidth, method.source_as
        self.centre = None if bandwidth is None else centre_of(rows.X)
        self.X = rows.X if self.centre is None else rows.X - self.centre
        self.gram = np.empty((len(rows), len(rows)), np.float32)
        for block in row_blocks(len(rows), len(rows)):
            part = self.X[block]
            self.gram[block] = (
                dense(part @ self.X.T) if bandwidth is None else gaussian_kernel(part, self.X, bandwidth)
            )
        self.present = np.flatnonzero(class_totals(rows))
        self.solved = self.present if len(self.present) > 2 else self.present[1:]
        self.signs = 2.0 * (rows.y == self.solved[:, None]) - 1
        solver = ColumnGeneration if method.solver == "column_generation" else WholeProgramme
        self.solvers = [solver(self.gram, sign) for sign in self.signs]

    def fit(self, setting: Setting, target_weight: Floats) -> Fit:
        """A linear model of the kernel values at every row."""
        source_weight = self.rows.weight[: self.n]
        source_cost = setting["source_cost"] * (self.source_as in ("both", "constraints"))
        cost = np.r_[source_cost * source_weight, setting["target_cost"] * target_weight]
        candidate = np.r_[source_weight * (self.source_as in ("both", "support_vectors")), target_weight] > 0
        found = [solver.solve(cost, candidate) for solver in self.solvers]
        coef = self.signs * np.reshape([solution.coefficient for solution in found], self.signs.shape)
        intercept = np.array([solution.intercept for solution in found])
        used = coef.any(axis=0)
        scores = coef[:, used] @ self.gram[used] + intercept[:, None]
        dual = np.column_stack([np.zeros(len(cost)), *(solution.multiplier for solution in found)])
        return class_fit(coef.T, intercept, scores, self.present, self.rows.n_classes, dual)

    def slack(self, fit: Fit) -> Floats:
        slack: Floats = np.maximum(1 - self.signs * fit.scores[:, self.solved].T, 0).sum(axis=0)
        return slack

    def predictor(self, fit: Fit, slope: float) -> Predictor:
        linear = linear_predictor(fit).rescaled(slope)
        used = np.flatnonzero(linear.coef.any(axis=1))
        if self.bandwidth is None or not len(used):
            return replace(linear, coef=self.X[used].T @ linear.coef[used])
        return LandmarkPredictor(
            self.centre, self.X[used], self.bandwidth, replace(linear, coef=linear.coef[used])
        )


@dataclass(frozen=True)
class LpSolution:
    coefficient: Floats
    intercept: float
    multiplier: Floats


def _unsolved() -> InputError:
    return InputError(
        "lp_svm's linear programme is too ill-conditioned to solve. Centre and scale the columns, lower the "
        "costs, or use the gaussian kernel.",
        code="ill_conditioned",
    )


class LpSolver(ABC):
    def __init__(self, gram: Floats, sign: Floats) -> None:
        if gram.diagonal().max() > LARGEST_ENTRY:
            raise _unsolved()
        self.gram, self.sign = gram, sign

    @abstractmethod
    def solve(self, cost: Floats, candidate: NDArray[np.bool_]) -> LpSolution:
        """A row of cost 0 is no constraint."""


class WholeProgramme(LpSolver):
    """The programme as the paper states it: its variables are a, slack and b."""

    def solve(self, cost: Floats, candidate: NDArray[np.bool_]) -> LpSolution:
        signed = self.gram[candidate].T.astype(np.float64) * self.sign[candidate] * self.sign[:, None]
        rows, held = signed.shape
        margins = sparse.hstack([sparse.csr_array(signed), sparse.eye_array(rows), self.sign[:, None]])
        bounds = [(0, None)] * (held + rows) + [(None, None)]
        found = optimize.linprog(np.r_[np.ones(held), cost, 0], -margins, -np.ones(rows), bounds=bounds)
        if not found.success:
            raise _unsolved()
        coefficient = np.zeros(rows)
        coefficient[candidate] = found.x[:held]
        return LpSolution(coefficient, float(found.x[-1]), -found.ineqlin.marginals)


class ColumnGeneration(LpSolver):
    """The dual, holding only the candidates that have proved useful.

    Few rows become support vectors, so the programme stays small. New candidates and new costs both leave
    the last basis dual feasible, so HiGHS's dual simplex goes on from it.
    """

    def __init__(self, gram: Floats, sign: Floats) -> None:
        import highspy

        super().__init__(gram, sign)
        self.rows = np.arange(len(sign), dtype=np.int32)
        self.held: Ints = np.empty(0, int)
        self.highs = highspy.Highs()
        self.highs.setOptionValue("output_flag", False)
        self.highs.setOptionValue("presolve", "off")
        self.highs.addVars(len(sign), np.zeros(len(sign)), np.ones(len(sign)))
        self.highs.changeColsCost(len(sign), self.rows, -np.ones(len(sign)))
        self.highs.addRow(0, 0, len(sign), self.rows, sign)

    def solve(self, cost: Floats, candidate: NDArray[np.bool_]) -> LpSolution:
        self.highs.changeColsBounds(len(cost), self.rows, np.zeros(len(cost)), cost)
        self._drop(~candidate[self.held])
        while True:
            self.highs.run()
            if self.highs.modelStatusToString(self.highs.getModelStatus()) != "Optimal":
                raise _unsolved()
            found = self.highs.getSolution()
            multiplier, duals = np.array(found.col_value), -np.array(found.row_dual)
            gain = self.sign * (self.gram @ (self.sign * multiplier).astype(self.gram.dtype)) * candidate - 1
            idle = (duals[1:] == 0) & (gain[self.held] < -0.2)
            gain[self.held] = 0
            best = np.argsort(-gain, kind="stable")[: max(BATCH, len(self.held) // 3)]
            best = best[gain[best] > TOLERANCE]
            if not len(best):
                coefficient = np.zeros(len(cost))
                coefficient[self.held] = np.maximum(duals[1:], 0)
                self._drop(idle)
                return LpSolution(coefficient, float(duals[0]), np.clip(multiplier, 0, cost))
            self._add(best)

    def _add(self, new: Ints) -> None:
        block = sparse.csr_array(self.gram[new] * self.sign * self.sign[new, None])
        bounds = np.full(len(new), -np.inf), np.ones(len(new))
        self.highs.addRows(len(new), *bounds, block.nnz, block.indptr[:-1], block.indices, block.data)
        self.held = np.r_[self.held, new]

    def _drop(self, unwanted: NDArray[np.bool_]) -> None:
        if unwanted.any():
            self.highs.deleteRows(int(unwanted.sum()), 1 + np.flatnonzero(unwanted).astype(np.int32))
            self.held = self.held[~unwanted]
