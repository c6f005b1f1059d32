"""What `fold init` infers, and the submission that follows."""

import numpy as np
import pandas as pd
import pytest
from conftest import METRICS, QUICK, contest, fold, table, write_contest

from foldstack import Competition, FoldstackError
from foldstack.project import Project


def written(competition, name="ridge"):
    competition.run(name)
    competition[name].write_submission(path := competition.root / "out.csv")
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def with_sample(root, frame, columns, **settings):
    answers = write_contest(root, frame, sample=frame[["id"]][-100:].assign(**columns))
    return Competition.init(root, quiet=True, **settings), answers.reset_index(drop=True)


@pytest.mark.parametrize(
    ("task", "columns", "inferred", "metric"),
    [
        ("regression", {"y": 20.5}, "regression", "rmse"),
        ("binary", {"y": 0.5}, "binary", "auc"),
        ("binary", {"y": "no"}, "binary", "accuracy"),
        ("binary", {"prediction": 0.5}, "binary", "auc"),
        ("multiclass", {"y": "low"}, "multiclass", "accuracy"),
        ("multiclass", {"top": 0, "low": 0, "mid": 1}, "multiclass", "logloss"),
        ("multiclass", {"y": "low mid"}, "multiclass", "map@2"),
        ("ordinal", {"y": 4.5}, "regression", "rmse"),
        ("multilabel", {"z": 0.5, "y": 0.5}, "multilabel", "auc"),
        ("multitarget", {"y": 0, "z": 0}, "regression", "rmse"),
    ],
)
def test_task_metric_and_layout_come_from_the_sample(tmp_path, task, columns, inferred, metric):
    competition, answers = with_sample(tmp_path, table(task), columns)
    project = Project(tmp_path)
    assert (project.target.task, project.metric.name, project.config.data.id) == (inferred, metric, ["id"])
    submission = written(competition)
    assert list(submission) == ["id", *columns]
    assert list(submission.id) == list(answers.id)
    for name in columns:
        if metric in ("accuracy", "map@2"):
            assert (submission[name].str.split().str[0] == answers.y).mean() > 0.75
            assert set(submission[name].str.split().str.len()) == {len(columns[name].split())}
        else:
            truth = answers.y == "yes" if task == "binary" else answers.get(name, answers.y == name)
            assert np.corrcoef(submission[name].astype(float), truth)[0, 1] > 0.6


@pytest.mark.parametrize("header", ["{}", "y_{}", "class_{}_probability"])
def test_class_columns_are_matched_by_name(tmp_path, header):
    frame = table(rows=700)
    frame["y"] = frame.a.rank().astype(int) * 12 // 701
    order = [1, 10, 0, 11, *range(2, 10)]
    competition, answers = with_sample(tmp_path, frame, {header.format(label): 0.1 for label in order})
    chances = written(competition, "decision_tree").drop(columns="id").astype(float).to_numpy()
    assert (np.array(order)[chances.argmax(axis=1)] == answers.y).mean() > 0.9


def test_labels_that_pandas_takes_for_missing_are_classes(tmp_path):
    frame = table("multiclass").replace({"low": "NA", "mid": "EU", "top": "None"})
    competition, answers = with_sample(tmp_path, frame, {"y": "NA"})
    assert (written(competition).y == answers.y).mean() > 0.75


def test_a_class_of_one_row_has_its_column_in_every_fold(tmp_path):
    train = pd.DataFrame({"x": np.arange(21.0), "y": ["a"] * 10 + ["b"] + ["c"] * 10})
    competition = Competition.init(tmp_path, train=train, test=train[["x"]], metric="logloss", quiet=True)
    competition.run("lightgbm", "xgboost", "catboost", "ridge")
    for name in ("lightgbm", "xgboost", "catboost", "ridge"):
        np.testing.assert_allclose(competition[name].oof.sum(axis=1), np.ones(21))
    assert list(competition.stack().submission()) == ["y_a", "y_b", "y_c"]


def test_whole_numbers_under_rmse_are_a_regression(tmp_path):
    competition = contest(tmp_path, frame=table().assign(y=np.arange(400) % 10))
    assert (written(competition).y.astype(float) % 1 > 0).all()


def test_ordered_words_as_an_ordinal_target(tmp_path):
    frame = table("multiclass").replace({"low": "poor", "mid": "fair", "top": "good"})
    with pytest.raises(FoldstackError, match="classes ="):
        contest(tmp_path, frame=frame, metric="qwk")
    competition = contest(tmp_path, frame=frame, metric="qwk", classes=["poor", "fair", "good"])
    assert (written(competition).y == frame.y[300:].to_numpy()).mean() > 0.7


