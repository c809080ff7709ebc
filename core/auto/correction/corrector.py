"""Fitting corrections on the target's labels: Gaussian processes, averaged by their evidence.

One process is fitted for each `Hypothesis`, and for each class against the rest. With no model to correct
this is a target-only model, regularised in just the same way.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
from scipy import special

from steelyard.core.arrays import Floats, Ints, Matrix, dense, stack_rows, subsample
from steelyard.core.auto import priors
from steelyard.core.auto.blend import as_columns, mix, rows_of_evidence
from steelyard.core.auto.clock import Clock
from steelyard.core.auto.correction.corrected import (
    Corrected,
    Correction,
    KernelTerm,
    LeafTerm,
    from_latent,
    members_of,
    modelled,
    outputs_of,
    score_features,
    to_latent,
)
from steelyard.core.auto.correction.gaussian_process import fit_odds, fit_values
from steelyard.core.auto.correction.new_columns import new_hypotheses, new_spaces
from steelyard.core.auto.priors import Hypothesis, KernelName
from steelyard.core.auto.source.models import SourceModels
from steelyard.core.auto.source.spaces import (
    Space,
    broad_space,
    centres,
    plain_space,
    similarity,
)
from steelyard.core.auto.source.views import View
from steelyard.core.learners.base import Predictor, class_totals
from steelyard.core.sample import Sample
from steelyard.core.transfer.base import Problem

CUBIC_WORK_PER_SECOND, CUBIC_WORK = 1e7, (1e7, 2e8)  # the most allows 584 labels, or 158 with fifty classes
FEWEST_TYPICAL_ROWS, SCALE_ROWS, TYPICAL_ROWS = 100, 300, 3000
FEWEST_CENTRES = 100
LEAST_SPREAD = 0.02  # members that agree on every typical row may still differ elsewhere
TEMPER, TEMPER_MANY_CLASSES = 0.8, 0.5  # fitted one against the rest, each label is counted about twice
UNLIKELY = 0.01  # a kernel whose hypotheses together have less of the posterior is not served
HOPELESS = 12  # nats behind the best hypothesis, from which one is not fitted for further classes


class Corrector:
    def __init__(
        self, labelled: Sample, problem: Problem, models: SourceModels, clock: Clock, seed: int
    ) -> None:
        self.labelled, self.source, self.models = labelled, problem.source, models
        self.rng = rng = np.random.default_rng(seed)
        # Rows like the target's set the spaces, and the scale of the members' scores.
        typical = stack_rows(
            [subsample(X, TYPICAL_ROWS, rng) for X in (problem.target.X, problem.unlabelled)]
        )
        if (lacking := FEWEST_TYPICAL_ROWS - typical.shape[0]) > 0:
            typical = stack_rows([typical, subsample(problem.source.X, lacking, rng)])
        view = View.of_table(problem.layout)
        plain = broad = plain_space(table := view.rows(typical), seed)
        # Models that saw rows of the labelled units would shape the kernels by the labels held out.
        units = [side.groups for side in (problem.source, problem.target) if side.groups is not None]
        is_apart = len(units) < 2 or not np.isin(units[0], units[1]).any()
        self.partition = models.partition if is_apart else None
        if is_apart and models.relevance.any():
            broad = broad_space(table, models.relevance, problem.layout)
        text = {"text": plain_space(typical, seed, view.width)} if view.width else {}
        unsqueezed = replace(plain, tails=models.tails) if len(models.tails.columns) else plain
        self.plain_spaces = {"linear": unsqueezed, "smooth": plain, **text}
        """With no model to correct: the source's models do not shape them."""
        self.spaces = {"linear": broad, "smooth": broad, **text}
        self.spaces |= new_spaces(typical, problem.layout, broad)
        self.typical = subsample(typical, SCALE_ROWS, rng)
        self.surroundings = subsample(typical, 1000 + 2 * min(len(labelled), 500), rng)
        self.max_work = float(np.clip(CUBIC_WORK_PER_SECOND * clock.limit, *CUBIC_WORK))

    def fit(
        self, model: Predictor, outputs: Floats, hypotheses: list[Hypothesis]
    ) -> tuple[Corrected, Floats]:
        """The corrected model, and each labelled row's output with that row or its group held out.

        `outputs` has each of the model's members' output on those rows, from a fit that did not see them.
        """
        (members, member_shares), n_classes = members_of(model), self.labelled.n_classes
        hypotheses, noise = self._offered(hypotheses, bool(members)), self._noise(bool(members))
        rows = self._affordable_rows()
        sample = self.labelled.take(rows)
        features = score_features(outputs[:, rows], member_shares, n_classes)
        typical = score_features(outputs_of(members, self.typical, n_classes), member_shares, n_classes)
        spread = self.models.spread.around(typical[:, 0, 1]) if members and self.models.spread else None
        size = spread.at(features[:, 0, 1]) if spread else np.ones(len(sample))
        kernels = {
            name: self._kernel(name, sample.X, bool(members))
            for name in dict.fromkeys(each.kernel for each in hypotheses)
        }
        grams = {name: gram * np.outer(size, size) for name, (gram, _) in kernels.items()}
        means, roots = self._coefficient_priors(typical, noise, hypotheses)
        coef, duals, shares, latent = _fit_processes(
            sample, features, size, grams, hypotheses, means, roots, noise
        )
        own = {name: np.array([h.kernel == name and h.amplitude > 0 for h in hypotheses]) for name in kernels}
        for is_own in own.values():
            shares[is_own] *= shares @ is_own >= UNLIKELY
        shares /= shares.sum()
        terms = [
            term((shares * own[name]) @ duals) for name, (_, term) in kernels.items() if shares @ own[name]
        ]
        reach = np.abs(np.r_[features, typical][..., 2:]).max(axis=0)
        correction = Correction(
            n_classes, member_shares, mix(shares, coef)[None], terms, np.ones(1), spread, reach
        )
        held_out = correction.apply(self.labelled.X, outputs)
        held_out[rows] = from_latent(latent, n_classes)
        return Corrected(members, correction), held_out

    def _offered(self, hypotheses: list[Hypothesis], has_model: bool) -> list[Hypothesis]:
        """Beside a table, each smooth function may be one of the text instead."""
        of_text = [
            replace(h, kernel="text") for h in hypotheses if h.kernel == "smooth" and "text" in self.spaces
        ]
        of_new = new_hypotheses(bool(self.labelled.n_classes)) if has_model else []
        hypotheses = hypotheses + of_text + [each for each in of_new if each.kernel in self.spaces]
        return [each for each in hypotheses if each.kernel != "trees" or self.partition]

    def _noise(self, has_model: bool) -> float:
        """Never 0, which would make the least miss infinitely surprising."""
        variance = float(np.var(self.labelled.y) or np.var(self.source.y))
        return max(
            self.models.noise if has_model else priors.UNEXPLAINED * variance, 1e-12 * (variance or 1.0)
        )

    def _kernel(
        self, name: KernelName, X: Matrix, has_model: bool
    ) -> tuple[Floats, Callable[[Floats], KernelTerm | LeafTerm]]:
        """The rows' similarities, and what makes a term of their dual coefficients."""
        if name == "trees" and (partition := self.partition):
            leaves, centre = partition.place(X), partition.place(self.typical).mean(axis=0)
            # As in the other spaces, typical rows vary by 1.
            unit = max(1 - centre @ centre, 0.1)
            per_tree = leaves.T / (unit * len(partition.splits.roots) ** 0.5)
            return dense(leaves @ leaves.T) / unit, lambda dual: LeafTerm(partition, per_tree @ dual)
        space, smooth = (self.spaces if has_model else self.plain_spaces)[name], not name.endswith("linear")
        placed = space.place(X).astype(np.float64)
        return similarity(placed, placed, smooth), partial(self._term, space, smooth, placed)

    def _term(self, space: Space, smooth: bool, placed: Floats, dual: Floats) -> KernelTerm:
        """The same function without the labelled rows: a line's slopes, or its best fit on some centres."""
        if not smooth:
            return KernelTerm(space, False, dual.T @ placed, np.eye(dual.shape[1]), holds_rows=False)
        rows = space.place(self.surroundings).astype(np.float64)
        anchors = centres(rows, max(len(placed), FEWEST_CENTRES), self.rng)
        basis, values = similarity(rows, anchors, True), similarity(rows, placed, True) @ dual
        gram = basis.T @ basis + 1e-3 * similarity(anchors, anchors, True) + 1e-8 * np.eye(len(anchors))
        return KernelTerm(space, True, anchors, np.linalg.solve(gram, basis.T @ values), holds_rows=False)

    def _affordable_rows(self) -> Ints:
        """All the labelled rows or a random part, group by group. The rest are held out as they stand."""
        n_classes, count = self.labelled.n_classes, len(self.labelled)
        most = int((self.max_work / (n_classes if n_classes > 2 else 1)) ** (1 / 3))
        groups = np.arange(count) if self.labelled.groups is None else self.labelled.groups
        rank = self.rng.permutation(count)[np.unique(groups, return_inverse=True)[1]]
        return np.sort(np.argsort(rank, kind="stable")[:most])

    def _coefficient_priors(
        self, typical: Floats, noise: float, hypotheses: list[Hypothesis]
    ) -> tuple[Floats, Floats]:
        """For each hypothesis and output, the coefficients' mean and a square root of their covariance."""
        n_classes, (_, outputs, width) = self.labelled.n_classes, typical.shape
        if n_classes:
            totals = class_totals(self.source)
            known = modelled(np.sign(totals), n_classes)
            base = to_latent(np.where(totals > 0, totals / totals.sum(), 1 / n_classes), n_classes)
        else:
            known, base = np.ones(1), np.average(self.source.y, weights=self.source.weight)

        variance = typical.var(axis=0)
        variance[:, 2:] = variance[:, 2:].sum(axis=1, keepdims=True)
        variance += LEAST_SPREAD * (1 if n_classes else noise)
        standardise = np.eye(width) / np.sqrt(variance)[:, None]
        standardise[:, 0] = -typical.mean(axis=0) / np.sqrt(variance)
        standardise[:, 0, 0] = 1

        means = np.zeros((len(hypotheses), outputs, width))
        means[..., 1] = np.outer([s.trust for s in hypotheses], known)
        means[..., 0] = (1 - means[..., 1]) * base
        variances = np.array([[s.level, s.slope, *[s.mixture] * (width - 2)] for s in hypotheses])
        return means, standardise * np.sqrt(variances)[:, None, None]


