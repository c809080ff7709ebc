"""How often `repeated_rows` and `label_leak` speak of clean random draws, and of spoilt ones."""

import argparse
from dataclasses import replace

import numpy as np
import pyarrow as pa

from benchmarks.common import print_table
from benchmarks.pairs import TABLES, load
from steelyard.core.align.aligned import AlignedTables
from steelyard.core.align.roles import Roles
from steelyard.core.screen.review import Review
from steelyard.core.tables.catalogue import MemoryCatalogue

LABELS = 50


def review(pair, source, target):
    catalogue = MemoryCatalogue({"source": source, "target": target})
    tables = AlignedTables(Roles(source="source", target="target", label=pair.label), catalogue)
    return Review.of(tables, tables.read_labels(pair.task))


def warnings(*given):
    found = review(*given)
    return {notice.code for notice in found.tables.notices + found.evidence.notices}


def stacked(table, more):
    return replace(table, data=pa.concat_tables([table.data, more.data]), originals={})


def measure(name, draws):
    pair, counts = load(name), np.zeros(4)
    for repeat in range(draws):
        target, known = pair.draw(LABELS, repeat)[0], pair.split(LABELS, repeat)[0]
        clean = warnings(pair, pair.source, target)
        counts[:2] += ["repeated_rows" in clean, "label_leak" in clean]
        if not repeat:
            twice = warnings(pair, pair.source, stacked(target, target.take(known)))
            across = warnings(pair, stacked(pair.source, target.take(known)), target)
            counts[2:] = [draws * ("repeated_rows" in found) for found in (twice, across)]
    return counts / draws


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=10)
    draws = parser.parse_args().draws
    rows = [[name, *measure(name, draws)] for name in TABLES]
    header = ["Pair", "repeated_rows, clean", "label_leak, clean", "Labels twice", "Labels in the source"]
    mean = ["Mean", *np.mean([row[1:] for row in rows], axis=0)]
    print_table(header, [*rows, mean])


if __name__ == "__main__":
    main()
