"""Metrics against scikit-learn, SciPy or a worked example; and the decisions."""

import numpy as np
import pytest
from conftest import contest, fold, replace_in, table
from scipy import stats
from sklearn import metrics as sk

from foldstack.data.folds import Folds, Splitter
from foldstack.data.target import Target
from foldstack.metrics.metric import METRICS, get_metric
from foldstack.metrics.scoring import Scorer

RANDOM = np.random.default_rng(0)
N = 500
WEIGHT = RANDOM.uniform(0.1, 3, N)
VALUES = RANDOM.gamma(2, 3, (N, 2))
CLASSES = RANDOM.integers(4, size=N)
FLAGS = RANDOM.integers(2, size=(N, 3))
CHANCES = (0.25 * FLAGS + RANDOM.uniform(0.05, 0.7, (N, 3))).round(2)  # rounded, so that there are ties
SHARES = RANDOM.dirichlet(np.ones(4), N) * 0.8 + 0.2 * np.eye(4)[CLASSES]
DATA = {
    "values": (VALUES[:, 0], VALUES[:, 0] * 0.7 + VALUES[:, 1] * 0.3),
    "two values": (VALUES, VALUES * [0.8, 1.5] + 1),
    "binary": (FLAGS[:, 0], CHANCES[:, 0]),
    "multilabel": (FLAGS, CHANCES),
    "multiclass": (CLASSES, SHARES),
    "binary labels": (FLAGS[:, 0], (CHANCES[:, 0] > 0.5) * 1),
    "multilabel labels": (FLAGS, (CHANCES > 0.5) * 1),
    "labels": (CLASSES, SHARES.argmax(axis=1)),
}
HOT = np.eye(4)[CLASSES]


def weighted_pearson(y, p, sample_weight):
    covariance = np.cov(y, p, aweights=sample_weight)
    return covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])


CASES = [
    ("auc", "binary", sk.roc_auc_score),
    ("auc", "multilabel", sk.roc_auc_score),
    ("auc", "multiclass", lambda y, p, **w: sk.roc_auc_score(y, p, multi_class="ovr", **w)),
    ("gini", "binary", lambda y, p, **w: 2 * sk.roc_auc_score(y, p, **w) - 1),
    ("average_precision", "binary", sk.average_precision_score),
    ("average_precision", "multilabel", sk.average_precision_score),
    ("logloss", "binary", sk.log_loss),
    ("logloss", "multiclass", sk.log_loss),
    ("logloss", "multilabel", lambda y, p, **w: np.mean([sk.log_loss(y[:, j], p[:, j], **w) for j in range(3)])),
    ("brier", "binary", sk.brier_score_loss),
    ("brier", "multiclass", lambda y, p, **w: 4 * sk.mean_squared_error(HOT, p, **w)),
    ("accuracy", "labels", sk.accuracy_score),
    ("balanced_accuracy", "labels", sk.balanced_accuracy_score),
    ("f1", "binary labels", sk.f1_score),
    *[
        (f"f1_{average}", data, lambda y, p, average=average, **w: sk.f1_score(y, p, average=average, **w))
        for average in ("macro", "micro")
        for data in ("labels", "binary labels", "multilabel labels")
    ],
    ("mcc", "labels", sk.matthews_corrcoef),
    ("mcc", "binary labels", sk.matthews_corrcoef),
    ("qwk", "labels", lambda y, p, **w: sk.cohen_kappa_score(y, p, weights="quadratic", **w)),
    ("rmse", "values", sk.root_mean_squared_error),
    ("mse", "two values", sk.mean_squared_error),
    ("rmsle", "values", sk.root_mean_squared_log_error),
    ("mcrmse", "two values", sk.root_mean_squared_error),
    ("mae", "two values", sk.mean_absolute_error),
    ("median_absolute_error", "values", sk.median_absolute_error),
    ("mape", "values", sk.mean_absolute_percentage_error),
    ("r2", "two values", sk.r2_score),
    ("pearson", "values", weighted_pearson),
    ("spearman", "values", lambda y, p, **w: weighted_pearson(stats.rankdata(y), stats.rankdata(p), **w)),
]


@pytest.mark.parametrize("weight", [None, WEIGHT], ids=["plain", "weighted"])
@pytest.mark.parametrize(("name", "data", "expected"), CASES)
def test_against_an_independent_answer(name, data, expected, weight):
    y, predicted = DATA[data]
    score = METRICS[name].score(
        y.reshape(N, -1) * 1.0, predicted.reshape(N, -1), weight, "binary" in data or "multilabel" in data
    )
    assert score == pytest.approx(expected(y, predicted, sample_weight=weight), rel=1e-10)


def test_worked_examples():
    assert METRICS["smape"].score(np.array([[100.0], [0]]), np.array([[50.0], [0]]), None) == pytest.approx(1 / 3)
    top = np.array([[0, 1, 2], [1, 0, 2], [1, 2, 0], [1, 2, 3]])
    assert get_metric("map@3").score(np.zeros((4, 1)), top, None) == pytest.approx((1 + 1 / 2 + 1 / 3) / 4)
    assert METRICS["auc"].score(FLAGS[:, :1], np.full((N, 1), 0.3), None) == 0.5
    assert {name for name, _, _ in CASES} | {"smape", "map@3"} == set(METRICS)


