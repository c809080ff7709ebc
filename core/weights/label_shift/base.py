"""What BBSE and EM share: one weight per class, from a cross-fitted classifier of the label."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy import stats

from steelyard.core.arrays import Floats, Ints, Matrix, mean_one
from steelyard.core.diagnostics.domains import Domains
from steelyard.core.diagnostics.held_out import shift_is_evident
from steelyard.core.errors import InputError, LimitError, Notice
from steelyard.core.learners.base import class_totals
from steelyard.core.learners.calibration import fit_slope, match_shares, softmax
from steelyard.core.learners.registry import LearnerParam, check_learner, make_learner
from steelyard.core.method import Size
from steelyard.core.progress import report
from steelyard.core.sample import Sample
from steelyard.core.selection.folds import out_of_fold
from steelyard.core.selection.schemes import UnitFolds
from steelyard.core.storable import storable
from steelyard.core.weights.base import FittedRatio, Ratio, WeightEstimator

FIT_CELLS = 4_000_000
FOLDS = 5
MAX_CLASSES = 200
MIN_CLASS_ROWS = 5
LEVEL = 0.005
FIT_TEST_ROWS = 2_000
COLLAPSED = 0.05
"""A class whose share falls below this much of its source share has all but vanished."""
MIN_RECOGNITION = 0.25
"""To be missed, a class's own rows must get a probability this far along from its share to certainty."""


@storable("class_ratio")
@dataclass(frozen=True)
class ClassRatio(Ratio):
    classes: list[Any]
    ratios: Floats

    def __call__(self, X: Matrix, y: NDArray[Any] | None = None) -> Floats:
        if y is None:
            raise InputError(
                "Label-shift weights depend on the label, so each row needs one.", code="label_needed"
            )
        labels, index = np.unique(y, return_inverse=True)
        known = dict(zip(self.classes, self.ratios.tolist(), strict=True))
        if unknown := [label for label in labels.tolist() if label not in known]:
            raise InputError(f"The source has no row of class {unknown[0]!r}, so it has no weight.")
        return np.array([known[label] for label in labels.tolist()], np.float64)[index]


@dataclass(frozen=True)
class Posteriors:
    """Calibrated class probabilities under the source's priors: out-of-fold for source rows."""

    labelled: Sample
    source: Floats
    target: Floats
    target_weight: Floats
    sizes: tuple[float, float]
    """What the source and the target are worth in independent rows."""

    @property
    def priors(self) -> Floats:
        return class_totals(self.labelled) / float(self.labelled.weight.sum())

    def differ(self) -> bool:
        """Hotelling's test of whether the domains' mean probabilities differ beyond chance."""
        sides = (self.source, self.labelled.weight), (self.target, self.target_weight)
        source, target = (np.average(rows, axis=0, weights=weight) for rows, weight in sides)
        spread = np.cov(self.source.T, aweights=self.labelled.weight, ddof=0)
        values, vectors = np.linalg.eigh(spread * sum(1 / size for size in self.sizes))
        real = values > max(1e-6 * values.max(), 1e-18)
        statistic = (((target - source) @ vectors[:, real]) ** 2 / values[real]).sum()
        return bool(real.any() and stats.chi2.sf(statistic, real.sum()) < LEVEL)


