"""Raw files over HTTP: upload, weights, models and predictions, and the same predictions after a restart.

python -m benchmarks.real_data    (a minute or two)
"""

import tempfile

import numpy as np

from benchmarks.common import data_folder, print_table
from tests.service import running_service

TARGET_LABELS = 50


def split_by(file, column, source, target):
    return (file, {column: source}), (file, {column: target})


PAIRS = {
    "Heart disease, three hospitals to Hungary": (
        *split_by(
            "heart_disease/heart_disease.csv", "hospital", ["cleveland", "switzerland", "va"], ["hungary"]
        ),
        {"label": "num", "task": "classification"},
    ),
    "Adult, men to women": (
        *split_by("adult/adult.csv.gz", "sex", ["Male"], ["Female"]),
        {"label": "income", "ignore": ["split", "fnlwgt"]},
    ),
    "White wine to red": (
        ("wine_quality/winequality-white.csv", {}),
        ("wine_quality/winequality-red.csv", {}),
        {"label": "quality", "task": "regression"},
    ),
    "Mushroom, tapering to enlarging stalks": (
        *split_by("mushroom/mushroom.csv", "stalk-shape", ["t"], ["e"]),
        {"label": "class"},
    ),
}


def run_pair(service, source, target, fields):
    """The weights' figures, the models' scores, and each model with the rows that it was scored on."""
    source, target = (
        {"dataset": service.upload(data_folder() / file), "where": where} for file, where in (source, target)
    )
    weights = service.run(kind="weights", source=source, target=target, **fields)
    report = service.report(weights)
    gap = report["shift"]["columns"][0]
    figures = [
        f"{report['sources'][0]['rows']:,} / {report['target']['rows']:,}",
        report["shift"]["verdict"],
        report["weights"]["kind"],
        round(report["weights"]["effective_sample_size"]),
        f"{gap['name']}: {gap['before']:.2f} to {gap['after']:.2f}",
    ]

    rows = service.call("GET", f"/v1/datasets/{target['dataset']}/content")["rows"]
    rows = [row for row in rows if all(row[name] in kept for name, kept in target["where"].items())]
    rows = [rows[i] for i in np.random.default_rng(0).permutation(len(rows))]
    hidden = [row | {fields["label"]: None} for row in rows]
    held_out = rows[TARGET_LABELS:]
    unlabelled, partly = service.upload(hidden), service.upload(rows[:TARGET_LABELS] + hidden[TARGET_LABELS:])
    jobs = [
        {"target": unlabelled, "method": "source_only"},
        {"target": unlabelled, "method": "weighted", "params": {"weights": weights["weights_id"]}},
        {"target": partly, "method": "pooled"},
        {"target": partly},
    ]
    models = [service.run(kind="train", source=source, **job, **fields)["model_id"] for job in jobs]
    metric = "mse" if fields.get("task") == "regression" else "brier"
    scores = [
        service.call("POST", f"/v1/models/{model}/evaluate", json={"rows": held_out})["metrics"][metric][
            "value"
        ]
        for model in models
    ]
    return figures, [metric, *scores], [(model, held_out) for model in models]


def main():
    with tempfile.TemporaryDirectory() as folder:
        with running_service(folder) as service:
            results = {name: run_pair(service, *pair) for name, pair in PAIRS.items()}
            before = {
                name: [service.predict(*call) for call in result[2]] for name, result in results.items()
            }
        with running_service(folder) as service:
            after = {name: [service.predict(*call) for call in result[2]] for name, result in results.items()}

    header = ["Pair", "Rows", "Shift", "Weights", "Effective rows", "Largest gap, before and after"]
    print_table(header, [[name, *result[0]] for name, result in results.items()])
    labelled = [f"{method}, {TARGET_LABELS} labels" for method in ("pooled", "auto")]
    print_table(
        ["Pair", "Loss", "source_only", "weighted", *labelled, "Same after a restart"],
        [
            [name, *result[1], "yes" if before[name] == after[name] else "NO"]
            for name, result in results.items()
        ],
    )


if __name__ == "__main__":
    main()
