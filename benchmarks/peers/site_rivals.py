"""LightGBM, a linear model and GPBoost on FOLDER/rows.parquet; their outputs for every row go to out.npz."""

import json
import sys
from pathlib import Path

import gpboost
import lightgbm
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, RidgeCV

folder, options = Path(sys.argv[1]), json.loads(sys.argv[2])
rows, site, is_binary = pd.read_parquet(folder / "rows.parquet"), options["site"], options["classes"] == 2
y = rows.pop(options["label"]).to_numpy(float)
known = ~np.isnan(y)
rows.columns = ["site" if name == site else f"x{at}" for at, name in enumerate(rows)]
words = [name for name in rows if rows[name].dtype.kind not in "fiub"]
rows = rows.astype({name: "category" if name in words else float for name in rows})
numbers = rows.drop(columns=words)
scaled = ((numbers - numbers.mean()) / numbers.std()).fillna(0)
X = np.column_stack([scaled, pd.get_dummies(rows[words], dtype=float)])
TREES = {"learning_rate": 0.03, "num_leaves": 15, "min_data_in_leaf": 10, "verbose": -1, "num_threads": 1}


def boosted():
    objective = {"objective": "binary" if is_binary else "regression"}
    return lightgbm.train(TREES | objective, lightgbm.Dataset(rows[known], y[known]), 300).predict(rows)


def linear():
    if is_binary:
        return LogisticRegression(max_iter=1000).fit(X[known], y[known]).predict_proba(X)[:, 1]
    return RidgeCV(np.logspace(-2, 3, 11)).fit(X[known], y[known]).predict(X)


def mixed():
    """Trees and a random level for each site. A held-out fifth of the labels sets the number of rounds."""
    groups, columns = rows["site"].cat.codes.to_numpy(), rows.drop(columns="site")
    table = np.column_stack([numbers, pd.get_dummies(columns.drop(columns=list(numbers)).assign(one="a"))])
    table, (centre, spread) = table.astype(float), (0, 1) if is_binary else (y[known].mean(), y[known].std())

    def fit(kept, rounds, judges=None):
        likelihood = "bernoulli_logit" if is_binary else "gaussian"
        process = gpboost.GPModel(group_data=groups[kept], likelihood=likelihood, num_parallel_threads=1)
        data, stopping = gpboost.Dataset(table[kept], (y[kept] - centre) / spread), {}
        if judges is not None:
            process.set_prediction_data(group_data_pred=groups[judges])
            valid = gpboost.Dataset(table[judges], (y[judges] - centre) / spread, reference=data)
            stopping = {"valid_sets": valid, "early_stopping_rounds": 30, "verbose_eval": False}
        params = TREES | {"learning_rate": 0.1 if is_binary else 0.03}
        return gpboost.train(params, data, rounds, gp_model=process, **stopping)

    is_judge = np.random.default_rng(0).random(len(y)) < 0.2
    model = fit(known, fit(known & ~is_judge, 1000, known & is_judge).best_iteration or 1000)
    return centre + spread * model.predict(table, group_data_pred=groups, pred_latent=False)["response_mean"]


np.savez(folder / "out.npz", LightGBM=boosted(), linear=linear(), GPBoost=mixed())
