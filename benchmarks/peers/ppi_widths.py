"""PPI++ on a LightGBM model of the source, for each job in FOLDER/jobs.json: an interval a draw and class."""

import json
import sys
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from ppi_py import ppi_mean_ci

folder, found = Path(sys.argv[1]), {}
for name, job in json.loads((folder / "jobs.json").read_text()).items():
    X, y, n = pd.read_parquet(folder / f"{name}.parquet"), np.array(job["y"]), job["source_rows"]
    for column in X.select_dtypes(exclude=["number", "bool"]):
        X[column] = pd.Categorical(pd.factorize(X[column], sort=True)[0])
    X.columns = [f"x{at}" for at in range(X.shape[1])]
    kind = lightgbm.LGBMClassifier if job["classes"] else lightgbm.LGBMRegressor
    model = kind(n_estimators=300, learning_rate=0.03, num_leaves=15, min_child_samples=10, n_jobs=1)
    model.set_params(verbose=-1).fit(X[:n], y[:n])
    if job["classes"]:
        truth, said = np.eye(job["classes"])[y[n:].astype(int)], np.zeros((len(y) - n, job["classes"]))
        said[:, model.classes_.astype(int)] = model.predict_proba(X[n:])
    else:
        truth, said = y[n:, None], model.predict(X[n:])[:, None]
    found[name] = [
        [
            np.ravel(ppi_mean_ci(own[known], guess[known], np.delete(guess, known), alpha=0.05)).tolist()
            for own, guess in zip(truth.T, said.T, strict=True)
        ]
        for known in job["draws"]
    ]
(folder / "out.json").write_text(json.dumps(found))
