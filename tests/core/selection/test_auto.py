import json

import numpy as np
import pytest

from steelyard.core import AutoTransfer
from steelyard.core.storable import from_bytes, to_bytes


def table(rng, rows, classes=0, noise=0.5):
    """Four columns, of which three matter, and not only in a straight line."""
    X = rng.normal(size=(rows, 4))
    signal = X[:, 0] + np.abs(X[:, 1]) - 0.8 + 0.5 * X[:, 2] + noise * rng.normal(size=rows)
    return X, np.digitize(signal, np.linspace(-1.5, 1.5, classes + 1)[1:-1]) if classes else signal


def transfer(model):
    return json.loads(json.dumps(model.details_["transfer"], allow_nan=False))


def squared_error(model, X, y):
    if len(model.classes_):
        return np.mean(np.square(model.predict_proba(X) - (model.classes_ == y[:, None])).sum(axis=1))
    return np.mean((model.predict(X) - y) ** 2)


@pytest.mark.parametrize("classes", [0, 2, 4])
@pytest.mark.parametrize("labels", [0, 1, 2, 40])
def test_any_number_of_labels_gives_a_storable_model_and_a_whole_report(classes, labels):
    rng = np.random.default_rng(labels)
    target = table(rng, labels, classes) if labels else ()
    model = AutoTransfer().fit(*table(rng, 150, classes), *target, X_unlabelled=table(rng, 50)[0])
    report = transfer(model)
    assert (report["verdict"] == "unknown") == (labels < 4)
    assert sum(candidate["share"] for candidate in report["candidates"]) == pytest.approx(1)
    X, y = table(rng, 300, classes)
    output = model.predictor_.predict(X)
    assert from_bytes(to_bytes(model.predictor_)).predict(X) == pytest.approx(output, abs=1e-12)
    assert model.predictor_.predict(X[:1]) == pytest.approx(output[:1])
    if classes:
        assert output.sum(axis=1) == pytest.approx(1)
        assert np.mean(model.predict(X) == y) > 1 / classes + 0.2
    else:
        assert squared_error(model, X, y) < 0.4 * y.var()
