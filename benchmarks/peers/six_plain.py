"""The losses of linear models and of LightGBM on one pair of the corpus: of its source, its labels, or both.

python six_plain.py PAIR.parquet LABEL TASK DRAWS_JSON, where a draw lists the target rows that are labelled.
"""

import json
import sys
import warnings

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV

warnings.simplefilter("ignore")
TREES = {"n_estimators": 300, "learning_rate": 0.03, "num_leaves": 15, "min_child_samples": 10}
TREES |= {"verbose": -1, "n_jobs": 1}


def losses(path, label, task, draws):
    frame = pd.read_parquet(path)
    in_target, y = frame.pop("domain").to_numpy() == "target", frame.pop(label)
    frame.columns = [f"c{at}" for at in range(frame.shape[1])]
    numbers = frame.select_dtypes(["number", "bool"]).astype(float)
    words = frame.drop(columns=numbers.columns).astype("category")
    scaled = ((numbers - numbers.mean()) / numbers.std()).fillna(0)
    indicators = [pd.get_dummies(words[name], dtype=float) for name in words]
    tables = {"linear": np.column_stack([scaled, *indicators]), "LightGBM": numbers.join(words)}
    source, target = np.flatnonzero(~in_target), np.flatnonzero(in_target)
    for_classes = task == "classification"
    y = pd.factorize(y)[0] if for_classes else y.to_numpy(float)

    def loss(kind, rows):
        """Of each target row."""
        X, test = (tables[kind].take(each, axis=0) for each in (rows, target))
        if not for_classes:
            model = RidgeCV(np.logspace(-3, 3, 13)) if kind == "linear" else LGBMRegressor(**TREES)
            return (model.fit(X, y[rows]).predict(test) - y[target]) ** 2
        model = LogisticRegression(max_iter=500) if kind == "linear" else LGBMClassifier(**TREES)
        present, chances = np.unique(y[rows]), np.zeros((len(target), y.max() + 1))
        chances[:, present] = model.fit(X, y[rows]).predict_proba(test) if len(present) > 1 else 1
        return np.square(chances - np.eye(y.max() + 1)[y[target]]).sum(axis=1)

    of_source = {f"source {kind}": loss(kind, source) for kind in tables}
    for known in draws:
        sides = {"target": target[known], "both": np.r_[source, target[known]]} if known else {}
        found = {f"{side} {kind}": loss(kind, rows) for side, rows in sides.items() for kind in tables}
        yield {name: float(np.delete(each, known).mean()) for name, each in (of_source | found).items()}


if __name__ == "__main__":
    print(json.dumps(list(losses(*sys.argv[1:4], json.loads(sys.argv[4])))))
