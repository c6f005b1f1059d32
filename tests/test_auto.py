"""`fold auto`. How well it keeps to the clock is measured in benchmarks/."""

import time
import tomllib
from contextlib import closing
from dataclasses import fields

import numpy as np
import pytest
from conftest import contest, fits, process, stale, table

from foldstack.auto.budget import Budget
from foldstack.auto.plans import Planner
from foldstack.auto.portfolio import Portfolio
from foldstack.auto.traits import Traits
from foldstack.config import RunSpec
from foldstack.ensemble.graph import Graph
from foldstack.features.sets import build_pipelines
from foldstack.models import registry
from foldstack.progress import Progress
from foldstack.project import Project
from foldstack.training.job import Job
from foldstack.training.trainer import Trainer


def test_every_recipe_is_valid():
    portfolio = Portfolio.load()
    for entry in portfolio.recipes.values():
        recipe = RunSpec.model_validate(entry.run | ({"inputs": "any"} if entry.level == 2 else {}))
        for kind in ("regression", "multiclass"):
            assert registry.blueprint(recipe.model, recipe.params, kind, str)
        assert entry.features in portfolio.features
    traits = Traits(*range(len(fields(Traits))))
    for each in [*portfolio.features.values(), *portfolio.opening.values()]:
        assert sum(len(part.steps) for part in build_pipelines(each.steps, str)) == len(each.steps)
        assert np.isfinite(traits.total(each.adds) + traits.total(each.seconds))


@pytest.mark.parametrize(("task", "metric"), [("regression", "rmse"), ("regression", "mae"), ("multiclass", "logloss")])
def test_every_recipe_that_suits_a_table_trains_on_it(tmp_path, task, metric):
    frame = table(task)
    frame = frame.assign(y=np.exp(frame.y / 3 - 5)) if task == "regression" else frame
    competition = contest(tmp_path, task, frame, metric=metric, folds=2)
    project = Project(tmp_path)
    traits = Traits.of(project, project.data.frame())
    portfolio = Portfolio.load().suited(traits, [])
    first_level = {name: entry for name, entry in portfolio.recipes.items() if entry.level == 1}
    for name, entry in first_level.items():
        short = {"n_estimators": 5} if entry.rate else {"rounds": 2} if entry.rounds else {}
        run = entry.run | {"params": entry.run["params"] | short}
        competition.define(name, **run | {"features": portfolio.features[entry.features].steps or None})
    assert {row["name"] for row in competition.run()} >= set(first_level)
    assert ("sparse_root" in first_level) == (task == "regression")


def test_a_costly_run_is_rejected_only_if_its_first_fold_adds_too_little(tmp_path):
    competition = contest(tmp_path, frame=table(rows=3100), folds=2)
    for name, column in (("auto_a", "a"), ("auto_color", "color")):
        competition.define(name, model="ridge", features=[{"use": "select", "columns": column}])
    competition.run("auto_a", "auto_color")
    project = Project(tmp_path)
    budget = Budget(Portfolio.load(), Traits.of(project, project.data.frame()), time.monotonic() + 1000, 1, 2)

    def is_rejected(columns, needed):
        recipe = RunSpec(model="decision_tree", features=[{"use": "select", "columns": columns}])
        with closing(Trainer(project, Progress(quiet=True), 1, None)) as trainer:
            trainer.finish(job := Job.of(project, "auto_new", recipe), folds=1)
        return Planner(Graph(project), budget).rejects(job, needed)

    assert is_rejected(["shop"], needed=500)
    assert not is_rejected(["shop"], needed=1)
    assert not is_rejected(["a", "b"], needed=500)


@pytest.mark.parametrize(("promised", "change"), [(1e-9, 1), (1e9, -1)])
def test_one_nets_first_fold_corrects_the_cost_of_others(regression, promised, change):
    project, portfolio = Project(regression.root), Portfolio.load()
    portfolio.recipes["sparse"] = portfolio.recipes["sparse"].but(seconds=promised)
    budget = Budget(portfolio, Traits.of(project, project.data.frame()), time.monotonic() + 1000, 1, 2)
    before = budget.cost(portfolio.recipes["mlp"])
    with closing(Trainer(project, Progress(quiet=True), 1, None)) as trainer:
        job = Job.of(project, "auto_sparse", RunSpec(model="sparse_mlp", params={"rounds": 5}))
        trainer.finish(job, folds=1)
    Planner(Graph(project), budget).learn(job)
    assert np.sign(budget.cost(portfolio.recipes["mlp"]) - before) == change


def test_no_feature_set_loses_a_category_of_two_values(tmp_path):
    frame, side = table(), np.random.default_rng(1).integers(2, size=400)
    competition = contest(tmp_path, frame=frame.assign(side=np.array(["port", "starboard"])[side], y=100.0 * side))
    for name, features in Portfolio.load().features.items():
        competition.define(name, model="decision_tree", features=features.steps or None)
        competition.run(name)
        assert competition[name].score < 10, name


def test_it_makes_ordinary_runs_and_a_second_call_goes_further(regression):
    first = regression.auto(8)
    declared = tomllib.loads((regression.root / "competition.toml").read_text())["runs"]
    assert set(first.weights) <= set(declared)
    assert (first.score < 1, stale(regression)) == (True, set())
    before = fits(regression)
    regression.run()
    assert fits(regression) == before
    np.testing.assert_allclose(regression.predict("auto", regression.root / "data/test.csv").y, first.test[:, 0], 1e-6)
    regression.auto(5)
    assert before.items() < fits(regression).items()
    assert stale(regression) == set()


@pytest.mark.parametrize(
    ("task", "settings"),
    [("multilabel", {"group": "g"}), ("ordinal", {"time": "g"}), ("multiclass", {"holdout": 0.2})],
)
def test_other_tasks_and_folds(tmp_path, task, settings):
    competition = contest(tmp_path, task, table(task).assign(g=np.arange(400) // 8), **settings)
    result = competition.auto(4)
    assert len(result.submission()) == 100
    assert not list(tmp_path.glob(".foldstack/logs/*"))


def test_it_finds_what_text_holds(tmp_path):
    frame, random = table(), np.random.default_rng(1)
    deck, mood = random.integers(2, size=(2, 400))
    frame["cabin"] = [f"{'AB'[side]}/{row}" for row, side in enumerate(deck)]
    frame["note"] = [f"a {('bad', 'fine')[side]} house, number {row}" for row, side in enumerate(mood)]
    competition = contest(tmp_path, frame=frame.assign(y=frame.y + 10 * deck + 10 * mood))
    result = competition.auto(12)
    assert result.score < 3
    np.testing.assert_allclose(competition.predict("auto", tmp_path / "data/test.csv").y, result.test[:, 0], 1e-5)


def test_too_little_time_still_leaves_a_submission(binary):
    result = process(binary.root, "fold", "auto", "--time", "0.01", "--out", "out.csv")
    assert result.returncode == 0, result.stderr
    assert len((binary.root / "out.csv").read_text().splitlines()) == 101


def test_a_table_too_large_for_the_time_is_sampled():
    traits = Traits(5_000_000, 20, 20, 0, 0, 0, 0, 0, 1, 0, 0, 0)
    portfolio = Portfolio.load().suited(traits, [])
    budget, quick = Budget(portfolio, traits, end=0, cores=1, fits=5), portfolio.recipes["quick"]
    shares = [budget.fitted_sample(quick, seconds) for seconds in (0, 10, 60, 3600)]
    assert 0 < shares[0] < shares[1] < shares[2] < shares[3] == 1
