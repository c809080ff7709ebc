"""Imported by the fork server, so that no job waits for imports. Nothing here may start a thread."""

import gc

import steelyard.app.jobs.child  # noqa: F401
from steelyard.core.arrays import as_matrix
from steelyard.core.methods import METHODS
from steelyard.core.tasks.warm import warm_up
from steelyard.core.threads import thread_pools

warm_up()
thread_pools()
as_matrix([[0.0]], "X")  # scikit-learn's first check scans the installed packages.
for methods in METHODS.values():
    for method in methods.values():
        method.params_model()

# Collecting these objects in a child would copy every page that they lie on.
gc.freeze()
