"""ADAPT's boosting methods, timed on the arrays that benchmarks.methods.boosting_speed sends."""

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
learner = LEARNERS[options["method"], options["learner"]]
model = method(learner, Xt=Xt, yt=yt, n_estimators=options["steps"], verbose=0, random_state=0)
start = time.perf_counter()
model.fit(Xs, ys)
seconds = time.perf_counter() - start
np.savez(sys.argv[2], seconds=seconds, predictions=np.ravel(model.predict(X_test)))
