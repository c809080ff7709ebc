"""Transfer against scratch among IMDB, UW-CSE and WebKB, as the target data grows.

    python -m benchmarks.methods.relational [--cache FOLDER]

Takes about six CPU minutes. Each finished fit is kept in the cache, under a digest of the code, so a run that
is stopped carries on where it was.
"""

import argparse
import hashlib
import json
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
from scipy import stats
from threadpoolctl import threadpool_limits

from benchmarks.common import data_folder, print_table
from steelyard.core import TAMAR, RelationalModel, relational
from steelyard.core.errors import LimitError
from steelyard.core.relational.model import METRICS, mean_scores

NAMES = {"imdb": "IMDB", "uwcse": "UW-CSE", "webkb": "WebKB", "rules": "UW-CSE rules"}
USUAL_QUERY = {"imdb": "workedUnder", "uwcse": "advisedBy", "webkb": "courseProf"}
DIRECTIONS = [(source, target) for target in USUAL_QUERY for source in USUAL_QUERY if source != target]


@cache
def databases(domain):
    return [path.read_text() for path in sorted((data_folder() / domain).glob("*.db"))]


def declarations(domain):
    return (data_folder() / domain / f"{domain}.mln").read_text()


def sizes(domain):
    return 1, 2, len(databases(domain)) - 1


class Runs:
    def __init__(self, folder):
        code = b"".join(map(Path.read_bytes, sorted(Path(relational.__file__).parent.rglob("*.py"))))
        self.folder = folder / hashlib.sha256(code).hexdigest()[:12]
        self.folder.mkdir(parents=True, exist_ok=True)

    def _kept(self, name, compute):
        path = self.folder / f"{name}.json"
        if not path.exists():
            (partial := path.with_suffix(".part")).write_text(json.dumps(compute()))
            partial.replace(path)
        return json.loads(path.read_text())

    def source(self, domain):
        """The hand-written rules, or a network learnt from scratch on all of a domain."""
        if domain == "rules":
            return (data_folder() / "uwcse" / "uwcse_handwritten.mln").read_text()
        return self._kept(
            domain, lambda: TAMAR().fit(databases(domain), declarations(domain)).model_.to_mln()
        )

    def _fit(self, source, target, training):
        network = source and self.source(source)
        start = time.process_time()
        fitted = TAMAR().fit(training, declarations(target), network)
        return fitted.model_, time.process_time() - start

    def fold(self, source, target, size, held_out):
        """Train on the `size` mega-examples that follow the held-out one, and query each predicate."""

        def compute():
            parts = databases(target)
            training = [parts[(held_out + step) % len(parts)] for step in range(1, size + 1)]
            model, seconds = self._fit(source, target, training)
            # UW-CSE's same* predicates only say that a constant is itself.
            names = [name for name in model.describe()["predicates"] if not name.startswith("same")]
            scores, refused = {}, []
            for name in [name for name in names if f"\n{name}(" in f"\n{parts[held_out]}"]:
                try:
                    scores |= model.evaluate(parts[held_out], [name])["predicates"]
                except LimitError:
                    refused.append(name)
            return {"seconds": seconds, "scores": scores, "refused": refused}

        return self._kept(f"{source}-{target}-{size}-{held_out}", compute)

    def from_one_film_group(self, source, index):
        def compute():
            parts = databases("imdb")
            model, seconds = self._fit(source, "imdb", [parts[index]])
            scores = [model.evaluate(part, ["workedUnder"]) for part in parts[:index] + parts[index + 1 :]]
            return {"seconds": seconds, "precisions": [score["average_precision"] for score in scores]}

        return self._kept(f"{source}-one-{index}", compute)


def verdict(transfer, scratch):
    """By the 95% t interval of the paired differences."""
    differences = np.subtract(transfer, scratch)
    if abs(differences.mean()) <= stats.t.ppf(0.975, len(differences) - 1) * stats.sem(differences):
        return "no clear difference"
    return "transfer better" if differences.mean() > 0 else "scratch better"


def compare(runs, source, target, size):
    """A row of the table over all predicates, one for the usual query, and the queries that were refused."""
    folds = range(len(databases(target)))
    sides = [[runs.fold(origin, target, size, fold) for fold in folds] for origin in (source, None)]
    answered = [one["scores"].keys() & other["scores"].keys() for one, other in zip(*sides, strict=True)]
    rows = []
    for wanted in answered, [names & {USUAL_QUERY[target]} for names in answered]:
        row = [f"{NAMES[source]} to {NAMES[target]}", size]
        for metric in METRICS:
            transfer, scratch = (
                [
                    mean_scores([side[at]["scores"][name] for name in wanted[at]])[metric]
                    for at in folds
                    if wanted[at]
                ]
                for side in sides
            )
            row += [f"{np.mean(transfer):.3f} / {np.mean(scratch):.3f}", verdict(transfer, scratch)]
        rows.append(row)
    rows[0].append(" / ".join(f"{np.mean([run['seconds'] for run in side]):.1f}" for side in sides))
    refused = [f"{rows[0][0]}, {size}: {name}" for side in sides for run in side for name in run["refused"]]
    return *rows, refused


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir(), "steelyard-relational"))
    runs = Runs(parser.parse_args().cache)
    # Compiling the sampler is no part of training.
    RelationalModel("P(t)\nt = {A, B}\n1 P(x) v P(y)", "mcsat").predict("", ["P"])

    print("UW-CSE's hand-written rules to one IMDB mega-example: workedUnder on the other four.\n")
    rows = []
    for index in range(len(databases("imdb"))):
        transfer, scratch = (runs.from_one_film_group(source, index) for source in ("rules", None))
        precisions = [summary(run["precisions"]) for run in (transfer, scratch) for summary in (np.mean, min)]
        rows.append([index + 1, *(f"{value:.3f}" for value in precisions), f"{transfer['seconds']:.1f}"])
    header = ["Trained on", "Transfer, mean AP", "Lowest", "Scratch, mean AP", "Lowest", "Transfer, CPU s"]
    print_table(header, rows)

    results = [compare(runs, source, target, size) for source, target in DIRECTIONS for size in sizes(target)]
    everything, usual, refused = zip(*results, strict=True)
    header = ["Direction", "Target mega-examples", "AP", "Verdict", "CLL", "Verdict"]
    print("Mean over predicates, as transfer / scratch. Training time is CPU seconds on one thread.\n")
    print_table([*header, "Training, CPU s"], everything)
    print(f"The usual query alone ({', '.join(USUAL_QUERY.values())}), as transfer / scratch.\n")
    print_table(header, usual)
    print("Queries refused as too large:", "; ".join(name for names in refused for name in names) or "none")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
