"""LightGBM and a linear model with calendar columns, on FOLDER/train.parquet, as gluon.py is called."""

import json
import sys
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, RidgeCV

folder, options = Path(sys.argv[1]), json.loads(sys.argv[2])
train, test = (pd.read_parquet(folder / f"{part}.parquet") for part in ("train", "test"))
y, n = train.pop(options["label"]), len(train)
rows = pd.concat([train, test], ignore_index=True)
time = rows.pop(options["time"]).dt
rows = rows.astype(dict.fromkeys(rows.select_dtypes(exclude=["number", "bool"]), "category"))
rows = rows.assign(hour=time.hour, minute=60 * time.hour + time.minute, weekday=time.day_of_week)
rows = rows.assign(month=time.month, day=time.day_of_year, elapsed=time.as_unit("s").astype("int64"))


def boosted(X):
    kind = lightgbm.LGBMClassifier if options["classes"] else lightgbm.LGBMRegressor
    return kind(
        n_estimators=300, learning_rate=0.03, num_leaves=15, min_child_samples=10, n_jobs=1, verbose=-1
    ), X


def linear(X):
    X = X.astype(dict.fromkeys(["hour", "weekday", "month"], "category"))
    numbers = X.select_dtypes("number")
    X[numbers.columns] = ((numbers - numbers[:n].mean()) / numbers[:n].std().replace(0, 1)).fillna(0)
    model = LogisticRegression(max_iter=1000) if options["classes"] else RidgeCV(np.logspace(-2, 4, 13))
    return model, pd.get_dummies(X).astype(float)


outputs = {}
for make in boosted, linear:
    for name, columns in (("", rows.drop(columns="elapsed")), (" with elapsed time", rows)):
        model, X = make(columns)
        model.fit(X[:n], y)
        outputs[make.__name__ + name] = (model.predict_proba if options["classes"] else model.predict)(X[n:])
np.savez(folder / "out.npz", **outputs)
