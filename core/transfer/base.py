"""What every trainer shares: checking the input, naming the classes, making its learner, and predicting."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy import sparse
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags
from sklearn.utils.validation import check_is_fitted

from steelyard.core.arrays import Floats, Ints, Matrix, as_row_values, as_weights, dense, subsample
from steelyard.core.diagnostics.shift import Shift
from steelyard.core.errors import InputError, Notice
from steelyard.core.features.encoders.calendar import Calendar
from steelyard.core.features.encoders.sites import Sites
from steelyard.core.features.layout import Kind, Layout
from steelyard.core.features.matrix import Features, known_names, matched_matrix, remember_names
from steelyard.core.labels import TASKS, Task, check_task, encode_labels
from steelyard.core.learners.base import Learner, Predictor
from steelyard.core.learners.registry import LearnerParam, check_learner, make_learner
from steelyard.core.learners.tails import Tails
from steelyard.core.method import Method, Size
from steelyard.core.sample import Sample, pool
from steelyard.core.selection.held_out import HeldOut
from steelyard.core.selection.metrics import about_class, rarer_class
from steelyard.core.threads import threads_for
from steelyard.core.transfer.report import TimeFindings, TransferReport, ValuedRows
from steelyard.core.transfer.shares import target_shares


@dataclass(frozen=True)
class Problem:
    """A trainer's checked input. The three matrices have one width, and are all sparse or all dense."""

    source: Sample
    target: Sample
    """The labelled target rows; there may be none."""
    unlabelled: Matrix
    """The other target rows; there may be none."""
    source_ids: Ints
    """Each source row's index in `source_names`."""
    source_names: list[Any]
    classes: list[Any]
    """The labels that the class indices stand for; empty for regression."""
    layout: Layout
    shift: Shift | None = None
    """The job's analysis of all source rows against all target rows, if it has made one."""
    unlabelled_weight: Floats | None = None
    unlabelled_units: Ints | None = None
    times: dict[str, tuple[Floats, Floats]] = field(default_factory=dict)
    """Each date column of the target, even one that is no feature: its labelled rows, then the others."""
    ignored: dict[str, tuple[Floats, Floats]] = field(default_factory=dict)
    """Likewise its other columns that are no features, but by which rows may have been picked for labels."""
    calendar: Calendar | None = None
    """What the first columns are, if the job has a time column."""
    sites: Sites | None = None
    """What the last dense column is, if the job has a site column."""
    is_one_table: bool = False
    """If so, the source's rows are the target's too."""

    @classmethod
    def of(
        cls,
        source: Features,
        target: Features,
        y: NDArray[Any],
        classes: list[Any],
        unlabelled: Features,
        source_ids: Any = None,
        shift: Shift | None = None,
    ) -> Self:
        """`y` has the class index or the value of each source row, and then of each target row."""
        n = len(source)
        ids = np.zeros(n, int) if source_ids is None else as_row_values(source_ids, "source_ids", n)
        names, ids = np.unique(ids, return_inverse=True)

        def sample(rows: Features, labels: NDArray[Any], name: str) -> Sample:
            weight = as_weights(rows.weight if len(rows) else None, name, len(rows))
            return Sample(rows.X, labels, weight, len(classes), rows.units)

        samples = sample(source, y[:n], "sample_weight"), sample(target, y[n:], "target_weight")
        known = cls(*samples, unlabelled.X, ids, names.tolist(), classes, source.layout, shift)
        return replace(known, unlabelled_weight=unlabelled.weight, unlabelled_units=unlabelled.units)

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    def rare_class(self) -> int | None:
        """Of two classes, the one with fewer labelled rows."""
        return rarer_class(np.r_[self.source.y, self.target.y]) if self.n_classes == 2 else None

    @property
    def is_sparse(self) -> bool:
        return bool(sparse.issparse(self.source.X))

    @property
    def size(self) -> Size:
        rows = len(self.source), len(self.target), self.unlabelled.shape[0]
        return Size(*rows, sparse=self.is_sparse, classes=self.n_classes)

    def pooled(self) -> Sample:
        """Source rows, then labelled target rows."""
        return pool([self.source, self.target])

    def typical_unlabelled(self, count: int, rng: np.random.Generator) -> Matrix:
        """Up to `count` unlabelled rows, drawn by their weights so that each then counts the same."""
        weight = self.unlabelled_weight
        if weight is None or not len(weight) or not np.ptp(weight):
            return subsample(self.unlabelled, count, rng)
        return self.unlabelled[rng.choice(len(weight), count, p=weight / weight.sum())]

    def with_source(self, rows: Ints) -> Self:
        """The same problem with only these source rows, in order, and the sources that they come from."""
        if len(rows) == len(self.source):
            return self
        present, ids = np.unique(self.source_ids[rows], return_inverse=True)
        names = [self.source_names[index] for index in present]
        return replace(self, source=self.source.take(rows), source_ids=ids, source_names=names)

    def with_target(self, rows: Ints) -> Self:
        """The same problem with only these labelled target rows, as one fold sees it."""
        return replace(self, target=self.target.take(rows))


