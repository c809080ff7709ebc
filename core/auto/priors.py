"""What `auto` believes before it sees a target label: which candidates win, and how targets differ."""

from dataclasses import dataclass
from typing import Literal

# Shares of the blend for text, before any target label is seen. The corrected source has 0.8.
SELF_TRAINED, SELF_TRAINED_WITH_EVIDENCE = 0.05, 2.0
SELF_TRAINED_SHARE = 0.85  # without labels; it is overconfident, which the rest of the blend tempers
EMBEDDED, EMBEDDED_WITH_EVIDENCE, EMBEDDED_SHARE = 0.1, 5.0, 0.85  # as for self-training

# Corrections. Variances are in units of the noise variance for regression, and squared log-odds for classes.
NOISE_PRIOR_ROWS = 2  # how many rows the expected noise is worth
UNEXPLAINED = 0.3  # with no model to start from, the share of the labels' variance expected to be noise
CLASS_AMPLITUDE = 4  # for classes, the factor on the variance of a new function

NewKernel = Literal["new", "new_linear", "left", "left_linear", "all", "all_linear"]
KernelName = Literal["linear", "smooth", "trees", "text", NewKernel]


@dataclass(frozen=True)
class Hypothesis:
    """How the target may differ from a model of it: the prior of one Gaussian process."""

    prior: float
    trust: float = 1.0  # how much of the model's departure from its base rate the target shares
    level: float = 0.0  # the variance of a constant shift
    slope: float = 0.0  # of a change in the scale of the model's scores
    mixture: float = 0.0  # of a change in the shares of its members
    kernel: KernelName = "linear"
    amplitude: float = 0.0  # of a new function of the columns


def corrections(for_classes: bool) -> list[Hypothesis]:
    """From no change at all, through recalibration, to a target that shares little with the source."""
    found = [
        Hypothesis(0.45),
        Hypothesis(0.08, level=0.1, slope=0.02, mixture=0.05),
        Hypothesis(0.08, level=0.7, slope=0.05, mixture=0.1),
        Hypothesis(0.04, level=4, slope=1, mixture=0.5),
        Hypothesis(0.01, level=30, slope=30, mixture=1),
    ]
    kinds: list[tuple[float, float, KernelName]] = [(1.2, 1, "smooth"), (0.6, 1, "linear"), (1, 1, "trees")]
    kinds += [(0.8, 0.5, "smooth")]
    for size, prior in (0.15, 0.03), (0.6, 0.03), (2.5, 0.02), (10, 0.02), (60, 0.02):
        spread, amplitude = (size, 0.05 * size, 0.1 + 0.1 * size), size * CLASS_AMPLITUDE**for_classes
        found += [Hypothesis(prior * part, trust, *spread, k, amplitude) for part, trust, k in kinds]
    if not for_classes:
        # Labels in other units, and labels with hardly any noise.
        far: list[tuple[KernelName, float]] = [("linear", 0), ("linear", 3), ("smooth", 3)]
        far += [("linear", 3000), ("smooth", 3000)]
        found += [Hypothesis(0.005, 1, 1e4, 1e3, 1 + a / 10, kernel, a) for kernel, a in far]
    return found


def from_scratch(for_classes: bool) -> list[Hypothesis]:
    """The same range of functions with no source model to start from."""
    kernels: list[KernelName] = ["linear", "smooth"]
    found, unit = [Hypothesis(0.1, 0), Hypothesis(0.05, 0, level=2)], CLASS_AMPLITUDE**for_classes
    for size, prior in (0.15, 0.08), (0.6, 0.12), (2.5, 0.1), (10, 0.07), (60, 0.04):
        found += [Hypothesis(prior, 0, size, kernel=k, amplitude=unit * size) for k in kernels]
    if not for_classes:
        found += [Hypothesis(0.01, 0, 1e4, kernel=k, amplitude=a) for k in kernels for a in (3, 3000)]
    return found


def recalibrations(for_classes: bool) -> list[Hypothesis]:
    """For a self-trained classifier, which ranks rows well but may be far too sure or too timid."""
    found = [Hypothesis(prior, trust, level=0.1) for prior, trust in ((0.25, 0.5), (0.3, 1), (0.25, 2))]
    found += [Hypothesis(0.04, trust, level=1, slope=1) for trust in (0.5, 2)]
    found += [Hypothesis(0.03, t, 0.5, kernel="smooth", amplitude=a) for t in (0.5, 1.5) for a in (2, 10)]
    return found
