"""Blending methods against independent answers."""

import json

import numpy as np
import pandas as pd
import pytest
from conftest import fold, folds_of
from scipy import optimize, special, stats
from sklearn import linear_model, metrics

from foldstack import Competition, FoldstackError, blend_files
from foldstack.data.target import Target
from foldstack.ensemble.blenders import make_blender
from foldstack.ensemble.pool import Pool
from foldstack.metrics.metric import get_metric


def simulated(task, rows, runs, seed=0):
    """Labels, and runs of differing skill as (runs, rows, outputs)."""
    random = np.random.default_rng(seed)
    signal = random.normal(size=(rows, 3 if task == "multiclass" else 1)) * 1.5
    views = signal + random.normal(size=(runs, *signal.shape)) * np.linspace(0.5, 2, runs)[:, None, None]
    if task == "regression":
        return signal[:, 0] + 10 + random.normal(size=rows), views + 10
    if task == "binary":
        return (random.random(rows) < special.expit(signal[:, 0])) * 1, special.expit(views)
    return (signal + random.gumbel(size=signal.shape)).argmax(axis=1), special.softmax(views, axis=2)


def fit(method, metric, task, y, runs, weight=None, **settings):
    target = Target(["y"], task, [] if task == "regression" else [[str(label) for label in np.unique(y)]])
    pool = Pool.of(runs, y[:, None] * 1.0, weight, get_metric(metric), target)
    return make_blender(method, settings, pool.metric, target).fit(pool.sample())


def imported(root, y, runs, metric, **settings):
    train = pd.DataFrame({"id": range(len(y)), "x": 0, "y": y})
    competition = Competition.init(
        root, train=train, test=train[["id", "x"]][:50], metric=metric, quiet=True, **settings
    )
    for number, run in enumerate(runs):
        competition.import_run(f"run{number}", run, run[:50], trust=True)
    return competition


def plain_greedy(runs, loss, steps):
    chosen, losses = [], []
    for _ in range(steps):
        tried = [loss(runs[[*chosen, run]].mean(axis=0)) for run in range(len(runs))]
        chosen.append(int(np.argmin(tried)))
        losses.append(min(tried))
    kept = chosen[: np.argmin(losses) + 1]
    return np.bincount(kept, minlength=len(runs)) / len(kept), min(losses)


LOSSES = {
    "rmse": ("regression", metrics.root_mean_squared_error),
    "mae": ("regression", metrics.mean_absolute_error),
    "auc": ("binary", lambda y, p, **w: -metrics.roc_auc_score(y, p, **w)),
    "logloss": ("multiclass", metrics.log_loss),
}


@pytest.mark.parametrize("metric", LOSSES)
def test_greedy_equals_the_plain_algorithm(metric):
    task, loss = LOSSES[metric]
    (y, runs), weight = simulated(task, 500, 4), np.random.default_rng(0).uniform(0.2, 2, 500)
    expected, _ = plain_greedy(runs, lambda p: loss(y, p, sample_weight=weight), 8)
    np.testing.assert_allclose(fit("greedy", metric, task, y, runs, weight, steps=8).weights, expected)


@pytest.mark.parametrize("metric", ["mae", "auc", "logloss"])
def test_screening_loses_next_to_nothing(metric):
    task, loss = LOSSES[metric]
    y, runs = simulated(task, 12_000, 14)
    _, lowest = plain_greedy(runs, lambda p: loss(y, p), 8)
    weights = fit("greedy", metric, task, y, runs, steps=8).weights
    assert loss(y, np.tensordot(weights, runs, 1)) < lowest + 0.0015


def test_greedy_with_negative_weights_or_bags():
    y, runs = simulated("regression", 2000, 3)
    runs[1] = 2 * runs[0] - y[:, None] + runs[1] * 0.01  # the errors of the first run, doubled
    assert min(fit("greedy", "rmse", "regression", y, runs).weights) >= 0
    assert fit("greedy", "rmse", "regression", y, runs, negative=True).weights[1] < -0.3
    bagged = fit("greedy", "rmse", "regression", *simulated("regression", 2000, 10), bags=10).weights
    assert sum(bagged) == pytest.approx(1)
    assert sum(bagged[:3]) > sum(bagged[3:]) > 0


