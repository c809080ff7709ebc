"""A classifier for vectors and wide measurements that have moved: a new camera, or a sensor that has aged."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from scipy import optimize

from steelyard.core.arrays import Floats, Ints, Matrix, dense, subsample
from steelyard.core.auto import priors
from steelyard.core.auto.blend import as_columns
from steelyard.core.auto.candidates.candidate import Candidate, Cost, Rows
from steelyard.core.auto.candidates.neighbourhood import FEWEST_NEIGHBOURHOOD_ROWS, agreement
from steelyard.core.auto.candidates.overlay import Overlay, leading_directions, moments, tempered_spread
from steelyard.core.auto.candidates.pooled import to_pool
from steelyard.core.auto.source.spaces import KernelFeatures, Space, centres
from steelyard.core.auto.source.views import has_text
from steelyard.core.features.layout import Kind, Layout
from steelyard.core.kernels import squared_norms, total_variance
from steelyard.core.learners.base import Predictor, class_totals
from steelyard.core.learners.calibration import softmax
from steelyard.core.learners.linear import LinearPredictor
from steelyard.core.sample import Sample
from steelyard.core.threads import side_by_side

RECENTRED = "recentred"
FEWEST_NUMBERS = 32  # in an ordinary table, a column that has moved usually means that the rows are different
MOST_ROWS = 3000  # of each domain; finding neighbours costs the square of this
REGIONS = 60  # of the source, whose shares may change as its classes' do
AS_GOOD = 0.92  # of the blend's skill on source rows, which the kernel model must have there
# The guesses must part fewer of the target's neighbours than the blend does, unless they part few anyway.
CLEANER, CLEAN = 0.9, 0.2
SHARE = 0.7  # with no labels; where the guesses are unsure, the source's blend then decides
ANCHORS, STRETCH, PENALTY = 400, 1.5, 0.1  # of the served model, which need only repeat the guesses


def _numbers(layout: Layout) -> Ints:
    columns = layout.of_kind(Kind.NUMBER, Kind.EMBEDDING)
    return columns[columns < min(layout.dense_width, layout.new.start or layout.width)]


def _suits(rows: Rows) -> bool:
    problem = rows.problem
    has_rows = min(len(problem.source), problem.unlabelled.shape[0]) >= FEWEST_NEIGHBOURHOOD_ROWS
    is_text = has_text(problem.layout) and rows.models.text_suffices
    is_wide = len(_numbers(problem.layout)) >= FEWEST_NUMBERS
    return has_rows and is_wide and not is_text and problem.n_classes > 0 and len(set(problem.source.y)) > 1


class _Move:
    """How the target's unlabelled rows lie beside the source's. It reads no label of the target."""

    def __init__(self, rows: Rows, seed: int) -> None:
        problem, self.models, self.seed, rng = rows.problem, rows.models, seed, np.random.default_rng(seed)
        self.columns, source = _numbers(problem.layout), problem.source.at_most(MOST_ROWS, rng)
        self.rows = subsample(problem.unlabelled, MOST_ROWS, rng)
        self.source, self.target = replace(source, X=self._read(source.X)), self._read(self.rows)

        X, labels = self.source.X, as_columns(source)[:, np.unique(source.y)]
        classes = labels.T @ X / labels.sum(axis=0)[:, None]
        parts = np.concatenate([classes, centres(X, REGIONS, rng)])
        self.offset = _nearest_mixture(self.target.mean(axis=0) - parts)
        """The gap between the domains' means that no other shares of the source's rows would close."""
        chance = squared_norms(X - labels @ classes).mean() * (1 / len(X) + 1 / len(self.target))
        self.is_real = bool(self.offset @ self.offset > chance)

    def _read(self, X: Matrix) -> Floats:
        return dense(X[:, self.columns]).astype(np.float32)

    @cached_property
    def overlays(self) -> list[Overlay]:
        """Neither scaling suits all data, and their average is about as good as the better one."""
        centre = self.target.mean(axis=0) - self.offset
        overlay = partial(Overlay, self.source, centre, self.target, seed=self.seed)
        return side_by_side([partial(overlay, rescales) for rescales in (False, True)])

    @cached_property
    def by_source(self) -> Ints:
        classes: Ints = self.models.blend.predict(self.rows).argmax(axis=1)
        return classes

    @cached_property
    def skill_at_home(self) -> float:
        return _skill(np.sum(side_by_side([each.at_home for each in self.overlays]), axis=0), self.source)

    def can_be_undone(self) -> bool:
        """Distances tell the source's classes apart, and the guesses follow the target's groups of rows."""
        if self.skill_at_home <= AS_GOOD * max(
            _skill(self.models.held_out, self.models.validation.judges), 0
        ):
            return False
        cuts = [
            [
                1 - agreement(each.graph, self._labelled(classes))
                for classes in (own.argmax(axis=1), self.by_source)
            ]
            for each, own in zip(self.overlays, self._unaided, strict=True)
        ]
        guessed, usual = np.mean(cuts, axis=0)
        return bool(guessed < max(CLEANER * usual, CLEAN))

    @cached_property
    def _unaided(self) -> list[Floats]:
        return [each.scores(self.source.take(slice(0))) for each in self.overlays]

    def _labelled(self, classes: Ints) -> Sample:
        return Sample(self.rows, classes, np.ones(len(classes)), self.source.n_classes)

    @cached_property
    def features(self) -> tuple[KernelFeatures, Floats]:
        """Those of the served model, and the target's rows in them."""
        centre, rng = self.target.mean(axis=0), np.random.default_rng(self.seed)
        moved, spread = self.target - centre, tempered_spread(self.target.var(axis=0))
        turn = leading_directions(moved / spread, self.seed) / spread[:, None]
        stretch = STRETCH / (total_variance(moved @ turn) ** 0.5 or 1)
        space = Space(self.columns, None, centre @ turn, np.full(turn.shape[1], stretch), turn=turn)
        anchors = centres(space.place(self.rows), ANCHORS, rng)
        # A small target has too few centres to tell many classes apart.
        spare = centres((self.source.X + self.offset - centre) @ turn * stretch, ANCHORS // 4, rng)
        features = KernelFeatures(space, np.concatenate([anchors, spare])[:ANCHORS])
        return features, features.of(self.rows)

    def fit(self, labelled: Sample) -> Predictor:
        """A model of the target's rows alone, which learns the guesses and any labels."""
        own, (features, X) = replace(labelled, X=self._read(labelled.X)), self.features
        scores = [each.scores(own) for each in self.overlays] if len(own) else self._unaided
        guesses = np.sum(list(map(Overlay.shared, self.overlays, scores)), axis=0).argmax(axis=1)
        gram, sums = moments(replace(self._labelled(guesses), X=X))
        if len(labelled):
            more = moments(replace(labelled, X=features.of(labelled.X)))
            gram, sums = gram + more[0], sums + more[1]
        coef = np.linalg.solve(gram + PENALTY * np.eye(len(gram)), sums)
        slope = _slope_for(X @ coef, self._accuracy(guesses))
        return features.predictor(LinearPredictor(slope * coef, np.zeros(labelled.n_classes)))

    def _accuracy(self, guesses: Ints) -> float:
        """Two models that err apart agree about as often as the square of how often each is right."""
        agreed = _skill(np.eye(self.source.n_classes)[self.by_source], self._labelled(guesses))
        chance = _chance(self._labelled(guesses))
        return float(chance + (1 - chance) * self.skill_at_home * max(agreed, 0) ** 0.5)


def _nearest_mixture(gaps: Floats) -> Floats:
    """The shortest weighted mean of these rows (Lawson and Hanson 1974, chapter 23)."""
    goal = np.r_[np.zeros(gaps.shape[1]), 1]
    weights = optimize.nnls(np.vstack([gaps.T, np.ones(len(gaps))]), goal, maxiter=100 * len(gaps))[0]
    mean: Floats = weights @ gaps / weights.sum()
    return mean


def _chance(sample: Sample) -> float:
    return float(np.square(class_totals(sample) / sample.weight.sum()).sum())


def _skill(scores: Floats, sample: Sample) -> float:
    """Accuracy, on a scale from 0 by chance to 1."""
    accuracy, chance = np.average(scores.argmax(axis=1) == sample.y, weights=sample.weight), _chance(sample)
    return float((accuracy - chance) / (1 - chance or 1))


def _slope_for(scores: Floats, accuracy: float) -> float:
    """The factor under which the first class has that probability on average. Guesses alone would say 1."""
    slopes = np.geomspace(0.5, 12, 25)
    return float(np.interp(accuracy, [softmax(each * scores).max(axis=1).mean() for each in slopes], slopes))


def _move(rows: Rows, seed: int) -> _Move:
    # Folds differ only where their labels trust other sources, and they have other models then.
    return rows.shared(_Move, seed, by=id(rows.models))


def _fit(rows: Rows, seed: int) -> Predictor:
    move, labelled = _move(rows, seed), rows.problem.target
    return move.fit(to_pool(move.source, labelled, rows.label_count, seed)[1] if len(labelled) else labelled)


def _belief(rows: Rows, seed: int) -> float:
    move = _move(rows, seed)
    if not (move.is_real and move.can_be_undone()):
        return 0.0
    return priors.SELF_TRAINED_WITH_EVIDENCE if rows.label_count else SHARE


_candidate = partial(Candidate, RECENTRED, _fit, _belief, Cost.MIDDLING)
CANDIDATES = [
    _candidate(lambda rows: _suits(rows) and rows.label_count > 0, corrections=priors.recalibrations),
    _candidate(lambda rows: _suits(rows) and not rows.label_count, is_judged=False),
]
