"""Faults, on real processes."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from conftest import BIN, QUICK, configure, contest, fits, fold, process, snapshot, stale, table

from foldstack import Competition
from foldstack.training import local, resources

MODELS = """
import os, signal, time
from pathlib import Path
from sklearn.linear_model import Ridge

HERE = Path(__file__).parent

class Gated(Ridge):
    \"\"\"After two fits it waits for a file, so that a test can strike in mid-run.\"\"\"
    def fit(self, X, y):
        with (HERE / "starts").open("a") as starts:
            starts.write(f"{os.getpid()}\\n")
        while len((HERE / "starts").read_text().split()) > 2 and not (HERE / "open").exists():
            time.sleep(0.02)
        return super().fit(X, y)

class Raises(Ridge):
    def fit(self, X, y):
        print("some last words")
        raise ValueError("no luck")

class Crashes(Ridge):
    def fit(self, X, y):
        os.kill(os.getpid(), signal.SIGSEGV)

class Killed(Ridge):
    def fit(self, X, y):
        os.kill(os.getpid(), signal.SIGKILL)

class Greedy(Ridge):
    def fit(self, X, y):
        bytearray(2**60)
"""


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(worker):
    try:
        return worker.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def gated(regression):
    (regression.root / "own.py").write_text(MODELS)
    (regression.root / "starts").touch()
    configure(regression, '[runs.gated]\nmodel = "own.py:Gated"')
    return regression


def start(competition, *arguments):
    return subprocess.Popen([BIN / "fold", *arguments], cwd=competition.root, stderr=subprocess.PIPE, text=True)


def starts(competition):
    return [int(pid) for pid in (competition.root / "starts").read_text().split()]


def assert_as_if_uninterrupted(competition):
    competition.run("sklearn.linear_model:Ridge", as_="plain")
    np.testing.assert_allclose(competition["gated"].oof, competition["plain"].oof, rtol=1e-12)
    np.testing.assert_allclose(competition["gated"].test, competition["plain"].test, rtol=1e-12)


@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_command_leaves_no_orphan_and_resumes(gated, sign):
    command = start(gated, "run", "--jobs", "1")
    until(lambda: len(starts(gated)) == 3 and len(fits(gated)) == 2)
    workers, kept = psutil.Process(command.pid).children(recursive=True), fits(gated)
    assert "Another command is training" in fold(gated.root, "clean", "--yes").output
    command.send_signal(sign)
    assert "Traceback" not in command.communicate()[1]
    until(lambda: all(map(has_ended, workers)))
    assert (bool(workers), command.returncode != 0, gated.board()) == (True, True, [])

    (gated.root / "open").touch()
    gated.run()
    assert (len(starts(gated)), kept.items() <= fits(gated).items()) == (6, True)
    assert_as_if_uninterrupted(gated)


def test_kills_at_random_moments_end_in_the_same_predictions(tmp_path):
    calm, struck = (contest(tmp_path / name, "multiclass") for name in ("calm", "struck"))
    for competition in (calm, struck):
        configure(
            competition,
            '[runs.net]\nmodel = "mlp"\nseeds = [0, 1, 2, 3]\nparams = { width = 16, rounds = 6 }\nrefit = true',
        )
        configure(competition, '[runs.top]\nblend = "linear"\ninputs = ["net", "constant"]')
    calm.run()
    for delay in np.random.default_rng(0).uniform(0, 0.05, 6):
        before, command = len(fits(struck)), start(struck, "run")
        until(lambda command=command, before=before: len(fits(struck)) > before or command.poll() is not None)
        time.sleep(delay)
        command.kill()
        command.communicate()
        assert stale(struck) == set()
    struck.run()
    np.testing.assert_array_equal(struck["top"].test, calm["top"].test)


def test_a_killed_worker_costs_only_its_task(gated):
    command = start(gated, "run", "--jobs", "1")
    until(lambda: len(starts(gated)) == 3)
    os.kill(starts(gated)[-1], signal.SIGKILL)
    (gated.root / "open").touch()
    command.communicate()
    assert (command.returncode, len(starts(gated))) == (0, 6)
    assert_as_if_uninterrupted(gated)


def test_failing_models_fail_only_their_own_runs(regression):
    (regression.root / "own.py").write_text(MODELS)
    causes = {
        "Raises": "ValueError: no luck",
        "Crashes": "Segmentation fault",
        "Killed": "memory ran out",
        "Greedy": "MemoryError",
    }
    for name in causes:
        configure(regression, f'[runs.{name}]\nmodel = "own.py:{name}"')
    configure(regression, '[runs.good]\nmodel = "ridge"\n[runs.top]\nblend = "mean"\ninputs = ["good", "Raises"]')
    result = process(regression.root, "fold", "run")
    assert (result.returncode, "Traceback" in result.stderr) == (1, False)
    for name, cause in (causes | {"top": "Its input Raises failed"}).items():
        assert any(f"{name} failed" in line and cause in line for line in result.stderr.splitlines()), result.stderr
    log = (regression.root / ".foldstack/logs/Raises.log").read_text()
    assert ("some last words" in log, "own.py" in log) == (True, True)
    assert "own.py" in (regression.root / ".foldstack/logs/Crashes.log").read_text()
    assert [row["name"] for row in regression.board()] == ["good"]


def test_two_commands_at_once_for_the_same_run(gated):
    commands = [start(gated, "run", "gated", "knn", "--jobs", "1") for _ in range(2)]
    until(lambda: len(set(starts(gated))) == 2 and len(starts(gated)) >= 3)
    (gated.root / "open").touch()
    assert [(command.communicate(), command.returncode)[1] for command in commands] == [0, 0]
    assert (len(gated.board()), stale(gated)) == (2, set())
    assert_as_if_uninterrupted(gated)


def test_a_full_disk_harms_nothing(regression):
    regression.run("ridge")

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))

    result = process(regression.root, "fold", "run", "random_forest", preexec_fn=small_disk)
    assert (result.returncode, "Traceback" in result.stderr, "finished folds are kept" in result.stderr) == (
        1,
        False,
        True,
    )
    assert not list(regression.root.rglob(".tmp-*"))
    assert (len(regression.board()), stale(regression)) == (1, set())


def test_a_read_only_folder_can_be_read_and_says_why_it_cannot_train(regression):
    regression.run("ridge")
    paths, before = [regression.root, *regression.root.rglob("*")], snapshot(regression.root)
    # Root ignores permissions, unless it gives up that power.
    powerless = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if powerless and (not shutil.which("setpriv") or subprocess.run([*powerless, "true"]).returncode):
        pytest.skip("root cannot give up its power over permissions here")
    try:
        for path in paths:
            path.chmod(0o555)
        board, run = (
            subprocess.run([*powerless, BIN / "fold", *arguments], cwd=regression.root, capture_output=True, text=True)
            for arguments in (["board"], ["run", "knn"])
        )
    finally:
        for path in paths:
            path.chmod(0o755)
    assert (board.returncode, "ridge" in board.stdout) == (0, True)
    assert (run.returncode, "read-only" in run.stderr, "Traceback" in run.stderr) == (1, True, False)
    assert snapshot(regression.root) == before


@pytest.mark.parametrize(("file", "keep"), [("oof.npy", 200), ("manifest.json", 0), ("../current", 0)])
def test_a_damaged_run_is_named_and_rebuilt_without_training(regression, file, keep):
    regression.run("ridge", "knn")
    run, before = regression["ridge"], fits(regression)
    oof, path = run.oof, run.version.folder / file
    path.write_bytes(path.read_bytes()[:keep])
    board = fold(regression.root, "board")
    assert (board.exit_code, "damaged" in board.output, "knn" in board.output) == (0, True, True)
    assert "is damaged. `fold run ridge` rebuilds it" in fold(regression.root, "stack", "ridge", "knn").output
    assert list(regression.stack().weights) == ["knn"]
    regression.run("ridge")
    np.testing.assert_array_equal(regression["ridge"].oof, oof)
    assert fits(regression) == before


def test_a_damaged_cache_or_fit_is_made_again(regression):
    regression.run("ridge", set={"features": [{"use": "count"}, {"use": "target_encode"}]}, as_="first")
    for path in [*regression.root.glob(".foldstack/cache/**/*.*"), *regression.root.glob(".foldstack/parts/*.npz")]:
        path.write_bytes(path.read_bytes()[:50])
    assert process(regression.root, "fold", "run", "first", "--as", "second").returncode == 0
    np.testing.assert_array_equal(regression["second"].oof, regression["first"].oof)


def test_names_from_the_data_write_nothing_outside(tmp_path):
    frame = (
        table()
        .rename(columns={"a": "../../../a", "color": str(tmp_path / "b")})
        .assign(id=[f"../../{n}" for n in range(400)])
    )
    competition = contest(tmp_path / "deep/er/contest", frame=frame)
    competition.run("lightgbm", set={"features": [{"use": "target_encode"}]})
    wide = pd.DataFrame({"../../../x": frame.y + frame.b, str(tmp_path / "z"): frame.y - frame.b})
    competition.import_run("wide", wide[:300], wide[300:])
    competition.stack().write_submission(competition.root / "out.csv")
    assert all(path.is_relative_to(competition.root) for path in snapshot(tmp_path))


def test_the_same_predictions_for_any_jobs(tmp_path):
    results = []
    for jobs in (1, 2):
        competition = contest(tmp_path / str(jobs), "binary", table("binary", rows=4000), folds=3)
        competition.run("lightgbm", "xgboost", "catboost", set=QUICK | {"refit": True}, jobs=jobs)
        results.append(competition.stack(meta="lasso", trials=4, jobs=jobs))
    np.testing.assert_array_equal(results[0].oof, results[1].oof)
    np.testing.assert_array_equal(results[0].test, results[1].test)


def test_container_limits_and_affinity(tmp_path):
    (tmp_path / "cpu.max").write_text("100000 100000\n")
    (tmp_path / "memory.max").write_text(f"{2**31}\n")
    assert resources.usable_cores(tmp_path) == 1
    assert 0 < resources.usable_memory(tmp_path) < 2**31
    (tmp_path / "cpu.max").write_text("max 100000\n")
    assert resources.usable_cores(tmp_path) == len(os.sched_getaffinity(0))
    code = "from foldstack.training.resources import usable_cores; print(usable_cores())"
    pinned = {min(os.sched_getaffinity(0))}
    assert (
        subprocess.check_output([sys.executable, "-c", code], preexec_fn=lambda: os.sched_setaffinity(0, pinned))
        == b"1\n"
    )


def test_short_memory_means_one_task_at_a_time(gated, monkeypatch):
    monkeypatch.setattr(local, "usable_memory", lambda: 1000)
    (gated.root / "open").touch()
    gated.run()
    assert len(set(starts(gated))) == 1


def test_a_newer_store_is_refused(regression):
    (regression.root / ".foldstack/format.json").write_text('{"format": 99}')
    for command in ("board", "init", "clean"):
        assert "Upgrade foldstack" in fold(regression.root, command).output


def test_the_store_of_format_1_opens_whole(tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "fixtures/store-format-1.tar.gz", tmp_path, filter="data")
    competition, expected = Competition.open(tmp_path), json.loads((tmp_path / "expected.json").read_text())
    assert {row["name"]: row["score"] for row in competition.board()} == expected["scores"]
    assert stale(competition) == set()
    assert competition[expected["earlier"]].oof.shape == (60, 1)
    competition["top"].write_submission(tmp_path / "now.csv")
    competition.write_again(1, tmp_path / "then.csv")
    assert (tmp_path / "now.csv").read_text() == (tmp_path / "then.csv").read_text()
    if not np.__version__.startswith("1."):  # its models were pickled with NumPy 2
        np.testing.assert_allclose(
            competition.predict("trees", tmp_path / "data/test.csv").y, competition["trees"].test[:, 0]
        )
    assert competition.stack("trees", "meta", method="mean").level == 3
