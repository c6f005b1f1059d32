"""`fold run` against a hand-written loop, as whole commands with the same folds, parameters and rounds.

python benchmarks/training.py CONTESTS_FOLDER [CONTEST]...
"""

import json
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

from common import HERE, facts_of, init, print_row, timed

from foldstack.models.registry import model_class

TREES = {"n_estimators": 500, "learning_rate": 0.03, "colsample_bytree": 0.5}
ROUNDS = {
    "lightgbm": TREES,
    "xgboost": TREES,
    "catboost": {"iterations": 200, "learning_rate": 0.1, "max_ctr_complexity": 1},
}

if __name__ == "__main__":
    contests, ratios = Path(sys.argv[1]).resolve(), []
    print_row("contest", "library", "loop s", "fold run s", "ratio")
    for name in sys.argv[2:] or ["house-prices", "adult", "flights"]:
        with tempfile.TemporaryDirectory() as scratch:
            init(contests, name, folder := Path(scratch))
            for library, rounds in ROUNDS.items():
                params = model_class(library).defaults | rounds
                arguments = [
                    contests / name,
                    json.dumps(facts_of(contests, name)),
                    library,
                    json.dumps(params),
                    folder / "loop.npz",
                ]
                loop = timed("python", HERE / "training_loop.py", *arguments)
                settings = [f"--set={key}={value}" for key, value in (rounds | {"early_stopping": False}).items()]
                ours = timed("fold", "run", library, *settings, cwd=folder)
                ratios.append(loop / ours)
                print_row(name, library, loop, ours, ratios[-1])
    print(f"geometric mean {geometric_mean(ratios):.2f}, lowest {min(ratios):.2f}")
