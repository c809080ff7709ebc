"""The error of `auto` on text, with sentence embeddings and with words alone. About six minutes."""

import argparse
import itertools
import os
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from sklearn.linear_model import LogisticRegression

import steelyard
from benchmarks.common import data_folder, print_table
from benchmarks.methods import dai_tasks
from steelyard.core.features.text import sentence_encoder as text_encoder
from steelyard.core.features.text.download import DEFAULT, SETTING, load_encoder

SITES = "editorials", "films", "products"

# Each text is in many jobs here, and its embedding is the same in all.
text_encoder._Runtime.embed = cache(text_encoder._Runtime.embed)


def some(table, rows):
    return table.take(np.random.default_rng(0).permutation(len(table))[:rows])


def sentences(site):
    table = pq.read_table(data_folder() / "sentences" / "sentences.parquet")
    table = table.filter((pc.field("site") == site) & (pc.abs(pc.field("rating")) >= 0.5))
    return pa.table(
        {"text": table["text"], "label": pc.if_else(pc.greater(table["rating"], 0), "good", "bad")}
    )


def trained(source, target, known, encoder):
    os.environ[SETTING] = encoder
    labels = pc.if_else(known, target["label"], None)
    return steelyard.train(source, pa.table({"text": target["text"], "label": labels}), label="label")


def auto(encoder):
    return lambda source, target, known: trained(source, target, known, encoder).predict(target).predictions


def logistic(source, target, known, **changes):
    embed = replace(load_encoder(DEFAULT, np.inf), **changes).embed
    both = pa.concat_tables([source, target.filter(known)])
    model = LogisticRegression(max_iter=1000).fit(embed(both["text"].to_pylist()), both["label"].to_pylist())
    return model.predict(embed(target["text"].to_pylist()))


METHODS = {
    "auto": auto(DEFAULT),
    "auto, words alone": auto("none"),
    "Logistic, same embedding": logistic,
    "Logistic, last layer": partial(logistic, layers=()),
}


def error(method, source, target, labels, draw):
    """On the target rows whose labels were hidden."""
    y = np.array(target["label"].to_pylist())
    known = dai_tasks.draw(y, labels, draw) if labels else np.zeros(len(y), bool)
    return float(np.mean((np.array(method(source, target, known)) != y)[~known]))


def compare(pairs, methods, draws):
    for labels in 0, 50:
        rows = []
        for at, (name, pair) in enumerate(pairs.items()):
            seeds = range(at * draws, at * draws + (draws if labels else 1))
            errors = [
                np.mean([error(method, *pair, labels, s) for s in seeds]) for method in methods.values()
            ]
            rows.append([name, *errors])
        mean = ["**Mean**", *np.mean([row[1:] for row in rows], axis=0)]
        print_table([f"{labels} labels", *methods], [*rows, mean])


def sentence_pairs(rows):
    sites = {site: some(sentences(site), rows) for site in SITES}
    return {f"{a} to {b}": (sites[a], sites[b]) for a, b in itertools.permutations(SITES, 2)}


def newsgroup_pairs(rows):
    return {
        dai_tasks.PAPER_NAME[t]: [some(side, rows) for side in dai_tasks.read(t)]
        for t in dai_tasks.NEWSGROUPS
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sentences", type=int, default=3000, help="the most rows of a site")
    parser.add_argument("--posts", type=int, default=1500, help="the most rows of a side")
    parser.add_argument("--draws", type=int, default=1)
    given = parser.parse_args()
    compare(sentence_pairs(given.sentences), METHODS, given.draws)
    compare(newsgroup_pairs(given.posts), dict(list(METHODS.items())[:2]), given.draws)
