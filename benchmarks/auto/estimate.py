"""With no target labels, does the estimate's interval hold the model's true loss? About two minutes."""

import argparse

import numpy as np

from benchmarks import claims, pairs
from benchmarks.common import print_table, saved

KEYS = "interval", "sampling_interval"


def measure(name, metric):
    pair = pairs.load(name)
    model = claims.train(pair, [], metric)
    return {"estimate": model.report["transfer"]["estimate"], "truth": claims.truth(model, pair, [], metric)}


def summary(title, results):
    found = [(each["estimate"], each["truth"]) for each in results if each["estimate"]]
    held = [claims.of(claims.holds(one[key], truth) for one, truth in found) for key in KEYS]
    widths = [one["interval"][1] / one["interval"][0] for one, _ in found]
    return [title, f"{len(found)} of {len(results)}", *held, float(np.median(widths))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--metric", help="by default brier or mse; only the pairs that it suits are run")
    metric, results, rows = parser.parse_args().metric, {}, []
    for name in pairs.TABLES + pairs.TEXTS:
        if metric and claims.METRICS[metric].for_classes != (pairs.load(name).task == "classification"):
            continue
        results[name] = saved("auto_estimate", f"{name} {metric}", lambda name=name: measure(name, metric))
        estimate, truth = results[name].values()
        if estimate:
            ratios = [each / truth for each in (estimate["value"], *estimate["interval"])]
            rows.append([name, *ratios, "yes" if claims.holds(estimate["interval"], truth) else "no"])
    print_table(["Pair", "Estimate / truth", "Lower end / truth", "Upper end / truth", "Holds"], rows)
    tuned = pairs.TUNED_ON + pairs.TEXTS[:1]
    parts = {"Tuned on": [each for name, each in results.items() if name in tuned]}
    parts["Held out"] = [each for name, each in results.items() if name not in tuned]
    header = ["Pairs", "With an estimate", *(f"`{key}` holds" for key in KEYS), "Median upper / lower"]
    print_table(header, [summary(*part) for part in (parts | {"All": list(results.values())}).items()])


if __name__ == "__main__":
    main()