@dataclass(frozen=True)
class SiteFindings:
    like: list[list[int]]
    """For each site's code, those of the sites that are most like it."""
    as_new: HeldOut | None
    """Rows as they were predicted without any label of their site."""


@dataclass(frozen=True)
class Outcome:
    predictor: Predictor
    weights: Floats | None = None
    """What the method learnt about each source row, on its own scale."""
    weights_kind: str | None = None
    details: dict[str, Any] = field(default_factory=dict)
    """JSON values for the report: chosen parameters, curves."""
    notices: list[Notice] = field(default_factory=list)
    row_values: dict[str, Floats] = field(default_factory=dict)
    """Further figures per source row, published beside the weights."""
    held_out: HeldOut | None = None
    source_held_out: HeldOut | None = None
    """Of the source's own model on source rows, under their own weights."""
    source_predictor: Predictor | None = None
    transfer: TransferReport | None = None
    valued_rows: ValuedRows | None = None
    time: TimeFindings | None = None
    sites: SiteFindings | None = None
    tested: float | None = None
    """The elapsed time up to which the predictor was tested."""


class Trainer(Method, ABC):
    kind = "train"
    tasks: ClassVar[tuple[Task, ...]] = TASKS
    min_target_labels: ClassVar[int] = 0
    examines_labelling: ClassVar[bool] = False
    """Whether it allows for labelled rows that are no random sample. If not, a job warns of them."""
    follows_sites: ClassVar[bool] = False
    follows_time: ClassVar[bool] = False
    """Whether it can learn from a time column. For the others a time stamp is no feature."""
    takes_new_columns: ClassVar[bool] = False
    """Whether it can learn from columns that only the target has, which `Layout.new` names."""
    takes_partial_embeddings: ClassVar[bool] = False
    """Whether it can learn from rows with a text's embedding beside rows without one."""

    task: Annotated[Task | None, Field(description="Inferred from the labels when left out.")] = None

    @abstractmethod
    def solve(self, problem: Problem) -> Outcome:
        """The method itself. It leaves `self` unchanged, so that folds and other methods can call it."""

    @property
    def needs_shift(self) -> bool:
        """Whether a job should give it `Problem.shift` even where that is dear."""
        return False

    def check_combination(self) -> None:
        if self.task is not None:
            check_task(self.task, self.tasks)

    def check_size(self, size: Size) -> None:
        if size.labelled_target_rows < self.min_target_labels:
            raise InputError(
                f"{self.name} needs at least {self.min_target_labels} labelled target rows and got "
                f"{size.labelled_target_rows}. Label some, or use auto or weighted.",
                code="target_labels_needed",
            )

    def fit(
        self,
        X_source: Any,
        y_source: Any,
        X_target: Any = None,
        y_target: Any = None,
        *,
        X_unlabelled: Any = None,
        source_ids: Any = None,
        sample_weight: Any = None,
        target_weight: Any = None,
        source_groups: Any = None,
        target_groups: Any = None,
    ) -> Self:
        """Fit a model for the target. `X_target` without `y_target` counts as unlabelled.

        `source_ids` and `sample_weight` have one value per source row. Rows of one group stay in one fold.
        """
        self.check_params()
        source = Features.of(X_source, "X_source")
        if y_target is None and X_unlabelled is None:
            X_target, X_unlabelled = None, X_target
        target, unlabelled = (
            Features.of(source.X[:0] if X is None else X, name, beside=source, min_rows=0)
            for name, X in (("X_target", X_target), ("X_unlabelled", X_unlabelled))
        )
        n, m = len(source), len(target)
        labels = as_row_values(y_source, "y_source", n)
        if m:
            labels = np.concatenate([labels, as_row_values(y_target, "y_target", m)])
        classes, y = encode_labels(labels, self.task, self.tasks)
        source_units, target_units = _unit_codes(source_groups, target_groups, n, m)
        source = replace(source, weight=sample_weight, units=source_units)
        target = replace(target, weight=target_weight, units=target_units)
        self.fit_problem(Problem.of(source, target, y, classes.tolist(), unlabelled, source_ids))
        self.classes_ = classes
        remember_names(self, source)
        return self

    def fit_problem(self, problem: Problem) -> Self:
        """`fit`, for rows that are already checked and encoded."""
        self.check_size(problem.size)
        with (
            threads_for(problem.source.X, problem.target.X, problem.unlabelled),
            about_class(problem.rare_class),
        ):
            outcome = self.solve(problem)
        self.classes_ = np.array(problem.classes)
        self.n_features_in_ = problem.layout.width
        self.sparse_input_ = problem.is_sparse
        self.predictor_ = outcome.predictor
        self.raw_weights_ = raw = outcome.weights
        self.weights_ = raw if raw is None or not raw.any() else raw / raw.mean()
        self.weights_kind_ = outcome.weights_kind
        self.row_values_ = outcome.row_values
        self.held_out_, self.source_held_out_ = outcome.held_out, outcome.source_held_out
        self.source_predictor_ = outcome.source_predictor
        self.transfer_, self.valued_rows_ = outcome.transfer, outcome.valued_rows
        self.time_, self.tested_ = outcome.time, outcome.tested
        self.sites_ = outcome.sites
        self.details_ = outcome.details
        if outcome.transfer:
            rows = outcome.valued_rows or ValuedRows(helpful_rows=[], misleading_rows=[])
            self.details_ = {**outcome.details, "transfer": {**outcome.transfer, **rows}}
        self.notices_ = outcome.notices
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        output = self._output(X)
        return self.classes_[output.argmax(axis=1)] if len(self.classes_) else output

    def predict_proba(self, X: Any) -> Floats:
        """One column for each of `classes_`."""
        output = self._output(X)
        if not len(self.classes_):
            raise InputError("A regression model has no probabilities; use predict.")
        return output

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy or, for regression, R squared, as scikit-learn's estimators give."""
        metric = accuracy_score if len(self.classes_) else r2_score
        return float(metric(y, self.predict(X), sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Any:
        """A trainer for both tasks is of neither type until `task` or a fit says which."""
        tags, task = super().__sklearn_tags__(), self.task or (None if self.tasks[1:] else self.tasks[0])
        if hasattr(self, "classes_"):
            task = "classification" if len(self.classes_) else "regression"
        tags.target_tags.required = tags.input_tags.sparse = True
        if task == "classification":
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        elif task == "regression":
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags

    def _output(self, X: Any) -> Floats:
        check_is_fitted(self)
        matrix = matched_matrix(X, "X", known_names(self), self.n_features_in_)
        rows = sparse.csr_array(matrix) if self.sparse_input_ else dense(matrix)
        return self.predictor_.for_serving().predict(rows)


def _unit_codes(source_groups: Any, target_groups: Any, n: int, m: int) -> tuple[Ints | None, Ints | None]:
    """A code for each source row and each target row. A side without groups has one row in each."""
    if source_groups is None and target_groups is None:
        return None, None
    codes = np.arange(n + m)
    sides = [(source_groups, "source_groups", codes[:n]), (target_groups, "target_groups", codes[n:])]
    given = [side for side in sides if side[0] is not None]
    names = np.concatenate([as_row_values(groups, name, len(rows)) for groups, name, rows in given])
    codes[np.concatenate([rows for _, _, rows in given])] = n + m + np.unique(names, return_inverse=True)[1]
    return codes[:n], codes[n:]


def has_text(problem: Problem) -> bool:
    """Whether some columns are terms. Many categories also make a matrix sparse, but it is still a table."""
    return len(problem.layout.of_kind(Kind.TERM)) > 0


def learner_for(problem: Problem, learner: LearnerParam, seed: int) -> Learner:
    """`make_learner`, giving a transductive learner the unlabelled rows and the target's class shares."""
    shares = target_shares(problem.source, problem.target) if problem.n_classes else None
    made = make_learner(learner, seed, unlabelled=problem.unlabelled, shares=shares)
    # To other learners only a column's order matters, or distances, which the squeeze protects.
    return (
        Tails.of(problem.layout, problem.pooled()).given_to(made)
        if made.is_linear and not problem.n_classes
        else made
    )


class LearnerTrainer(Trainer, ABC):
    """A trainer that fits one learner, once."""

    learner: LearnerParam = "linear"

    def check_size(self, size: Size) -> None:
        super().check_size(size)
        check_learner(self.learner, self.rows_fitted(size))

    def rows_fitted(self, size: Size) -> Size:
        return size
