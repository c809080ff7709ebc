"""What a method's held-out predictions give a model and its report."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from steelyard.core.arrays import Floats
from steelyard.core.features.encoders.calendar import elapsed
from steelyard.core.features.encoders.sites import site_codes
from steelyard.core.learners.base import class_totals
from steelyard.core.models.costs import Costs, decide
from steelyard.core.models.intervals.by_site import SiteCoverage
from steelyard.core.models.intervals.conformal import Coverage, Judged
from steelyard.core.models.outlook import Outlook
from steelyard.core.models.reasons.column_effects import differing_columns
from steelyard.core.models.reports import ModelFindings
from steelyard.core.models.reports.baseline import baseline
from steelyard.core.models.reports.decisions import decision_tables
from steelyard.core.sample import Sample
from steelyard.core.selection.held_out import HeldOut
from steelyard.core.transfer.base import Problem, Trainer


@dataclass(frozen=True)
class Appraisal:
    problem: Problem
    source: Judged | None
    target: Judged | None
    held_out: HeldOut | None
    new_sites: Judged | None = None

    @classmethod
    def of(cls, method: Trainer, problem: Problem) -> Self:
        held, source = method.held_out_, method.source_held_out_
        is_balanced = method.get_params().get("metric") == "balanced_accuracy"

        def judged(own: HeldOut, is_like_target: bool, factor: Any = 1) -> Judged:
            side = problem.pooled() if own.side == "both" else getattr(problem, own.side)
            # Balancing the classes serves the metric, but new rows come in their true shares.
            weight = own.weights * factor * (class_totals(side)[own.labels] if is_balanced else 1)
            kept = np.flatnonzero(weight)
            rows = Sample(side.X[own.rows], own.labels, weight, problem.n_classes, own.units)
            return Judged(rows.take(kept), own.outputs[kept], is_like_target)

        if held and held.side == "both":
            as_new = method.sites_ and method.sites_.as_new
            return cls(problem, None, judged(held, True), held, judged(as_new, True) if as_new else None)
        # A source of one row was judged on itself.
        if held is None or source is None or (held.side == "source" and len(problem.source) < 2):
            return cls(problem, None, None, None)
        shift = problem.shift if problem.shift and problem.shift.can_weigh else None
        uncovered = problem.shift.uncovered.share if problem.shift else 0.0
        if held.side == "source":
            return cls(problem, replace(judged(held, shift is not None), uncovered=uncovered), None, None)
        ratio = shift.ratio(problem.source.X[source.rows]) if shift else np.zeros(0)
        weighted = judged(source, True, ratio) if ratio.any() else judged(source, False)
        weighted = replace(weighted, outputs=_at_served_level(weighted.outputs, held), uncovered=uncovered)
        return cls(problem, weighted, judged(held, held.speaks_for_target), held)

    def coverage(self, seed: int) -> Coverage | SiteCoverage | None:
        width = self.problem.layout.dense_width
        if self.source:
            return Coverage.fit(self.source, self.target, width, seed)
        if not self.target:
            return None
        if sites := self.problem.sites:
            codes = [site_codes(side.X, width - 1) for side in (self.problem.source, self.problem.target)]
            labels = np.bincount(np.concatenate(codes), minlength=sites.labelled + 1)
            return SiteCoverage.fit(
                self.target, self.new_sites, labels, width, seed, is_timed=self.problem.calendar is not None
            )
        # A few spells of time would support no high level, and their differences are in the misses already.
        further = self.held_out.widening - 1 if self.held_out else 0.0
        rows = replace(self.target, rows=replace(self.target.rows, groups=None), uncovered=further)
        return replace(Coverage.fit(rows, None, width, seed), assumption=None)

    def outlook(self, method: Trainer, coverage: Coverage | SiteCoverage | None) -> Outlook | None:
        if method.tested_ is None or not (method.transfer_ and self.target and coverage):
            return None
        far = elapsed(self.problem.unlabelled).max(initial=method.tested_)
        return Outlook.of(method.transfer_, self.target, coverage, float(far))

    def findings(self, costs: Costs | None) -> ModelFindings:
        """For the report. These are claims about the target, so they need labels that can speak for it."""
        target, held, found = self.target, self.held_out, self._beside_guessing(costs)
        if target is None or held is None or not target.is_like_target:
            return found
        rows = target.rows
        if held.source_outputs is not None:
            source_outputs = held.source_outputs[np.flatnonzero(held.weights)]
            if (differing := differing_columns(rows, source_outputs, self.problem.layout)) is not None:
                found["differing_columns"] = differing
        if classes := self.problem.classes:
            decided = decide(target.outputs, costs)
            tables = decision_tables(classes, rows.y, target.outputs, decided, rows.weight, rows.groups)
            return {**found, **tables}
        return found

    def _beside_guessing(self, costs: Costs | None) -> ModelFindings:
        """Its sentence names the rows, so they need not speak for the target."""
        if (judged := self.target or self.source) is None:
            return {}
        if self.target is None:
            which = "held-out rows of the source, which may be easier than the target's"
        elif self.problem.calendar:
            which = "past rows, each predicted ahead"
        elif self.problem.sites:
            which = "held-out rows of all the sites with labels"
        elif judged.is_like_target:
            which = "held-out rows of the target"
        else:
            which = "held-out labelled rows, which are unlike much of the target"
        rows = judged.rows
        found = baseline(self.problem.classes, rows.y, judged.outputs, rows.weight, costs, which)
        return {"baseline": found} if found else {}


def _at_served_level(outputs: Floats, held: HeldOut) -> Floats:
    """The source model's probabilities, with each class made as much rarer as the served model makes it."""
    if outputs.ndim == 1 or held.source_outputs is None:
        return outputs
    served, source = (held.weights @ each + 1e-9 for each in (held.outputs, held.source_outputs))
    moved = outputs * (served / source)
    shares: Floats = moved / moved.sum(axis=1, keepdims=True)
    return shares
