"""`stack`, `fold board`, an idle `fold run` and `fold report` with 500 runs, at two sizes. Linux only.

python benchmarks/large_pool.py [ROWS]...
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from blending import simulate
from common import BIN, print_row, timed

from foldstack import Competition

RUNS = 500


def fill(folder: Path, rows: int) -> None:
    total = rows + rows * 3 // 7
    pool = simulate("binary", total, RUNS)
    frame = pd.DataFrame({"id": range(total), "x": 0, "y": next(pool)})
    competition = Competition.init(
        folder, train=frame[:rows], test=frame[rows:].drop(columns="y"), metric="auc", quiet=True
    )
    competition.import_runs({f"run{number}": (run[:rows], run[rows:]) for number, run in enumerate(pool)})


def time_and_memory(folder: Path, *command: str) -> tuple[float, float]:
    """Through a small process in between, because a child's peak starts at its parent's."""
    report = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True); "
    report += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    started = time.perf_counter()
    kilobytes = subprocess.check_output([sys.executable, "-c", report, BIN / command[0], *command[1:]], cwd=folder)
    return time.perf_counter() - started, int(kilobytes) * 1024 / 1e9


if __name__ == "__main__":
    print_row("rows", "stack s", "peak GB", "limit GB", "board s", "idle run s", "import pandas s", "report s")
    for rows in map(int, sys.argv[1:] or [175_000, 700_000]):
        with tempfile.TemporaryDirectory() as scratch:
            fill(folder := Path(scratch), rows)
            os.sync()
            seconds, peak = time_and_memory(folder, "stack", "--out", "submission.csv")
            quick = [("fold", "board"), ("fold", "run"), ("python", "-c", "import pandas")]
            medians = [sorted(timed(*command, cwd=folder) for _ in range(5))[2] for command in quick]
            print_row(
                rows, seconds, peak, 1.5 * 4 * rows * RUNS / 1e9 + 1, *medians, timed("fold", "report", cwd=folder)
            )
