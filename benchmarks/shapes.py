"""Generated source and target tables of the shapes that users bring."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

SHAPES = ("plain", "wide", "text", "categories", "50 classes", "ten sources")
LABELLED = 200


@dataclass(frozen=True)
class Pair:
    sources: list[pa.Table]
    target: pa.Table
    """Its first LABELLED rows have the labels `class` and `value`."""


def pair(shape, rows):
    """`rows` source rows in all, and two fifths as many target rows."""
    count = {"plain": 3, "ten sources": 10}.get(shape, 1)
    sizes = [(rows + part) // count for part in range(count)]
    sources = [draw(shape, size, size, 0.03 * part, 1 + part) for part, size in enumerate(sizes)]
    return Pair(sources, draw(shape, rows * 2 // 5, LABELLED, 1, 0))


def draw(shape, rows, labelled, drift, seed):
    """Rows whose mean and whose rule both move with `drift`."""
    rng, fixed = np.random.default_rng(seed), np.random.default_rng(99)
    X = rng.normal(size=(rows, 500 if shape == "wide" else 20))
    X[:, :20] += 0.2 * drift
    value = X[:, 0] - X[:, 1] + drift * X[:, 2] + 0.5 * X[:, 3] * X[:, 4] + rng.normal(0, 0.5, rows)
    columns = {f"x{j}": column for j, column in enumerate(X.T)}
    if shape in ("categories", "400 shops"):
        shop = rng.integers(0, 3000 if shape == "categories" else 400, rows)
        value += fixed.normal(size=3000)[shop]
        columns["shop"] = np.char.add("shop", shop.astype(str))
    if shape == "mixed":
        # Thirty columns: twenty numbers, of which four have long tails and two have gaps, and ten categories.
        levels = rng.integers(0, 6, (10, rows))
        value += levels[0] < 2
        columns |= {f"x{j}": np.exp(X[:, j]) for j in range(10, 14)}
        columns |= {f"x{j}": pa.array(X[:, j], mask=rng.random(rows) < 0.05) for j in (6, 15)}
        columns |= {f"c{j}": np.char.add("level", own.astype(str)) for j, own in enumerate(levels)}
    if shape == "orders":
        # As an export spells them: customers who come back, many products, prices, and dates day first.
        product, moments = rng.zipf(1.3, rows) % 5000, rng.integers(0, 10**6, rows) + 28_000_000
        value += fixed.normal(size=5000)[product]
        columns = {name: columns[name].round(3) for name in list(columns)[:8]} | {
            "customer_id": np.char.add(f"C{seed}-", rng.integers(0, rows // 3, rows).astype(str)),
            "product": np.char.add("item", product.astype(str)),
            "price": [f"${each:,.2f}" for each in np.exp(6 + X[:, 8])],
            "placed": [f"{each:%d/%m/%Y %H:%M}" for each in moments.astype("datetime64[m]").tolist()],
            "gift": np.where(X[:, 9] > 1, "Yes", "No"),
            "c0": np.char.add("level", rng.integers(0, 6, rows).astype(str)),
        }
    if shape == "survey":
        # Eighty answers on a scale of six that share a few causes, a tenth of them blank.
        leanings = X[:, :6] @ fixed.normal(size=(6, 80)) / 2 + rng.normal(size=(rows, 80))
        answers = np.char.add("level", np.digitize(leanings, [-1.5, -0.5, 0, 0.5, 1.5]).astype(str))
        blank = rng.random((80, rows)) < 0.1 * (np.arange(80) > 0)[:, None]
        columns = {"x0": X[:, 0]} | {f"c{j}": pa.array(answers[:, j], mask=blank[j]) for j in range(80)}
    if shape == "text":
        # Word frequencies follow Zipf's law; a tenth of the words tell the class, and a tenth the domain.
        words = rng.zipf(1.2, (rows, 80)) % 30_000
        words[:, :8] += 7 * (value > 0)[:, None]
        words[:, 8:16] += round(3 * drift)
        columns = {"text": [" ".join(f"word{word}" for word in row) for row in words.tolist()]}
    classes = (X[:, :10] @ fixed.normal(size=(10, 50))).argmax(axis=1) if shape == "50 classes" else value > 0
    hidden = np.arange(rows) >= labelled
    names = np.char.add("class", classes.astype(int).astype(str))
    return pa.table(columns | {"class": pa.array(names, mask=hidden), "value": pa.array(value, mask=hidden)})
