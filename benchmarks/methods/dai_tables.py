"""The two tables of Dai et al. (2007), from raw files through HTTP, and two plots.

    python -m benchmarks.methods.dai_tables [--repeats 10] [--resume FILE] [--no-plots]

It takes about 15 CPU minutes. With --resume each finished cell is saved to FILE, and cells
already there are not run again.
"""

import argparse
import gzip
import io
import json
import tempfile
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from matplotlib.figure import Figure

from benchmarks.common import HERE, print_table
from benchmarks.methods import dai_tasks
from benchmarks.methods.dai_tasks import COLUMNS, PAPER_NAME, PUBLISHED, REUTERS, TASKS
from steelyard.core import Pooled, TargetOnly, TrAdaBoost
from steelyard.core.diagnostics.marginals import kl_divergence
from tests.service import running_service

JOBS = {
    "TrAdaBoost(SVM)": {"method": "tradaboost", "learner": "svm", "params": {"rounds": 100}},
    "SVM": {"method": "target_only", "learner": "svm"},
    "SVMt": {"method": "pooled", "learner": "svm"},
    "AUX": {"method": "aux_svm", "params": {"target_cost": 4, "source_cost": 1}},
    "TSVM": {"method": "target_only", "learner": "tsvm"},
    "TSVMt": {"method": "pooled", "learner": "tsvm"},
    "TrAdaBoost(TSVM)": {"method": "tradaboost", "learner": "tsvm", "params": {"rounds": 100}},
}
RATIOS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5]
CURVE_TASKS = ["sci_vs_talk", "orgs_vs_people", "mushroom"]
PLOTS = HERE.parent / "docs" / "benchmarks"


class Files:
    """A task's source file, and its target file with all but the chosen labels taken out."""

    def __init__(self, task):
        self.is_svmlight = task in REUTERS
        if self.is_svmlight:
            self.source, target = (
                gzip.decompress(dai_tasks.reuters_file(task, domain).read_bytes())
                for domain in ("source", "target")
            )
            self.lines = [line.partition(b" ") for line in target.splitlines()]
            self.truth = np.array([int(float(line[0])) for line in self.lines])
            self.source_rows = len(self.source.splitlines())
        else:
            source, self.table = dai_tasks.read(task)
            self.source, self.source_rows = as_csv(source), len(source)
            self.truth = np.array(self.table["label"].to_pylist())

    def target(self, labelled):
        if self.is_svmlight:
            pairs = zip(self.lines, labelled, strict=True)
            return b"".join(
                (label if keep else b"0") + b" " + rest + b"\n" for (label, _, rest), keep in pairs
            )
        return as_csv(
            self.table.drop_columns("label").append_column("label", pa.array(self.truth, mask=~labelled))
        )


def as_csv(table):
    buffer = io.BytesIO()
    pyarrow.csv.write_csv(table, buffer)
    return buffer.getvalue()


def run_jobs(service, repeats, results):
    """A column at a time, so that a run cut short has whole columns."""
    files = cache(Files)
    source_id = cache(lambda task: service.upload(files(task).source))

    @cache
    def target(task, count, repeat):
        labelled = dai_tasks.draw(files(task).truth, count, repeat)
        return labelled, service.upload(files(task).target(labelled))

    for (column, job), task in product(JOBS.items(), reversed(TASKS)):
        for repeat in range(len(results.errors(task, column)), repeats):
            count = 2 if "TSVM" in column else round(files(task).source_rows / 100)
            labelled, target_id = target(task, count, repeat)
            body = {"source": source_id(task), "target": target_id, "label": "label", "seed": repeat}
            model = service.run(kind="train", **body, **job)["model_id"]
            answer = service.call("POST", f"/v1/models/{model}/predict", json={"dataset": target_id})
            results.add(
                task, column, (np.array(answer["predictions"]) != files(task).truth)[~labelled].mean()
            )


def run_curve(task, repeats, results):
    """Error against the number of target labels. This one uses the library, to spare 540 jobs."""
    Xs, ys, Xt, yt = dai_tasks.matrices(task)
    for ratio in RATIOS:
        for method in (TargetOnly, Pooled, TrAdaBoost):
            cell = f"{method.name} at {ratio}"
            for repeat in range(len(results.errors(task, cell)), repeats):
                known = dai_tasks.draw(yt, round(ratio * len(ys)), repeat)
                model = method(learner="svm", seed=repeat).fit(
                    Xs, ys, Xt[known], yt[known], X_unlabelled=Xt[~known]
                )
                results.add(task, cell, (model.predict(Xt[~known]) != yt[~known]).mean())


