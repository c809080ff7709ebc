"""The verdict on a shift, reached before any weights are fitted, and the report on it afterwards."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from steelyard.core.arrays import Floats, Ints, Matrix, as_weights
from steelyard.core.diagnostics.classifiers.members import FOLDS, fit_default_stack
from steelyard.core.diagnostics.classifiers.stack import Stack
from steelyard.core.diagnostics.detectors import Detector
from steelyard.core.diagnostics.domains import Domains, apply_scale
from steelyard.core.diagnostics.held_out import beats_uniform, domain_auc
from steelyard.core.diagnostics.marginals import Marginals
from steelyard.core.diagnostics.mmd import Discrepancy
from steelyard.core.diagnostics.report import ColumnGap, ShiftReport, ShiftTests, ShiftVerdict
from steelyard.core.diagnostics.support import NOTABLE, Columns, Uncovered, count_rows, find_uncovered
from steelyard.core.errors import Notice
from steelyard.core.independence import effective_size
from steelyard.core.progress import span
from steelyard.core.scaling import RobustScale
from steelyard.core.threads import threads_for

MARGINAL_CELLS = 2_000_000
CLASSIFIER_ROWS, SAMPLED_FOLDS = 2_000, 3
MMD_ROWS = 250
LEVEL = 0.002
"""Of each test of whether there is a shift."""
FEW_ROWS = 30
MAX_REPORTED_COLUMNS = 200


@dataclass(frozen=True)
class Shift:
    verdict: ShiftVerdict
    notices: list[Notice]
    source_rows: int
    uncovered: Uncovered
    columns: Columns = field(default_factory=dict)
    tests: ShiftTests = field(default_factory=lambda: ShiftTests(domain_auc=None))
    marginals: Marginals | None = None
    sampled: Ints | None = None
    """The source rows that `marginals` holds."""
    scale: RobustScale | None = None
    stack: Stack | None = None
    """The domain classifiers, of rows scaled by `scale`."""
    saw_all_rows: bool = False
    """Whether `stack` was fitted on every row, so that the default weights need no stack of their own."""
    unseen: range = range(0)
    """Columns that joined the rows after the analysis, since only the target has them."""

    @property
    def can_weigh(self) -> bool:
        return self.verdict in ("no_shift", "correctable")

    def ratio(self, X: Matrix) -> Floats:
        """The density ratio at these rows, by the classifiers that the analysis fitted."""
        if self.stack is None or not (self.can_weigh and self.stack.finds_shift):
            return np.ones(X.shape[0])
        X = X[:, np.delete(np.arange(X.shape[1]), self.unseen)] if self.unseen else X
        return self.stack.bent()(apply_scale(X, self.scale))

    def report(self, weights: Any = None) -> ShiftReport:
        """JSON values, given every source row's final weight (prior included), or None for equal weights."""
        final = as_weights(weights, "weights", self.source_rows)
        size = effective_size(final)
        return {
            "verdict": self.verdict,
            **self.tests,
            "effective_sample_size": size,
            "effective_sample_share": size / self.source_rows,
            "design_effect": self.source_rows / size,
            "columns": self._column_gaps(final),
        }

    def _column_gaps(self, weights: Floats) -> list[ColumnGap]:
        if self.marginals is None:
            return []
        before = self.marginals.gaps(self.marginals.domains.source_weight)
        after = self.marginals.gaps(weights[self.sampled] + 1e-300)
        return [
            {"name": name, "before": gap, "after": float(after[self.columns[name]].max())}
            for name, gap in _largest_gaps(before, self.columns)[:MAX_REPORTED_COLUMNS]
        ]