def test_linear_equals_ridge_and_non_negative_least_squares():
    (y, runs), weight = simulated("regression", 800, 6), np.random.default_rng(0).uniform(0.2, 2, 800)
    runs[5] = 2 * runs[0] - y[:, None] + runs[5] * 0.3
    X = runs[:, :, 0].T
    for settings, reference in (
        ({"alpha": 50}, linear_model.Ridge(50)),
        ({"alpha": 0, "non_negative": True}, linear_model.LinearRegression(positive=True)),
    ):
        blend, reference = fit("linear", "rmse", "regression", y, runs, weight, **settings), reference.fit(X, y, weight)
        np.testing.assert_allclose([*blend.weights, *blend.bias], [*reference.coef_, reference.intercept_], atol=1e-6)


@pytest.mark.parametrize("rows", [800, 60_000])
def test_linear_equals_logistic_regression_on_logits(rows):
    y, runs = simulated("binary", rows, 6)
    reference = linear_model.LogisticRegression(C=0.5, tol=1e-9, max_iter=500).fit(special.logit(runs[:, :, 0].T), y)
    blend = fit("linear", "logloss", "binary", y, runs, alpha=2)
    np.testing.assert_allclose([*blend.weights, *blend.bias], [*reference.coef_[0], *reference.intercept_], atol=2e-3)


def test_hedged_predicts_halfway_between_greedy_and_linear():
    y, runs = simulated("regression", 500, 5)
    blends = {method: fit(method, "rmse", "regression", y, runs) for method in ("greedy", "linear", "hedged")}
    greedy, linear, hedged = (blend.weights @ runs[:, :, 0] + (blend.bias or 0) for blend in blends.values())
    assert np.abs(greedy - linear).max() > 0.1
    np.testing.assert_allclose(hedged, (greedy + linear) / 2)


def test_linear_reaches_the_optimum_for_classes_and_absolute_error():
    y, runs = simulated("multiclass", 1000, 4)

    def loss(point):
        return metrics.log_loss(y, special.softmax(np.tensordot(point[:4], np.log(runs), 1) + point[4:], axis=1))

    blend = fit("linear", "logloss", "multiclass", y, runs, alpha=0)
    assert loss(np.array([*blend.weights, *blend.bias])) == pytest.approx(
        optimize.minimize(loss, np.zeros(7)).fun, abs=2e-5
    )
    y, runs = simulated("regression", 1000, 4)
    y, X = y + np.random.default_rng(0).exponential(3, 1000), runs[:, :, 0].T
    blend, best = (
        fit("linear", "mae", "regression", y, runs, alpha=0),
        linear_model.QuantileRegressor(alpha=0).fit(X, y),
    )
    assert np.abs(X @ blend.weights + blend.bias - y).mean() == pytest.approx(
        np.abs(best.predict(X) - y).mean(), rel=1e-3
    )


def test_optuna_starts_from_greedy_and_stays_normalised():
    y, runs = simulated("regression", 500, 5)
    greedy = fit("greedy", "mae", "regression", y, runs).weights
    np.testing.assert_allclose(fit("optuna", "mae", "regression", y, runs, trials=1).weights, greedy)
    tuned = fit("optuna", "mae", "regression", y, runs, trials=60).weights
    losses = [metrics.mean_absolute_error(y, np.tensordot(weights, runs, 1)) for weights in (tuned, greedy)]
    assert (losses[0] < losses[1], min(tuned) >= 0, sum(tuned)) == (True, True, pytest.approx(1))


