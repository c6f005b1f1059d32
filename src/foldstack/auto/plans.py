"""Which of the portfolio's recipes to train next, and with how much of the time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from foldstack.arrays import Array
from foldstack.auto.budget import Budget
from foldstack.auto.portfolio import Entry
from foldstack.config import RunSpec
from foldstack.ensemble.blenders.greedy import Greedy
from foldstack.ensemble.blenders.loss import Loss
from foldstack.ensemble.blending import fitter_of
from foldstack.ensemble.crossfit import CrossFitter
from foldstack.ensemble.graph import Graph
from foldstack.ensemble.pool import Pool, Sample
from foldstack.store.runs import Version
from foldstack.training.job import Job
from foldstack.training.rows import predicted_rows

PREFIX = "auto_"
_REFIT_ROWS = 20_000  # below it, a fifth more rows is worth one more fit
_USUAL_SHARE = 0.35  # of the time that is left; a run gets more only if it cannot do with less
_LARGEST_SHARE = 0.6  # of the whole time
_SECOND_LEVEL_SHARE = 0.15
_META_INPUTS = 10
_TELLING_ROWS = 1400  # in one fold; with fewer, it cannot show that a run is of no use
_COSTLY_SHARE = 0.04  # of the time that is left
_WORTH_OF_THE_REST = 0.004  # the share of the error that other runs may be expected to remove in all of that time


@dataclass(frozen=True)
class Plan:
    name: str
    recipe: RunSpec
    allowed: float  # core-seconds


def _quick_weights(sample: Sample) -> list[float]:
    return Greedy(steps=15).fit(sample).weights


def _blended_error(pool: Pool) -> float:
    sample = pool.sample()
    loss = Loss(sample)(sample.combine(np.array(_quick_weights(sample)), pool.metric.scale))
    return loss if loss >= 0 else 1 + loss  # a score that should rise comes negated, and its best is 1


class Planner:
    def __init__(self, graph: Graph, budget: Budget) -> None:
        self.graph, self.budget = graph, budget
        self.entries = {PREFIX + name: entry for name, entry in budget.portfolio.recipes.items()}
        self.tried: set[str] = set()
        self.rejected: set[str] = set()
        self._most = _LARGEST_SHARE * budget.core_seconds()

    def finished(self, level: int = 1) -> dict[str, Version]:
        versions = (self.graph.fresh(name) for name in self.graph.names if name.startswith(PREFIX))
        return {version.manifest.name: version for version in versions if version and version.manifest.level == level}

    def weights(self, runs: dict[str, Version] | None = None) -> dict[str, float]:
        runs = runs or self.finished()
        if len(runs) < 2:
            return dict.fromkeys(runs, 1.0)
        pool = fitter_of(self.graph.project, runs).pool
        return dict(zip(runs, _quick_weights(pool.sample())))

    def rejects(self, job: Job, needed: float) -> bool:
        """Whether a run whose other folds need much time gains too little for it on its first fold."""
        project, runs = self.graph.project, self.finished()
        share = needed / max(self.budget.core_seconds(), needed)
        if job.name in runs or job.recipe.inputs or len(runs) < 2 or share < _COSTLY_SHARE:
            return False
        rows = predicted_rows(project, runs) & (project.folds.assignment == job.folds[0])
        if rows.sum() < _TELLING_ROWS:
            return False
        oofs: list[Callable[[], Array]] = [version.oof for version in runs.values()]
        oofs.append(partial(job.oof, job.folds[:1]))
        pool = CrossFitter(project.scorer, lambda run: oofs[run](), len(oofs), rows).pool
        before, after = _blended_error(pool.subset(range(len(runs)))), _blended_error(pool)
        if before - after <= _WORTH_OF_THE_REST * share * abs(before):
            self.rejected.add(job.name)
        return job.name in self.rejected

    def learn(self, job: Job) -> None:
        """From a net's folds, unless their seconds include making its features."""
        entry = self.entries.get(job.name)
        if entry and entry.level == 1 and entry.rounds and job.params.get("rounds") and not self._features_cost(entry):
            self.budget.learn_from_net(entry, job)

    def plan(self, name: str, allowed: float, **options: Any) -> Plan:
        """A run that is declared already keeps its recipe, which the user may have edited."""
        entry, budget = self.entries[name], self.budget
        features = self._features_cost(entry)
        if name in self.graph.names:
            return Plan(name, self.graph.recipe(name).but(**options), allowed)
        params = dict(entry.run["params"])
        if entry.rounds:
            params["rounds"] = budget.most_rounds(entry, allowed - features)
        if entry.rate:
            params["learning_rate"], params["n_estimators"] = budget.fitted_rate(entry, allowed - features)
            options["sample"] = budget.fitted_sample(entry, allowed - features)
        run = (
            entry.run
            | options
            | {"params": params, "features": budget.portfolio.features[entry.features].steps or None}
        )
        if entry.level == 1 and budget.traits.rows < _REFIT_ROWS:
            run["refit"] = True
        return Plan(name, RunSpec.model_validate(run), allowed)

    def _features_cost(self, entry: Entry) -> float:
        """The first run with a feature set pays for it; the others find it in the cache."""
        paid = any(other.features == entry.features and self.graph.fresh(name) for name, other in self.entries.items())
        return 0 if paid else self.budget.features_cost(entry)

    def _least(self, entry: Entry) -> float:
        return self.budget.least_cost(entry) + self._features_cost(entry)

    def probe_plan(self) -> Plan:
        """The first entry. Where even that needs much of the time, it is the main model, and gets most of it."""
        name, entry = next(iter(self.entries.items()))
        left = self.budget.core_seconds()
        if (needed := self._least(entry)) > 0.4 * left:
            return self.plan(name, min(needed, _LARGEST_SHARE * left))
        return self.plan(name, max(0.12 * left, self.budget.shortest_cost(entry)))

    def portfolio_plans(self, spared: float) -> Iterator[Plan]:
        """Each entry may use the share of the time left that its gain has among those that still fit."""
        while True:
            left = self.budget.core_seconds() - spared
            least = {
                name: cost
                for name, entry in self.entries.items()
                if entry.level == 1 and name not in self.tried and not self.graph.fresh(name)
                if (cost := self._least(entry)) <= min(0.95 * left, self._most)
            }
            if not least:
                return
            weights = dict.fromkeys(self.rejected, 0.0) | self.weights()
            gain = {name: self.entries[name].gain * self._kinship(self.entries[name], weights) for name in least}
            best, *others = sorted(least, key=lambda name: -gain[name] / (least[name] + 0.05 * left))
            fitting = least[best] + np.cumsum([least[name] for name in others]) <= 0.8 * left
            rivals = [name for name, fits in zip(others, fitting) if fits]
            surplus = max(0, left - sum(least[name] for name in (best, *rivals)))
            share = gain[best] / sum(gain[name] for name in (best, *rivals))
            yield self.plan(best, max(least[best], min(_USUAL_SHARE * left, least[best] + share * surplus)))

    def _kinship(self, entry: Entry, weights: dict[str, float]) -> float:
        """An entry promises more if the stack leans on its kin, and less if it has no use for them."""
        kin = [
            weight for name, weight in weights.items() if name in self.entries and self.entries[name].kin == entry.kin
        ]
        return 0.3 + 3 * sum(kin) if entry.kin and kin else 1

    def second_level(self) -> dict[str, float]:
        """The meta models that a small share of the time affords, with their costs."""
        budget, chosen = self.budget, dict[str, float]()
        wider = 1 + _META_INPUTS * budget.traits.outputs / (budget.traits.columns + 15)
        for name, entry in self.entries.items():
            if entry.level == 2 and not self.graph.project.folds.forward:  # there it would lose a fold
                cost = wider * budget.cost(entry)
                if cost + sum(chosen.values()) <= _SECOND_LEVEL_SHARE * budget.core_seconds():
                    chosen[name] = cost
        return chosen

    def useful_second_level(self) -> list[str]:
        """Those that help with a positive weight. A negative one would feed on the optimism of their OOF values."""
        metas = self.finished(level=2)
        weights = self.weights(self.finished() | metas) if metas else {}
        return [name for name in metas if weights[name]]

    def second_level_plans(self, costs: dict[str, float]) -> Iterator[Plan]:
        weights = self.weights()
        inputs = sorted(sorted(weights, key=lambda name: -weights[name])[:_META_INPUTS])
        for name, cost in costs.items() if len(inputs) > 1 else ():
            yield self.plan(name, min(2 * cost + 0.5, self.budget.core_seconds()), inputs=inputs)
