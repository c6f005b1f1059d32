"""Feature steps and run options: their values, and that no row's label reaches its own prediction."""

import shutil

import numpy as np
import pandas as pd
import pytest
from conftest import QUICK, configure, contest, fits, fold, folds_of, process, table
from sklearn.base import BaseEstimator
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import TargetEncoder

from foldstack import Competition, FoldstackError
from foldstack.data.folds import Splitter
from foldstack.data.frames import normalised
from foldstack.features.base import Fitting, Labels
from foldstack.features.sets import STEPS, build_step

WORDS = ["fine old house", "small old flat", "fine new flat", "large house"]
FRAME = table().assign(
    g=np.arange(400) // 8,
    day=pd.date_range("2023-01-01", periods=400),
    cabin=[f"{'ABC'[n % 3]}/{n % 17}" for n in range(400)],
    text=WORDS * 100,
)
STEP_RECIPES = {
    "select": [{"use": "select", "columns": ["a", "col*"]}],
    "drop": [{"use": "drop", "columns": "b"}],
    "count": [{"use": "count"}],
    "combine": [{"use": "combine", "order": [2, 3]}, {"use": "target_encode", "drop": True, "count": True}],
    "as_category": [{"use": "as_category", "columns": "c"}, {"use": "target_encode", "columns": ["c", "id"]}],
    "target_encode": [{"use": "target_encode", "columns": [":categories", "g"], "stats": ["mean", "std", "max"]}],
    "best_pairs": [{"use": "best_pairs"}, {"use": "target_encode"}],
    "neighbors": [{"use": "neighbors"}],
    "bins": [{"use": "bins", "count": 4}],
    "digits": [{"use": "digits", "columns": "c"}],
    "arithmetic": [{"use": "arithmetic", "operations": ["*", "/"], "standardize": True}],
    "formula": [{"use": "formula", "name": "f", "expression": "a * b + (color == 'red')"}],
    "best_formulas": [{"use": "best_formulas"}],
    "date_parts": [{"use": "date_parts", "parts": ["week", "quarter"]}],
    "aggregate": [{"use": "target_encode"}, {"use": "aggregate", "by": "color", "stats": ["mean", "max"]}],
    "join": [{"use": "join", "file": "data/train.csv", "by": "id"}],
    "split": [{"use": "split", "columns": "cabin", "separator": "/"}],
    "tfidf": [{"use": "tfidf", "columns": "text", "components": 2}],
    "function": [{"use": "own.py:everything"}, {"use": "target_encode"}, {"use": "own.py:everything"}],
    "transformer": [{"use": "sklearn.preprocessing:TargetEncoder", "columns": ["shop"]}],
}
OPTIONS = {
    "seeds": {"model": "lightgbm", "params": QUICK, "seeds": [1, 2]},
    "refit": {"model": "xgboost", "params": QUICK, "refit": True},
    "extra": {"extra": "data/train.csv", "extra_weight": 0.5},
    "filter": {"filter": "y < y.mean() + y.std()"},
    "sample": {"sample": 0.8},
    "transform": {"transform": "sqrt"},
}
OWN = "def everything(frame):\n    return frame.assign(total=frame.select_dtypes('number').sum(axis=1))\n"


def with_every_recipe(root, frame, **settings):
    competition = contest(root, frame=frame, folds=3, **settings)
    (root / "own.py").write_text(OWN)
    for name, steps in STEP_RECIPES.items():
        competition.define(name, model="ridge", features=steps)
    for name, options in OPTIONS.items():
        competition.define(name, **{"model": "ridge"} | options)
    competition.run()
    return competition


@pytest.mark.parametrize("settings", [{}, {"group": "g"}, {"time": "day"}], ids=["plain", "group", "time"])
def test_no_label_reaches_its_own_prediction_and_predict_agrees(tmp_path, settings):
    assert set(STEPS) <= set(STEP_RECIPES)
    row, changed = 170, FRAME.copy()
    changed.loc[row, "y"] += 500
    first, second = (
        with_every_recipe(tmp_path / name, frame, **settings) for name, frame in (("a", FRAME), ("b", changed))
    )
    for name in STEP_RECIPES | OPTIONS:
        before, after = first[name].oof[:, 0], second[name].oof[:, 0]
        assert before[row] == after[row], name
        assert np.nanmax(np.abs(before - after)) > 1e-6, name
        np.testing.assert_allclose(
            first.predict(name, first.root / "data/test.csv").y, first[name].test[:, 0], 1e-6, err_msg=name
        )