def test_the_fixed_methods(tmp_path):
    y, runs = simulated("binary", 600, 3)
    competition = imported(tmp_path / "auc", y, runs, "auc")
    expected = {
        "mean": runs.mean(axis=0),
        "median": np.median(runs, axis=0),
        "geometric": stats.gmean(runs),
        "rank": (stats.rankdata(runs, axis=1).mean(axis=0) - 0.5) / 600,
    }
    for method, oof in expected.items():
        stack = competition.stack(method=method)
        np.testing.assert_allclose(stack.oof, oof)
        assert stack.score == pytest.approx(metrics.roc_auc_score(y, oof), abs=5e-5)
    np.testing.assert_allclose(competition.stack(weights=[3, 2, 1]).test, np.average(runs[:, :50], 0, [3, 2, 1]))
    assert competition.stack(method="ranked_weights").weights == pytest.approx(
        {"run0": 3 / 6, "run1": 2 / 6, "run2": 1 / 6}
    )
    with pytest.raises(FoldstackError, match="votes are labels"):
        competition.stack(method="vote")

    labels = imported(tmp_path / "accuracy", y, runs, "accuracy")
    np.testing.assert_array_equal(labels.stack(method="vote").oof > 0.5, (runs > 0.5).sum(axis=0) >= 2)
    np.testing.assert_array_equal(labels.stack(method="vote", weights=[1, 1, 3]).oof > 0.5, runs[2] > 0.5)
    with pytest.raises(FoldstackError, match="ranks keep only the order"):
        labels.stack(method="rank")


def test_a_blend_is_cross_fitted_and_stands_beside_its_baselines(tmp_path):
    y, runs = simulated("regression", 300, 4)
    competition, X = imported(tmp_path, y, runs, "rmse"), runs[:, :, 0].T
    result = json.loads(
        fold(tmp_path, "stack", "--method", "linear", "--set", "alpha=5", "--json").output.splitlines()[-1]
    )
    folds, expected = folds_of(competition), np.empty(300)
    for number in range(5):
        expected[folds == number] = (
            linear_model.Ridge(5).fit(X[folds != number], y[folds != number]).predict(X[folds == number])
        )
    np.testing.assert_allclose(competition["stack"].oof[:, 0], expected)
    np.testing.assert_allclose(competition["stack"].test[:, 0], linear_model.Ridge(5).fit(X, y).predict(X[:50]))
    assert [result["score"], result["best_single"], result["mean"]] == pytest.approx(
        [metrics.root_mean_squared_error(y, values) for values in (expected, X[:, 0], X.mean(axis=1))]
    )


def test_noise_scores_as_noise_under_every_method(tmp_path):
    random = np.random.default_rng(0)
    competition = imported(tmp_path, random.integers(2, size=2000), [], "auc")
    competition.import_run("noise", random.random((2000, 200)), random.random((50, 200)))
    for method in (
        "mean",
        "median",
        "geometric",
        "rank",
        "ranked_weights",
        "greedy",
        "linear",
        "hedged",
        "optuna",
        "auto",
    ):
        stack = competition.stack(method=method, trials=8 if method in ("optuna", "auto") else None)
        assert len(stack.weights) == 200
        assert abs(stack.score - 0.5) < 3 * 0.013, method  # the standard error of an AUC on these rows


def test_auto_takes_the_simplest_that_is_as_good(tmp_path):
    y, runs = simulated("regression", 1500, 4)
    random = np.random.default_rng(1)
    alike = y[:, None] + random.normal(0, 0.2, (5, 1500, 1))
    assert imported(tmp_path / "alike", y, alike, "rmse").stack().summary()["method"] == "mean"
    assert imported(tmp_path / "biased", y, runs * 0.8, "rmse").stack().summary()["method"] == "linear"


