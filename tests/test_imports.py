"""Predictions from elsewhere, and between teammates."""

import numpy as np
import pandas as pd
import pytest
from conftest import contest, fold, folds_of, replace_in, table
from sklearn.ensemble import RandomForestClassifier

from foldstack import FoldstackError

FRAME = table("binary")
CHANCES = 1 / (1 + np.exp(-FRAME.a.to_numpy() * 2))
OOF, TEST = CHANCES[:300], CHANCES[300:]
ROWS = FRAME[["id", "y"]].assign(p=CHANCES, q=1 - CHANCES)
FORMS = {
    "ids, shuffled": lambda rows: rows[["id", "p"]].sample(frac=1, random_state=0).to_csv(index=False),
    "no ids": lambda rows: rows[["p"]].to_csv(index=False),
    "saved index": lambda rows: rows[["p"]].reset_index(drop=True).to_csv(),
    "shuffled index": lambda rows: rows[["p"]].reset_index(drop=True).sample(frac=1, random_state=0).to_csv(),
    "renamed id": lambda rows: rows[["id", "p"]][::-1].rename(columns={"id": "key"}).to_csv(index=False),
    "label copy": lambda rows: rows[["id", "y", "p"] if len(rows) == 300 else ["id", "p"]].to_csv(index=False),
    "named as the target": lambda rows: rows[["id", "p"]].rename(columns={"p": "y"}).to_csv(index=False),
    "both classes": lambda rows: rows[["id", "p", "q"]].rename(columns={"p": "yes", "q": "no"}).to_csv(index=False),
    "remarks": lambda rows: rows[["id", "p"]].assign(remark="checked").to_csv(index=False),
    "decimal commas": lambda rows: rows[["id", "p"]].to_csv(index=False, sep=";", decimal=","),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_form_imports_as_it_is(binary, tmp_path, form):
    (tmp_path / "oof.csv").write_text(FORMS[form](ROWS[:300]))
    (tmp_path / "test.csv").write_text(FORMS[form](ROWS[300:]))
    assert binary.import_run("other", tmp_path / "oof.csv", tmp_path / "test.csv")[0]["flags"] == ["unverified"]
    np.testing.assert_array_equal(binary["other"].oof[:, 0], OOF)
    np.testing.assert_array_equal(binary["other"].test[:, 0], TEST)


def test_rows_without_oof_are_masked(binary, tmp_path):
    ROWS[["p"]][:300].mask(ROWS.index[:300].to_numpy()[:, None] < 40).to_csv(tmp_path / "blank.csv", index=False)
    binary.import_run("blank", tmp_path / "blank.csv", TEST)
    binary.import_run("absent", ROWS[["id", "p"]][60:300], TEST)
    binary.run("ridge")
    assert [binary[name].manifest.rows for name in ("blank", "absent")] == [260, 240]
    for options in ({"method": "greedy"}, {"meta": "ridge", "trials": 0}):
        assert (
            list(np.isnan(binary.stack("blank", "absent", "ridge", **options).oof[:, 0])) == [True] * 60 + [False] * 240
        )


def test_a_wide_file_and_a_folder(binary, tmp_path):
    wide = ROWS[["id"]].assign(oof_first=CHANCES, oof_second=CHANCES**2)
    binary.import_run(
        "team", wide[:300], wide[300:].rename(columns=lambda name: name.replace("oof", "test")).iloc[:, ::-1]
    )
    np.testing.assert_array_equal(binary["team_second"].test[:, 0], TEST**2)

    (folder := tmp_path / "pool").mkdir()
    for oof, test in (
        ("a_oof", "a_test"),
        ("oof_b", "pred_b"),
        ("c-v2.oof", "c-v2.test"),
        ("oof_preds_d", "test_preds_d"),
    ):
        np.save(folder / f"{oof}.npy", OOF)
        np.save(folder / f"{test}.npy", TEST)
    ROWS[["id", "p"]][:300].to_parquet(folder / "e_oof.parquet")
    ROWS[["id", "p"]][300:].to_csv(folder / "e_submission.csv", index=False)
    np.save(folder / "lonely_oof.npy", OOF)
    result = fold(binary.root, "import", "--dir", folder)
    assert "lonely_oof.npy" in result.output
    assert {row["name"] for row in binary.board()} == {"team_first", "team_second", "a", "b", "c-v2", "d", "e"}


def test_class_columns_are_matched_by_name(tmp_path):
    competition = contest(tmp_path, "multiclass")
    chances = pd.DataFrame(np.random.default_rng(0).dirichlet(np.ones(3), 400), columns=["p_top", "p_low", "p_mid"])
    competition.import_run("other", chances[:300], chances[300:])
    np.testing.assert_allclose(competition["other"].oof, chances[["p_low", "p_mid", "p_top"]][:300])
    with pytest.raises(FoldstackError, match="2 prediction columns, but a run has 3"):
        competition.import_run("short", chances.to_numpy()[:300, :2], chances.to_numpy()[300:, :2])


@pytest.mark.parametrize(
    ("oof", "test", "message"),
    [
        (OOF[:-1], TEST, "300 training rows"),
        (OOF * 5 - 2, TEST, "--scale logit"),
        (OOF, np.where(TEST > 0.9, np.nan, TEST), "missing or infinite"),
        (OOF, ROWS[["id", "p"]][299:399], "no such row"),
        (ROWS[["y", "p"]][:300][::-1], TEST, "copy of the label"),
        (ROWS[["p"]][:300].assign(fold=np.arange(300) % 5), TEST, "other folds"),
    ],
    ids=range(6),
)
def test_a_bad_import_is_explained(binary, oof, test, message):
    with pytest.raises(FoldstackError, match=message):
        binary.import_run("bad", oof, test)
    assert binary.board() == []


def test_a_pickle_is_never_loaded(binary, tmp_path):
    np.save(tmp_path / "objects.npy", OOF.astype(object))
    with pytest.raises(FoldstackError, match="no plain array"):
        binary.import_run("bad", tmp_path / "objects.npy", TEST)


def test_logarithms_against_a_raw_target(regression):
    values = 20 + 2 * table().a.to_numpy()
    with pytest.raises(FoldstackError, match="--scale log1p"):
        regression.import_run("logs", np.log1p(values[:300]), values[300:])
    regression.import_run("logs", np.log1p(values[:300]), values[300:], scale="log1p")
    np.testing.assert_allclose(np.vstack([regression["logs"].oof, regression["logs"].test])[:, 0], values)


def test_in_sample_predictions_are_flagged_and_left_out(binary):
    X = FRAME[["a", "b"]]
    chances = RandomForestClassifier(30, random_state=0).fit(X[:300], FRAME.y[:300]).predict_proba(X)
    binary.import_run("leaky", chances[:300], chances[300:])
    binary.import_run("honest", OOF, TEST)
    binary.run("ridge")
    assert [row["name"] for row in binary.board() if "suspicious" in row["flags"]] == ["leaky"]
    assert list(binary.stack().weights) == ["honest", "ridge"]
    assert "leaky" in binary.stack("leaky", "ridge").weights


def test_teammates_round_trip_with_the_fold_fingerprint(tmp_path):
    mine, files = (
        contest(tmp_path / "mine", "multiclass", seed=7, holdout=0.1),
        (tmp_path / "oof.csv", tmp_path / "test.csv"),
    )
    mine.run("ridge")
    assert fold(mine.root, "export", "ridge", "--oof", files[0], "--test", files[1]).exit_code == 0
    assert list(pd.read_csv(files[0])) == ["id", "y_low", "y_mid", "y_top"]
    with pytest.raises(FoldstackError, match="made on other folds"):
        contest(tmp_path / "stranger", "multiclass").import_run("theirs", *files)

    folds_of(mine)
    mate = contest(tmp_path / "mate", "multiclass", file=mine.root / "folds-export.csv")
    (row,) = mate.import_run("theirs", *files)
    assert (row["flags"], row["score"], row["holdout"]) == ([], mine["ridge"].score, mine["ridge"].manifest.holdout)
    np.testing.assert_array_equal(mate["theirs"].test, mine["ridge"].test)


def test_an_import_is_scored_again_under_a_new_metric_but_cannot_predict(binary):
    binary.import_run("other", OOF, TEST)
    binary.run("ridge")
    binary.stack(method="mean")
    replace_in(binary.root / "competition.toml", '"auc"', '"brier"')
    binary.run()
    assert binary["other"].score == pytest.approx(((OOF - (FRAME.y[:300] == "yes")) ** 2).mean())
    with pytest.raises(FoldstackError, match="other was imported"):
        binary.predict("stack", FRAME)
    with pytest.raises(FoldstackError, match="a run of your own"):
        binary.import_run("ridge", OOF, TEST)


def test_without_ids_a_reordered_test_file_makes_an_import_stale(tmp_path):
    competition = contest(tmp_path, "binary", FRAME.drop(columns="id"))
    competition.import_run("catboost", OOF, TEST)
    assert "is an import here" in fold(tmp_path, "run", "catboost").output
    pd.read_csv(tmp_path / "data/test.csv")[::-1].to_csv(tmp_path / "data/test.csv", index=False)
    assert competition.board()[0]["stale"]


def test_an_index_that_may_be_ids_or_row_numbers_is_refused(tmp_path):
    competition = contest(tmp_path, "binary", FRAME.assign(id=range(1, 401)))
    ROWS[["p"]][50:300].to_csv(tmp_path / "oof.csv")
    with pytest.raises(FoldstackError, match="ids or row numbers"):
        competition.import_run("other", tmp_path / "oof.csv", TEST)
