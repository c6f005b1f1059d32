"""A stack of five models, then of six, in foldstack, scikit-learn's StackingClassifier and vecstack.

    python benchmarks/stacking_peers.py CONTESTS_FOLDER [CONTEST]

Needs `pip install vecstack`. All three get the same estimators, rows and folds, and are timed as whole commands.
"""

import importlib
import sys
import tempfile
from pathlib import Path

import pandas as pd
from common import facts_of, print_row, timed
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold

MODELS = [
    ("lightgbm:LGBMClassifier", {"n_estimators": 300, "learning_rate": 0.03, "verbose": -1}),
    ("xgboost:XGBClassifier", {"n_estimators": 300, "learning_rate": 0.03}),
    ("catboost:CatBoostClassifier", {"iterations": 300, "verbose": 0, "allow_writing_files": False}),
    ("sklearn.ensemble:RandomForestClassifier", {"n_estimators": 100, "min_samples_leaf": 5, "n_jobs": -1}),
    ("sklearn.ensemble:ExtraTreesClassifier", {"n_estimators": 100, "min_samples_leaf": 5, "n_jobs": -1}),
    ("lightgbm:LGBMClassifier", {"n_estimators": 300, "learning_rate": 0.03, "num_leaves": 8, "verbose": -1}),
]


def run_peer(peer: str, count: int) -> None:
    X, X_test = pd.read_csv("train.csv"), pd.read_csv("test.csv").to_numpy()
    y, X = X.pop("y").to_numpy(), X.to_numpy()
    models = [
        getattr(importlib.import_module(path.split(":")[0]), path.split(":")[1])(**params)
        for path, params in MODELS[:count]
    ]
    if peer == "vecstack":
        from vecstack import stacking

        oof, test = stacking(
            models,
            X,
            y,
            X_test,
            regression=False,
            needs_proba=True,
            n_folds=5,
            stratified=True,
            shuffle=True,
            random_state=42,
        )
        predictions = LogisticRegression().fit(oof, y).predict_proba(test)
    else:
        from sklearn.ensemble import StackingClassifier

        named = [(f"m{number}", model) for number, model in enumerate(models)]
        stack = StackingClassifier(named, LogisticRegression(), cv=StratifiedKFold(5, shuffle=True, random_state=42))
        predictions = stack.fit(X, y).predict_proba(X_test)
    pd.DataFrame({"y": predictions[:, 1]}).to_csv("peer.csv", index=False)


def compare(contests: Path, name: str, folder: Path) -> None:
    from training_loop import load

    from foldstack import Competition

    X, y, X_test = load(contests / name, facts_of(contests, name))
    X, X_test = (frame.apply(lambda c: c.cat.codes if c.dtype == "category" else c).fillna(-1) for frame in (X, X_test))
    X.assign(y=y).to_csv(folder / "train.csv", index=False)
    X_test.to_csv(folder / "test.csv", index=False)
    print_row("tool", "five models s", "adding a sixth s")
    for peer in ("StackingClassifier", "vecstack"):
        print_row(
            peer, *(timed("python", Path(__file__).resolve(), "--peer", peer, count, cwd=folder) for count in (5, 6))
        )
    seconds = [timed("fold", "init", "--metric", "auc", cwd=folder), 0.0]
    for step, count in enumerate((5, 6)):
        for number, (path, params) in enumerate(MODELS[:count]):
            Competition.open(folder).define(f"m{number}", model=path, params=params)
        seconds[step] += timed("fold", "run", "m*", cwd=folder)
        seconds[step] += timed("stack", "--meta", "logistic", "--trials", 0, "--out", "submission.csv", cwd=folder)
    print_row("foldstack", *seconds)


if __name__ == "__main__":
    if sys.argv[1] == "--peer":
        run_peer(sys.argv[2], int(sys.argv[3]))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            compare(Path(sys.argv[1]), (sys.argv[2:] or ["adult"])[0], Path(scratch))
