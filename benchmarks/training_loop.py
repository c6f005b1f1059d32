"""The loop that a competitor writes by hand: the library's scikit-learn wrapper on all cores, fold after fold.

python benchmarks/training_loop.py FOLDER FACTS_JSON LIBRARY PARAMS_JSON OUT.npz
"""

import importlib
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, StratifiedKFold

PREFIXES = {"lightgbm": "LGBM", "xgboost": "XGB", "catboost": "CatBoost"}


def load(folder: Path, facts: dict, text_categories: bool = False):
    train, test = pd.read_csv(folder / "train.csv"), pd.read_csv(folder / "test.csv")
    y = train.pop(facts["targets"][0])
    y = np.log1p(y) if facts["metric"] == "rmsle" else y if facts["metric"] == "rmse" else pd.factorize(y, sort=True)[0]
    both = pd.concat([train, test]).drop(columns=facts["id"])
    for name in list(both.select_dtypes(exclude="number")):
        if str(both[name].iloc[0])[:4].isdigit() and "T" in str(
            both[name].iloc[0]
        ):  # the date parts that foldstack makes
            dates = pd.to_datetime(both.pop(name)).dt
            parts = {part: getattr(dates, part) for part in ("year", "month", "day", "day_of_week", "hour")}
            both = both.assign(
                stamp=dates.as_unit("s").astype("int64"), **{f"date_{part}": values for part, values in parts.items()}
            )
        else:
            both[name] = (both[name].fillna("none") if text_categories else both[name]).astype("category")
    return both[: len(train)], np.asarray(y), both[len(train) :]


def estimator(library: str, params: dict, regression: bool, X: pd.DataFrame):
    extra = {
        "lightgbm": {"verbose": -1, "subsample_freq": 1},
        "xgboost": {"enable_categorical": True},
        "catboost": {"verbose": 0, "allow_writing_files": False, "cat_features": tuple(X.select_dtypes("category"))},
    }
    family = PREFIXES[library] + ("Regressor" if regression else "Classifier")
    return getattr(importlib.import_module(library), family)(**params, **extra[library])


if __name__ == "__main__":
    facts, library, params = json.loads(sys.argv[2]), sys.argv[3], json.loads(sys.argv[4])
    regression = facts["metric"] in ("rmse", "rmsle")
    X, y, X_test = load(Path(sys.argv[1]), facts, library == "catboost")
    oofs, tests = [], []
    for train, valid in (KFold if regression else StratifiedKFold)(5, shuffle=True, random_state=42).split(X, y):
        model = estimator(library, params, regression, X).fit(X.iloc[train], y[train])
        predict = model.predict if regression else model.predict_proba
        oofs.append(predict(X.iloc[valid]))
        tests.append(predict(X_test))
    np.savez(sys.argv[5], oof=np.concatenate(oofs), test=np.mean(tests, axis=0))
