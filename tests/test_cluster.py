"""A real Dask scheduler and two worker processes on 127.0.0.1."""

import json
import os
import subprocess

import numpy as np
import pytest
from conftest import BIN, QUICK, configure, contest, process
from distributed import Client
from test_faults import until

pytestmark = pytest.mark.slow

OWN = """
import os, time
from pathlib import Path
from sklearn.linear_model import Ridge

def square(frame):
    return frame.assign(square=frame.a ** 2)

class Slow(Ridge):
    def fit(self, X, y):
        if gate := os.environ.get("GATE"):
            Path(gate).touch()
            time.sleep(600)
        return super().fit(X, y)
"""
RUNS = """
[runs.slow]
model = "own.py:Slow"
features = [{ use = "target_encode" }, { use = "own.py:square" }]
"""


@pytest.fixture
def cluster(tmp_path):
    """Yields a client, and a function that starts a worker in a folder of its own."""
    local, file, started = ["--host", "127.0.0.1", "--no-dashboard"], tmp_path / "scheduler.json", []

    def start(*arguments, **environment):
        (folder := tmp_path / f"node{len(started)}").mkdir()
        environment |= {"DASK_TEMPORARY_DIRECTORY": str(folder)}
        command = [BIN / "dask", *arguments, *local, "--dashboard-address", "127.0.0.1:0", "--scheduler-file", file]
        started.append(subprocess.Popen(command, cwd=folder, env=os.environ | environment, stderr=subprocess.DEVNULL))
        return started[-1]

    try:
        start("scheduler", "--port", "0")
        until(lambda: file.exists() and file.read_text().strip().endswith("}"))
        with Client(json.loads(file.read_text())["address"]) as client:
            yield client, lambda **environment: start("worker", "--no-nanny", "--nthreads", "1", **environment)
    finally:
        for each in started:
            each.kill()
            each.wait()


def test_a_killed_worker_and_the_same_predictions_as_a_local_run(tmp_path, cluster):
    client, start_worker = cluster
    here, there = (contest(tmp_path / name) for name in ("here", "there"))
    for competition in (here, there):
        (competition.root / "own.py").write_text(OWN)
        configure(competition, RUNS)
        competition.define("trees", model="lightgbm", params=QUICK, refit=True)
    doomed, _ = start_worker(GATE=str(tmp_path / "reached")), start_worker()
    client.wait_for_workers(2, timeout=120)

    command = subprocess.Popen([BIN / "fold", "run", "--cluster", client.scheduler.address], cwd=there.root)
    until(lambda: (tmp_path / "reached").exists() or command.poll() is not None)
    assert list(tmp_path.glob("node*/**/table.arrow"))
    doomed.kill()
    assert command.wait(240) == 0
    here.run()
    for name in ("slow", "trees"):
        np.testing.assert_array_equal(there[name].oof, here[name].oof)
        np.testing.assert_array_equal(there[name].test, here[name].test)
    assert not (there.root / ".foldstack/cache/folds").exists()
    np.testing.assert_allclose(there.predict("slow", there.root / "data/test.csv").y, here["slow"].test[:, 0])

    assert there.tune("ridge", trials=4, cluster=client).score < 1
    assert there.auto(8, cluster=client).score < 1


def test_a_worker_with_other_versions_is_refused(tmp_path, cluster):
    client, start_worker = cluster
    (info := tmp_path / "site/lightgbm-0.1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: lightgbm\nVersion: 0.1\n")
    start_worker(PYTHONPATH=str(tmp_path / "site"))
    client.wait_for_workers(1, timeout=120)
    result = process(contest(tmp_path / "contest").root, "fold", "run", "ridge", "--cluster", client.scheduler.address)
    assert (result.returncode, "lightgbm 0.1 instead of" in result.stderr) == (1, True), result.stderr
