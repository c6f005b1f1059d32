"""Small contests that the tests make themselves, and the real commands."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from foldstack import Competition
from foldstack.cli.main import cli

BIN = Path(sys.executable).parent
METRICS = {
    "regression": "rmse",
    "binary": "auc",
    "multiclass": "logloss",
    "ordinal": "qwk",
    "multilabel": "auc",
    "multitarget": "mcrmse",
}
# Few, fast rounds.
QUICK = {"learning_rate": 0.2, "n_estimators": 60}


def table(task="regression", rows=400, seed=0):
    """Numbers, categories and missing values, with a target that depends on them."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "id": [f"r{row:04d}" for row in range(rows)],
            "a": random.normal(size=rows).round(4),
            "b": random.normal(size=rows).round(4),
            "c": random.uniform(0, 9, size=rows).round(2),
            "color": random.choice(["red", "green", "blue"], rows),
            "shop": random.choice([f"s{n}" for n in range(12)], rows),
        }
    )
    signal = 2 * frame.a - frame.b + 1.5 * (frame.color == "red") + random.normal(scale=0.5, size=rows)
    other = frame.c / 2 + frame.b + random.normal(scale=0.5, size=rows)
    frame.loc[random.random(rows) < 0.05, "c"] = np.nan
    frame.loc[random.random(rows) < 0.05, "shop"] = None
    targets = {
        "regression": {"y": (signal + 20).round(4)},
        "binary": {"y": np.where(signal > 0.5, "yes", "no")},
        "multiclass": {"y": np.array(["low", "mid", "top"])[np.digitize(signal, [-0.7, 1.5])]},
        "ordinal": {"y": np.digitize(signal, [-2, 0, 1.5, 3]) + 3},
        "multilabel": {"y": (signal > 0.5).astype(int), "z": (other > 2.5).astype(int)},
        "multitarget": {"y": (signal + 20).round(4), "z": other.round(4)},
    }
    return frame.assign(**targets[task])


def write_contest(root, frame, test_rows=100, sample=None):
    """Writes the files, and returns the test rows with their answers."""
    (root / "data").mkdir(parents=True, exist_ok=True)
    train, test = frame.iloc[:-test_rows], frame.iloc[-test_rows:]
    train.to_csv(root / "data/train.csv", index=False)
    test.drop(columns=["y", "z"], errors="ignore").to_csv(root / "data/test.csv", index=False)
    if sample is not None:
        sample.to_csv(root / "data/sample_submission.csv", index=False)
    return test


def contest(root, task="regression", frame=None, **settings):
    frame = table(task) if frame is None else frame
    write_contest(root, frame)
    settings = {"target": [name for name in "yz" if name in frame], "metric": METRICS[task]} | settings
    return Competition.init(root, quiet=True, **settings)


def configure(competition, text):
    with (competition.root / "competition.toml").open("a") as file:
        file.write("\n" + text + "\n")


def replace_in(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def folds_of(competition):
    competition.export_folds(path := competition.root / "folds-export.csv")
    return pd.read_csv(path)["fold"].to_numpy()


def stale(competition):
    return {row["name"] for row in competition.board() if row["stale"]}


def fits(competition):
    """When each stored fit was written."""
    return {path.name: path.stat().st_mtime_ns for path in competition.root.glob(".foldstack/parts/*.npz")}


def snapshot(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file() and path.name != "hashes.json"}


def fold(root, *arguments):
    """A command in this process. An exception that escapes the error boundary fails the test."""
    return CliRunner().invoke(cli, ["-C", str(root), *map(str, arguments)], catch_exceptions=False)


def process(root, *command, **options):
    """A command as a real process."""
    arguments = [str(BIN / command[0]), *map(str, command[1:])]
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 240} | options
    return subprocess.run(arguments, cwd=root, **options)


@pytest.fixture
def regression(tmp_path):
    return contest(tmp_path / "contest")


@pytest.fixture
def binary(tmp_path):
    return contest(tmp_path / "contest", "binary")
