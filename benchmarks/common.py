"""What the benchmarks share."""

import json
import subprocess
import sys
import time
from pathlib import Path

BIN = Path(sys.executable).parent
HERE = Path(__file__).parent


def timed(*command: object, cwd: Path | None = None) -> float:
    """The wall time of a whole command. `fold`, `stack` and `python` are those of this environment."""
    program = BIN / str(command[0]) if command[0] in ("fold", "stack", "python") else command[0]
    started = time.perf_counter()
    result = subprocess.run([str(program), *map(str, command[1:])], cwd=cwd, capture_output=True, text=True)
    if result.returncode:
        raise SystemExit(f"{command} failed:\n{result.stderr}")
    return time.perf_counter() - started


def facts_of(contests: Path, name: str) -> dict:
    return json.loads((contests / "contests.json").read_text())[name]


def init(contests: Path, name: str, folder: Path) -> float:
    facts = facts_of(contests, name)
    options = [part for key in ("metric", "group", "time") if key in facts for part in (f"--{key}", facts[key])]
    return timed("fold", "init", folder, "--data", (contests / name).resolve(), *options)


def print_row(*cells: object) -> None:
    print(
        "| " + " | ".join(f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )
