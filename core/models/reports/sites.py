"""The report's list of sites."""

from typing import cast

import numpy as np

from steelyard.core.features.encoders.sites import site_codes
from steelyard.core.screen.site_column import SiteColumn
from steelyard.core.selection.metrics import METRICS, MetricName, score
from steelyard.core.transfer.base import Problem, Trainer
from steelyard.core.transfer.report import SiteScore

FEWEST_LABELS = 3  # the score of fewer would tell of single rows, and the model's file holds the report


def site_scores(sites: SiteColumn, method: Trainer, problem: Problem) -> list[SiteScore]:
    """The largest comes first."""
    names, held, findings = sites.levels.names, method.held_out_, method.sites_
    found: list[SiteScore] = [
        {
            "name": name,
            "rows": rows,
            "labels": labels,
            "score": None,
            "interval": None,
            "alone": None,
            "like": [],
        }
        for name, rows, labels in zip(names, sites.rows.tolist(), sites.labels.tolist(), strict=True)
    ]
    if held and findings and method.transfer_:
        metric = cast(MetricName, method.transfer_["metric"])
        column, judges = problem.layout.dense_width - 1, held.judges
        codes = np.concatenate([site_codes(side.X, column) for side in (problem.source, problem.target)])[
            held.rows
        ]
        order = np.argsort(codes, kind="stable")
        parts = np.split(order, codes[order].searchsorted(np.arange(1, len(findings.like))))[1:]
        for site, rows, like in zip(found, parts, findings.like[1:], strict=False):
            site["like"] = [names[code - 1] for code in like]
            if site["labels"] >= FEWEST_LABELS:
                own = judges.take(rows)
                site["score"], ends = score(metric, held.outputs[rows], own)
                # A few rows that happen to err alike must not narrow the interval.
                site["interval"] = ends and METRICS[metric].widened(ends, 1 + 2 / len(own), 1 + 4 / len(own))
                if held.target_outputs is not None:
                    site["alone"] = score(metric, held.target_outputs[rows], own)[0]
    return sorted(found, key=lambda site: -site["rows"])
