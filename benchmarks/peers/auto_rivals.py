"""ADAPT's and skada's outputs on one pair, for each draw `labelled/NAME` of target rows.

Every method runs on a linear and on a boosted learner, with default settings. Text gets the linear one only.
"""

import json
import sys
import warnings

import numpy as np
import skada
from adapt.feature_based import FA
from adapt.instance_based import IWC, BalancedWeighting, TrAdaBoost, TrAdaBoostR2
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge

warnings.simplefilter("ignore")
given, classes = np.load(sys.argv[1]), json.loads(sys.argv[3])["classes"]
QUIET = {"verbose": 0, "random_state": 0}


def matrix(name):
    if name in given:
        return given[name].astype(float)
    return sparse.csr_matrix(
        tuple(given[f"{name}/{part}"] for part in ("data", "indices", "indptr")), given[f"{name}/shape"]
    )


def output(model, X):
    return model.predict_proba(X) if classes else np.ravel(model.predict(X))


def learners():
    if not classes:
        return {"linear": Ridge(), "boosted": HistGradientBoostingRegressor(random_state=0)}
    if sparse.issparse(Xs):
        return {"linear": LogisticRegression(C=100, max_iter=300)}
    return {
        "linear": LogisticRegression(max_iter=300),
        "boosted": HistGradientBoostingClassifier(random_state=0),
    }


def without_labels():
    """skada has no method that learns from target labels, and takes no sparse rows."""
    if sparse.issparse(Xs):
        return
    X, domain = np.vstack([Xs, Xt]), np.repeat([1, -2], [len(ys), len(yt)])
    weights = {"ADAPT IWC": IWC(**QUIET).fit_weights(Xs, Xt)}
    for adapter in skada.DiscriminatorReweightAdapter(), skada.GaussianReweightAdapter():
        adapter.fit(X, sample_domain=domain)
        weights[f"skada {type(adapter).__name__}"] = adapter.compute_weights(X, sample_domain=domain)[
            : len(ys)
        ]
    aligned = skada.CORALAdapter().fit_transform(X, sample_domain=domain)
    for kind, learner in learners().items():
        for name, weight in weights.items():
            if np.isfinite(weight).all() and weight.any():
                yield f"{name}/{kind}", output(learner.fit(Xs, ys, sample_weight=weight / weight.mean()), Xt)
        yield f"skada CORAL/{kind}", output(learner.fit(aligned[: len(ys)], ys), aligned[len(ys) :])


def with_labels(rows):
    target = {"Xt": Xt[rows], "yt": yt[rows], **QUIET}
    for kind, learner in learners().items():
        # Ten rounds of a boosted learner would take most of the run, so TrAdaBoost gets the linear one.
        if kind == "linear":
            boosted = (TrAdaBoost if classes else TrAdaBoostR2)(learner, **target).fit(Xs, ys)
            said = boosted.predict(Xt)
            yield "ADAPT TrAdaBoost/linear", np.eye(classes)[said.astype(int)] if classes else np.ravel(said)
        if not sparse.issparse(Xs):
            yield (
                f"ADAPT BalancedWeighting/{kind}",
                output(BalancedWeighting(learner, **target).fit(Xs, ys).estimator_, Xt),
            )
            augmented = FA(learner, **target).fit(Xs, ys)
            yield f"ADAPT FA/{kind}", output(augmented.estimator_, augmented.transform(Xt))


Xs, ys, Xt, yt = matrix("Xs"), given["ys"], matrix("Xt"), given["yt"]
made = {f"any|{name}": result for name, result in without_labels()}
for key in given:
    if key.startswith("labelled/"):
        made |= {
            f"{key.removeprefix('labelled/')}|{name}": result for name, result in with_labels(given[key])
        }
np.savez(sys.argv[2], **made)
