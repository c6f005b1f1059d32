"""Bare `stack` against the best single run and the plain mean, on the answers.

    python benchmarks/stack_quality.py SCORER CONTESTS_FOLDER [CONTEST]...

SCORER is a module with `score(name, path, folder)` and `error(metric, score)`.
"""

import json
import runpy
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

from common import facts_of, init, print_row

from foldstack import Competition

MODELS = ("lightgbm", "xgboost", "ridge", "mlp")


def compare(scorer: dict, contests: Path, name: str, folder: Path) -> list[float]:
    init(contests, name, folder)
    competition, metric = Competition.open(folder, quiet=True), facts_of(contests, name)["metric"]
    competition.run(*MODELS[:2], set={"learning_rate": 0.1})
    competition.run(*MODELS[2:])
    stack, scores = competition.stack(), []
    for run in (stack, competition[stack.summary()["best_single_name"]], competition.stack(method="mean", name="mean")):
        run.write_submission(folder / "out.csv")
        scores.append(scorer["score"](name, folder / "out.csv", contests))
    print_row(name, metric, stack.summary()["method"], f"{stack.score:.5f}", *(f"{score:.5f}" for score in scores))
    return [scorer["error"](metric, scores[0]) / scorer["error"](metric, score) for score in scores[1:]]


if __name__ == "__main__":
    scorer, contests, ratios = runpy.run_path(sys.argv[1]), Path(sys.argv[2]).resolve(), []
    print_row("contest", "metric", "method", "CV", "stack", "best single", "mean")
    for name in sys.argv[3:] or json.loads((contests / "contests.json").read_text()):
        with tempfile.TemporaryDirectory() as scratch:
            ratios.append(compare(scorer, contests, name, Path(scratch)))
    print("error ratio to the best single run {:.4f}, to the mean {:.4f}".format(*map(geometric_mean, zip(*ratios))))
