"""One contract for every wrapper, and the libraries' quirks."""

import pickle

import lightgbm
import numpy as np
import optuna
import pandas as pd
import pytest
from conftest import QUICK, configure, contest, fold, process, replace_in, stale, table
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_digits
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from foldstack import Competition
from foldstack.data.folds import Splitter
from foldstack.data.frames import normalised
from foldstack.models import registry
from foldstack.models.base import Context, Rows
from foldstack.models.lightgbm_trees import predict_lightgbm
from foldstack.models.predictor import Predictor
from foldstack.models.stopping import Watch
from foldstack.training.resources import usable_cores

SMALL = {
    "lightgbm": QUICK,
    "xgboost": QUICK,
    "catboost": QUICK | {"depth": 3},
    "gradient_boosting": QUICK,
    "hist_gradient_boosting": {"learning_rate": 0.2, "max_iter": 40},
    "random_forest": {"n_estimators": 20},
    "extra_trees": {"n_estimators": 20},
    "adaboost": {"n_estimators": 15},
    "bagging": {"n_estimators": 6},
    "mlp": {"width": 24, "rounds": 10},
    "sparse_mlp": {"width": 16, "rounds": 6},
}
KINDS = {"regression": "regression", "multitarget": "regression", "binary": "binary", "multilabel": "binary"}
TASKS = [*KINDS, "multiclass"]
CASES = [
    (name, task)
    for name in registry.BUILT_IN
    for task in TASKS
    if KINDS.get(task, task) in registry.model_class(name).kinds
]


def rows_of(task):
    """With awkward names, infinity, a constant, an empty column, and a category that only the last rows have."""
    frame = table(task, rows=330)
    y = frame[[name for name in "yz" if name in frame]]
    y = y.to_numpy(float) if task not in ("binary", "multiclass") else pd.factorize(y.y, sort=True)[0][:, None] * 1.0
    X = frame.drop(columns=["id", "y", "z"], errors="ignore").rename(columns={"a": "a:b", "b": "a,b", "c": "x[0]"})
    X = X.assign(a_b=1.0, empty=np.nan)
    X.loc[[5, 300], "x[0]"], X.loc[320:, "color"] = [np.inf, -1e39], "new"
    return Rows(normalised(X), y, None, Splitter(len(y)))


def predictor(name, task, params=None, threads=1):
    kind = KINDS.get(task, task)
    blueprint = registry.blueprint(name, SMALL.get(name, {}) | (params or {}), kind, str)
    return Predictor(blueprint, Context(kind, 3 if kind == "multiclass" else 0, threads=threads))


TRAIN, VALID = np.arange(250), np.arange(250, 330)


@pytest.mark.parametrize(("name", "task"), CASES)
def test_contract(name, task):
    rows = rows_of(task)
    train, valid = rows.take(TRAIN), rows.take(VALID)
    model = predictor(name, task)
    oof, predicted = model.fit(train, valid), model.predict(valid.X)
    truth = np.eye(3)[valid.y[:, 0].astype(int)] if task == "multiclass" else valid.y

    assert oof.shape == predicted.shape == truth.shape
    if name != "constant":
        for values in (oof, predicted):
            assert ((values - truth) ** 2).mean() < 0.9 * truth.var(axis=0).mean()
    if task == "multiclass":
        np.testing.assert_allclose(predicted.sum(axis=1), 1, atol=1e-6)
    restored = pickle.loads(pickle.dumps(model))
    np.testing.assert_allclose(restored.predict(valid.X[valid.X.columns[::-1]]), predicted, atol=1e-6)
    np.testing.assert_allclose(restored.predict(valid.X[:1]), predicted[:1], atol=1e-5)

    # No row's label reaches its own prediction, whatever the number of threads.
    valid.y[7] = (
        valid.y[7] + 300 if KINDS.get(task) == "regression" else (valid.y[7] + 1) % (2 + (task == "multiclass"))
    )
    np.testing.assert_array_equal(predictor(name, task, threads=2).fit(train, valid)[7], oof[7])


