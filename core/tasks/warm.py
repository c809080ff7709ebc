"""Pays the models' start-up costs ahead of the first job or request."""

import numpy as np
from scipy import sparse

from steelyard.core.compiled.program import Writer
from steelyard.core.compiled.splits import Splits
from steelyard.core.learners.linear_solver import NARROW
from steelyard.core.learners.svm.linear import Svm
from steelyard.core.learners.tree import Tree
from steelyard.core.learners.tree_predictor import TreesPredictor
from steelyard.core.sample import Sample


def warm_up() -> None:
    """Compile or load the loops. It starts no threads, so a fork may follow."""
    wide = np.eye(2, NARROW)
    first = np.zeros(1, np.uint32)
    for X, zero_side in ((wide, None), (sparse.csr_array(wide), np.zeros(1, np.uint8))):
        for learner in (Svm(), Tree()):
            learner.prepare(Sample(X, np.arange(2), np.ones(2), 2)).fit(np.ones(2))
        leaf = Splits(first, np.array([np.inf]), first, zero_side, first, first)
        TreesPredictor(leaf, np.zeros((1, 1)), first, np.zeros(1), "value").predict(X)
    writer = Writer(NARROW)
    writer.finish(writer.one).run(wide)
