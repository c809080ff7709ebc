"""The report's `estimates` against the label's true mean, beside PPI++ and each segment's own labels."""

import argparse
import json
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import steelyard
from benchmarks import corpus
from benchmarks.auto import dated, sites
from benchmarks.common import HERE, geometric_mean, peer_python, print_table, saved
from steelyard.core.align.label import Label
from steelyard.core.tables.frames import as_table
from steelyard.core.tables.segments import Segments

LABELS, DRAWS = 50, 3


def ppi_intervals():
    with tempfile.TemporaryDirectory() as folder:
        jobs = {}
        for name in corpus.NAMES:
            pair = corpus.load(name)
            label = Label.fit(pair.label, {"source": pair.source, "target": pair.target}, pair.task)[0]
            rows = pa.concat_tables([pair.source.data, pair.target.data]).drop_columns(pair.label)
            pq.write_table(rows, Path(folder, f"{name}.parquet"))
            jobs[name] = {
                "y": np.r_[label.encode(pair.source), label.encode(pair.target)].tolist(),
                "source_rows": pair.source.rows,
                "classes": len(label.classes),
                "draws": [pair.split(LABELS, draw)[0].tolist() for draw in range(DRAWS)],
            }
        Path(folder, "jobs.json").write_text(json.dumps(jobs))
        subprocess.run([peer_python("ppi"), HERE / "peers" / "ppi_widths.py", folder], check=True)
        return json.loads(Path(folder, "out.json").read_text())


def segment_columns(pair):
    """The first two features that have 3 to 30 values in the target."""
    data = pair.target.data.drop_columns(pair.label)
    return [name for name in data.column_names if 3 <= pc.count_distinct(data[name]).as_py() <= 30][:2]


def measure(pair, known, method):
    """Each estimate of the last class or the quantity, with the truth and its own labels' mean."""
    job = {"label": pair.label, "task": pair.task, "method": method, "segments": segment_columns(pair)}
    model = steelyard.train(pair.source, pair.labelled_at(known), **job)
    return against_truth(model, pair.target, np.isin(np.arange(pair.target.rows), known))


def against_truth(model, table, is_known):
    y, found, last = model.label.encode(table), [], model.report["estimates"]
    y = np.where(np.isnan(y), np.nan, y == len(model.label.classes) - 1) if model.label.classes else y
    name, divided = last[-1]["name"], {}
    for one in (one for one in last if one["name"] == name):
        rows = np.ones(len(y), bool)
        for column, value in (one["segment"] or {}).items():
            own = divided[column] = divided.get(column) or Segments.of(column, [table])
            rows = own.codes == (own.values.index(value) if value in own.values else -1)
        if rows.any():
            labels = float(y[rows & is_known].mean()) if one["labels"] else None
            found.append(one | {"truth": float(np.nanmean(y[rows])), "own": labels})
    return found


def of_corpus(name, case, draw):
    pair = corpus.load(name)
    known = pair.split(0 if case == "no labels" else LABELS, draw)[0]
    if case == "picked labels":
        column = corpus._coded(pair.target, corpus.strongest(name)[0])
        known = np.lexsort([np.random.default_rng(draw).random(len(column)), -column])[:LABELS]
    return measure(pair, known, "source_only" if case == "source_only" else "auto")


def of_sites(name):
    job = sites.load(name)
    model = steelyard.train(job.rows, label=job.label, task=job.task, site_column=job.site)
    return against_truth(model, as_table(job.rows.assign(**{job.label: job.truth})), ~job.is_scored)


def of_dated(job):
    rows = pd.concat([job.labelled, job.scored])
    return against_truth(job.train(), as_table(rows), np.arange(len(rows)) < len(job.labelled))


def jobs(case, is_held):
    """For each table, its jobs as calls."""
    if case == "sites":
        return {name: [partial(of_sites, name)] for name in (sites.HELD_OUT if is_held else sites.TUNED_ON)}
    if case == "ahead":
        names = dated.OTHERS if is_held else dated.TUNED_ON
        return {name: [partial(of_dated, job) for job in dated.jobs(name)] for name in names}
    names = corpus.HELD_OUT if is_held else corpus.TUNED_ON
    return {name: [partial(of_corpus, name, case, draw) for draw in range(CASES[case])] for name in names}


def holding(found):
    """Of the intervals that were given."""
    given = [one for one in found if one["interval"]]
    held = [one["interval"][0] - 1e-9 <= one["truth"] <= one["interval"][1] + 1e-9 for one in given]
    return f"{np.mean(held):.1%} of {len(given):,}" if given else ""


def summary(runs, theirs=None):
    """`runs` has a list of jobs for each table."""
    jobs = [job for table in runs.values() for job in table]
    errors = []
    for table in runs.values():
        parts = [one for job in table for one in job[1:] if 0 < one["labels"] < one["rows"]]
        ours, own = (sum((one[key] - one["truth"]) ** 2 for one in parts) for key in ("value", "own"))
        errors += [ours / own] if own else []
    widths = [
        np.ptp(job[0]["interval"]) / np.ptp(theirs[name][draw][-1])
        for name, table in runs.items()
        for draw, job in enumerate(table)
        if theirs and job[0]["interval"] and np.ptp(theirs[name][draw][-1])
    ]
    return [
        len(jobs),
        holding(job[0] for job in jobs),
        f"{geometric_mean(widths):.2f} ({np.median(widths):.2f})" if widths else "",
        holding(one for job in jobs for one in job[1:]),
        f"{geometric_mean(errors):.2f} ({np.median(errors):.2f})" if errors else "",
    ]


CASES = {
    "random labels": DRAWS,
    "source_only": DRAWS,
    "no labels": 1,
    "picked labels": 1,
    "sites": 1,
    "ahead": 4,
}
HEADER = ["Jobs", "Whole: holds", "Width / PPI++'s", "Segments: hold", "Squared error / own labels'"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--half", choices=["tuned", "held"], default="held")
    parser.add_argument("--case", choices=CASES, action="append")
    given, rows = parser.parse_args(), []
    theirs = saved("rates", "ppi", ppi_intervals)
    for case in given.case or CASES:
        runs = {
            name: [saved("rates", f"{name} {case} {at}", call) for at, call in enumerate(calls)]
            for name, calls in jobs(case, given.half == "held").items()
        }
        rows.append([case, *summary(runs, theirs if CASES[case] == DRAWS else None)])
        if case == "random labels":
            peer = [job[0] | {"interval": theirs[n][k][-1]} for n in runs for k, job in enumerate(runs[n])]
            rows.append(["PPI++", len(peer), holding(peer), "", "", ""])
    print_table(["Case", *HEADER], rows)


if __name__ == "__main__":
    main()