@pytest.mark.parametrize("name", registry.BUILT_IN)
def test_weights_reach_the_fit(name):
    rows = rows_of("binary")
    noise = np.random.default_rng(0).integers(2, size=(330, 1)) * 1.0
    weighted = Rows(rows.X, noise, np.where(noise[:, 0] == 1, 9.0, 1.0) / 5, rows.splitter)
    plain = Rows(rows.X, noise, None, rows.splitter)
    means = [predictor(name, "binary").fit(data.take(TRAIN), data.take(VALID)).mean() for data in (plain, weighted)]
    assert means[1] > means[0] + 0.02


@pytest.mark.parametrize("name", [name for name in registry.BUILT_IN if name != "constant"])
def test_the_search_space_gives_valid_parameters(name):
    trial = optuna.create_study(sampler=optuna.samplers.RandomSampler(0)).ask()
    params = registry.model_class(name).space(trial, "binary")
    rows = rows_of("binary")
    assert params
    assert params == trial.params
    assert np.isfinite(predictor(name, "binary", params).fit(rows.take(TRAIN), rows.take(VALID))).all()


@pytest.mark.parametrize("name", registry.BUILT_IN)
def test_a_class_that_training_lacks_keeps_its_column(name):
    rows = rows_of("multiclass")
    train = rows.take(TRAIN[rows.y[TRAIN, 0] != 1])
    oof = predictor(name, "multiclass").fit(train, rows.take(VALID))
    assert oof.shape == (80, 3)
    assert 0 < oof[:, 1].max() < 1e-3


@pytest.mark.parametrize("name", ["svm", "kernel_ridge"])
@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_kernel_models_on_landmarks_follow_the_exact_ones(name, task):
    rows = rows_of(task)
    exact, sampled = (
        predictor(name, task, params).fit(rows.take(TRAIN), rows.take(VALID))
        for params in ({}, {"exact_rows": 10, "landmarks": 150})
    )
    assert np.corrcoef(exact[:, -1], sampled[:, -1])[0, 1] > 0.9


def test_each_half_is_predicted_at_the_round_that_the_other_picks():
    y = np.array([2.0, 2.0, 6.0, 6.0])
    watch = Watch(None, y, None, [slice(0, 2), slice(2, 4)], Context("regression"), patience=3)
    stops = [watch.see(round_, np.full(4, float(round_))) for round_ in range(1, 10)]
    assert stops == [False] * 8 + [True]
    assert list(watch.predictions()) == [6, 6, 2, 2]
    assert watch.best_round == 4


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "catboost", "gradient_boosting", "hist_gradient_boosting"])
def test_the_kept_model_is_the_one_of_the_best_round(name):
    rows = rows_of("binary")
    stopped = predictor(name, "binary")
    stopped.fit(rows.take(TRAIN), rows.take(VALID))
    fixed = predictor(name, "binary")
    fixed.fit(rows.take(TRAIN), None, stopped.rounds)
    if name == "catboost":  # its random draws depend on the watched rows and on the number of iterations
        assert stopped.learners[0].model.model.tree_count_ == stopped.rounds[0]
    else:
        np.testing.assert_allclose(stopped.predict(rows.X), fixed.predict(rows.X), atol=1e-6)


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "catboost", "hist_gradient_boosting", "mlp"])
def test_forward_folds_stop_on_training_rows_alone(name):
    rows = rows_of("regression")
    rows = Rows(rows.X, rows.y, None, Splitter(330, times=np.arange(330.0)))
    valid = rows.take(VALID)
    first = predictor(name, "regression").fit(rows.take(TRAIN), valid)
    valid.y[:] = 0
    np.testing.assert_array_equal(predictor(name, "regression").fit(rows.take(TRAIN), valid), first)


def test_lightgbm_aliases_beat_defaults_and_subsample_works():
    rows = rows_of("regression")

    def oof(**params):
        return predictor("lightgbm", "regression", params).fit(rows.take(TRAIN), rows.take(VALID))

    np.testing.assert_array_equal(oof(feature_fraction=1.0), oof(colsample_bytree=1.0))
    assert not np.allclose(oof(feature_fraction=1.0), oof())
    assert not np.allclose(oof(subsample=0.5), oof(subsample=1.0))
    assert np.corrcoef(oof(boosting="dart")[:, 0], rows.y[VALID, 0])[0, 1] > 0.8


def test_bagging_goes_around_any_model(regression):
    options = {"model": "lightgbm", "params.params": QUICK, "n_estimators": 3}
    assert regression.run("bagging", set=options, as_="bagged")[0]["score"] < 1.3


def test_a_pipeline_reads_the_raw_table(tmp_path):
    competition = contest(tmp_path, frame=(frame := table()))
    pipeline = make_pipeline(make_column_transformer((OneHotEncoder(), ["color"]), ("passthrough", ["a"])), Ridge())
    competition.define("piped", model=pipeline, refit=True)
    competition.run("piped")
    expected = pipeline.fit(frame[:300], frame.y[:300]).predict(frame[300:])
    np.testing.assert_allclose(competition["piped"].test[:, 0], expected)
    assert process(tmp_path, "fold", "board").stdout.count("stale") == 0


def test_a_classifier_without_probabilities_is_calibrated(binary):
    binary.define("margins", model=RidgeClassifier())
    assert binary.run("margins")[0]["score"] > 0.9


def test_weights_reach_pipeline_metric_and_blend(tmp_path):
    train = pd.DataFrame({"x": np.arange(40.0), "y": [0, 1] * 20, "w": [1, 99] * 20})
    competition = Competition.init(tmp_path, train=train, test=train[["x"]], target="y", weight="w", metric="brier")
    competition.define("prior", model=make_pipeline(StandardScaler(), DummyClassifier()))
    assert competition.run("prior")[0]["score"] == pytest.approx(0.01 * 0.99)
    np.testing.assert_allclose(competition["prior"].test, 0.99)
    competition.import_run("half", np.full(40, 0.5), np.full(40, 0.5))
    assert competition.stack("prior", "half", method="greedy").weights["prior"] > 0.98


OWN_MODEL = '''
import numpy as np
import foldstack

{decorator}
class Shifted(foldstack.Model):
    """The mean, shifted."""
    kinds = ("regression",)
    defaults = {{"shift": 0.0}}

    def fit(self, train, watch):
        self.value = train.y.mean() + self.params["shift"]

    def predict(self, X):
        return np.full(len(X), self.value)
'''


def test_a_model_registered_with_the_decorator(regression):
    (regression.root / "own_models.py").write_text(OWN_MODEL.format(decorator='@foldstack.register("shifted")'))
    replace_in(regression.root / "competition.toml", "[data]", 'plugins = ["own_models.py"]\n[data]')
    configure(regression, '[runs.up]\nmodel = "shifted"\nparams = { shift = 100.0 }')
    assert "The mean, shifted." in process(regression.root, "fold", "models").stdout
    assert process(regression.root, "fold", "run").returncode == 0
    assert regression["up"].test.mean() == pytest.approx(120.5, abs=0.5)
    assert "Did you mean 'shift'" in process(regression.root, "fold", "run", "up", "--set", "shfit=1").stderr
    replace_in(regression.root / "own_models.py", "y.mean()", "y.max()")
    assert "stale" in process(regression.root, "fold", "board").stdout


def test_a_model_from_an_entry_point(regression, tmp_path, monkeypatch):
    (info := tmp_path / "site/own-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: own\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[foldstack.models]\npointed = own_package:Shifted\n")
    (tmp_path / "site/own_package.py").write_text(OWN_MODEL.format(decorator=""))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    result = process(regression.root, "fold", "run", "pointed")
    assert result.returncode == 0, result.stderr
    assert regression["pointed"].test.mean() == pytest.approx(20.5, abs=0.5)


