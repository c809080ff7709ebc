"""What a user waits for, feature by feature: in the library, through the client, as a command, in the pages.

python -m benchmarks.service.interfaces [--shape mixed|orders|survey] [SOURCE_ROWS ...]

It takes about two minutes.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import pyarrow.csv

import steelyard
from benchmarks.common import print_table, timed
from benchmarks.shapes import LABELLED, draw
from steelyard.core.tasks.warm import warm_up
from tests.service import running_service

ONE_ROW_CALLS = 200
MARGINS = {"c0": {f"level{n}": n + 3 for n in range(6)}, "x0": {"mean": 0.2}}
INTERFACES = ("library", "client", "command")


def once(call, *arguments, **keywords):
    return timed(partial(call, *arguments, **keywords), 1)


def command(folder, *arguments):
    line = [sys.executable, "-m", "steelyard", *map(str, arguments)]
    return once(subprocess.run, line, cwd=folder, check=True, capture_output=True)[0]


def write(folder, shape, rows):
    """The source, the target, and a 250th of the source."""
    source, target = draw(shape, rows, rows, 0, 1), draw(shape, rows * 2 // 5, LABELLED, 1, 0)
    paths = [folder / f"{shape}_{name}.csv" for name in ("old", "new", "few")]
    for table, path in zip((source, target, source.slice(0, max(rows // 250, 1))), paths, strict=True):
        pyarrow.csv.write_csv(table.drop_columns("value"), path)
    return paths


def features(service, client, folder, shape, rows):
    """Each task with its seconds in each of the INTERFACES. The commands use no service."""
    run, (old, new, few) = partial(command, folder), write(folder, shape, rows)
    (own, model), (served, job) = (once(each.train, old, new, label="class") for each in (steelyard, client))
    yield "train", own, served, run("train", old, new, "--label", "class")
    model.save(folder / "model.steelyard")
    seconds = [once(each.weigh, old, margins=MARGINS)[0] for each in (steelyard, client)]
    yield "rake", *seconds, run("weigh", old, "--margins", json.dumps(MARGINS))
    seconds = [once(each.weigh, old, new, ignore=["class"])[0] for each in (steelyard, client)]
    yield "default weights", *seconds, run("weigh", old, new, "--ignore", "class")
    with few.open() as file:
        row = [next(csv.DictReader(file))]
    calls = partial(model.predict, row), partial(client.predict, job, row)
    yield "one row of strings, in ms", *(1000 * timed(call, ONE_ROW_CALLS)[0] for call in calls), ""
    for task, verb, file, keywords in (
        ("predict the source", "predict", old, {}),
        ("with intervals", "predict", old, {"interval": 0.9}),
        ("reasons for a 250th of it", "predict", few, {"explain": 3}),
        ("drift", "drift", old, {}),
        ("evaluate", "evaluate", old, {}),
    ):
        own = once(getattr(model, verb), file, **keywords)[0]
        served = once(getattr(client, verb), job, file, **keywords)[0]
        yield (
            task,
            own,
            served,
            run(verb, "model.steelyard", file, *(f"--{k}={v}" for k, v in keywords.items())),
        )
    suggest = "suggest", old, new, "--label", "class", "--out", "to_label.csv"
    yield "suggest rows", "", once(client.suggest, old, new, label="class")[0], run(*suggest)
    yield from ((task, "", seconds, "") for task, seconds in service_only(service, client, job, old))
    old, new, _ = write(folder, "text", rows // 5)
    (own, model), (served, job) = (once(each.train, old, new, label="class") for each in (steelyard, client))
    yield "train on a fifth as many texts", own, served, ""
    model.save(folder / "text.steelyard")
    seconds = once(model.predict, old)[0], once(client.predict, job, old)[0]
    yield "predict those texts", *seconds, run("predict", "text.steelyard", old)


def service_only(service, client, job, source):
    seconds, dataset = once(service.upload, source)
    yield "upload the source", seconds
    yield "predict job", once(service.run, kind="predict", model=job.model_id, dataset=dataset)[0]
    yield "report as a file", once(client.download_report, job, source.with_name("report.html"))[0]
    pages = {
        "jobs": "/",
        "a new job": f"/new?source={dataset}&target={dataset}",
        "a job with its report": f"/jobs/{job.id}",
        "a data set": f"/datasets/{dataset}",
        "a model": f"/models/{job.model_id}",
    }
    for name, path in pages.items():
        seconds, page = once(service.http.get, path)
        page.raise_for_status()
        yield f"page: {name}", seconds


def print_by_size(sizes, tables):
    header = [f"{interface}, {rows:,}" for rows in sizes for interface in INTERFACES]
    lines = [[rows[0][0], *(cell for row in rows for cell in row[1:])] for rows in zip(*tables, strict=True)]
    print_table(["Seconds, by source rows", *header], lines)


def main(folder, shape, sizes):
    os.environ["STEELYARD_TEXT_ENCODER"] = "none"  # Embeddings are timed by `text_speed`.
    with running_service(folder / "service"):
        pass  # The very first start compiles loops and creates the database.
    started = time.perf_counter()
    with running_service(folder / "service") as service, steelyard.Client(service.url) as client:
        ready = time.perf_counter() - started
        warm_up()
        tables = [list(features(service, client, folder, shape, rows)) for rows in sizes]
    print_table(
        ["`steelyard serve` until ready, s", "`steelyard --help`, s"], [[ready, command(folder, "--help")]]
    )
    print_by_size(sizes, tables)


def from_command_line(main, description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sizes", nargs="*", type=int, default=[5_000, 50_000])
    parser.add_argument("--shape", choices=("mixed", "orders", "survey"), default="mixed")
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), **vars(parser.parse_args()))


if __name__ == "__main__":
    from_command_line(main, __doc__)