class Results:
    def __init__(self, path):
        self.path = path
        self.cells = json.loads(path.read_text()) if path and path.exists() else {}

    def errors(self, task, cell):
        return self.cells.setdefault(f"{task}: {cell}", [])

    def mean(self, task, cell):
        return float(np.mean(self.errors(task, cell)))

    def add(self, task, cell, error):
        self.errors(task, cell).append(float(error))
        if self.path:
            self.path.write_text(json.dumps(self.cells))


def print_errors(columns, results):
    """Each cell is ours and then the paper's. The last column judges the boosted one."""
    rows = []
    for task in TASKS:
        errors = results.errors(task, columns[-1])
        standard_error = np.std(errors, ddof=1) / np.sqrt(len(errors))
        within = np.mean(errors) - PUBLISHED[task][columns[-1]] <= max(0.015, 2 * standard_error)
        pairs = [f"{results.mean(task, column):.3f} / {PUBLISHED[task][column]:.3f}" for column in columns]
        rows.append([PAPER_NAME[task], *pairs, f"{standard_error:.3f}", "yes" if within else "NO"])
    ours = np.exp(np.log([[results.mean(task, column) for column in columns] for task in TASKS]).mean(axis=0))
    theirs = np.exp(np.log([[PUBLISHED[task][column] for column in columns] for task in TASKS]).mean(axis=0))
    pairs = [f"{a:.3f} / {b:.3f}" for a, b in zip(ours, theirs, strict=True)]
    rows.append(["geometric mean", *pairs, "", "yes" if ours[-1] <= theirs[-1] else "NO"])
    print_table(["Task", *columns, "Standard error", "As good as the paper"], rows)


def plot_curves(results):
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    for axes, task in zip(figure.subplots(1, len(CURVE_TASKS)), CURVE_TASKS, strict=True):
        for name in ("target_only", "pooled", "tradaboost"):
            axes.plot(
                RATIOS, [results.mean(task, f"{name} at {ratio}") for ratio in RATIOS], "o-", label=name
            )
        axes.set(title=PAPER_NAME[task], xscale="log", xlabel="target labels per source row", ylim=(0, None))
        axes.set_xticks(RATIOS, map(str, RATIOS))
    figure.axes[0].set_ylabel("error")
    figure.axes[0].legend()
    figure.savefig(PLOTS / "error_by_target_labels.png", dpi=90)


def plot_divergence(results):
    figure = Figure(figsize=(11, 3.8), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for task in TASKS:
        Xs, _, Xt, _ = dai_tasks.matrices(task)
        divergence = kl_divergence((Xs != 0).sum(axis=0), (Xt != 0).sum(axis=0))
        for axes, baseline in zip(panels, ("SVM", "SVMt"), strict=True):
            gain = 1 - results.mean(task, "TrAdaBoost(SVM)") / results.mean(task, baseline)
            axes.plot(divergence, 100 * gain, "o", label=PAPER_NAME[task])
    for axes, name in zip(panels, ("target_only", "pooled"), strict=True):
        axes.axhline(0, color="grey", linewidth=0.8)
        axes.set(title=f"against {name}", xlabel="KL(source || target) of feature counts, nats")
    panels[0].set_ylabel("error removed by tradaboost, %")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    figure.savefig(PLOTS / "gain_by_divergence.png", dpi=90)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--resume", type=Path)
    parser.add_argument("--no-plots", action="store_true")
    options = parser.parse_args()
    results = Results(options.resume)
    with tempfile.TemporaryDirectory() as folder, running_service(folder) as service:
        run_jobs(service, options.repeats, results)
    print_errors(COLUMNS[:4], results)
    print_errors(COLUMNS[4:], results)
    if options.no_plots:
        return
    for task in CURVE_TASKS:
        run_curve(task, options.repeats, results)
    plot_curves(results)
    plot_divergence(results)


if __name__ == "__main__":
    main()
