"""Bringing runs up to date, in the order of their dependencies."""

from dataclasses import dataclass, field
from typing import Any

from foldstack.config import RunSpec
from foldstack.ensemble.graph import Graph
from foldstack.errors import FoldstackError
from foldstack.store.runs import Predictions, Version
from foldstack.training.job import Job, checked_blueprint
from foldstack.training.materials import Materials
from foldstack.training.trainer import Trainer


@dataclass
class Builder:
    graph: Graph
    trainer: Trainer
    errors: dict[str, str] = field(default_factory=dict)
    _new: set[str] = field(default_factory=set)

    def build(self, names: list[str], force: bool = False) -> None:
        """A run that fails does not stop the others; the failures are raised together at the end."""
        graph = self.graph
        forced = set(names) if force else set()
        todo = [
            name
            for name in graph.in_order(names)
            if name in forced or not graph.fresh(name) or graph.recipe(name).inputs
        ]
        for name in todo:
            if name in forced or not graph.fresh(name):
                self.check(name)
        while todo:
            ready = [name for name in todo if not set(graph.input_names(name)) & set(todo)]
            self._build_together([name for name in ready if name in forced or not graph.fresh(name)], forced)
            todo = [name for name in todo if name not in ready]
        if self.errors:
            raise FoldstackError("\n".join(self.errors.values()))

    def try_first_folds(self, names: list[str], count: int) -> list[dict[str, Any]]:
        """Nothing is published, but the fits are stored, and so is the recipe: a full run goes on from them."""
        graph, scorer = self.graph, self.graph.project.scorer
        for name in names:
            if not graph.recipe(name).model or graph.recipe(name).trials:
                raise FoldstackError(
                    f"Only a model without `trials` can be tried on the first folds, and {name} is none."
                )
            self.check(name)
        self.build([item for name in names for item in graph.input_names(name)])
        for name in names:
            self.trainer.request(Job.of(graph.project, name, graph.recipe(name), graph.inputs(name)), count)
        rows = []
        for job in list(self.trainer.ended()):
            if job.error:
                raise FoldstackError(job.error)
            graph.runs.remember(job.name, job.recipe.given())
            oof, folds = job.oof(job.folds[:count]), f"{len(job.folds[:count])} of {len(job.folds)}"
            rows.append(
                {
                    "name": job.name,
                    "folds": folds,
                    "score": scorer.score(oof, scorer.scored_rows(oof)),
                    "seconds": job.seconds,
                }
            )
        return rows

    def check(self, name: str) -> None:
        """Mistakes in a recipe are reported before anything trains."""
        project, recipe = self.graph.project, self.graph.recipe(name)
        try:
            if recipe.model:
                checked_blueprint(project, recipe)
                Materials(project, recipe, {})
            elif recipe.blend:
                from foldstack.ensemble.blending import blender_of

                blender_of(project, recipe)
        except FoldstackError as error:
            raise FoldstackError(f"In the run {name}: {error}") from None

    def _build_together(self, names: list[str], forced: set[str]) -> None:
        """The tasks of all these runs share one queue. Blends and searches then follow one by one."""
        graph, later = self.graph, []
        for name in names:
            recipe = graph.recipe(name)
            try:
                if failed := [item for item in graph.input_names(name) if item in self.errors]:
                    raise FoldstackError(f"Its input {failed[0]} failed.")
                inputs = graph.inputs(name)
                earlier = graph.runs.newest(name, graph.key(recipe, inputs))
                if earlier and earlier.is_whole and name not in forced:
                    self.adopt(earlier, recipe)
                elif recipe.model and not recipe.trials:
                    if name not in graph.runs.names():  # so that a bare `fold run` resumes it after an interruption
                        graph.runs.remember(name, recipe.given())
                        self._new.add(name)
                    self.trainer.request(Job.of(graph.project, name, recipe, inputs), force=name in forced)
                else:
                    later.append((name, recipe, inputs))
            except FoldstackError as error:
                self._failed(name, f"{name} failed. {error}")
        for job in self.trainer.ended():
            self.publish(job)
        for name, recipe, inputs in later:
            try:
                self.adopt(self._build_one(name, recipe, inputs, name in forced), recipe)
            except FoldstackError as error:
                self._failed(name, str(error) if str(error).startswith(f"{name} failed") else f"{name} failed. {error}")

    def publish(self, job: Job) -> Version | None:
        from foldstack.ensemble.publishing import store_job

        try:
            if job.error is None:
                return self.adopt(store_job(self.graph, job, job.name, job.recipe), job.recipe)
            self._failed(job.name, job.error)
        except FoldstackError as error:
            self._failed(job.name, f"{job.name} failed. {error}")
        return None

    def _build_one(self, name: str, recipe: RunSpec, inputs: dict[str, Version], force: bool) -> Version:
        from foldstack.ensemble.blending import build_blend
        from foldstack.ensemble.publishing import store_job

        if recipe.blend:
            return build_blend(self.graph, self.trainer, name, recipe, inputs)
        if recipe.imported:
            return self._rescore(name, recipe)
        from foldstack.tuning.search import Search

        found = Search(Job.of(self.graph.project, name, recipe, inputs), self.trainer).run(recipe.trials)
        self.trainer.finish(found.best[0], force=force)
        return store_job(self.graph, found.best[0], name, recipe, trials=found.history)

    def _rescore(self, name: str, recipe: RunSpec) -> Version:
        """An import cannot be made again, but under a new metric or new weights it can be scored again."""
        from foldstack.ensemble.imports import store_import

        old = self.graph.runs.find(name)
        if old.manifest.basis != self.graph.project.basis:
            raise FoldstackError(
                "It was imported for other folds, labels or test rows. Import it again, or remove it with `fold clean`."
            )
        return store_import(
            self.graph, name, Predictions(old.oof(), old.test()), "unverified" not in old.manifest.flags
        )

    def adopt(self, version: Version, recipe: RunSpec) -> Version:
        manifest = version.manifest
        self.graph.runs.make_current(version, recipe.given())
        self.graph.published(version)
        self.trainer.progress.note(
            f"{manifest.name}: {manifest.metric} {manifest.score:.5f} ({manifest.seconds:.1f} s)"
        )
        return version

    def _failed(self, name: str, message: str) -> None:
        self.errors[name] = message
        if name in self._new:
            self.graph.runs.forget_if_empty(name)
