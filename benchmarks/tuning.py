"""How soon `fold tune` reaches the best score of a plain 50-trial Optuna loop over the same space.

    python benchmarks/tuning.py CONTESTS_FOLDER [CONTEST]...

Both tune LightGBM at one learning rate. The loop stops early on the scored fold, which flatters its score, so its
best parameters are scored again by foldstack; that is the score to reach. `fold tune` gets three quarters of the
loop's time.
"""

import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import lightgbm
import numpy as np
import optuna
from common import facts_of, init, print_row, timed
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error
from sklearn.model_selection import KFold, StratifiedKFold
from training_loop import estimator, load

from foldstack import Competition
from foldstack.models.lightgbm import LightGBM

RATE, PATIENCE, SEEDS = 0.1, 25, (0, 1, 2)
LOSSES = {"auc": lambda y, p: -roc_auc_score(y, p[:, 1]), "logloss": log_loss}


def plain_loop(contests: Path, name: str, seed: int) -> dict:
    facts = facts_of(contests, name)
    regression, (X, y, _) = facts["metric"] not in LOSSES, load(contests / name, facts)

    def objective(trial: optuna.Trial) -> float:
        params = (
            LightGBM.defaults | LightGBM.space(trial, "regression") | {"learning_rate": RATE, "n_estimators": 10_000}
        )
        losses = []
        for train, valid in (KFold if regression else StratifiedKFold)(5, shuffle=True, random_state=42).split(X, y):
            model = estimator("lightgbm", params | {"random_state": seed}, regression, X)
            stopping = [lightgbm.early_stopping(PATIENCE, verbose=False)]
            model.fit(X.iloc[train], y[train], eval_set=[(X.iloc[valid], y[valid])], callbacks=stopping)
            predicted = (model.predict if regression else model.predict_proba)(X.iloc[valid])
            losses.append(LOSSES.get(facts["metric"], root_mean_squared_error)(y[valid], predicted))
        return np.mean(losses)

    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(objective, n_trials=50)
    return study.best_params


def compare(contests: Path, name: str, seed: int, folder: Path) -> float:
    started = time.perf_counter()
    best = plain_loop(contests, name, seed)
    loop = time.perf_counter() - started
    init(contests, name, folder)
    competition, sign = Competition.open(folder, quiet=True), 1 if facts_of(contests, name)["metric"] == "auc" else -1
    competition.define("base", model="lightgbm", params={"learning_rate": RATE}, seeds=seed)
    whole = timed("fold", "tune", "base", "--time", 0.75 * loop, cwd=folder)
    goal = competition.run("base", set=best, as_="loop")[0]["score"]
    trials = [trial for trial in competition["base_tuned"].manifest.details["trials"] if not trial["pruned"]]
    overhead = max(0.0, whole - 0.75 * loop)
    reached = min(
        (trial["elapsed"] + overhead for trial in trials if sign * (trial["score"] - goal) >= 0), default=np.inf
    )
    print_row(
        name, seed, loop, f"{goal:.5f}", f"{competition['base_tuned'].score:.5f}", float(reached), float(reached / loop)
    )
    return reached / loop


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    print_row("contest", "seed", "loop s", "its best", "our best", "reached after s", "share of the loop's time")
    shares = []
    for name in sys.argv[2:] or ["house-prices", "cirrhosis", "churn"]:
        for seed in SEEDS:
            with tempfile.TemporaryDirectory() as scratch:
                shares.append(compare(Path(sys.argv[1]), name, seed, Path(scratch)))
    print(f"median share {median(shares):.2f}")
