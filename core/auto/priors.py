"""Every prior and threshold of `auto`."""

from dataclasses import dataclass, replace
from typing import Literal

# Each candidate's share of the blend before any target label is seen. Only their proportions matter.
# A pair is a floor, and a factor on a share that held-out source rows gave.
SOURCE_FAMILY, SOURCE_FAMILY_WITHOUT_LABELS = (0.003, 0.1), (0.02, 1.0)
SOURCE_BLEND, SOURCE_CORRECTED, STACKED = 0.1, 0.8, 0.1
POOLED_LINEAR, POOLED_BOOSTED = (0.02, 0.1), (0.03, 0.3)
POOLED_HALF_AT_LABELS = 10  # a handful of rows with extra weight teaches a pooled model mostly their noise
TARGET_KERNEL, TARGET_LINEAR, TARGET_BOOSTED = 0.03, 0.01, 0.015
SELF_TRAINED, SELF_TRAINED_WITH_EVIDENCE = 0.05, 2.0
SELF_TRAINED_SHARE = 0.85  # without labels; it is overconfident, which the rest of the blend tempers

# The runner and the blend.
FOLDS, LABELS_PER_FOLD, BLEND_FOLDS = 5, 5000, 10
ENOUGH_JUDGES = 1000  # further folds are not fitted once this many rows have been held out
FEWEST_ROWS_TO_RACE = 15
BEATEN = 1.3  # times the leader's loss; a model that is only a little behind can still improve a blend
CLEARLY, FEWEST_UNITS = 2, 4  # the standard errors of a clear gap, and the rows or groups that can show one
EVIDENCE = 0.25  # a row's log likelihood against the prior; held-out losses are noisy and share their fits
SMALLEST_SHARE = 0.03  # a member with less would cost more to serve than it adds
FEWEST_EFFECTIVE_ROWS = 30  # of weighted source rows, to change the blend

# The share of a time limit after which each step is no longer begun, and the work that a second buys.
QUICK_SOURCES_UNTIL, SOURCES_PER_FOLD_UNTIL, SOURCE_FITS_UNTIL = 0.2, 0.5, 0.6
SHIFT_UNTIL, TRIALS_UNTIL, ROW_VALUES_UNTIL = 0.7, 0.75, 0.9
TRIAL_ROWS_PER_SECOND, CUBIC_WORK_PER_SECOND = 3000, 1e7
USUAL_WIDTH, FINAL_ROWS_PER_TRIAL_ROW = 40, 2  # rows with more values than this count as more than one

# The verdict.
CONFIDENCE, CONFIDENCE_TO_CONDEMN = 0.8, 0.9  # of the gain's interval; `hurts` changes the served model
AGREES = 1.645  # standard deviations of agreement, a one-sided test at 5%
MOST_EXPECTED, EXPECTED_AS_ROWS = 0.75, 150  # the expected gain's part in the interval; its worth in labels
LOPSIDED = 0.4  # around the expected gain alone, the lower arm is this much shorter and the upper longer
REFITTED_AS_ROWS = 5  # the served model is not its folds': its loss may differ by this over the labels
EXPECTED_ROWS, LABELS_FOR_OWN_EXPECTATION = 2000, 500  # unlabelled rows, and the labels that do without them
LABELS_MARGIN, MOST_TIMES_LABELS = 1.5, 20  # labels that are just enough would decide only half of the time
NO_SIGN_OF_AGREEING, LABELS_TO_CONDEMN, VARIED_LABELS_TO_CONDEMN = 1.0, 20, 5

# The estimate without labels, on the scale of the squared error. Chosen on real pairs, with a margin.
ESTIMATE_CONFIDENCE, ESTIMATE_ERRORS = 0.8, 1.28  # and that confidence in standard errors
CLASS_RULE_CHANGE, VALUE_RULE_CHANGE = (1.8, 2.1), (1.5, 2.0)  # times better, and times worse
WHOLLY_OUTSIDE = 0.9  # the share of the target, plainly outside the source, that rules an estimate out
DISCORD, REACH = 2, 0.2  # the loss added by the models' further disagreement, and at worst by their reach