class LabelShiftEstimator(WeightEstimator, ABC):
    needs_labels = True

    learner: LearnerParam = "linear"
    shrink: Annotated[
        bool, Field(description="Give equal weights if the shares differ only by chance, or have collapsed.")
    ] = True

    @abstractmethod
    def class_ratios(self, posteriors: Posteriors) -> tuple[Floats, dict[str, Any], list[Notice]]:
        """Each class's target share over its source share, with details and notices."""

    def check_size(self, size: Size) -> None:
        check_learner(self.learner, replace(size, labelled_target_rows=0))
        if size.classes > MAX_CLASSES:
            message = f"{self.name} takes at most {MAX_CLASSES} classes and got {size.classes:,}."
            raise LimitError(f"{message} For a quantity, use auto.")

    def estimate(self, domains: Domains, rng: np.random.Generator) -> FittedRatio:
        classes, y = self._classes(domains)
        source_rows, target_rows = domains.pick(domains.rows_within(FIT_CELLS), rng)
        labelled = Sample(domains.source, y, domains.source_weight, len(classes), domains.source_units)
        labelled = labelled.take(source_rows)
        counts = np.bincount(labelled.y, minlength=len(classes))
        common = counts >= MIN_CLASS_ROWS
        ratios = np.ones(len(classes))
        details: dict[str, Any] = {}
        notices: list[Notice] = []
        if common.sum() > 1:
            labelled = labelled.take(np.flatnonzero(common[labelled.y]))
            labelled = replace(labelled, y=(common.cumsum() - 1)[labelled.y], n_classes=int(common.sum()))
            sample = domains.take(source_rows, target_rows)
            posteriors = _calibrated(labelled, *self._scores(labelled, sample.target, rng), sample)
            found, details, notices = self.class_ratios(posteriors)
            if self.shrink and not posteriors.differ():
                details["shrunk_to_uniform"] = True
            elif self.shrink and (doubt := _doubt(found, posteriors, sample, rng)):
                notices.append(doubt)
                ratios[common] = 1 if doubt.code == "collapsed_shares" else found
            else:
                ratios[common] = found
        if not common.all():
            rare = ", ".join(repr(classes[index]) for index in np.flatnonzero(~common)[:10])
            message = f"Classes with under {MIN_CLASS_ROWS} source rows keep their source share: {rare}."
            notices.append(Notice("rare_class", message))
        shares = np.bincount(y, domains.source_weight) / domains.n
        details |= {
            "classes": classes,
            "source_shares": shares.tolist(),
            "target_shares": (shares * ratios).tolist(),
        }
        kind = (
            "uniform" if any(notice.code == "collapsed_shares" for notice in notices) else "class_prior_ratio"
        )
        return FittedRatio(ClassRatio(classes, ratios), details, ratios[y], kind, notices)

    def _classes(self, domains: Domains) -> tuple[list[Any], NDArray[np.intp]]:
        assert domains.labels is not None
        if any(label is None or label != label for label in set(domains.labels.tolist())):
            raise InputError(f"{self.name} needs a label for every source row, and one is missing.")
        classes, y = np.unique(domains.labels, return_inverse=True)
        if len(classes) < 2:
            raise InputError(f"{self.name} needs source rows of two classes or more.")
        self.check_size(Size(domains.n, 0, domains.m, classes=len(classes)))
        return classes.tolist(), y

    def _scores(self, labelled: Sample, target: Matrix, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Target rows are dealt among the folds' models too, so that both domains are scored alike."""
        fitter = make_learner(self.learner, self.seed, unlabelled=target).prepare(labelled)
        folds = UnitFolds().folds(labelled, min(FOLDS, target.shape[0]), rng)
        dealt = np.array_split(rng.permutation(target.shape[0]), len(folds))
        target_scores = np.empty((target.shape[0], labelled.n_classes))

        def predict(kept: Ints, held_out: Ints) -> Floats:
            report(1 - len(dealt) / len(folds), "predicting the label")
            fit, rows = fitter.fit(labelled.weight * np.bincount(kept, minlength=len(labelled))), dealt.pop(0)
            target_scores[rows] = fit.predictor.scores(target[rows])
            return fit.scores[held_out]

        return out_of_fold(folds, predict, np.zeros((len(labelled), labelled.n_classes))), target_scores


def _doubt(
    ratios: Floats, posteriors: Posteriors, sample: Domains, rng: np.random.Generator
) -> Notice | None:
    """Under label shift the class weights match every column. Other shifts can drive a share to nothing."""
    labelled, priors = posteriors.labelled, posteriors.priors
    weight = mean_one(labelled.weight * ratios[labelled.y])
    weighted = replace(
        sample, source=labelled.X, source_weight=weight, source_units=labelled.groups, labels=None
    )
    misfits = shift_is_evident(weighted.subsample(FIT_TEST_ROWS, rng).pooled())
    own = posteriors.source[np.arange(len(labelled)), labelled.y]
    recognised = np.bincount(labelled.y, own * labelled.weight) / class_totals(labelled)
    is_faint = recognised - priors < MIN_RECOGNITION * (1 - priors)
    is_still_predicted = np.average(posteriors.target, 0, posteriors.target_weight) > 4 * COLLAPSED * priors
    if ((ratios < COLLAPSED) & is_still_predicted & (misfits | is_faint)).any():
        why = (
            "the class shares do not explain the shift" if misfits else "the features hardly show that class"
        )
        message = f"The estimate left almost none of one class, but {why}. So all weights are equal."
        return Notice("collapsed_shares", f"{message} Use the method `auto`.")
    message = "More than the class shares has changed, so the target's estimated shares may be far off."
    return Notice("not_label_shift", f"{message} Try the method `auto`.") if misfits else None


def _calibrated(labelled: Sample, source: Floats, target: Floats, sample: Domains) -> Posteriors:
    """A temperature and a bias for each class, which is what EM needs (Alexandari et al. 2020)."""
    slope = fit_slope(source, labelled.y, labelled.weight)
    offset = match_shares(source * slope, class_totals(labelled) / labelled.weight.sum(), labelled.weight)
    return Posteriors(
        labelled,
        softmax(source * slope + offset),
        softmax(target * slope + offset),
        sample.target_weight,
        sample.sizes,
    )
