"""Two solvers of the LP-SVM for two classes.

    minimise sum(a) + cost . slack   subject to   y_i f(x_i) >= 1 - slack_i,  a >= 0,  slack >= 0
    where f(x_i) = sum over candidates l of a_l y_l gram[l, i] + b

Its dual maximises sum(u), with 0 <= u <= cost, y . u = 0, and y_l gram[l] . (y u) <= 1 for each candidate.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse

from steelyard.core.arrays import Floats, Ints
from steelyard.core.errors import InputError

TOLERANCE = 1e-3
"""No candidate left out would lower the objective by more than this share."""
BATCH = 30
LARGEST_ENTRY = 1e12
"""HiGHS takes entries a little beyond this for infinite."""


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
