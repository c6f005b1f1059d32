"""One fit of `greedy` and `linear` against AutoGluon's EnsembleSelection, and the whole `stack` command.

    python benchmarks/blending.py AUTOGLUON_PYTHON [METRIC]...

AUTOGLUON_PYTHON is the interpreter of an environment that has autogluon.core.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import HERE, print_row, timed
from scipy.special import expit, softmax

from foldstack import Competition
from foldstack.data.target import Target
from foldstack.ensemble.blend import Blend, columns_of
from foldstack.ensemble.blenders import make_blender
from foldstack.ensemble.pool import Pool
from foldstack.metrics.decisions import Decider
from foldstack.metrics.metric import get_metric

ROWS, RUNS, FAMILIES = 200_000, 50, 6
CASES = {
    "auc": ("auc", "binary"),
    "logloss": ("logloss", "binary"),
    "rmse": ("rmse", "regression"),
    "multiclass": ("logloss", "multiclass"),
    "mae": ("mae", "regression"),
    "qwk": ("qwk", "ordinal"),
}
CLASSES = {"binary": 2, "multiclass": 4, "ordinal": 5, "regression": 0}


def simulate(task: str, rows: int, runs: int):
    """Labels, then each run. Runs of one family share most of their error, as real ones do."""
    random, shape = np.random.default_rng(0), (rows, CLASSES[task] if task == "multiclass" else 1)
    signal = 1.5 * random.standard_normal(shape, dtype=np.float32)
    noisy = signal + (random.gumbel(size=shape) if task == "multiclass" else random.logistic(size=shape))
    labels = {
        "binary": noisy[:, 0] > 0,
        "multiclass": noisy.argmax(axis=1),
        "ordinal": np.digitize(noisy[:, 0], [-3, -1, 1, 3]),
    }
    yield labels.get(task, noisy[:, 0]).astype(np.float64)
    shared = random.standard_normal((FAMILIES, *shape), dtype=np.float32)
    for run in range(runs):
        family, own = random.uniform(0.4, 0.8), random.uniform(0.15, 0.5)
        view = signal + family * shared[run % FAMILIES] + own * random.standard_normal(shape, dtype=np.float32)
        view *= 2.25 / (2.25 + family**2 + own**2)  # so that each run alone is about calibrated
        links = {"binary": expit, "multiclass": lambda v: softmax(v, axis=1), "ordinal": lambda v: 2 + 0.45 * v}
        yield links.get(task, lambda v: v)(view).astype(np.float32)


def whole_command(folder: Path, y, runs, metric: str) -> float:
    train, test = (
        pd.DataFrame({"id": range(ROWS), "x": 0, "y": y[:ROWS]}),
        pd.DataFrame({"id": range(ROWS, 2 * ROWS), "x": 0}),
    )
    competition = Competition.init(folder, train=train, test=test, metric=metric, quiet=True)
    for number, run in enumerate(runs):
        competition.import_run(f"run{number}", run[:ROWS], run[ROWS:], trust=True)
    return timed("stack", "--out", "submission.csv", cwd=folder)


def compare(peer_python: str, case: str, folder: Path) -> None:
    metric, task = get_metric(CASES[case][0]), CASES[case][1]
    target = Target(["y"], task, [[str(label) for label in range(CLASSES[task])]])
    y, *runs = simulate(task, 2 * ROWS, RUNS)
    known, fresh = np.array([run[:ROWS] for run in runs]), [run[ROWS:] for run in runs]

    def fresh_score(blend: Blend) -> str:
        blended = blend.apply(columns_of(fresh.__getitem__), target)
        if metric.decides:
            decider = Decider(metric, target)
            rule = decider.fit(y[:ROWS, None], blend.apply(columns_of(known.__getitem__), target), None)
            blended = decider.apply(blended, rule)
        return f"{metric.score(y[ROWS:, None], blended, None):.5f}"

    np.savez(folder / "pool.npz", y=y[:ROWS], runs=known)
    peer = json.loads(
        subprocess.check_output([peer_python, HERE / "blending_peer.py", folder / "pool.npz", metric.name, task])
    )
    cells = [case, peer["seconds"], fresh_score(Blend(peer["weights"]))]
    for method in ("greedy", "linear"):
        seconds = []
        for _ in range(3):
            started = time.perf_counter()
            blend = make_blender(method, {}, metric, target).fit(
                Pool.of(known, y[:ROWS, None], None, metric, target).sample()
            )
            seconds.append(time.perf_counter() - started)
        cells += [f"{np.median(seconds):.3f} ({peer['seconds'] / np.median(seconds):.0f}x)", fresh_score(blend)]
    print_row(*cells, whole_command(folder / case, y, runs, metric.name))


if __name__ == "__main__":
    print_row("metric", "AutoGluon s", "fresh", "greedy s", "fresh", "linear s", "fresh", "whole stack s")
    with tempfile.TemporaryDirectory() as scratch:
        for case in sys.argv[2:] or CASES:
            compare(sys.argv[1], case, Path(scratch))
