"""Real source and target tables, raw, for judging `steelyard.train` with no options.

pair = load("wages")
target, rest = pair.draw(labels=50, repeat=0)
model = steelyard.train(pair.source, target, label=pair.label, task=pair.task)
truth = pair.target.take(rest)
"""

import csv
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.common import data_folder
from benchmarks.methods import dai_tasks
from steelyard.core.tables.frames import as_table
from steelyard.core.tables.read import read_table
from steelyard.core.tables.table import Table

TUNED_ON = ["diamonds", "wages", "crashes", "credit", "batch_jobs", "flights", "humidity", "mortgages"]
TUNED_ON += ["doctor_visits", "pitches", "lodging", "wine, white to red", "heart, to Hungary"]
TUNED_ON += ["Adult, men to women", "California, coast to inland", "concrete", "mushroom"]
HELD_OUT = ["computers", "hotel", "salaries", "telecom", "plebiscite", "mortality", "households"]
HELD_OUT += ["wine, red to white", "heart, to Cleveland", "Adult, US to elsewhere"]
HELD_OUT += ["abalone, adults to infants"]
"""No choice in the product may be made by looking at these."""
TABLES = TUNED_ON + HELD_OUT
TEXTS = ["newsgroups, rec vs sci", "newsgroups, three classes"]
"""The first was tuned on and the second held out."""


@dataclass(frozen=True)
class Pair:
    source: Table
    target: Table
    """With all its labels."""
    label: str
    task: str

    def split(self, labels, repeat):
        """The positions of the target rows that keep their labels, and of the rest."""
        return np.split(np.random.default_rng([labels, repeat, 1]).permutation(self.target.rows), [labels])

    def draw(self, labels, repeat):
        """The target with only that many labels, and the positions of the rows that lost theirs."""
        known, rest = self.split(labels, repeat)
        return self.labelled_at(known), rest

    def labelled_at(self, known):
        data, kept = self.target.data, np.isin(np.arange(self.target.rows), known)
        partial = pc.if_else(kept, data[self.label], None)
        return replace(
            self.target, data=data.set_column(data.column_names.index(self.label), self.label, partial)
        )


@cache
def indexed():
    """The pairs that have a file each, with their labels and tasks."""
    with (data_folder() / "pairs" / "index.csv").open() as file:
        return {row["name"]: row for row in csv.DictReader(file)}


@cache
def _read(path):
    return read_table(data_folder() / path).data


def _pair(source, target, label, task, drop=()):
    both = as_table(pa.concat_tables([source, target], promote_options="permissive").drop_columns(list(drop)))
    return Pair(both.slice(0, len(source)), both.slice(len(source), len(target)), label, task)


def _split(table, in_target, *rest):
    return _pair(table.filter(~in_target), table.filter(in_target), *rest)


@cache
def load(name):
    if about := indexed().get(name):
        in_target = pc.field("domain") == "target"
        return _split(_read(f"pairs/{name}.parquet"), in_target, about["label"], about["task"], ["domain"])
    match name.split(", "):
        case ["wine", direction]:
            tables = [_read(f"wine_quality/winequality-{colour}.csv") for colour in direction.split(" to ")]
            return _pair(*tables, "quality", "regression")
        case ["heart", direction]:
            table = _read("heart_disease/heart_disease.csv")
            table = table.append_column("disease", pc.greater(table["num"], 0))
            hospital = pc.field("hospital") == direction.removeprefix("to ").lower()
            return _split(table, hospital, "disease", "classification", ["hospital", "num"])
        case ["Adult", direction]:
            column, usual = ("sex", "Male") if "men" in direction else ("native-country", "United-States")
            table = _read("adult/adult.csv.gz").filter(pc.field(column).is_valid())
            return _split(
                table, pc.field(column) != usual, "income", "classification", [column, "split", "fnlwgt"]
            )
        case ["California", _]:
            table, inland = (
                _read("california_housing/california_housing.csv.gz"),
                pc.field("ocean_proximity") == "INLAND",
            )
            return _split(table, inland, "median_house_value", "regression", ["ocean_proximity"])
        case ["abalone", _]:
            return _split(
                _read("abalone/abalone.csv"), pc.field("sex") == "I", "rings", "regression", ["sex"]
            )
        case ["concrete"]:
            # As Pardoe and Stone (2010): sorted on a column that is then dropped, and cut into thirds.
            table = _read("concrete/concrete.csv").sort_by("cement")
            return _pair(
                table[len(table) // 3 :], table[: len(table) // 3], "strength", "regression", ["cement"]
            )
        case ["newsgroups", "three classes"]:
            # rec, sci or talk. Of each one's four groups, the first and third by name are the source.
            posts = _read("newsgroups/newsgroups.parquet")
            posts = posts.append_column("label", pc.list_element(pc.split_pattern(posts["group"], "."), 0))
            groups = sorted(pc.unique(posts["group"]).to_pylist())
            return _split(posts, pc.field("group").isin(groups[1::2]), "label", "classification", ["group"])
        case _:
            return _pair(*dai_tasks.read(name.split(", ")[-1].replace(" ", "_")), "label", "classification")
