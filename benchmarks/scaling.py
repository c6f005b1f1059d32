"""Time and memory outside the model libraries, on a contest and on ten copies of its rows. Linux only.

python benchmarks/scaling.py CONTESTS_FOLDER [CONTEST]
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
from common import facts_of, print_row
from large_pool import time_and_memory

if __name__ == "__main__":
    contests, name = Path(sys.argv[1]), (sys.argv[2:] or ["flights"])[0]
    facts = facts_of(contests, name)
    commands = {
        "init": ["fold", "init", "--metric", facts["metric"]],
        "run": ["fold", "run", "constant"],
        "run with target encoding": [
            "fold",
            "run",
            "constant",
            "--as",
            "encoded",
            '--set=features=[{use="target_encode"}]',
        ],
        "stack": ["stack", "constant", "encoded", "--method", "greedy", "--out", "submission.csv"],
    }
    print_row("rows", *(f"{label}: s, GB" for label in commands))
    for copies in (1, 10):
        with tempfile.TemporaryDirectory() as scratch:
            for part in ("test", "train"):
                rows = pd.concat([pd.read_csv(contests / name / f"{part}.csv")] * copies, ignore_index=True)
                rows.assign(**{facts["id"]: rows.index}).to_csv(f"{scratch}/{part}.csv", index=False)
            print_row(
                len(rows),
                *("{:.1f}, {:.2f}".format(*time_and_memory(Path(scratch), *command)) for command in commands.values()),
            )