def _fit_processes(
    sample: Sample,
    features: Floats,
    size: Floats,
    grams: dict[KernelName, Floats],
    hypotheses: list[Hypothesis],
    means: Floats,
    roots: Floats,
    noise: float,
) -> tuple[Floats, Floats, Floats, Floats]:
    """Each hypothesis's coefficients, dual coefficients and share; and each row's held-out latent value."""
    n_classes = sample.n_classes
    labels, blocks = modelled(as_columns(sample), n_classes), _blocks(sample.groups)
    coef, duals = means.copy(), np.zeros((len(sample), *means.shape[:2]))
    latent, log_scores = np.zeros_like(duals), np.zeros((len(sample), len(hypotheses)))
    evidence, belief = np.zeros(len(hypotheses)), np.log([each.prior for each in hypotheses])
    # The classes that the model misses most come first, since they could overturn the others' verdict.
    misses = np.square(labels - special.expit(features[..., 1])).sum(axis=0)
    for k, h in product(np.argsort(-misses, kind="stable"), range(len(hypotheses))):
        if not h and not blocks:
            standing = belief + TEMPER_MANY_CLASSES * evidence
            belief[standing < standing.max() - HOPELESS] = -np.inf
        if belief[h] == -np.inf:
            continue
        basis = features[:, k] @ roots[h, k]
        covariance = basis @ basis.T + hypotheses[h].amplitude * grams[hypotheses[h].kernel]
        given = covariance, features[:, k] @ means[h, k], labels[:, k], sample.weight / size**2, blocks
        posterior = fit_odds(*given) if n_classes else fit_values(*given, noise)
        coef[h, k] += roots[h, k] @ (posterior.dual @ basis)
        duals[:, h, k] = hypotheses[h].amplitude * size * posterior.dual
        latent[:, h, k] = posterior.held_out
        log_scores[:, h] += posterior.log_score
        evidence[h] += posterior.evidence

    shares, shares_without = _process_shares(belief, evidence, log_scores, sample, blocks)
    return coef, duals, shares, np.einsum("nh,nhk->nk", shares_without, latent)


def _process_shares(
    log_priors: Floats, evidence: Floats, log_scores: Floats, sample: Sample, blocks: list[Ints]
) -> tuple[Floats, Floats]:
    """The hypotheses' posterior, and for each row the posterior without its block."""
    if blocks:
        # Rows of one group are not independent, as the marginal likelihood would take them to be.
        log_scores = log_scores * rows_of_evidence(sample) / len(sample)
        evidence = log_scores.sum(axis=0)
        for rows in blocks:
            log_scores[rows] = log_scores[rows].sum(axis=0)
    temper = TEMPER_MANY_CLASSES if sample.n_classes > 2 else TEMPER
    belief = log_priors + temper * evidence
    return special.softmax(belief), special.softmax(belief - temper * log_scores, axis=1)


def _blocks(groups: Ints | None) -> list[Ints]:
    if groups is None:
        return []
    codes, counts = np.unique(groups, return_counts=True)
    return [np.flatnonzero(groups == code) for code in codes[counts > 1]]
