import numpy as np
import pytest
from scipy import sparse

from steelyard.core.compiled import walks
from steelyard.core.learners import tree_predictor
from steelyard.core.learners.gbm import Gbm
from steelyard.core.learners.tree import Tree
from steelyard.core.sample import Sample


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("learner", [Tree(), Gbm(rounds=5)])
def test_arrays_walk_trees_as_the_compiled_loops_do(learner, form, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 6)) * (rng.random((200, 6)) < 0.6)
    model = learner.fit(Sample(form(X), X[:, :3].argmax(axis=1), np.ones(200), 3))
    answers = []
    for loops in (walks.ARRAY_LOOPS, walks.compiled_loops()):
        monkeypatch.setattr(tree_predictor, "loops_for", lambda _, loops=loops: loops)
        answers.append(np.vstack([model.predict(form(rows)) for rows in (X, X[:1])]))
    np.testing.assert_array_equal(*answers)
