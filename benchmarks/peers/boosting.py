"""ADAPT's boosting methods, timed on the arrays that benchmarks.boosting_speed sends."""

import json
import sys
import time

import numpy as np
from adapt import instance_based
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

LEARNERS = {
    ("TrAdaBoost", "tree"): DecisionTreeClassifier(max_depth=6),
    ("TrAdaBoost", "linear"): LogisticRegression(),
    ("TwoStageTrAdaBoostR2", "tree"): DecisionTreeRegressor(max_depth=6),
    ("TwoStageTrAdaBoostR2", "linear"): Ridge(),
}

data, options = np.load(sys.argv[1]), json.loads(sys.argv[3])
Xs, ys, Xt, yt, X_test = (data[name] for name in ("Xs", "ys", "Xt", "yt", "X_test"))
method = getattr(instance_based, options["method"])
seconds = []
for _ in range(options["repeats"]):
    learner = LEARNERS[options["method"], options["learner"]]
    model = method(learner, Xt=Xt, yt=yt, n_estimators=options["steps"], verbose=0, random_state=0)
    start, start_cpu = time.perf_counter(), time.process_time()
    model.fit(Xs, ys)
    seconds.append((time.perf_counter() - start, time.process_time() - start_cpu))
wall, cpu = np.median(seconds, axis=0)
np.savez(sys.argv[2], seconds=wall, cpu_seconds=cpu, predictions=np.ravel(model.predict(X_test)))
