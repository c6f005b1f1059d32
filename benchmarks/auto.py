"""`fold auto` on one core, scored on the answers, beside AutoGluon's recorded scores. Linux only.

    python benchmarks/auto.py SCORER CONTESTS_FOLDER SECONDS [CONTEST]...

SCORER is a module with `score(name, path, folder)` and `error(metric, score)`. AutoGluon's scores come from
CONTESTS_FOLDER/autogluon.json and from autogluon.json beside this file; the best for each contest counts.
"""

import json
import os
import runpy
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

from common import BIN, HERE, facts_of, init, print_row, timed

if __name__ == "__main__":
    scorer, contests, seconds = runpy.run_path(sys.argv[1]), Path(sys.argv[2]).resolve(), sys.argv[3]
    recorded = [
        json.loads(path.read_text()) for path in (contests / "autogluon.json", HERE / "autogluon.json") if path.exists()
    ]
    ratios, core = [], min(os.sched_getaffinity(0))
    print_row("contest", "metric", "wall s", "foldstack", "AutoGluon", "error ratio")
    for name in sys.argv[4:] or json.loads((contests / "contests.json").read_text()):
        with tempfile.TemporaryDirectory() as scratch:
            init(contests, name, folder := Path(scratch))
            command = BIN / "fold", "auto", "--time", seconds, "--jobs", 1, "--out", "out.csv"
            wall = timed("taskset", "-c", core, *command, cwd=folder)
            score, metric = scorer["score"](name, folder / "out.csv", contests), facts_of(contests, name)["metric"]
        peers = [value for scores in recorded for value in scores.get(name, {}).values()]
        best = min(peers, key=lambda value: scorer["error"](metric, value), default=None)
        if best is not None:
            ratios.append(scorer["error"](metric, score) / scorer["error"](metric, best))
        print_row(name, metric, wall, f"{score:.5f}", *([f"{best:.5f}", ratios[-1]] if peers else ["", ""]))
    print(f"geometric mean {geometric_mean(ratios):.3f}; {sum(ratio < 1 for ratio in ratios)} wins in {len(ratios)}")
