"""AutoGluon's side of blending.py, run in AutoGluon's own environment."""

import json
import sys
import time

import numpy as np
from autogluon.core.metrics import get_metric
from autogluon.core.models.greedy_ensemble.ensemble_selection import EnsembleSelection

# It has no kappa for values, so an ordinal pool is blended on RMSE, as ours is.
METRICS = {"auc": "roc_auc", "logloss": "log_loss", "rmse": "rmse", "mae": "mae", "qwk": "rmse"}

pool, metric, task = np.load(sys.argv[1]), METRICS[sys.argv[2]], sys.argv[3].replace("ordinal", "regression")
runs = [run if task == "multiclass" else run[:, 0] for run in pool["runs"]]
labels = pool["y"] if task == "regression" else pool["y"].astype(int)
seconds = []
while len(seconds) < 3 and sum(seconds) < 5:
    started = time.perf_counter()
    selection = EnsembleSelection(ensemble_size=25, problem_type=task, metric=get_metric(metric, task))
    selection.fit(list(runs), labels)
    seconds.append(time.perf_counter() - started)
print(json.dumps({"seconds": float(np.median(seconds)), "weights": selection.weights_.tolist()}))