def apply(step, frame, y=None, splitter=None):
    frame, built = normalised(frame), build_step(step, str)
    outputs = None if y is None else np.asarray(y, dtype=float).reshape(len(frame), -1)
    labels = (
        None
        if y is None
        else Labels(outputs, outputs, list("pqr")[: outputs.shape[1]], None, splitter or Splitter(len(frame)), False)
    )
    return built, built.fit_transform(frame, Fitting([], len(frame), labels))


def test_target_encoding_equals_scikit_learns_for_new_rows_and_a_loop_for_its_own():
    train, new = FRAME[["shop"]][:300], pd.DataFrame({"shop": ["s1", "unseen", None]})
    y = FRAME.y[:300].to_numpy()
    step, encoded = apply({"use": "target_encode", "smoothing": 4}, train, y)
    reference = TargetEncoder(smooth=4.0, target_type="continuous").fit(train.fillna("none"), y)
    np.testing.assert_allclose(
        step.transform(normalised(new)).iloc[:, -1], reference.transform(new.fillna("none"))[:, 0], 1e-6
    )
    blocks, shops = Splitter(300).blocks(5), train.shop.fillna("none").to_numpy()
    others = [y[(shops == shop) & (blocks != block)] for shop, block in zip(shops, blocks)]
    np.testing.assert_allclose(
        encoded.iloc[:, -1], [(rows.sum() + 4 * y.mean()) / (len(rows) + 4) for rows in others], 1e-6
    )


def test_target_encoding_follows_the_group_and_time_rules():
    groups, y = np.arange(240) // 6, np.repeat(np.random.default_rng(0).normal(size=40), 6)
    frame = pd.DataFrame({"g": groups.astype(str), "same": "x"})
    _, grouped = apply({"use": "target_encode"}, frame, y, Splitter(240, groups=groups))
    np.testing.assert_allclose(grouped["target_mean(g)"], y.mean(), atol=1e-6)
    _, forward = apply(
        {"use": "target_encode", "stats": "max"}, frame, np.arange(240), Splitter(240, times=np.arange(240.0))
    )
    assert (forward["target_max(same)"][20:] < np.arange(20, 240)).all()


@pytest.mark.parametrize("group", [None, "g"])
def test_encoding_a_unique_category_finds_nothing(tmp_path, group):
    random = np.random.default_rng(0)
    labels = np.repeat(random.integers(2, size=400), 3) if group else random.integers(2, size=1200)
    train = pd.DataFrame(
        {"g": [f"k{n // 3 if group else n}" for n in range(1200)], "x": random.random(1200), "y": labels}
    )
    competition = Competition.init(tmp_path, train=train, target="y", group=group, quiet=True)
    competition.define("encoded", model="lightgbm", params=QUICK, features=[{"use": "target_encode", "columns": "g"}])
    assert abs(competition.run()[0]["score"] - 0.5) < 0.07


def interacting(rows=1500):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.uniform(-2, 2, (rows, 8)), columns=list("abcdefgh"))
    return frame, (np.sin(2 * frame.b) * np.sin(2 * frame.e) + 3 * frame.g).to_numpy()


def test_neighbors_find_the_columns_that_interact_and_beat_a_plain_distance():
    frame, y = interacting()
    step, _ = apply({"use": "neighbors", "dimensions": 2}, frame[:1000], y[:1000])
    assert set(frame.columns[step.state["kept"]]) == {"b", "e"}
    kriged = step.transform(frame[1000:])["neighbors(kriged)"] * y[:1000].std() + y[:1000].mean()
    plain = KNeighborsRegressor().fit(frame[:1000], y[:1000]).predict(frame[1000:])
    assert np.std(kriged - y[1000:]) < 0.2 * np.std(plain - y[1000:])


