"""TaskTrAdaBoost, from Yao and Doretto (2010), "Boosting for transfer learning with multiple sources"."""

from typing import Annotated

import numpy as np
from pydantic import Field

from steelyard.core import progress
from steelyard.core.arrays import Floats
from steelyard.core.errors import InputError
from steelyard.core.learners.base import Fit, Predictor
from steelyard.core.learners.blend import Panel
from steelyard.core.sample import Sample
from steelyard.core.transfer.base import Outcome, Problem
from steelyard.core.transfer.boosting.adaboost import AdaBoostRule
from steelyard.core.transfer.boosting.base import Booster, boost_seen_classes
from steelyard.core.transfer.boosting.ensembles import elect
from steelyard.core.transfer.boosting.loop import boost, curve, mistakes
from steelyard.core.transfer.boosting.published import Options, PublishedRule


class TaskTrAdaBoost(Booster, name="task_tradaboost"):
    """Boosts each source alone, then boosts on the target by picking among those models."""

    tasks = ("classification",)
    min_target_labels = 1

    gamma: Annotated[
        float, Field(ge=0, description="A source's model may be picked if half its vote there exceeds this.")
    ] = 0.0

    def solve(self, problem: Problem) -> Outcome:
        self.check_sources(problem)
        return boost_seen_classes(problem, self.base_learner(problem), self._solve)

    def _solve(self, problem: Problem) -> Outcome:
        origins, models = self._source_models(problem)
        picker = Picker(models, problem.target)
        rule = PublishedRule(problem.target, 0, self.rounds, Options(all_rounds_vote=True))
        with progress.span(1, 1):
            rounds = boost(rule, picker.pick, min(self.rounds, len(models)))
        votes = rule.votes(rounds)
        votes /= votes.sum()
        predictor = elect([r.predictor for r in rounds], votes * np.array(picker.signs), problem.n_classes)
        masses = np.bincount(np.take(origins, picker.picked), votes, len(problem.source_names)).tolist()
        table = [
            {"source": name, "vote": mass} for name, mass in zip(problem.source_names, masses, strict=True)
        ]
        return Outcome(predictor, details={"rounds": curve(rounds), "sources": table})

    def _source_models(self, problem: Problem) -> tuple[list[int], list[Predictor]]:
        learner = self.base_learner(problem)
        origins, models, count = [], [], len(problem.source_names)
        for source in np.unique(problem.source_ids[problem.source.weight > 0]).tolist():
            sample = problem.source.take(problem.source_ids == source)
            with progress.span(source / count, (source + 1) / count):
                rounds = boost(AdaBoostRule(sample), learner.prepare(sample).fit, self.rounds)
            kept = [round_.predictor for round_ in rounds if round_.vote / 2 > self.gamma]
            models += kept
            origins += [source] * len(kept)
        if not models:
            raise InputError(
                f"No source model has half a vote above gamma = {self.gamma}. Lower it, or change learner.",
                code="no_source_models",
            )
        return origins, models


class Picker:
    """Stands in for a learner: it gives the unused model of least weighted error on the target."""

    def __init__(self, models: list[Predictor], target: Sample) -> None:
        self.models, self.binary = models, target.n_classes == 2
        self.scores = Panel(models).scores(target.X).swapaxes(0, 1)
        self.wrong = np.array([mistakes(scores, target.y) for scores in self.scores])
        self.picked: list[int] = []
        self.signs: list[int] = []
        """-1 where a model of two classes is more often wrong than right, and so is turned around."""

    def pick(self, costs: Floats) -> Fit:
        errors = self.wrong @ costs / costs.sum()
        turned = (errors > 0.5) & self.binary
        errors = np.where(turned, 1 - errors, errors)
        errors[self.picked] = np.inf
        best = int(errors.argmin())
        self.picked.append(best)
        self.signs.append(-1 if turned[best] else 1)
        chosen = self.scores[best].argmax(axis=1) ^ turned[best]
        return Fit(self.models[best], np.eye(self.scores.shape[2])[chosen])
