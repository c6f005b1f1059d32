"""What to train next: first the portfolio, then more of whatever the stack leans on, then a second level."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldstack.auto.budget import Budget
from foldstack.auto.portfolio import Entry
from foldstack.config import RunSpec
from foldstack.ensemble.blenders.greedy import Greedy
from foldstack.ensemble.blending import fitter_of
from foldstack.ensemble.graph import Graph
from foldstack.store.files import digest
from foldstack.store.runs import Version
from foldstack.training.job import Job

PREFIX = "auto_"
_REFIT_ROWS = 20_000  # below it, a fifth more rows is worth one more fit
_LARGEST_SHARE = 0.35  # of the time that is left, for any one run
_META_INPUTS = 8
_MOST_SEEDS = 8
_SEED_GAIN = {"mlp": 0.6, "lightgbm": 0.15, "catboost": 0.15, "xgboost": 0.1, "feature_machine": 0.4}


@dataclass(frozen=True)
class Plan:
    name: str
    recipe: RunSpec
    allowed: float  # core-seconds


class Planner:
    def __init__(self, graph: Graph, budget: Budget) -> None:
        self.graph, self.budget, self.portfolio = graph, budget, budget.portfolio
        self.entries = {
            PREFIX + name: entry for name, entry in self.portfolio.recipes.items() if entry.suits(budget.traits)
        }
        self.tried: set[str] = set()

    def finished(self, level: int = 1) -> dict[str, Version]:
        versions = (self.graph.fresh(name) for name in self.graph.names if name.startswith(PREFIX))
        return {version.manifest.name: version for version in versions if version and version.manifest.level == level}

    def plan(self, name: str, allowed: float, **options: Any) -> Plan:
        """A run that is declared already keeps its recipe, which the user may have edited."""
        entry = self.entries[name]
        if name in self.graph.names:
            return Plan(name, self.graph.recipe(name).but(**options), allowed)
        run: dict[str, Any] = entry.run | options | ({"refit": True} if self.budget.traits.rows < _REFIT_ROWS else {})
        if entry.rounds:
            run["params"] = run.get("params", {}) | {"rounds": self.budget.most_rounds(entry, allowed)}
        if "features" in run:
            run["features"] = self.portfolio.features[run["features"]].steps
        if entry.rate:
            rate, rounds = self.budget.fitted_rate(entry, allowed, entry.rate)
            run["params"] = run.get("params", {}) | {"learning_rate": rate, "n_estimators": rounds}
        return Plan(name, RunSpec.model_validate(run), allowed)

    def portfolio_plans(self) -> Iterator[Plan]:
        """Each entry may use the share of the time left that its gain has among those that still fit."""
        budget = self.budget
        todo = {
            name: entry
            for name, entry in self.entries.items()
            if entry.level == 1 and name not in self.tried and not self.graph.fresh(name)
        }
        while todo := {
            name: entry for name, entry in todo.items() if self._least(entry) <= _LARGEST_SHARE * budget.core_seconds()
        }:
            left = budget.core_seconds()
            weights = self.weights()
            gain = {name: entry.gain * self._kinship(entry, weights) for name, entry in todo.items()}
            order = sorted(todo, key=lambda name: -gain[name] / (self._least(todo[name]) + 0.1 * left))
            fitting = np.cumsum([self._least(todo[name]) for name in order]) <= 0.7 * left
            gains = sum(gain[name] for name, fits in zip(order, fitting) if fits)
            entry = todo.pop(order[0])
            yield self.plan(
                order[0],
                max(self._least(entry), left * min(_LARGEST_SHARE, 1.1 * gain[order[0]] / max(gains, gain[order[0]]))),
            )

    def _kinship(self, entry: Entry, weights: dict[str, float]) -> float:
        """An entry promises more if the stack leans on its kin, and less if it has no use for them."""
        kin = [
            weight for name, weight in weights.items() if name in self.entries and self.entries[name].kin == entry.kin
        ]
        return 0.3 + 3 * sum(kin) if entry.kin and kin else 1

    def _least(self, entry: Entry) -> float:
        """Its cost at the highest learning rate that is worth having."""
        return self.budget.cost(entry, entry.rate and (0.14 if self.budget.traits.rows < 50_000 else 0.3))

    def weights(self) -> dict[str, float]:
        runs = self.finished()
        if len(runs) < 2:
            return dict.fromkeys(runs, 1.0)
        pool = fitter_of(self.graph.project, runs).pool
        return dict(zip(runs, Greedy(steps=15).fit(pool.sample()).weights))

    def deeper_plans(self, spared: float) -> Iterator[Plan]:
        """Lower rates, more seeds and variants, by expected gain per second, until `spared` core-seconds are left."""
        while (left := self.budget.core_seconds() - spared) > 0.3 and (runs := self.finished()):
            options = [
                (gain * (weight + 0.003) / (cost + 0.1 * left), kind, name, cost)
                for name, weight in self.weights().items()
                for kind, gain, cost in self._ways_deeper(name, runs[name])
                if cost < 0.9 * left
            ]
            if not options:
                return
            _, kind, name, cost = max(options)
            yield self._deeper(kind, name, runs[name], min(left, 1.3 * cost))

    def _ways_deeper(self, name: str, version: Version) -> Iterator[tuple[str, float, float]]:
        recipe, seconds = self.graph.recipe(name), version.manifest.seconds + 0.15
        one_seed, rate = seconds / len(recipe.seeds), recipe.params.get("learning_rate", 0)
        if "n_estimators" in recipe.params and rate >= 0.025 and not self._is_known(f"{name}_slow"):
            yield "slow", 8 * rate, 2.5 * one_seed
        if (
            recipe.model in _SEED_GAIN
            and len(recipe.seeds) < _MOST_SEEDS
            and f"{name} seeds {len(recipe.seeds)}" not in self.tried
        ):
            yield "seeds", _SEED_GAIN[recipe.model] / len(recipe.seeds) ** 1.5, one_seed
        if recipe.model != "constant":
            yield "variant", 0.1 / (1 + self._variants(name)) ** 2, 1.3 * one_seed

    def _is_known(self, name: str) -> bool:
        return name in self.tried or name in self.graph.names

    def _family(self, name: str) -> str:
        return max((base for base in self.entries if f"{name}_".startswith(f"{base}_")), key=len, default=name)

    def _variants(self, name: str) -> int:
        return next(count for count in range(10**6) if not self._is_known(f"{self._family(name)}_v{count + 1}"))

    def _deeper(self, kind: str, name: str, version: Version, allowed: float) -> Plan:
        recipe = self.graph.recipe(name)
        if kind == "seeds":
            self.tried.add(f"{name} seeds {len(recipe.seeds)}")
            return Plan(name, recipe.but(seeds=[*recipe.seeds, max(recipe.seeds) + 1]), allowed)
        if kind == "slow":
            rate, rounds = recipe.params["learning_rate"], recipe.params["n_estimators"]
            params = recipe.params | {"learning_rate": round(rate / 2.5, 4), "n_estimators": int(rounds * 3)}
            return Plan(f"{name}_slow", recipe.but(params=params, seeds=[0]), allowed)
        number = self._variants(name) + 1
        params = recipe.params | _nearby(Job.of(self.graph.project, name, recipe), number)
        return Plan(f"{self._family(name)}_v{number}", recipe.but(params=params, seeds=[number], tuned=True), allowed)

    def second_level_cost(self) -> float:
        """What to spare for it; nothing if it would take too much from the first level."""
        cost = sum(self.budget.cost(entry) for entry in self.entries.values() if entry.level == 2)
        cost *= 1 + _META_INPUTS * self.budget.traits.outputs / (self.budget.traits.columns + 15)
        return cost if cost < 0.4 * self.budget.core_seconds() and not self.graph.project.folds.forward else 0

    def second_level_plans(self) -> Iterator[Plan]:
        weights = self.weights()
        inputs = sorted(
            sorted((name for name in weights if weights[name]), key=lambda name: -weights[name])[:_META_INPUTS]
        )
        for name in [name for name, entry in self.entries.items() if entry.level == 2]:
            yield self.plan(name, 0.7 * self.budget.core_seconds(), inputs=inputs)


def _nearby(job: Job, number: int) -> dict[str, Any]:
    """Parameters halfway between a run's own and a random draw from its model's space."""
    import optuna

    from foldstack.tuning.quiet import quiet_optuna
    from foldstack.tuning.space import contains, space_of

    with quiet_optuna():
        trial = optuna.create_study(sampler=optuna.samplers.RandomSampler(int(digest(job.name, number)[:7], 16))).ask()
        drawn = space_of(job)(trial)
    params = {}
    for name, span in trial.distributions.items():
        own = job.params.get(name)
        if isinstance(span, optuna.distributions.CategoricalDistribution):
            continue
        value = drawn[name]
        if contains(span, own):
            value = math.sqrt(own * value) if getattr(span, "log", False) else (own + value) / 2
        params[name] = round(value) if isinstance(drawn[name], int) else float(f"{value:.3g}")
    return params