def scorer_of(metric, task, y, classes):
    folds = Folds(np.arange(len(y)) % 5, Splitter(len(y)))
    return Scorer(get_metric(metric), Target(["y"], task, [classes]), y[:, None] * 1.0, None, folds)


@pytest.mark.parametrize("metric", ["f1", "mcc", "accuracy", "balanced_accuracy"])
def test_a_threshold_is_fitted_where_it_gains(metric):
    random = np.random.default_rng(1)
    y = random.integers(2, size=3000)
    squeezed = np.clip(0.15 + 0.1 * y + random.normal(0, 0.03, 3000), 0, 1)[:, None]
    evaluation = scorer_of(metric, "binary", y, ["0", "1"]).evaluate(squeezed)
    assert evaluation.rule["cuts"][0][0] == pytest.approx(0.2, abs=0.01)
    assert evaluation.score > 0.88


def test_the_plain_rule_stays_where_tuning_gains_nothing():
    kept = 0
    for seed in range(10):
        random = np.random.default_rng(seed)
        chances = random.random(1000)
        y = random.random(1000) < chances
        evaluation = scorer_of("accuracy", "binary", y, ["0", "1"]).evaluate(chances[:, None])
        kept += evaluation.rule is None and evaluation.score == sk.accuracy_score(y, chances > 0.5)
    assert kept >= 8


def test_cut_points_and_their_score_are_cross_fitted():
    random = np.random.default_rng(2)
    y = random.integers(3, 8, size=2000)
    shrunk = (5 + 0.3 * (y - 5) + random.normal(0, 0.1, 2000))[:, None]
    scorer = scorer_of("qwk", "ordinal", y, list("34567"))
    rows = np.ones(2000, dtype=bool)
    decided, rule = scorer.decide(shrunk, rows)
    np.testing.assert_allclose(rule["cuts"][0], [4.55, 4.85, 5.15, 5.45], atol=0.04)
    assert sk.cohen_kappa_score(y, decided[:, 0], weights="quadratic") > 0.95
    scorer.y[::5] = 3  # all the labels of fold 0
    np.testing.assert_array_equal(scorer.decide(shrunk, rows)[0][::5], decided[::5])


def test_class_multipliers_lift_balanced_accuracy():
    random = np.random.default_rng(3)
    chances = random.dirichlet([8, 1, 0.5], 5000)
    y = (random.random((5000, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    evaluation = scorer_of("balanced_accuracy", "multiclass", y, list("abc")).evaluate(chances)
    assert evaluation.score > sk.balanced_accuracy_score(y, chances.argmax(axis=1)) + 0.1


def test_the_paired_error_matches_the_textbook_one():
    random = np.random.default_rng(4)
    y = random.normal(size=5000)
    a, b = y + random.normal(size=5000), y + random.normal(size=5000)
    difference = scorer_of("mae", "regression", y, []).difference(a[:, None], b[:, None], np.ones(5000, dtype=bool))
    gains = np.abs(b - y) - np.abs(a - y)
    assert difference.gain == pytest.approx(gains.mean())
    assert difference.error == pytest.approx(stats.sem(gains), rel=0.4)


def test_an_own_metric_with_negative_values_and_one_that_raises(tmp_path):
    (tmp_path / "own.py").write_text("def gain(y_true, y_pred):\n    return -5 - abs(y_true - y_pred).mean()\n")
    competition = contest(tmp_path, metric="own.py:gain", direction="maximize")
    scores = {row["name"]: row["score"] for row in competition.run("ridge", "knn")}
    assert scores["ridge"] == pytest.approx(-5 - np.abs(table().y[:300] - competition["ridge"].oof[:, 0]).mean())
    for method in ("greedy", "ranked_weights", "auto"):
        blend = competition.stack("ridge", "knn", method=method)
        assert blend.weights["ridge"] > 0.6
    replace_in(tmp_path / "own.py", "-5", "1 / 0")
    result = fold(tmp_path, "run", "ridge")
    assert (result.exit_code, "raised ZeroDivisionError" in result.output) == (1, True)
    assert competition["ridge"].score == scores["ridge"]


def test_the_metric_picks_scale_and_objective_and_a_run_overrides_them(tmp_path):
    frame = table().assign(y=np.random.default_rng(5).lognormal(3, 1.2, 400))
    y = frame.y[:300]
    logs = contest(tmp_path / "rmsle", frame=frame, metric="rmsle")
    logs.run("constant")
    logs.run("constant", set={"transform": "none"}, as_="raw")
    assert logs["constant"].test.mean() == pytest.approx(np.expm1(np.log1p(y).mean()), rel=0.01)
    assert logs["raw"].test.mean() == pytest.approx(y.mean(), rel=0.01)
    absolute = contest(tmp_path / "mae", frame=frame, metric="mae")
    absolute.run("lightgbm")
    absolute.run("lightgbm", set={"objective": "squared"}, as_="squared")
    assert absolute["lightgbm"].test.mean() == pytest.approx(y.median(), rel=0.2)
    assert absolute["squared"].test.mean() == pytest.approx(y.mean(), rel=0.2)
