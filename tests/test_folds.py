"""Fold invariants on seeded random tables, and the leaks that folds must stop."""

import numpy as np
import pandas as pd
import pytest
from conftest import QUICK, contest, folds_of, table
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import KFold, StratifiedKFold

from foldstack import Competition, FoldstackError
from foldstack.config import FoldSpec
from foldstack.data.folds import Splitter
from foldstack.data.splitting import make_folds
from foldstack.data.target import Target


@pytest.mark.parametrize("seed", range(60))
def test_invariants(seed):
    random = np.random.default_rng(seed)
    rows, count, rule = int(random.integers(60, 400)), int(random.integers(2, 7)), ("plain", "group", "time")[seed % 3]
    units = np.append(np.arange(25), random.integers(25, size=rows - 25))
    splitter = Splitter(rows, units if rule == "group" else None, units * 1.0 if rule == "time" else None)
    y = random.choice(3, (rows, 1), p=[0.7, 0.2, 0.1]) * 1.0
    spec, gap = FoldSpec(count=count, seed=seed, holdout=0.2 * (seed % 2)), seed % 2
    folds = make_folds(spec, Target(["y"], "multiclass", [list("abc")]), y, splitter, None, gap)

    assert folds.count == count
    assert folds.holdout.mean() == pytest.approx(spec.holdout, abs=0.08)
    assert (folds.assignment == -1).any() == (rule == "time")
    for fold in range(count):
        train, valid = folds.trains(fold), folds.assignment == fold
        assert train.any()
        assert valid.any()
        assert not (train & (valid | folds.holdout)).any()
        if rule == "group":
            assert not set(units[train]) & set(units[valid | folds.holdout])
        elif rule == "time":
            assert units[train].max() + gap < units[valid].min()
        else:
            assert abs((y[valid] == 2).sum() - (y[~folds.holdout] == 2).sum() / count) <= 1
        own = units[train]
        for inner_train, inner_valid in splitter.take(np.flatnonzero(train)).splits(4):
            assert rule != "group" or not set(own[inner_train]) & set(own[inner_valid])
            assert rule != "time" or own[inner_train].max() < own[inner_valid].min()


@pytest.mark.parametrize(
    ("task", "settings", "splitter"),
    [
        ("regression", {}, KFold(5, shuffle=True, random_state=42)),
        ("multiclass", {}, StratifiedKFold(5, shuffle=True, random_state=42)),
        ("binary", {"folds": 3, "seed": 7}, StratifiedKFold(3, shuffle=True, random_state=7)),
        ("regression", {"shuffle": False}, KFold(5)),
    ],
)
def test_the_split_is_scikit_learns(tmp_path, task, settings, splitter):
    folds, y = folds_of(contest(tmp_path, task, **settings)), table(task).y[:300]
    for fold, (_, valid) in enumerate(splitter.split(y, y)):
        np.testing.assert_array_equal(np.flatnonzero(folds == fold), valid)