@threads_for()  # Its samples are small.
def diagnose(
    X_source: Any,
    X_target: Any,
    columns: Mapping[str, slice | Ints] | None = None,
    *,
    seed: int = 0,
    sample_weight: Any = None,
    target_weight: Any = None,
) -> Shift:
    """Compare arrays, frames or `Features` on bounded samples. `columns` names an array's features."""
    whole = Domains.check(X_source, X_target, sample_weight, target_weight)
    rng = np.random.default_rng(seed)
    if (counted := count_rows(whole.source_weight, whole.target_weight)).too_few:
        return Shift("too_little_data", counted.notices(), whole.n, counted)
    features = np.arange(whole.width)
    named = {name: features[own] for name, own in (columns or whole.layout.columns).items()}
    named = {name: own for name, own in named.items() if own.size}
    source_rows, target_rows = whole.pick(whole.rows_within(MARGINAL_CELLS), rng)
    scale = whole.fit_scale()
    domains = whole.take(source_rows, target_rows).scaled(scale)

    sample = domains.subsample(CLASSIFIER_ROWS, rng)
    saw_all = sample.n + sample.m == np.count_nonzero(np.r_[whole.source_weight, whole.target_weight])
    with span(0, 0.8):
        stack = fit_default_stack(sample, FOLDS if saw_all else SAMPLED_FOLDS, seed, rng)
    pooled = stack.pooled
    told_apart = stack.finds_shift and beats_uniform(stack.held_out, pooled)
    uncovered = find_uncovered(domains, rng, named, [_detector(stack, sample)] if told_apart else [])
    mmd = _mmd_test(sample.thinned(rng), rng)
    marginals = Marginals(domains)
    differs, by_gap = marginals.moved(LEVEL), _largest_gaps(marginals.gaps(domains.source_weight), named)
    moved = [name for name, _ in by_gap if differs[named[name]].any()]

    shifted = told_apart or moved or mmd["p_value"] <= LEVEL or uncovered.share >= NOTABLE
    verdict: ShiftVerdict = "no_overlap" if uncovered.is_most else "correctable" if shifted else "no_shift"
    outside = uncovered.columns if uncovered.share >= NOTABLE else []
    tests: ShiftTests = {
        "responsible_columns": outside if uncovered.is_most else list(dict.fromkeys(outside + moved[:10])),
        "domain_auc": domain_auc(stack.held_out, pooled),
        "mmd": mmd,
        "kl_divergence": marginals.divergences(),
        "outside_support": uncovered.share,
        "outside_in_combination": uncovered.is_combination,
    }
    notices = uncovered.notices() + _few_rows_notices(min(domains.n, domains.m))
    return Shift(
        verdict,
        notices,
        whole.n,
        uncovered,
        named,
        tests,
        marginals,
        source_rows,
        scale,
        stack,
        bool(saw_all),
    )


def _detector(stack: Stack, sample: Domains) -> Detector:
    source, target = np.split(stack.held_out, [sample.n])
    return Detector(
        stack.ratio.log_ratio, source, sample.target, target, sample.target_weight, sample.unit_effects
    )


def _mmd_test(sample: Domains, rng: np.random.Generator) -> dict[str, Any]:
    # Relabelling rows is valid only if they are unweighted.
    kept = (rng.random(len(w)) < w / w.max() for w in (sample.source_weight, sample.target_weight))
    drawn = sample.take(*kept).subsample(MMD_ROWS, rng)
    if min(drawn.n, drawn.m) < 2:
        return {"squared": None, "p_value": 1.0}
    discrepancy = Discrepancy.gaussian(drawn.source, drawn.target)
    return {"squared": discrepancy.unbiased(), "p_value": discrepancy.p_value(rng)}


def _largest_gaps(gaps: Floats, columns: Columns) -> list[tuple[str, float]]:
    return sorted(
        ((name, float(gaps[own].max())) for name, own in columns.items()), key=lambda pair: -pair[1]
    )


def _few_rows_notices(rows: int) -> list[Notice]:
    message = f"One domain has just {rows} rows, so only a large shift can be seen or corrected."
    return [Notice("few_rows", message)] if rows < FEW_ROWS else []
