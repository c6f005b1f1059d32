"""The main job, and what is stale when."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from conftest import configure, contest, fits, fold, process, replace_in, snapshot, stale, table, write_contest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score, root_mean_squared_error, root_mean_squared_log_error
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict

from foldstack import Competition, FoldstackError


def test_the_main_job_as_real_commands(tmp_path):
    answers = write_contest(tmp_path, frame := table(), sample=frame[["id"]].iloc[:-101:-1].assign(y=20.5))
    for command in (
        "fold init --metric rmsle",
        "fold run lightgbm xgboost catboost ridge",
        "stack --method optuna --trials 15 --name blend",
        "stack --meta lasso --trials 4 --name meta",
        "stack blend meta --method mean --out submission.csv",
    ):
        result = process(tmp_path, *command.split())
        assert result.returncode == 0, result.stderr
    submission = pd.read_csv(tmp_path / "submission.csv")
    assert list(submission.id) == list(answers.id[::-1])
    assert root_mean_squared_log_error(answers.y[::-1], submission.y) < 0.035
    levels = {row["name"]: row["level"] for row in json.loads(process(tmp_path, "foldstack", "board", "--json").stdout)}
    assert levels == {"lightgbm": 1, "xgboost": 1, "catboost": 1, "ridge": 1, "blend": 2, "meta": 2, "stack": 3}
    assert not (tmp_path / "catboost_info").exists()


@pytest.mark.parametrize("refit", [False, True])
def test_regression_equals_an_independent_loop(tmp_path, refit):
    frame = table()[["id", "a", "b", "y"]]
    competition = contest(tmp_path, frame=frame)
    competition.run("sklearn.linear_model:Ridge", as_="plain", set={"alpha": 30, "refit": refit})
    X, y, X_test = frame[["a", "b"]][:300].to_numpy(), frame.y[:300].to_numpy(), frame[["a", "b"]][300:].to_numpy()
    folds = KFold(5, shuffle=True, random_state=42)
    oof = cross_val_predict(Ridge(30), X, y, cv=folds)
    trains = [np.arange(300)] if refit else [train for train, _ in folds.split(X)]
    run = competition["plain"]
    np.testing.assert_allclose(run.oof[:, 0], oof, rtol=1e-12)
    np.testing.assert_allclose(run.test[:, 0], np.mean([Ridge(30).fit(X[t], y[t]).predict(X_test) for t in trains], 0))
    assert run.score == pytest.approx(root_mean_squared_error(y, oof), rel=1e-12)


def test_a_meta_model_equals_an_independent_loop_on_logits(tmp_path):
    frame = table("binary")[["id", "a", "b", "y"]]
    competition = contest(tmp_path, "binary", frame)
    model, folds = "sklearn.linear_model:LogisticRegression", StratifiedKFold(5, shuffle=True, random_state=42)
    X, y = frame[["a", "b"]][:300], frame.y[:300] == "yes"
    columns = []
    for name, C in (("loose", 0.1), ("tight", 0.01)):
        competition.run(model, as_=name, set={"C": C})
        columns.append(cross_val_predict(LogisticRegression(C=C), X, y, cv=folds, method="decision_function"))
    expected = cross_val_predict(LogisticRegression(), np.column_stack(columns), y, cv=folds, method="predict_proba")
    meta = competition.stack("loose", "tight", meta=model)
    np.testing.assert_allclose(meta.oof[:, 0], expected[:, 1], atol=1e-6)
    assert meta.score == pytest.approx(roc_auc_score(y, expected[:, 1]))


@pytest.fixture
def graph(regression):
    (regression.root / "helper.py").write_text("FACTOR = 2\n")
    (regression.root / "features.py").write_text(
        "from helper import FACTOR\n\ndef double(frame):\n    return frame.assign(d=frame.a.abs() * FACTOR)\n"
    )
    configure(
        regression,
        """
