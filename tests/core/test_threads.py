import threading

import numpy as np
import pytest

from steelyard.core import AutoTransfer, progress
from steelyard.core.method import find_method
from steelyard.core.threads import allowed_threads, side_by_side, thread_pools, threads_for, worked_once


def test_tasks_run_at_once_on_one_thread_each_and_answer_in_order(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    meeting, heard = threading.Barrier(2, timeout=30), []

    def task(name):
        meeting.wait()
        return name, allowed_threads()

    with progress.listen(lambda fraction, stage: heard.append(fraction)):
        assert side_by_side([lambda: task("a"), lambda: task("b")], "working") == [("a", 1), ("b", 1)]
    assert heard == [0.5, 1]
    assert allowed_threads() == 2


def test_a_value_is_worked_out_once_for_each_instance_and_instances_do_not_wait(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    meeting, worked = threading.Barrier(2, timeout=30), []

    class Fold:
        @worked_once
        def model(self):
            meeting.wait()
            worked.append(self)
            return object()

    models = side_by_side([lambda fold=fold: fold.model for fold in 2 * [Fold(), Fold()]])
    assert len(worked) == 2 and models[:2] == models[2:] and models[0] is not models[1]


@pytest.mark.parametrize("method", ["train", "auto", "nearest_neighbor"])
def test_a_seed_gives_one_result_whatever_the_threads(monkeypatch, method):
    rng = np.random.default_rng(0)
    source, target = rng.normal(size=(800, 3)), rng.normal(0.5, size=(800, 3))

    def result(threads):
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        if method != "train":
            return find_method("weights", method)().fit(source, target).weights_
        known = (part for X in (source[:100], target[:40]) for part in (X, X[:, 0] * X[:, 1]))
        return AutoTransfer().fit(*known).predict(target)

    alone = result("1")
    assert np.ptp(alone) > 0
    np.testing.assert_array_equal(result("3"), alone)


def test_a_task_that_fails_raises_its_error_in_the_caller(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    with pytest.raises(ZeroDivisionError):
        side_by_side([lambda: 1, lambda: 1 / 0, lambda: 2], "working")


def test_callers_that_overlap_leave_the_blas_limit_as_it_was():
    def limits():
        return {pool["num_threads"] for pool in thread_pools().select(user_api="blas").info()}

    first, second = threads_for(), threads_for()
    with thread_pools().limit(limits=2, user_api="blas"):
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert limits() == {1}
        second.__exit__(None, None, None)
        assert limits() == {2}
