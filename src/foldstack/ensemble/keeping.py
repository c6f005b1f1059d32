"""`fold tune`: a search whose best trials become runs, without being trained again."""

import math
from typing import Any

from foldstack.config_writer import declare
from foldstack.ensemble.builder import Builder
from foldstack.ensemble.publishing import store_job
from foldstack.errors import FoldstackError
from foldstack.store.runs import Version
from foldstack.training.job import Job
from foldstack.tuning.search import Search

TRIALS = 50


def tune(builder: Builder, name: str, trials: int | None, seconds: float | None, keep: int) -> list[Version]:
    """The best trial is declared in competition.toml as NAME_tuned; the next are stored as NAME_tuned2 and so on."""
    graph, project = builder.graph, builder.graph.project
    recipe = graph.recipe(name)
    if not recipe.model:
        raise FoldstackError(f"{name} is not a model. To tune a blend's weights, use `stack --method optuna`.")
    names = [f"{name}_tuned{place if place > 1 else ''}" for place in range(1, keep + 1)]
    for taken in names:
        if taken in graph.names and not graph.recipe(taken).tuned:
            raise FoldstackError(f"The best trials would replace your run {taken}. Rename it first.")
    builder.check(name)
    builder.build(graph.input_names(name))
    base = Job.of(project, name, recipe.but(trials=None), graph.inputs(name))
    search = Search(base, builder.trainer, project.store.studies / f"{name}.journal")
    found = search.run(trials or (None if seconds else TRIALS), seconds, keep)

    versions: list[Version] = []
    for kept_name, job in zip(names, found.best):
        kept = job.recipe.but(tuned=True, space={})
        builder.trainer.finish(job)
        version = store_job(graph, job, kept_name, kept, **({} if versions else {"trials": found.history}))
        if None in kept.params.values():
            builder.trainer.progress.note(f"{kept_name} is stored but not declared: TOML cannot say None.")
        elif not versions or kept_name in project.config.runs:
            declare(project.root, runs={kept_name: kept.given()})
        versions.append(builder.adopt(version, kept))
    builder.trainer.progress.note(_outcome(name, found.history, versions[0].manifest.score))
    return versions


def _outcome(name: str, history: list[dict[str, Any]], best: float) -> str:
    dropped = sum(trial["pruned"] for trial in history)
    counts = f"{len(history)} trials, of which {dropped} were dropped after their first folds."
    own = next((trial["score"] for trial in history if not trial["params"]), None)
    if own is None:
        return counts
    if math.isclose(own, best):
        return f"{counts} None beat the parameters of {name}, so {name}_tuned has the same."
    return f"{counts} The best scores {best:.5f}, against {own:.5f} for {name}."