[features.own]
steps = [{ use = "features.py:double" }]
[runs.final]
blend = "mean"
inputs = ["meta", "other"]
[runs.meta]
model = "ridge"
inputs = ["base*"]
[runs.base_own]
model = "ridge"
features = "own"
[runs.base_knn]
model = "knn"
params = { n_neighbors = 7 }
[runs.other]
model = "lasso"
""",
    )
    regression.run()
    return regression


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("competition.toml", "n_neighbors = 7", "n_neighbors = 8", {"base_knn", "meta", "final"}),
        ("competition.toml", 'model = "lasso"', 'model = "elastic_net"', {"other", "final"}),
        ("competition.toml", 'blend = "mean"', 'blend = "median"', {"final"}),
        ("competition.toml", 'model = "lasso"', 'model = "lasso" # a remark\nparams = { l1_ratio = 1.0 }', set()),
        ("features.py", "abs()", "pow(2)", {"base_own", "meta", "final"}),
        ("helper.py", "2", "3", {"base_own", "meta", "final"}),
        ("data/train.csv", "red", "blue", {"base_own", "base_knn", "other", "meta", "final"}),
        ("data/test.csv", "red", "blue", {"base_own", "base_knn", "other", "meta", "final"}),
        ("data/train.csv", "\n", "\n\n", set()),
    ],
)
def test_an_edit_makes_exactly_the_affected_runs_stale(graph, file, old, new, expected):
    before = {row["name"]: row["key"] for row in graph.board()}
    replace_in(graph.root / file, old, new)
    assert stale(graph) == expected
    after = {row["name"]: row["key"] for row in graph.run()}
    assert stale(graph) == set()
    assert {name for name in before if before[name] != after[name]} == expected


def test_nothing_is_trained_twice_and_earlier_versions_stay(graph):
    first, before = graph["base_knn"], fits(graph)
    graph.run()
    assert fits(graph) == before
    replace_in(graph.root / "competition.toml", "n_neighbors = 7", "n_neighbors = 30")
    graph.run()
    assert graph["base_knn"].score != first.score
    np.testing.assert_array_equal(graph[f"base_knn@{first.manifest.key[:6]}"].oof, first.oof)
    before = fits(graph)
    replace_in(graph.root / "competition.toml", "n_neighbors = 30", "n_neighbors = 7")
    graph.run()
    assert (graph["base_knn"].score, fits(graph)) == (first.score, before)


def test_a_new_metric_scores_the_same_fits_again(binary):
    binary.run("logistic")
    before = fits(binary)
    replace_in(binary.root / "competition.toml", '"auc"', '"logloss"')
    assert stale(binary) == {"logistic"}
    assert binary.run()[0]["metric"] == "logloss"
    assert fits(binary) == before


def test_a_moved_folder_has_nothing_stale(graph, tmp_path):
    moved = Competition.open(shutil.move(graph.root, tmp_path / "else where"))
    assert len(moved.board()) == 5
    assert stale(moved) == set()
    assert len(moved.submission("final")) == 100


def test_an_edited_label_is_not_stacked(regression):
    regression.run("ridge", "knn")
    train = pd.read_csv(regression.root / "data/train.csv")
    train.loc[3, "y"] += 1
    train.to_csv(regression.root / "data/train.csv", index=False)
    with pytest.raises(FoldstackError, match="other labels"):
        regression.stack("ridge", "knn")
    with pytest.raises(FoldstackError, match="No fresh run"):
        regression.stack()


def test_runs_on_different_folds_are_refused_together(regression):
    regression.run("ridge")
    old = regression["ridge"].version.reference
    replace_in(regression.root / "competition.toml", "seed = 42", "seed = 1")
    with pytest.raises(FoldstackError, match="--refold"):
        regression.run("knn")
    Competition.init(regression.root, refold=True, quiet=True)
    regression.run("knn")
    for reference in ("ridge", old):
        with pytest.raises(FoldstackError, match="other folds"):
            regression.stack(reference, "knn", method="mean")


def test_changed_rows_are_refused_until_a_refold(regression):
    train = pd.read_csv(regression.root / "data/train.csv")
    train[::-1].to_csv(regression.root / "data/train.csv", index=False)
    assert "--refold" in fold(regression.root, "run", "ridge").output
    assert "--refold" in fold(regression.root, "init").output
    assert fold(regression.root, "init", "--refold").exit_code == 0
    assert fold(regression.root, "run", "ridge").exit_code == 0


def test_a_clone_without_the_store_gets_the_same_folds(regression):
    score = regression.run("ridge")[0]["score"]
    shutil.rmtree(regression.root / ".foldstack")
    assert regression.run("ridge")[0]["score"] == score


def test_a_command_line_stack_is_rebuilt_by_run(regression):
    regression.run("ridge", "knn")
    regression.stack(method="greedy", name="blend")
    regression.run("lasso")
    replace_in(regression.root / "data/train.csv", "red", "blue")
    regression.run("blend")
    assert list(regression["blend"].weights) == ["knn", "ridge"]
    assert stale(regression) == {"lasso"}


def test_levels_and_several_meta_models(regression):
    regression.run("ridge", "knn")
    top = regression.stack(meta=["ridge", "knn"], levels=2, trials=0, passthrough=True)
    assert top.level == 4
    assert list(top.weights) == ["stack_2_ridge", "stack_2_knn"]
    assert {"run:ridge", "a"} <= set(regression["stack_1_ridge"].manifest.details["importance"])
    assert regression.stack("stack", "ridge", method="mean").level == 5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run lightgmb", "Did you mean 'lightgbm'"),
        ("run ridge lightgbm --set num_leafs=3", "Unknown parameter of ridge: 'num_leafs'"),
        ("run lightgbm --set num_leafs=3", "Did you mean 'num_leaves'"),
        ("run xgboost --set max_dept=3", "Did you mean 'max_depth'"),
        ("run catboost --set dept=3", "Did you mean 'depth'"),
        ("run sklearn.linear_model:Ridge --as r --set alpah=3", "Did you mean 'alpha'"),
        ("run logistic", "not regression"),
        ("run ridge --as ../../out", "cannot be a run's name"),
        ("run ridge --set features=nope", "Unknown feature set"),
        ("show nope", "Unknown run 'nope'"),
        ("show ../..", "Unknown run"),
        ("submission rigde", "Did you mean 'ridge'"),
        ("submission ridge --out {root}/data/train.csv", "not overwritten"),
        ("stack ridge nope", "Unknown run 'nope'"),
        ("stack --method best", "Unknown blending method"),
        ("stack --method mean --weights 1,2", "2 weights for 1 inputs"),
        ("stack --method mean --name /tmp/x", "cannot be a run's name"),
        ("init --target nope", "Unknown column in train.csv: 'nope'"),
        ("init --metric rsme", "Did you mean 'rmse'"),
        ("init --set train=absent.csv", "does not exist"),
        ("import x --oof absent.csv --test absent.csv", "does not exist"),
    ],
)
def test_a_mistake_gives_one_message_and_changes_nothing(regression, arguments, message):
    regression.run("ridge")
    before = snapshot(regression.root)
    result = fold(regression.root, *arguments.format(root=regression.root).split())
    assert result.exit_code == 1
    assert message in result.output
    assert result.output.count("\n") == 1
    assert snapshot(regression.root) == before


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[runs.a\n", "not valid TOML"),
        ('[runs.a]\nmodle = "ridge"', "runs.a: Unknown setting 'modle'. Did you mean 'model'?"),
        ('[runs.a]\nmodel = "ridge"\nseeds = "x"', "runs.a.seeds"),
        ('[runs.a]\nblend = "mean"\ninputs = ["b"]\n[runs.b]\nblend = "mean"\ninputs = ["a"]', "a -> b -> a"),
        ('[runs.a]\nmodel = "ridge"\nfeatures = [{ use = "cuont" }]', "Did you mean 'count'"),
        ('[runs.a]\nmodel = "ridge"\nfeatures = [{ use = "absent.py:f" }]', "absent.py does not exist"),
    ],
)
def test_a_bad_configuration_is_explained(regression, text, message):
    configure(regression, text)
    before = snapshot(regression.root)
    result = fold(regression.root, "run")
    assert (result.exit_code, message in result.output) == (1, True), result.output
    assert snapshot(regression.root) == before


def test_a_failed_init_leaves_no_file(tmp_path):
    write_contest(tmp_path, table())
    before = snapshot(tmp_path)
    assert "Unknown column" in fold(tmp_path, "init", "--group", "nope").output
    assert "has no competition.toml" in fold(tmp_path, "board").output
    assert snapshot(tmp_path) == before


def test_fold_hands_over_to_the_system_tool(tmp_path):
    (tmp_path / "notes.txt").write_text("abcdef\n")
    piped = {"stdin": None, "input": "abcdef\n"}
    assert process(tmp_path, "fold", "-w", "3", **piped).stdout == "abc\ndef\n"
    assert process(tmp_path, "fold", **piped).stdout == "abcdef\n"
    assert process(tmp_path, "fold", "notes.txt").stdout == "abcdef\n"
    assert "Commands:" in process(tmp_path, "fold", "--help").stdout


@pytest.mark.parametrize("command", ["--help", "board", "run"])
def test_quick_commands_import_no_heavy_library(regression, command, monkeypatch):
    regression.run("lightgbm", "ridge")
    regression.stack(method="mean")
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    result = process(regression.root, "fold", command)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert (result.returncode, "click" in imported) == (0, True)
    assert not imported & {"pandas", "sklearn", "lightgbm", "xgboost", "catboost", "pyarrow", "optuna"}


def test_the_shell_completes_run_names(regression, monkeypatch):
    regression.run("ridge", as_="mine")
    for name, value in {"_FOLD_COMPLETE": "bash_complete", "COMP_WORDS": "fold show mi", "COMP_CWORD": "2"}.items():
        monkeypatch.setenv(name, value)
    assert process(regression.root, "fold").stdout.split() == ["plain,mine"]


def test_a_run_whose_declaration_is_gone_does_not_hold_up_the_rest(graph):
    text = (graph.root / "competition.toml").read_text()
    (graph.root / "competition.toml").write_text(text[: text.index("\n[features.own]")])
    replace_in(graph.root / "data/train.csv", "red", "blue")
    graph.run()
    assert stale(graph) == {"base_own", "meta", "final"}


def test_a_second_init_keeps_what_was_written(tmp_path):
    competition = contest(tmp_path, "ordinal", id=[])
    (tmp_path / "data/my_submission.csv").write_text("id,y\n1,2\n")
    assert fold(competition.root, "init", "--metric", "accuracy", "--refold").exit_code == 0
    text = (tmp_path / "competition.toml").read_text()
    assert ('task = "ordinal"' in text, "my_submission" in text, "\nid =" in text) == (True, False, False)


def test_compare_gives_the_loss_beneath_a_score_of_labels(tmp_path):
    competition = contest(tmp_path, "ordinal")
    competition.run("ridge", "knn")
    y, loss = table("ordinal").y[:300], competition.compare("knn", "ridge").loss
    expected = [np.sqrt(np.mean((competition[name].oof[:, 0] - y) ** 2)) for name in ("knn", "ridge")]
    np.testing.assert_allclose([*loss["scores"], loss["gain"]], [*expected, expected[0] - expected[1]])
    assert "Under rmse" in fold(tmp_path, "compare", "knn", "ridge").output


def test_the_board_names_unfinished_runs(regression):
    regression.run("ridge", as_="half", folds=2)
    assert "half is not finished" in fold(regression.root, "board").output
    assert "Give a number above 0" in fold(regression.root, "run", "xgboost", "--set", "learning_rate=fast").output
