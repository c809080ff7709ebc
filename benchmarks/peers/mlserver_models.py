"""Write an MLServer model repository into the folder given, from the X and y of its data.npz."""

import json
import sys
from pathlib import Path

import joblib
import numpy as np
from sklearn.linear_model import LogisticRegression
from xgboost import XGBClassifier

folder = Path(sys.argv[1])
data = np.load(folder / "data.npz")
for name, runtime, file in (
    ("linear", "mlserver_sklearn.SKLearnModel", "model.joblib"),
    ("gbm", "mlserver_xgboost.XGBoostModel", "model.json"),
):
    (folder / name).mkdir()
    settings = {"name": name, "implementation": runtime, "parameters": {"uri": file}}
    (folder / name / "model-settings.json").write_text(json.dumps(settings))
joblib.dump(LogisticRegression().fit(data["X"], data["y"]), folder / "linear" / "model.joblib")
XGBClassifier().fit(data["X"], data["y"]).save_model(folder / "gbm" / "model.json")
