"""Time and error at 4,000 + 4,000 rows x 10 columns, parameter search included, beside ADAPT and skada.

python -m benchmarks.weights.speed
"""

import numpy as np

from benchmarks.common import print_table, run_peer, timed
from benchmarks.weights.tasks import gaussian_task
from steelyard.core import KLIEP, KMM, ULSIF

RIVALS = {KMM: ["ADAPT KMM", "skada KMM"], KLIEP: ["ADAPT KLIEP"], ULSIF: ["ADAPT ULSIF"]}
SHIFTS = {"mean, all 10": ([0.25] * 10, []), "mean and spread, 3 of 10": ([0.7, 0.5], [1, 0.8, 0.7])}


def main():
    rng = np.random.default_rng(0)
    suite = [gaussian_task(name, 10, 4000, 4000, *shift, rng) for name, shift in SHIFTS.items()]
    arrays = {f"{task.name}/{side}": getattr(task, side) for task in suite for side in ("source", "target")}
    theirs = run_peer("weights.py", arrays, methods=[peer for peers in RIVALS.values() for peer in peers])
    rows = []
    for task in suite:
        for method, peers in RIVALS.items():
            seconds, fitted = timed(lambda: method().fit(task.source, task.target), 5)  # noqa: B023
            error = task.error(fitted.weights_)
            for peer in peers:
                key = f"{task.name}/{peer}"
                their_seconds, their_error = float(theirs[f"{key}/seconds"]), task.error(theirs[key])
                figures = (
                    seconds,
                    their_seconds,
                    their_seconds / seconds,
                    error,
                    their_error,
                    error / their_error,
                )
                rows.append([task.name, method.name, peer, *figures])
    header = ["Seconds", "Peer's", "Times as fast", "Error", "Peer's", "Error ratio"]
    print_table(["Shift", "Method", "Peer", *header], rows)


if __name__ == "__main__":
    main()
