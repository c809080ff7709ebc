"""KLIEP: Sugiyama, Nakajima, Kashima, von Buenau and Kawanabe, NIPS 2007."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steelyard.core.arrays import Floats, Matrix
from steelyard.core.diagnostics.domains import Domains, domain_shares
from steelyard.core.errors import InputError, Notice
from steelyard.core.kernels import gaussian_kernel, kernel_mean
from steelyard.core.newton import newton
from steelyard.core.sample import Sample
from steelyard.core.weights.kernel.basis import BasisEstimator, SearchRows, Trial, minimise_non_negative

TARGET_CELLS = 10_000_000
MIN_SOURCE_MASS = 1e-3
"""In source rows. A centre with less near it could take a coefficient without bound."""
FLOOR = 1e-30


class KLIEP(BasisEstimator, name="kliep"):
    """The sum of kernels under which the weighted source makes the target most likely."""

    def trials(self, basis: Floats, search: SearchRows) -> Iterator[Trial]:
        basis = basis.astype(np.float64)
        source, target = domain_shares(search.pooled)
        means, coef = source @ basis, np.zeros(basis.shape[1])
        reached = means * np.count_nonzero(source) > MIN_SOURCE_MASS

        def fit(_: Floats, share: Floats, centres: NDArray[np.bool_]) -> Floats:
            used, rows = reached & centres, share > 0
            start = coef[used] if coef[used].any() else None
            coef[:] = 0
            if used.any():
                coef[used] = maximise_likelihood(basis[rows][:, used], share[rows], means[used], start, 1e-2)
            return coef[:, None]

        (ratio,) = search.held_out_ratios(basis, fit)
        yield Trial(-float(target @ np.log(ratio + FLOOR)), 0.0, ratio)

    def describe(self, best: Trial, pooled: Sample) -> dict[str, Any]:
        return {"kl_divergence": -best.loss}

    def coefficients(
        self, domains: Domains, centres: Matrix, bandwidth: float, ridge: float, rng: np.random.Generator
    ) -> tuple[Floats, list[Notice]]:
        means = kernel_mean(domains.source, centres, bandwidth, domains.source_weight)
        used = means * domains.n > MIN_SOURCE_MASS
        if not used.any():
            message = (
                f"At bandwidth {bandwidth:g} no source row is near a target row. Widen it, or leave it out."
            )
            raise InputError(message, code="degenerate_weights")
        rows = domains.pick(TARGET_CELLS // len(means), rng)[1]
        basis = gaussian_kernel(domains.target[rows], centres[np.flatnonzero(used)], bandwidth).astype(
            np.float64
        )
        share, coef = domains.target_weight[rows], np.zeros(len(means))
        coef[used] = maximise_likelihood(basis, share / share.sum(), means[used])
        message = (
            f"Dropped {np.count_nonzero(~used)} of {len(used)} kernel centres, far from every source row."
        )
        return coef, [] if used.all() else [Notice("centres_dropped", message)]


def maximise_likelihood(
    basis: Floats, share: Floats, means: Floats, start: Floats | None = None, tolerance: float = 1e-5
) -> Floats:
    """The a >= 0 with means.a = 1 that maximises share.ln(basis a), to within `tolerance`.

    With p = a * means this is fitting a mixture's proportions, for which Newton steps that keep p >= 0
    (Kim, Carbonetto, Stephens and Anitescu 2020) need tens of iterations where EM needs thousands.
    """
    parts = basis / means + FLOOR
    even = np.full(len(means), 1 / len(means))
    mix = even if start is None else 0.99 * start * means / (start @ means) + 0.01 * even

    def descend(mix: Floats, density: Floats, step: Floats, promised: float) -> Floats:
        steps = (step, parts @ step), promised
        return newton(lambda p, d: p.sum() - share @ np.log(d), lambda *_: steps, (mix, density), steps=1)[0][
            0
        ]

    for _ in range(200):
        # One EM step revives any component that some row cannot do without.
        mix = mix * ((share / (parts @ mix)) @ parts)
        density = parts @ mix
        gain = (share / density) @ parts
        if np.log(gain.max()) <= tolerance:
            break
        free = (mix > 1e-3 * mix.max()) | (gain > 1)
        rooted = parts[:, free] * (np.sqrt(share) / density)[:, None]
        hessian = rooted.T @ rooted
        goal = np.zeros(len(mix))
        goal[free] = minimise_non_negative(hessian, 2 * gain[free] - 1)
        # Stopping just short of the goal keeps every row's density above 0.
        step = 0.999 * (goal - mix)
        mix = descend(mix, density, step, float((gain - 1) @ step))
    coef: Floats = mix / mix.sum() / means
    return coef
