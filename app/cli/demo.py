"""`demo`: a whole job on made-up customers, many from an old market and a few labelled in a new one."""

import csv
import io
import math
import random
import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from steelyard.app.cli import options
from steelyard.app.cli.figures import show_metrics
from steelyard.app.cli.running import start
from steelyard.app.cli.terminal import say
from steelyard.core.errors import InputError
from steelyard.core.files import write_whole
from steelyard.core.models.file import load_model

OLD_ROWS, NEW_ROWS, NEW_LABELS, FRESH_ROWS = 4000, 1000, 100, 2000
PLANS = ["basic", "plus", "family", "business"]


def demo(
    folder: Annotated[Path, Argument(help="Where its files go.")] = Path("steelyard-demo"),
    data_only: Annotated[bool, Option("--data-only", help="Just write old.csv and new.csv.")] = False,
    url: options.Url = None,
    data_dir: options.DataDir = None,
) -> None:
    """Train, judge and try a model, on made-up customers."""
    old, new = write_tables(folder)
    say(f"{old} has {OLD_ROWS:,} made-up customers of an old market, each with a `churn` label.")
    say(f"{new} has {NEW_ROWS:,} of a new market, only {NEW_LABELS} of them labelled.")
    if data_only:
        return
    model = folder / "churn.steelyard"
    with start([old, new], model, url, data_dir) as run:
        run.job("train", source=run.ids[old], target=run.ids[new], label="churn")
    say()
    say(f"On {FRESH_ROWS:,} further customers of the new market, which the model never saw:")
    show_metrics(load_model(model).evaluate(customers(FRESH_ROWS, is_new=True, seed=3))["metrics"])
    say()
    say("The same by hand, and what to try next:")
    for command in (
        ["train", old, new, "--label", "churn"],
        ["predict", str(model), new],
        ["weigh", old, new, "--label", "churn"],
    ):
        say(f"  steelyard {shlex.join(command)}")


def write_tables(folder: Path) -> tuple[str, str]:
    old, new = customers(OLD_ROWS, is_new=False, seed=1), customers(NEW_ROWS, is_new=True, seed=2)
    new[NEW_LABELS:] = [row | {"churn": None} for row in new[NEW_LABELS:]]
    files = {folder / "old.csv": _as_csv(old), folder / "new.csv": _as_csv(new)}
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            raise InputError(f"{path} exists, and is not the demo's. Name another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        write_whole(path, [content])
    return str(folder / "old.csv"), str(folder / "new.csv")


def customers(count: int, *, is_new: bool, seed: int) -> list[dict[str, Any]]:
    """The new market's are younger and newer, spend less, and mind the price a little more."""
    rng = random.Random(seed)
    rows = []
    for _ in range(count):
        age = 18 + round(rng.gammavariate(5, 4.1 if is_new else 5.6))
        months = 1 + round(rng.gammavariate(2.2, 9 if is_new else 14))
        [plan] = rng.choices(PLANS, [9, 6, 3, 2] if is_new else [5, 6, 5, 4])
        spend = round(rng.lognormvariate(3.6 + 0.25 * (plan != "basic") - 0.1 * is_new, 0.35), 2)
        channel = rng.choices(["app", "web", "shop", "phone"], [8, 6, 4, 2] if is_new else [5, 6, 6, 3])[0]
        calls = sum(rng.random() < 0.2 for _ in range(8))
        risk = (
            1.2 * (calls - 2) * (1.5 if months < 12 else 1)
            - 1.6 * math.log(months / 18)
            + (3.2 if is_new else 2.6) * math.log(spend / 45)
            + 4 * abs(age - 36) / 12
            + {"basic": 0.3, "plus": -1, "family": -2.6, "business": -1.8}[plan]
            + {"app": -0.9, "web": 0, "shop": -0.4, "phone": 1}[channel]
            - 2.6
        )
        churn = "yes" if rng.random() < 1 / (1 + math.exp(-risk)) else "no"
        about = {"age": age, "months": months, "plan": plan, "monthly_spend": spend, "channel": channel}
        rows.append(about | {"support_calls": calls, "churn": churn})
    return rows


def _as_csv(rows: list[dict[str, Any]]) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()