def test_the_nearest_neighbor_is_never_of_the_same_group_or_later():
    groups = np.arange(300) // 3
    frame, y = pd.DataFrame({"x": groups * 1.0}), np.random.default_rng(0).normal(size=100)[groups]
    own = (y - y.mean()) / y.std()
    _, plain = apply({"use": "neighbors"}, frame, y)
    _, grouped = apply({"use": "neighbors"}, frame, y, Splitter(300, groups=groups))
    assert np.isclose(plain["neighbors(mean1)"], own, atol=1e-5).mean() > 0.9
    assert not np.isclose(grouped["neighbors(mean1)"], own, atol=1e-5).any()
    time = np.arange(300.0)
    _, forward = apply({"use": "neighbors"}, frame, time, Splitter(300, times=time))
    assert (forward["neighbors(mean16)"][30:] < ((time - time.mean()) / time.std())[30:]).all()


def test_text_steps_find_their_own_columns():
    numbers = np.arange(300)
    frame = pd.DataFrame(
        {
            "cabin": [f"{'ABC'[n % 3]}/{n}" for n in numbers],
            "code": [f"{n}-{n % 7}-x" for n in numbers],
            "word": [f"w{n}" for n in numbers],
            "few": [f"a/{n % 5}" for n in numbers],
            "note": [f"{WORDS[n % 4]} number {n}" for n in numbers],
        }
    )
    _, parts = apply({"use": "split"}, frame)
    assert list(parts)[5:] == ["part(cabin,1)", "part(cabin,2)", "part(code,1)", "part(code,2)", "part(code,3)"]
    np.testing.assert_array_equal(parts["part(code,2)"], numbers % 7)
    assert list(apply({"use": "tfidf", "components": 1, "keep": True}, frame)[1]) == [*frame, "tfidf(note,1)"]
    with pytest.raises(FoldstackError, match="'word' share no separator"):
        apply({"use": "split", "columns": "word"}, frame)


def test_best_pairs_finds_an_interaction():
    codes = np.random.default_rng(0).integers(4, size=(2000, 5))
    step, _ = apply(
        {"use": "best_pairs", "count": 1},
        pd.DataFrame(codes, columns=list("abcde")),
        (codes[:, 1] + codes[:, 3]) % 2 + codes[:, 0],
    )
    assert step.state["pairs"] == [("b", "d")]


def test_best_formulas_finds_a_ratio_and_nothing_in_noise():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(np.exp(random.normal(size=(3000, 6))), columns=list("abcdef"))
    frame.loc[::50, "a"], frame.loc[1::50, "d"] = np.nan, 0
    noise = random.normal(scale=0.3, size=3000)
    _, made = apply({"use": "best_formulas", "count": 1}, frame, np.sin(3 * np.log(frame.b / frame.e)) + noise)
    (name,) = made.columns[6:]
    np.testing.assert_allclose(made[name], frame.eval(name), rtol=1e-5)
    assert name in ("(b/e)", "(e/b)")
    assert list(apply({"use": "best_formulas"}, frame, noise)[1]) == list(frame)


SMALL = pd.DataFrame(
    {"k": ["a", "a", "b", None], "n": [12.3, 45.6, 7.0, np.nan], "m": [1, 2, 2, 2], "s": ["G/6", "F/7", "G", None]}
)


@pytest.mark.parametrize(
    ("step", "column", "expected"),
    [
        ({"use": "count", "columns": "k"}, "count(k)", [2, 2, 1, 1]),
        ({"use": "digits", "columns": "n", "places": -1}, "digit(n,-1)", [3, 6, 0, np.nan]),
        ({"use": "bins", "columns": "n", "count": 2}, "bin(n)", [0, 1, 0, np.nan]),
        ({"use": "arithmetic", "columns": ["n", "m"], "operations": "/"}, "n/m", [12.3, 22.8, 3.5, np.nan]),
        ({"use": "formula", "name": "f", "expression": "m * (k == 'a')"}, "f", [1, 2, 0, 0]),
        ({"use": "aggregate", "by": "k", "columns": "m"}, "mean(m by k)", [1.5, 1.5, 2, 2]),
        ({"use": "split", "columns": "s", "separator": "/"}, "part(s,2)", [6, 7, np.nan, np.nan]),
    ],
)
def test_a_step_gives_the_worked_values(step, column, expected):
    np.testing.assert_allclose(apply(step, SMALL)[1][column].astype(float), expected)