def test_stratified_on_bins_labels_and_groups(tmp_path):
    binned = folds_of(contest(tmp_path / "bins", stratify=True))
    assert set(np.bincount(binned[np.argsort(table().y[:300].to_numpy())[:25]])) == {5}
    frame = table("multilabel").assign(z=(np.arange(400) < 10) * 1)
    assert set(np.bincount(folds_of(contest(tmp_path / "labels", "multilabel", frame))[:10])) == {2}
    frame = table("binary").assign(g=np.arange(400) // 5, y=(np.arange(400) < 50) * 1)
    assert set(np.bincount(folds_of(contest(tmp_path / "groups", "binary", frame, group="g"))[:50])) == {10}


def test_the_users_own_folds_as_a_column_or_a_file(tmp_path):
    frame = table().assign(part=np.arange(400) % 3 + 1)
    first = contest(tmp_path / "column", frame=frame, column="part")
    np.testing.assert_array_equal(folds_of(first), np.arange(300) % 3)
    pd.read_csv(first.root / "folds-export.csv")[::-1].to_csv(tmp_path / "shared.csv", index=False)
    np.testing.assert_array_equal(
        folds_of(contest(tmp_path / "file", file=tmp_path / "shared.csv")), np.arange(300) % 3
    )


def test_as_many_groups_as_folds_and_fewer(tmp_path):
    frame = table("binary").assign(g=np.minimum(np.arange(400) // 10, 4))
    assert len(set(folds_of(contest(tmp_path / "five", "binary", frame, group="g")))) == 5
    with pytest.raises(FoldstackError, match="6 folds need 6 groups, but there are 5"):
        contest(tmp_path / "six", "binary", frame, group="g", folds=6)


def test_near_copies_in_groups_leak_at_no_level(tmp_path):
    scores = []
    for seed in range(6):
        random = np.random.default_rng(seed)
        X = np.repeat(random.normal(size=(20, 5)), 6, axis=0) + random.normal(0, 0.01, (120, 5))
        train = pd.DataFrame(X).assign(g=np.repeat(np.arange(20), 6), y=np.repeat(random.permutation(20) % 2, 6))
        competition = Competition.init(tmp_path / str(seed), train=train, target="y", group="g", quiet=True)
        base = [row["score"] for row in competition.run("knn", "decision_tree")]
        meta = competition.stack(meta="knn", trials=0, passthrough=True)
        scores.append([*base, meta.score, competition.stack(method="greedy").score])
    assert np.mean(scores, axis=0).max() < 0.62
    ungrouped = Competition.init(tmp_path / "leaky", train=train.drop(columns="g"), target="y", quiet=True)
    assert ungrouped.run("knn")[0]["score"] > 0.9


def test_twelve_dated_rows_stack_forward(tmp_path):
    train = pd.DataFrame(
        {"day": pd.date_range("2024-01-01", periods=12), "x": np.arange(12.0), "y": np.arange(12) + 5.5}
    )
    competition = Competition.init(tmp_path, train=train, test=train.drop(columns="y"), time="day", folds=3, quiet=True)
    competition.run("ridge", "lightgbm")
    assert list(np.isnan(competition["ridge"].oof[:, 0])) == [True] * 3 + [False] * 9
    for options in ({"meta": "ridge", "trials": 0}, {"method": "greedy"}, {"method": "linear"}):
        stack = competition.stack(**options)
        assert list(np.isnan(stack.oof[:, 0])) == [True] * 6 + [False] * 6
        assert stack.summary()["best_single"] == pytest.approx(
            min(root_mean_squared_error(train.y[6:], competition[name].oof[6:]) for name in ("ridge", "lightgbm"))
        )
    assert len(competition.stack().submission()) == 12
    with pytest.raises(FoldstackError, match="each level loses a fold"):
        competition.stack(meta="ridge", trials=0, levels=3)


def test_the_future_never_reaches_a_forward_stack(tmp_path):
    results = []
    for name, shift in (("same", 0), ("changed", 50)):
        frame = table().assign(t=np.arange(400))
        frame.loc[250:, "y"] += shift
        competition = contest(tmp_path / name, frame=frame, time="t", gap=3)
        competition.run("ridge", "knn")
        results.append(
            [competition.stack(**options).oof for options in ({"meta": "ridge", "trials": 0}, {"method": "linear"})]
        )
    np.testing.assert_allclose(results[0], results[1], rtol=1e-9)


def test_no_run_trains_on_the_holdout(tmp_path):
    competition = contest(tmp_path / "first", holdout=0.2)
    held = np.flatnonzero(folds_of(competition) == -2)
    frame = table()
    frame.loc[held, "y"] += 100
    stacks = []
    for each in (competition, contest(tmp_path / "second", frame=frame, holdout=0.2)):
        each.run("lightgbm", set=QUICK | {"refit": True}, as_="trees")
        each.run("ridge")
        each.stack(meta="ridge", trials=2, name="meta")
        stacks.append(each.stack("meta", "trees", method="greedy"))
    assert len(held) == 60
    np.testing.assert_array_equal(stacks[0].oof, stacks[1].oof)
    np.testing.assert_array_equal(stacks[0].test, stacks[1].test)
    row = next(row for row in competition.board() if row["name"] == "stack")
    assert row["holdout"] == pytest.approx(root_mean_squared_error(table().y[held], stacks[0].oof[held]))


def test_own_folds_from_a_float_column_and_forward_folds_from_a_file(tmp_path):
    given = np.resize([0, 1, -1, -2, np.nan], 400)
    competition = contest(tmp_path / "floats", frame=table().assign(part=given), column="part")
    np.testing.assert_array_equal(folds_of(competition), np.nan_to_num(given[:300], nan=-1))
    folds_of(forward := contest(tmp_path / "forward", time="a"))
    with pytest.raises(FoldstackError, match="Use --time"):
        contest(tmp_path / "mate", file=forward.root / "folds-export.csv")
