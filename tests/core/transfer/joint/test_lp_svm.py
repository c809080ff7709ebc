import numpy as np
import pytest

from steelyard.core import LPSVM, InputError
from steelyard.core.kernels import gaussian_kernel
from steelyard.core.method import Size
from steelyard.core.transfer.joint.lp_svm import ColumnGeneration, WholeProgramme
from tests.core.transfer.shifts import shifted


@pytest.mark.parametrize("solver", ["column_generation", "whole", "cvxpy"])
@pytest.mark.parametrize(
    ("source_as", "optimum", "boundary"),
    [
        ("neither", 1, 0),
        ("support_vectors", 1 / 2, 0),
        ("constraints", 4 / 3, -1 / 4),
        ("both", 2 / 3, -1 / 4),
    ],
)
def test_worked_example(solver, source_as, optimum, boundary):
    trainer = LPSVM(source_as=source_as, kernel="linear", target_cost=10, source_cost=1, solver=solver)
    trainer.fit([-2, 2, 0.5], [-1, 1, 1], [-1, 1], [-1, 1])
    assert trainer.details_["objective"] == pytest.approx(optimum)
    assert trainer.predict_proba([boundary])[0] == pytest.approx([0.5, 0.5])
    assert trainer.row_values_["slack"] == pytest.approx([0, 0, 0 if boundary else 0.5], abs=1e-6)


def test_every_warm_solve_has_the_whole_programmes_objective():
    X, y = shifted(gap=1).pooled
    gram, sign, rng = gaussian_kernel(X, X, 1.0), 2.0 * y - 1, np.random.default_rng(0)
    quick, whole = ColumnGeneration(gram, sign), WholeProgramme(gram, sign)
    for scale in (1, 10, 0.3):
        cost, candidate = scale * rng.integers(0, 3, len(y)), rng.random(len(y)) < 0.7
        objectives, duals = [], []
        for solver in (quick, whole):
            found = solver.solve(cost.astype(float), candidate)
            slack = np.maximum(1 - sign * (gram @ (sign * found.coefficient) + found.intercept), 0)
            objectives.append(found.coefficient.sum() + cost @ slack)
            duals.append(found.multiplier.sum())
            assert not found.coefficient[~candidate].any()
        assert objectives[0] == pytest.approx(objectives[1], rel=1e-3)
        assert duals == pytest.approx(objectives, rel=1e-3)


def test_multipliers_are_shares_of_the_cost():
    trainer = shifted(gap=1).fit(LPSVM(source_cost=0.5, target_cost=1))
    assert (trainer.raw_weights_.min(), trainer.raw_weights_.max()) == (0, 1)
    assert trainer.raw_weights_[trainer.row_values_["slack"] > 1e-4] == pytest.approx(1)


def test_too_many_rows_are_refused_naming_another_method():
    with pytest.raises(InputError, match="aux_svm"):
        LPSVM().check_size(Size(50_000, 40, 0))


@pytest.mark.parametrize("solver", ["column_generation", "whole"])
def test_a_programme_beyond_the_solver_is_refused(solver):
    data = shifted(n=20, m=2)
    with pytest.raises(InputError, match="scale the columns"):
        LPSVM(kernel="linear", solver=solver).fit(
            data.X_source + 1e8, data.y_source, data.X_target + 1e8, data.y_target
        )
