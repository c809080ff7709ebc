"""`auto` on dated tables, beside the best calendar model picked in hindsight. About two minutes.

Each table gives four jobs. The source is its first 60% or 80% in time and the target the next 20%, of which
none or the first third is labelled. `--autogluon` adds AutoGluon on the same rows, at up to a minute a job.
"""

import argparse
import json
import logging
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import steelyard
from benchmarks.common import HERE, data_folder, geometric_mean, peer_python, print_table, saved

TUNED_ON = ["electricity", "births", "walkers", "spam", "polls"]
OTHERS = ["hotel", "calls", "humidity", "beds", "rain"]


@dataclass
class Job:
    key: str
    label: str
    time: str
    task: str
    source: pd.DataFrame
    labelled: pd.DataFrame
    scored: pd.DataFrame

    def train(self, **fields):
        target = pd.concat([self.labelled, self.scored.assign(**{self.label: np.nan})])
        return steelyard.train(self.source, target, label=self.label, task=self.task, **fields)

    def loss(self, output):
        """The squared error, or the Brier score of two classes."""
        return float(np.mean((output.reshape(len(output), -1)[:, -1] - self.scored[self.label]) ** 2))


def jobs_of(name, rows, label, when, task):
    rows = rows.sort_values(when, kind="stable")
    for share in 0.6, 0.8:
        start, end = round(share * len(rows)), round((share + 0.2) * len(rows))
        for known in 0, (end - start) // 3:
            parts = rows[:start], rows[start : start + known], rows[start + known : end]
            yield Job(f"{name}/{share}/{known}", label, when, task, *parts)


def jobs(name):
    folder = data_folder() / "dated"
    about = pd.read_csv(folder / "index.csv", index_col="name").loc[name]
    return list(
        jobs_of(name, pd.read_parquet(folder / f"{name}.parquet"), about.label, about.time, about.task)
    )


def run_peer(job, environment, script, **options):
    options |= {"label": job.label, "time": job.time, "classes": 2 * (job.task == "classification")}
    with tempfile.TemporaryDirectory() as folder:
        pd.concat([job.source, job.labelled]).to_parquet(Path(folder, "train.parquet"))
        job.scored.drop(columns=job.label).to_parquet(Path(folder, "test.parquet"))
        subprocess.run(
            [peer_python(environment), HERE / "peers" / script, folder, json.dumps(options)], check=True
        )
        with np.load(Path(folder, "out.npz")) as made:
            return {name: job.loss(value) if value.ndim else float(value) for name, value in made.items()}


def yardstick(own):
    """Each job's loss under the calendar model that is best for the table."""
    losses = [
        saved("dated", job.key, partial(run_peer, job, "lightgbm", "calendar_models.py")) for job in own
    ]
    return min(([each[name] for each in losses] for name in losses[0]), key=geometric_mean)


def measure(job):
    wall, cpu = time.perf_counter(), time.process_time()
    model = job.train()
    found = {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}
    answer, y = model.predict(job.scored, interval=0.9), job.scored[job.label].to_numpy()
    inside = (
        answer.in_set[np.arange(len(y)), y] if answer.classes else (answer.lower <= y) & (y <= answer.upper)
    )
    transfer = model.report["transfer"]
    truth = model.evaluate(job.scored)["metrics"][transfer["metric"]]["value"]
    low, high = transfer["model"]["interval"]
    low_then, high_then = model.drift(job.scored)["expected"]["interval"]
    found["drift"] = low_then <= truth <= high_then
    holds = {"holds": low <= truth <= high, "width": high / low, "covered": inside.mean()}
    return {"loss": job.loss(answer.output), **found, **holds}


def seconds_without_date(job):
    """None where the table has no other column."""
    if job.source.shape[1] < 3:
        return None
    start = time.perf_counter()
    job.train(ignore=[job.time])
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=TUNED_ON + OTHERS)
    parser.add_argument("--times", action="store_true", help="also time each job without its date")
    parser.add_argument("--autogluon", action="store_true")
    options, found = parser.parse_args(), []
    logging.disable(logging.WARNING)
    jobs("polls")[0].train()  # Nothing is timed on its imports.
    for name in options.tables:
        for job, best in zip(own := jobs(name), yardstick(own), strict=True):
            ours = measure(job)
            row = {"table": name, "Loss over the yardstick's": ours["loss"] / best}
            row |= {"Score's interval holds": ours["holds"], "Its ends' ratio": ours["width"]}
            row |= {"Drift's holds": ours["drift"], "90% intervals cover": ours["covered"]}
            if options.times and (plain := seconds_without_date(job)):
                row["Time over that without the date"] = ours["wall"] / plain
            if options.autogluon:
                run = partial(run_peer, job, "autogluon", "gluon.py", limit=60, cpus=os.cpu_count())
                theirs = saved("dated_autogluon", job.key, run)
                row["Loss over AutoGluon's"] = ours["loss"] / theirs["output"]
                row["Time over AutoGluon's"] = ours["wall"] / theirs["wall"]
            found.append(row)
    frame = pd.DataFrame(found).set_index("table").astype(float)

    def means(title, names):
        part = frame[frame.index.isin(names)]
        shares = ["Score's interval holds", "Drift's holds", "90% intervals cover"]
        return [title, *(part[k].mean() if k in shares else np.exp(np.log(part[k]).mean()) for k in part)]

    groups = {"**Tuned on**": TUNED_ON, "**The others**": OTHERS, "**All**": options.tables}
    print_table(
        ["Table", *frame], [means(*each) for each in ({n: [n] for n in options.tables} | groups).items()]
    )


if __name__ == "__main__":
    main()
