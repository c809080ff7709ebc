"""What the benchmarks share: the data folder, the peers' environment, timing and tables."""

import io
import itertools
import json
import os
import statistics
import subprocess
import tempfile
import time
import venv
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

HERE = Path(__file__).parent


def data_folder():
    """The public data sets, which are not part of the project: see docs/benchmarks.md."""
    if "BENCHMARK_DATA" not in os.environ:
        raise SystemExit("Set BENCHMARK_DATA to the folder that holds the data sets.")
    return Path(os.environ["BENCHMARK_DATA"])


def peer_python(name="peers"):
    """The interpreter of a peer's own environment, installed from peers/NAME.txt on first use."""
    folder = Path(os.environ.get("BENCHMARK_ENVS", HERE / ".envs")) / name
    python = folder / "bin" / "python"
    if not python.exists():
        venv.create(folder, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "-qr", HERE / "peers" / f"{name}.txt"], check=True)
    return python


def run_peer(script, arrays, **options):
    """Run peers/SCRIPT IN.npz OUT.npz OPTIONS_JSON among the peers, and return the arrays that it saves."""
    with tempfile.TemporaryDirectory() as folder:
        given, made = Path(folder, "in.npz"), Path(folder, "out.npz")
        np.savez(given, **arrays)
        command = [peer_python(), HERE / "peers" / script, given, made, json.dumps(options)]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{script} failed:\n{done.stderr[-2000:]}")
        with np.load(made) as saved:
            return dict(saved)


def parquet(table):
    file = io.BytesIO()
    pq.write_table(table, file)
    return file.getvalue()


def timed(call, repeats=3):
    """The median seconds of `call`, and its last result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result


def print_table(header, rows):
    """Print a Markdown table, ready for the docs."""
    for row in itertools.chain([header, ["---"] * len(header)], rows):
        cells = [f"{float(f'{cell:.3g}'):g}" if isinstance(cell, float) else str(cell) for cell in row]
        print("|", " | ".join(cells), "|", flush=True)
    print()


def saved(benchmark, key, compute):
    """The result of `compute`, kept in benchmarks/results so that an interrupted run resumes."""
    path = HERE / "results" / f"{benchmark}.jsonl"
    done = dict(map(json.loads, path.read_text().splitlines())) if path.exists() else {}
    if key not in done:
        done[key] = compute()
        path.parent.mkdir(exist_ok=True)
        with path.open("a") as file:
            print(json.dumps([key, done[key]]), file=file)
    return done[key]


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))
