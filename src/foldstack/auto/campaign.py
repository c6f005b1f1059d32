"""`fold auto`: trains what the planner proposes, watches the clock, and stacks the result."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any

from threadpoolctl import threadpool_limits

from foldstack.auto.budget import Budget
from foldstack.auto.deepening import Deepener
from foldstack.auto.plans import PREFIX, Plan, Planner
from foldstack.auto.portfolio import Portfolio
from foldstack.auto.traits import Traits
from foldstack.config import RunSpec
from foldstack.config_writer import declare
from foldstack.ensemble.builder import Builder
from foldstack.ensemble.stacking import resolve_inputs
from foldstack.errors import FoldstackError, listing
from foldstack.store.frames import read_frame
from foldstack.store.runs import Version
from foldstack.training.job import Job
from foldstack.training.materials import Materials

NAME = "auto"
_STACK = {"methods": ["hedged", "greedy", "linear"], "meta": False}  # a portfolio's plain mean trails its best run
_OVERRUN = 2  # how far past its allowance a run may be heading, after its first fold, and still go on
_OPENING_SHARE = 0.15
_PROBES = 3
_START_UP = 2.0  # seconds that a worker may spend on imports


@dataclass
class _Attempt:
    plan: Plan
    deadline: float
    whole: bool = False


class Campaign:
    def __init__(self, builder: Builder, seconds: float, started: float | None) -> None:
        self.end = (started or time.monotonic()) + seconds
        self.builder, self.graph, self.trainer = builder, builder.graph, builder.trainer
        self.project = project = builder.graph.project
        self.graph.define(NAME, RunSpec.model_validate({"blend": "auto", "inputs": f"{PREFIX}*"}))
        fits = project.folds.count * (1.4 if project.folds.forward else 1.1)
        self.budget = Budget(*self._portfolio(seconds), self.end, self.trainer.scheduler.executor.cores, fits)
        self.planner = Planner(self.graph, self.budget)
        self.made: dict[str, RunSpec] = {}
        self._spare_time_for_the_stack()

    def _portfolio(self, seconds: float) -> tuple[Portfolio, Traits]:
        """The opening steps make columns, so the traits are taken again after them."""
        project, portfolio = self.project, Portfolio.load()
        traits = Traits.of(project, project.data.frame())
        if opening := portfolio.opening_steps(traits, _OPENING_SHARE * seconds):
            materials = Materials(project, RunSpec.model_validate({"model": "constant", "features": opening}), {})
            try:
                traits = Traits.of(project, read_frame(project.store.cache / materials.table_file))
            except FoldstackError as error:
                self.trainer.progress.note(f"Text stays as it is: {error}")
                opening = []
        return portfolio.suited(traits, opening), traits

    def run(self) -> Version:
        planner, deepener = self.planner, Deepener(self.planner)
        try:
            with threadpool_limits(1):
                self._probe()
                second_level = planner.second_level()
                spared = sum(second_level.values())
                self._train(chain(planner.portfolio_plans(spared), deepener.plans(spared)))
                self._train(planner.second_level_plans(second_level))
                self._train(chain(planner.portfolio_plans(0), deepener.plans(0)))
                return self._stack()
        finally:
            self._declare()

    def _spare_time_for_the_stack(self) -> None:
        summary, outputs = self.project.summary, self.budget.traits.outputs
        runs = len(self.graph.names) + 2
        writing = 0.4 + 2e-6 * summary.test_rows * (1 + outputs)
        blending = 0.004 * runs + 1e-6 * summary.train_rows * outputs * min(1.5 * runs - 3, 5 + 0.35 * runs)
        self.budget.end = self.end - writing - blending

    def _probe(self) -> None:
        """A quick booster, which shows how fast the machine is and how many rounds the table bears.

        If it is too slow, a smaller one follows: without it the submission might be a constant.
        """
        for _ in range(_PROBES):
            jobs = self._train([self.planner.probe_plan()])
            if not jobs or jobs[0].error or not jobs[0].params.get("n_estimators"):
                return
            self.budget.learn(self.planner.entries[jobs[0].name], jobs[0])
            if self.graph.fresh(jobs[0].name):
                return

    def _train(self, plans: Iterable[Plan]) -> list[Job]:
        """Returns the jobs that it started. One whose first fold shows that it would eat the budget is dropped."""
        plans, trainer, budget, started = iter(plans), self.trainer, self.budget, list[Job]()
        width, active = 1 + budget.cores // 2, dict[Job, _Attempt]()
        trainer.scheduler.expects_more = True
        while True:
            while len(active) < width and budget.left() > 0 and (plan := next(plans, None)):
                started += self._start(plan, active)
            if not active:
                trainer.scheduler.expects_more = False
                return started
            job = next(trainer.ended(min(budget.end, *(attempt.deadline for attempt in active.values()))), None)
            if job is None:
                for late in [
                    job for job, attempt in active.items() if min(attempt.deadline, budget.end) <= time.monotonic()
                ]:
                    self._drop(late, active, "it ran out of time")
            elif job.error:
                self._drop(job, active, job.error)
            else:
                self._advance(job, active)

    def _advance(self, job: Job, active: dict[Job, _Attempt]) -> None:
        attempt = active[job]
        self.planner.learn(job)
        if attempt.whole:
            del active[job]
            self._publish(job)
        elif (needed := self._still_needed(job)) > min(
            self.budget.core_seconds(), _OVERRUN * attempt.plan.allowed + 0.5
        ):
            self._drop(job, active, "it would take too long")
        elif self.planner.rejects(job, needed):
            self._drop(job, active, "it adds too little on its first fold")
        else:
            active[job] = _Attempt(attempt.plan, self.end, whole=True)
            self.trainer.request(job)

    def _start(self, plan: Plan, active: dict[Job, _Attempt]) -> list[Job]:
        self.planner.tried.add(plan.name)
        try:
            job = Job.of(
                self.project, plan.name, plan.recipe, {name: self.graph.usable(name) for name in plan.recipe.inputs}
            )
        except FoldstackError as error:
            self.trainer.progress.note(f"{plan.name} is skipped: {error}")
            return []
        queued = sum(attempt.plan.allowed for attempt in active.values()) / self.budget.cores
        self.trainer.request(job, folds=1)
        active[job] = _Attempt(
            plan, time.monotonic() + queued + _START_UP + 1.5 * _OVERRUN * plan.allowed / self.budget.fits
        )
        return [job]

    def _still_needed(self, job: Job) -> float:
        newest = job.parts[job.recipe.seeds[-1], job.folds[0]].facts["seconds"]
        return float(newest * (len(job.folds) - 1 + bool(job.refit_slots)) * (2 if self.project.folds.forward else 1))

    def _drop(self, job: Job, active: dict[Job, _Attempt], reason: str) -> None:
        del active[job]
        self.trainer.cancel(job)
        self.trainer.progress.note(f"{job.name} is dropped: {reason}")

    def _publish(self, job: Job) -> None:
        self.graph.define(job.name, job.recipe, over_declared=True)
        if self.builder.publish(job):
            self.made[job.name] = job.recipe
        self.builder.errors.clear()
        self._spare_time_for_the_stack()

    def _stack(self) -> Version:
        graph = self.graph
        if not any(graph.fresh(name) for name in graph.names if name != NAME):  # too little time for any model
            graph.define(f"{PREFIX}constant", RunSpec.model_validate({"model": "constant"}))
            self.builder.build([f"{PREFIX}constant"])
        metas = self.planner.useful_second_level()
        if useless := [name for name in self.planner.finished(level=2) if name not in metas]:
            self.trainer.progress.note(f"Skipped as no help: {listing(useless)}.")
        inputs = resolve_inputs(graph, [], [NAME], self.trainer.progress) + metas
        graph.define(NAME, RunSpec.model_validate({"blend": "auto", "inputs": inputs, "params": _STACK}))
        self.builder.build([NAME])
        return graph.usable(NAME)

    def _declare(self) -> None:
        """Into competition.toml, with each feature set under a name unless the user has changed that set."""
        sets = {
            PREFIX + name: features.steps for name, features in self.budget.portfolio.features.items() if features.steps
        }
        declared, runs = self.project.config.features, dict[str, dict[str, Any]]()
        usable = {name: steps for name, steps in sets.items() if name not in declared or declared[name].steps == steps}
        for name, recipe in self.made.items():
            named = next((set_name for set_name, steps in usable.items() if steps == recipe.features), None)
            runs[name] = recipe.given() | ({"features": named} if named else {})
        used = [run.get("features") for run in runs.values()]
        if runs:
            declare(
                self.project.root,
                features={n: {"steps": s} for n, s in usable.items() if n in used and n not in declared},
                runs=runs,
            )