# Labels that are not a random sample. Past the first two limits they cannot speak for the target.
MOST_UNCOVERED, FEWEST_WEIGHED_LABELS = 0.25, 10
UNLIKE = 0.5, 4  # the least and most factors on the squared error where the target is unlike any label
LATER = 0.75, 2  # likewise at times that have no labels
FORWARD_CUTS, TIME_BLOCKS = (0.4, 0.7), 10
FURTHEST_REACH = 0.2  # of the labelled time; validating forward tests little further, so drift could hide

# The source's models.
NARROW_COLUMNS, NARROW_CELLS = 300, 50_000_000  # sparse rows within both limits are read as a table
FEWEST_TRIAL_ROWS, TRIAL_ROWS = 500, 12_000  # on which models are compared and penalties chosen
SOURCE_FOLDS, ROWS_FOR_ONE_FOLD = 4, 1200
SOURCE_ROWS_COUNTED = 300  # more source rows than this say no more about which family suits the target
SHIFTED_ROWS_COUNTED = 20  # likewise, for a target that is known to differ
DENSE_COSTS, SPARSE_COSTS, KERNEL_COSTS = (0.01, 0.1, 1, 10), (1, 10, 100), (0.3, 3, 30)  # values of C
ADDITIVE_COSTS, TOLERANCE = (0.03, 0.3, 3), 1e-4
KNOTS, BEND = (0.1, 0.3, 0.5, 0.7, 0.9), 0.25  # quantiles; a bend's column is shrunk, so that it costs more
BENT_COLUMNS, BENT_COLUMNS_BY_CLASSES = 20, 100
LOG_OFFSET = 0.25  # of the mean, added to labels that may be 0
USUAL_DENSE_COST, USUAL_SPARSE_COST = 0.5, 30
QUICK_TREES, QUICK_ROUNDS, QUICK_TOTAL_RATE, FASTEST_RATE = 300, (15, 80), 10, 0.4
DEEP, MIDDLING, SHALLOW = 6, 4, 3  # the depths of quick trees
DEAR_TREES = 1_000_000  # values times trees in a round, from which later fits learn from the trial
TREE_COLUMNS = 100  # that those fits read
KERNEL_ROWS, SPACE_ROWS = 5000, 1000
ANCHORS, ANCHORS_BY_CLASSES = (80, 256), 3000  # the fewest and the most; each class has a factor for each
RELEVANCE_ROWS, RELEVANT_COLUMNS = 128, 100
RELEVANCE_POWER = 0.35  # below 1/2, since what matters in the source is only a guide to the target
TOPICS, MAX_TERMS = 64, 20_000
SMOOTH_PART, LINEAR_PART = 1.7, 0.15  # of the smooth kernel
ROWS_PER_SOURCE, WORSE_SOURCE = 4000, 1.15  # the margin keeps a source that is merely smaller than the best

# Models that are refitted in every fold.
POOLED_ROWS, POOLED_ROWS_PER_LABEL = 3000, 10  # they see the larger of these many source rows
LABELS_TO_STACK, LABELS_FOR_LONG_BOOSTING = 300, 1000

# Self-training.
FEWEST_NEIGHBOURHOOD_ROWS, NEIGHBOURHOOD_ROWS, AGREEMENT_ROWS = 100, 6000, 2000
SELF_TRAINING_SOURCE_ROWS, SELF_TRAINING_ROUNDS, SELF_TRAINING_COST = 10_000, 5, 3
NEIGHBOURS, SPREAD, SPREAD_STEPS, LEAST_KAPPA = 15, 0.8, 15, 1 / 3
COMMON_TERM = 0.1  # a term in a greater share of the rows says little about which are alike, and costs most