def test_auto_adds_a_meta_level_on_a_clear_gain(tmp_path):
    a, b = np.random.default_rng(0).normal(size=(2, 2500))
    train = pd.DataFrame({"a": a, "b": b, "y": a + b + 3 * a * b})
    competition = Competition.init(tmp_path, train=train, test=train[["a", "b"]][:40], quiet=True)
    for name in "ab":
        competition.define(name, model="ridge", features=[{"use": "select", "columns": name}])
    competition.run()
    stack = competition.stack()
    assert (stack.summary()["method"].endswith("+meta"), stack.level) == (True, 3)
    np.testing.assert_allclose(stack.predict(train[:40]), stack.test, rtol=1e-6)
    competition.clean(yes=True)
    np.testing.assert_allclose(stack.predict(train[:40]), stack.test, rtol=1e-6)


def test_calibration_mends_an_overconfident_blend():
    from foldstack.ensemble.blend import columns_of
    from foldstack.ensemble.blenders.linear import Calibrated

    y, runs = simulated("binary", 3000, 3)
    runs, target = special.expit(special.logit(runs) * 4), Target(["y"], "binary", [["0", "1"]])
    pool = Pool.of(runs, y[:, None] * 1.0, None, get_metric("logloss"), target)
    blend = Calibrated(inner=make_blender("mean", {}, pool.metric, target)).fit(pool.sample())
    logits = special.logit(runs.mean(axis=0).clip(1e-6, 1 - 1e-6))
    expected = linear_model.LogisticRegression(C=1000, tol=1e-8).fit(logits, y).predict_proba(logits)[:, 1:]
    np.testing.assert_allclose(blend.apply(columns_of(runs.__getitem__), target), expected, atol=1e-3)


@pytest.mark.parametrize("method", ["greedy", "linear", "auto"])
def test_duplicates_and_constants_do_no_harm_and_explain_says_so(tmp_path, method):
    y, runs = simulated("regression", 1500, 3)
    competition = imported(tmp_path, y, [*runs, runs[1], np.full((1500, 1), 10.0)], "rmse")
    alone = competition.stack("run0", "run1", "run2", method=method).score
    stack = competition.stack("run*", method=method)
    assert stack.score == pytest.approx(alone, rel=0.01) or stack.score < alone
    explained = {row["name"]: row for row in stack.explain()}
    assert explained["run0"]["contribution"] > 3 * explained["run0"]["error"]
    assert abs(explained["run3"]["contribution"]) < 1e-3
    assert (explained["run3"]["closest"], explained["run3"]["correlation"]) == ("run1", pytest.approx(1))
    if method != "auto":
        without = competition.stack("run[1-4]", method=method).score
        assert explained["run0"]["contribution"] == pytest.approx(without - stack.score)
    assert list(competition.stack().weights) == ["run0", "run1", "run2"]


def test_files_are_blended_by_id(tmp_path):
    for name, text in {"a": "2,1\n01,4\n3,0", "b": "01,1\n3,0\n2,1", "c": "3,9\n2,8\n01,2"}.items():
        (tmp_path / f"{name}.csv").write_text(f"Id,Label\n{text}\n")
    files = [tmp_path / f"{name}.csv" for name in "abc"]
    expected = {
        "mean": [7 / 3, 10 / 3, 3],
        "median": [2, 1, 0],
        "geometric": [2, 2, 0],
        "ranked_weights": [16 / 6, 13 / 6, 1.5],
    }
    for method, values in expected.items():
        blended = blend_files(files, method)
        assert (list(blended.Id), list(blended.Label)) == (["01", "2", "3"], pytest.approx(values))
    assert list(blend_files(files, "vote").Label) == ["4", "1", "0"]
    result = fold(tmp_path, "stack", "--files", *files, "--method", "vote", "--weights", "1,1,3")
    assert result.output == "Id,Label\n01,2\n2,8\n3,9\n"
    assert "needs OOF values" in fold(tmp_path, "stack", "--files", *files, "--method", "greedy").output
    files[2].write_text("Id,Label\n3,9\n2,8\n")
    assert "c.csv has no row with the id '01'" in fold(tmp_path, "stack", "--files", *files).output