def test_combinations_and_text():
    assert list(
        apply({"use": "combine", "columns": ["k", "m"]}, pd.concat([SMALL, SMALL[:1]]))[1]["k&m"].cat.codes
    ) == [0, 1, 2, 3, 0]
    texts = pd.DataFrame({"t": ["red apple pie", "red apple tart", "blue sea wave", "blue sea storm"]})
    vectors = apply({"use": "tfidf", "columns": "t", "components": 2}, texts)[1].to_numpy()
    assert np.linalg.norm(vectors[0] - vectors[1]) < 0.1 * np.linalg.norm(vectors[0] - vectors[2])


def test_a_side_table_is_aggregated_and_joined(tmp_path):
    visits = pd.DataFrame({"id": np.repeat(FRAME.id, 2), "spent": np.random.default_rng(0).normal(size=800)})
    competition = contest(tmp_path, frame=FRAME[["id"]].assign(y=visits.groupby("id").spent.sum().to_numpy()))
    visits.sample(frac=1, random_state=0).to_csv(tmp_path / "visits.csv", index=False)
    step = {"use": "join", "file": "visits.csv", "by": "id", "stats": "sum"}
    competition.define("joined", model="sklearn.linear_model:LinearRegression", features=[step])
    assert competition.run()[0]["score"] < 1e-9
    visits[1:].to_csv(tmp_path / "visits.csv", index=False)
    assert competition.board()[0]["stale"]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda frame: frame.assign(leak=frame["y"]), "sees neither the target"),
        (lambda frame: frame["colour"], r"in line \d+: 'colour'. Did you mean 'color'"),
        (lambda frame: frame.dropna(), "must keep the rows"),
        (lambda frame: frame.sort_values("a").reset_index(drop=True), "changed the order"),
        (lambda frame: None, "must return the DataFrame"),
    ],
)
def test_a_function_cannot_leak_or_mix_up_rows(regression, function, message):
    regression.define("own", model="ridge", features=[function])
    with pytest.raises(FoldstackError, match=message):
        regression.run("own")


def test_a_feature_set_is_computed_once(regression, tmp_path):
    calls = tmp_path / "calls.txt"
    (regression.root / "own.py").write_text(
        f"def note(frame, label):\n    open({str(calls)!r}, 'a').write(label + ' ')\n    return frame\n"
    )
    steps = (
        '[{ use = "own.py:note", label = "shared" }, { use = "target_encode" }, { use = "own.py:note", '
        'label = "fold" }]'
    )
    configure(regression, f'[features.set]\nsteps = {steps}\n[runs.first]\nmodel = "ridge"\nfeatures = "set"')
    regression.run()
    first = calls.read_text()
    regression.run("knn", set={"features": "set", "seeds": [0, 1]})
    regression.tune("first", trials=3)
    assert (first.count("shared"), calls.read_text()) == (1, first)


def test_a_new_seed_trains_only_that_seed(regression):
    regression.run("lightgbm", set=QUICK | {"seeds": [0]}, as_="zero")
    regression.run("lightgbm", set=QUICK | {"seeds": [1]}, as_="one")
    before = fits(regression)
    regression.run("lightgbm", set=QUICK | {"seeds": [0, 1]}, as_="both")
    assert fits(regression) == before
    assert not np.allclose(regression["zero"].oof, regression["one"].oof)
    np.testing.assert_allclose(regression["both"].oof, (regression["zero"].oof + regression["one"].oof) / 2)
    regression.run("both", set={"seeds": [0, 1, 2]})
    assert len(fits(regression)) == len(before) + 5


def test_extra_rows_and_a_filter_change_only_the_training_rows(regression):
    table(seed=9)[:50].assign(y=100).drop(columns="id").to_csv(regression.root / "original.csv", index=False)
    regression.run("constant", set={"extra": "original.csv", "extra_weight": 0.2}, as_="more")
    regression.run("constant", set={"filter": "y < 21 and color != 'red'"}, as_="less")
    train, first = table()[:300], folds_of(regression) == 0
    np.testing.assert_allclose(regression["more"].oof[first], (train.y[~first].sum() + 1000) / 250)
    np.testing.assert_allclose(regression["less"].oof[first], train[~first].query("y < 21 and color != 'red'").y.mean())
    assert regression["more"].manifest.rows == regression["less"].manifest.rows == 300