# Sentence embeddings.
EMBEDDED, EMBEDDED_WITH_EVIDENCE, EMBEDDED_SHARE = 0.1, 5.0, 0.85  # priors, as for self-training
FEW_TEXTS, FEW_TEXTS_PER_CLASS = 600, 20  # on which the embedding is compared with the terms
LEAST_GAIN = 0.8  # the share of their gain over guessing that it must reach there
LONG_TEXT = 600  # bytes, about what the encoder reads
EMBEDDED_TRIAL_ROWS, EMBEDDED_SOURCE_ROWS, EMBEDDED_COSTS = 3000, 20_000, (0.3, 1, 3, 10, 30, 100)
STIFFER = 4  # the source's best C is divided by this
OTHER_SUBJECTS = 0.02  # a squared distance between the domains' mean embeddings, over their variance
TERM_SCALE = 0.4
FOCUS = 2  # a direction in which the target has this many times its mean variance keeps half its coefficient
LEAST_KAPPA_BY_MEANING = 0.5  # neighbours by embedding agree more readily than those by terms

# Helpful and misleading rows.
VOTERS, NEAREST, VALUED_ON_ROWS, LISTED_ROWS = 5, 200, 200, 20

# Corrections. Variances are in units of the noise variance for regression, and squared log-odds for classes.
CUBIC_WORK = 1e7, 2e8  # the most allows 584 labels with two classes or regression, and 158 with fifty classes
FEWEST_TYPICAL_ROWS, SCALE_ROWS, TYPICAL_ROWS = 100, 300, 3000
NOISE_PRIOR_ROWS = 2  # how many rows the expected noise is worth
UNEXPLAINED = 0.3  # with no model to start from, the share of the labels' variance expected to be noise
SUREST = 0.998  # beyond this a model's certainty is not believed, so that a few labels can overrule it
LEAST_SPREAD = 0.02  # members that agree on every typical row may still differ elsewhere
TEMPER, TEMPER_MANY_CLASSES = 0.8, 0.5  # fitted one against the rest, each label is counted about twice
UNLIKELY = 0.01  # a kernel whose hypotheses together have less of the posterior is not served
HOPELESS = 12  # nats behind the best hypothesis, from which one is not fitted for further classes
CLASS_AMPLITUDE = 4
PARTITION_TREES = 60
UNUSED_RELEVANCE, NUMBER_SPREAD = 0.1, 0.58  # shared among all columns; that of ranks from -1 to 1
SPREAD_BINS, ROWS_PER_SPREAD_BIN = 6, 40
SPREAD_POWER = 0.25  # 1/2 would take the errors' growth in the source at its word, and did worse

KernelName = Literal["linear", "smooth", "relevant", "trees", "text"]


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
    kinds: list[tuple[float, float, KernelName]] = [
        (0.8, 1, "relevant"),
        (0.6, 1, "smooth"),
        (0.5, 1, "linear"),
    ]
    kinds += [(0.8, 1, "trees"), (0.5, 0.5, "relevant"), (0.5, 0.5, "smooth"), (0.4, 0.5, "trees")]
    for size, prior in (0.15, 0.03), (0.6, 0.03), (2.5, 0.02), (10, 0.02), (60, 0.02):
        spread, amplitude = (size, 0.05 * size, 0.1 + 0.1 * size), size * CLASS_AMPLITUDE**for_classes
        found += [Hypothesis(prior * part, trust, *spread, k, amplitude) for part, trust, k in kinds]
    if not for_classes:
        # Labels in other units, and labels with hardly any noise.
        far: list[tuple[KernelName, float]] = [("linear", 0), ("linear", 3), ("relevant", 3)]
        far += [("linear", 3000), ("relevant", 3000)]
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


def of_text(hypotheses: list[Hypothesis]) -> list[Hypothesis]:
    """Beside a table, each smooth function may be one of the text instead."""
    return [replace(each, kernel="text") for each in hypotheses if each.kernel == "smooth"]