def test_cuda_without_a_gpu_is_a_clear_error(regression, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    result = process(regression.root, "fold", "run", "lightgbm", "xgboost", "catboost", "--set", "device=cuda")
    assert result.returncode == 1
    assert result.stderr.count("needs an NVIDIA GPU") == 3
    assert "does not run on a GPU" in fold(regression.root, "run", "ridge", "--set", "device=cuda").output
    assert stale(regression) == set()


@pytest.mark.parametrize("seed", range(24))
def test_bit_set_predictions_equal_lightgbms(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(36_000, 6)).round(seed % 4).astype(np.float32)
    X[:, 0], X[:, 1] = random.integers(150, size=len(X)), random.integers(4, size=len(X))
    signal = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + X[:, 3]
    X[random.random(X.shape) < [0.1, 0, 0.1, 0, 0.5, 0]] = np.nan
    objective, y = [("regression", signal), ("binary", signal > 0), ("multiclass", np.digitize(signal, [0, 1]))][
        seed % 3
    ]
    params = {
        "objective": objective,
        "num_class": 3 if objective == "multiclass" else 1,
        "num_leaves": random.choice([2, 7, 32, 300]),
        "min_data_in_leaf": 2,
        "min_data_per_group": 5,
        "min_gain_to_split": random.choice([0, 0, 30, 1e9]),
        "verbosity": -1,
        "num_threads": 1,
    }
    booster = lightgbm.train(params, lightgbm.Dataset(X[:2000], y[:2000], categorical_feature=[0, 1]), 25)
    X[::7, 3], X[::11, 0] = np.nan, 4000  # missing where training had no such value, and an unseen category
    np.testing.assert_allclose(predict_lightgbm(booster.model_to_string(), X), booster.predict(X), atol=1e-12)


@pytest.mark.parametrize("params", [{"objective": "poisson"}, {"linear_tree": True}, {"zero_as_missing": True}])
def test_bit_sets_leave_other_models_to_the_library(params):
    X = np.random.default_rng(0).integers(5, size=(300, 2)).astype(np.float32)
    booster = lightgbm.train(params | {"verbosity": -1}, lightgbm.Dataset(X, X.sum(axis=1)), 3)
    assert predict_lightgbm(booster.model_to_string(), X) is None


@pytest.mark.parametrize(
    ("model", "params"), [("feature_machine", {}), ("kernel_ridge", {"exact_rows": 100}), ("svm", {"exact_rows": 100})]
)
def test_calibrated_models_are_as_sure_as_they_are_right(tmp_path, model, params):
    X, y = load_digits(return_X_y=True, as_frame=True)
    competition = Competition.init(tmp_path, train=X.assign(y=y), target="y", metric="logloss", folds=2, quiet=True)
    competition.define("own", model=model, params=params)
    competition.run()
    oof = competition["own"].oof
    assert oof.max(axis=1).mean() == pytest.approx((oof.argmax(axis=1) == y).mean(), abs=0.04)


OPENMP_LIMIT = """
import numpy as np, threadpoolctl, foldstack

class Limit(foldstack.Model):
    libraries, uses_threads = ("xgboost",), True

    def fit(self, train, watch):
        pools = [pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "openmp"]
        assert min(pools) == self.context.threads == 2

    def predict(self, X):
        return np.zeros(len(X))
"""


@pytest.mark.skipif(usable_cores() < 2, reason="needs two cores")
def test_a_lone_task_can_use_the_threads_that_it_is_given(regression):
    (regression.root / "limit.py").write_text(OPENMP_LIMIT)
    assert regression.run("limit.py:Limit", as_="limit", folds=1, jobs=2)[0]["folds"] == "1 of 5"