def test_a_trial_on_the_first_folds_is_compared_and_continued(regression):
    regression.run("ridge")
    before = fits(regression)
    assert "2 of 5" in fold(regression.root, "run", "ridge", "--set", "alpha=900", "--as", "heavy", "--folds", 2).output
    tried = fits(regression)
    assert (len(tried) - len(before), [row["name"] for row in regression.board()]) == (2, ["ridge"])
    assert len(regression.compare("ridge", "heavy").folds) == 2
    regression.run("heavy")
    assert (len(fits(regression)) - len(before), tried.items() <= fits(regression).items()) == (5, True)
    comparison = regression.compare("ridge", "heavy")
    assert comparison.gain == pytest.approx(regression["ridge"].score - regression["heavy"].score)
    assert [row["setting"] for row in comparison.differences] == ["params.alpha"]
    assert "heavy is worse" in fold(regression.root, "compare", "ridge", "heavy").output


def test_a_three_level_stack_predicts_in_another_process_and_place(tmp_path):
    competition = contest(tmp_path / "first", "multiclass")
    (competition.root / "own.py").write_text(
        "def codes(frame):\n    return frame.assign(n=frame.groupby('color').a.transform('count'))\n"
    )
    steps = [{"use": "own.py:codes"}, {"use": "count"}, {"use": "target_encode"}]
    competition.define("trees", model="lightgbm", params=QUICK, features=steps, seeds=[0, 1])
    competition.run("trees", "knn")
    competition.stack(meta="ridge", trials=2, passthrough=True, name="meta")
    expected = competition.stack("meta", "trees", "knn", method="linear").submission()
    competition.clean(yes=True)
    moved = shutil.move(competition.root, tmp_path / "second")
    shutil.move(moved / "data/test.csv", tmp_path / "hidden.csv")
    (moved / "own.py").unlink()
    result = process(moved, "fold", "predict", "stack", tmp_path / "hidden.csv", "--out", "out.csv")
    assert result.returncode == 0, result.stderr
    pd.testing.assert_frame_equal(pd.read_csv(moved / "out.csv"), expected, check_dtype=False, atol=1e-9)


def test_only_predict_loads_models_and_saving_can_be_off(regression):
    regression.run("ridge", "knn")
    for model in regression.root.glob(".foldstack/parts/*.model"):
        model.write_bytes(b"no pickle")
    assert len(regression.stack().submission()) == 100
    assert (
        "cannot be loaded"
        in fold(
            regression.root, "predict", "ridge", regression.root / "data/test.csv", "--out", regression.root / "x"
        ).output
    )
    regression.run("lasso", set={"save_models": False}, as_="bare")
    assert len(list(regression.root.glob(".foldstack/parts/*.model"))) == 10
    with pytest.raises(FoldstackError, match="save_models = false"):
        regression.predict("bare", FRAME)


def test_show_gives_the_importance(regression):
    regression.run("lightgbm")
    lines = fold(regression.root, "show", "lightgbm").output.splitlines()
    assert lines[next(n for n, line in enumerate(lines) if line.startswith("feature")) + 1].split()[0] == "a"
    assert sum(regression["lightgbm"].manifest.details["importance"].values()) == pytest.approx(1)


def test_clean_keeps_what_runs_and_submissions_depend_on(regression):
    versions = []
    for alpha in (1, 2, 3, 4):
        regression.run("ridge", set={"alpha": alpha}, as_="line")
        versions.append(regression["line"])
    versions[0].write_submission(regression.root / "sent.csv")
    regression.stack(versions[1].version.reference, "line", method="mean")
    before = fits(regression)
    assert versions[2].version.reference in str(regression.clean())
    assert fits(regression) == before
    regression.clean(yes=True)
    assert [run.version.is_whole for run in versions] == [True, True, False, True]
    assert len(fits(regression)) == 15
    assert len(regression.predict("stack", FRAME)) == len(versions[0].predict(FRAME)) == 400
    with pytest.raises(FoldstackError, match="line stays"):
        regression.clean("line", yes=True)
    regression.clean("stack", yes=True)
    assert [row["name"] for row in regression.board()] == ["line"]


def test_a_step_that_fails_in_a_library_fails_only_its_run(regression):
    regression.define("odd", model="ridge", features=[{"use": "formula", "name": "f", "expression": "d = a * b"}])
    result = fold(regression.root, "run", "odd", "knn")
    assert (result.exit_code, "The step formula failed" in result.output) == (1, True)
    assert [row["name"] for row in regression.board()] == ["knn"]
    assert "The step formula failed" in fold(regression.root, "run", "odd").output