@pytest.mark.parametrize("seed", range(4))
def test_ids_come_back_as_the_same_text_with_their_own_rows(tmp_path, seed):
    random = np.random.default_rng(seed)
    letters = [["0", "1", "7"], list("019.e-"), list('ab,;"=é中_'), list("0123456789abcdef")][seed]
    made = ("".join(random.choice(letters, random.integers(1, 19))) for _ in range(300))
    ids = list(dict.fromkeys(["00123", "9007199254740993", "1.10", "1.1", "NA", "0013_01", *made]))[:100][::-1]
    frame = pd.DataFrame({"id": ids, "x": np.arange(100.0), "y": np.arange(100) * 2.5})
    order = random.permutation(np.arange(50, 100))
    write_contest(tmp_path, frame, 50, sample=frame.loc[order, ["id", "y"]])
    competition = Competition.init(tmp_path, quiet=True)
    competition.define("line", model="sklearn.linear_model:LinearRegression")
    submission = written(competition, "line")
    assert list(submission.id) == [ids[row] for row in order]
    np.testing.assert_allclose(submission.y.astype(float), order * 2.5)
    competition["line"].export(tmp_path / "oof.csv", tmp_path / "pred.csv")
    competition.import_run("back", tmp_path / "oof.csv", tmp_path / "pred.csv")
    np.testing.assert_array_equal(competition["back"].test, competition["line"].test)


def test_a_key_of_two_columns(tmp_path):
    frame = table().drop(columns="id").assign(store=np.arange(400) % 4, item=[f"i{n // 4}" for n in range(400)])
    answers = write_contest(tmp_path, frame, sample=frame[["item", "store", "y"]][:-101:-1])[::-1]
    submission = written(Competition.init(tmp_path, quiet=True))
    assert submission[["item", "store"]].values.tolist() == answers[["item", "store"]].astype(str).values.tolist()
    assert np.corrcoef(submission.y.astype(float), answers.y)[0, 1] > 0.9


def test_no_id_no_sample_no_test_and_one_test_row(tmp_path):
    frame = table().drop(columns="id")
    write_contest(tmp_path / "plain", frame, test_rows=1)
    assert written(Competition.init(tmp_path / "plain")).shape == (1, 1)

    write_contest(tmp_path / "numbered", frame, sample=pd.DataFrame({"ImageId": range(1, 101), "Label": 0.5}))
    numbered = Competition.init(tmp_path / "numbered")
    assert (
        list(written(numbered).ImageId)
        == list(numbered.predict("ridge", frame[300:]).ImageId)
        == [str(n) for n in range(1, 101)]
    )

    alone = Competition.init(tmp_path / "alone", train=frame, target="y")
    alone.run("ridge", "knn")
    assert len(alone.stack().predict(frame[:7])) == 7
    assert "no test file" in fold(alone.root, "submission", "stack").output


def test_a_sample_with_other_ids_is_refused(tmp_path):
    frame = table()
    write_contest(tmp_path, frame, sample=frame[["id", "y"]][299:399])
    assert "test.csv has no row with the id 'r0299'" in fold(tmp_path, "init").output


@pytest.mark.parametrize("task", METRICS)
def test_every_task_goes_through_every_suitable_blend(tmp_path, task):
    frame = table(task).assign(w=np.random.default_rng(0).uniform(0.5, 2, 400))
    competition = contest(tmp_path, task, frame, weight="w")
    competition.run("lightgbm", set=QUICK, as_="trees")
    competition.run("ridge", "knn")
    sign, worst = Project(tmp_path).metric.sign, competition.board()[-1]["score"]
    methods = ["mean", "median", "ranked_weights", "greedy", "linear", "hedged", "auto"]
    methods += {"ordinal": ["vote"], "binary": ["rank", "geometric"], "multilabel": ["rank"]}.get(task, [])
    stacks = [competition.stack(method=method) for method in methods]
    stacks += [competition.stack(method="optuna", trials=5), competition.stack(meta="ridge", trials=2)]
    for stack in stacks:
        assert sign * stack.score >= sign * worst, stack.manifest.recipe
        assert len(stack.submission()) == 100


def test_check_finds_what_was_planted(tmp_path):
    frame = table("multiclass", rows=1200).sort_values("y", kind="stable").assign(id=range(1200))
    frame = frame.iloc[np.argsort(frame.id % 4 == 0, kind="stable")].reset_index(drop=True)
    frame["answer"] = frame.y.str.upper()
    frame.loc[900:, "b"] += 3
    frame.loc[1190:, "shop"] = "new"
    frame.loc[1:8, frame.columns[1:]] = frame.loc[0, frame.columns[1:]].to_numpy()
    frame.loc[20, "y"] = "odd"
    write_contest(tmp_path / "bad", frame, 300)
    found = {row["check"]: row for row in Competition.init(tmp_path / "bad").check()}
    assert {row["status"] for row in found.values()} == {"warning"}
    assert (found["drift"]["columns"][0], found["leak"]["columns"], found["unseen"]["columns"]) == (
        "b",
        ["answer"],
        ["shop"],
    )
    assert "9 rows" in found["duplicates"]["finding"]
    assert "odd (1 rows)" in found["classes"]["finding"]
    assert {row["status"] for row in contest(tmp_path / "good", "multiclass").check()} == {"ok"}