SCRIPT = """
import foldstack, mine
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.base import BaseEstimator
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import FunctionTransformer

competition = foldstack.Competition.open(".", quiet=True)
competition.define("piped", model=make_pipeline(FunctionTransformer(mine.pick), Ridge()))
print(competition.run("piped")[0]["key"], competition["piped"].score)
"""


def test_an_object_from_a_script_follows_edits_to_the_modules_behind_it(regression):
    (regression.root / "mine.py").write_text("from names import NAMES\n\ndef pick(frame):\n    return frame[NAMES]\n")
    results = []
    for names in (["a"], ["a"], ["a", "b"]):
        (regression.root / "names.py").write_text(f"NAMES = {names}\n")
        results.append(process(regression.root, "python", "-c", SCRIPT).stdout.split())
    assert results[0] == results[1]
    assert float(results[2][1]) < 0.8 * float(results[0][1])


def test_force_runs_the_users_steps_again(regression, tmp_path):
    (regression.root / "own.py").write_text(
        f"def pick(frame):\n    return frame[[open({str(tmp_path / 'pick')!r}).read()]]\n"
    )
    regression.define("own", model="ridge", features=[{"use": "own.py:pick"}])
    runs = []
    for column in "ba":
        (tmp_path / "pick").write_text(column)
        regression.run("own", force=True)
        runs.append(regression["own"])
    assert runs[1].score < 0.8 * runs[0].score
    assert regression[runs[0].version.reference].score == runs[0].score


def test_a_forced_run_that_fails_leaves_other_runs_able_to_predict(regression, tmp_path):
    (regression.root / "own.py").write_text(
        f"def pick(frame):\n    return frame[[open({str(tmp_path / 'pick')!r}).read()]]\n"
    )
    (tmp_path / "pick").write_text("a")
    for name in ("ridge", "knn"):
        regression.define(name, model=name, features=[{"use": "own.py:pick"}])
    regression.run()
    (tmp_path / "pick").write_text("absent")
    with pytest.raises(FoldstackError, match="KeyError"):
        regression.run("knn", force=True)
    (tmp_path / "pick").write_text("a")
    predicted = regression.predict("ridge", regression.root / "data/test.csv")
    np.testing.assert_allclose(predicted.y, regression["ridge"].test[:, 0])


def test_force_renews_a_meta_models_features(regression, tmp_path):
    (regression.root / "own.py").write_text(
        f"def pick(frame):\n    return frame[[open({str(tmp_path / 'pick')!r}).read()]]\n"
    )
    regression.define("meta", model="ridge", inputs=["constant"], features=[{"use": "own.py:pick"}])
    scores = []
    for column in "ba":
        (tmp_path / "pick").write_text(column)
        scores.append(regression.run("meta", force=True)[0]["score"])
    assert scores[1] < 0.8 * scores[0]
    predicted = regression.predict("meta", regression.root / "data/test.csv")
    np.testing.assert_allclose(predicted.y, regression["meta"].test[:, 0])


def test_extra_rows_as_a_frame_with_the_default_weight_spelt_out(regression):
    copies, new = table()[:30], table(rows=50, seed=1)
    regression.define("more", model="ridge", extra=pd.concat([copies, new]), extra_weight=1.0)
    assert not regression.run(["more"])[0]["stale"]
    assert not regression.board()[0]["stale"]
    used = 80 - np.bincount(folds_of(regression)[:30])
    assert f"80 rows, of which the folds used {' '.join(map(str, used))}" in regression.show("more")


class Counter(BaseEstimator):
    def fit(self, X, y):
        self.rows_ = len(y)
        return self

    def predict(self, X):
        return np.full(len(X), self.rows_)


def test_sample_trains_on_a_share_of_the_rows_and_predicts_all(regression):
    regression.define("whole", model=Counter())
    regression.define("part", model=Counter(), sample=0.25)
    regression.run()
    assert set(regression["whole"].oof[:, 0]) == {240}
    assert np.abs(regression["part"].oof - 60).max() < 20


def test_a_tfidf_step_saved_without_the_setting_keep_still_transforms():
    step, made = apply({"use": "tfidf", "columns": "text", "components": 2}, FRAME[["text"]])
    del vars(step)["keep"], step.state["keep"]
    pd.testing.assert_frame_equal(step.transform(normalised(FRAME[["text"]])), made)
