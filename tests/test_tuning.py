"""`fold tune`."""

import subprocess
import time

import optuna
import pytest
from conftest import BIN, configure, fits, fold, stale
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import TrialState

SPACE = """
[runs.line]  # a remark that must stay
model = "ridge"
params = { alpha = 5000.0 }
space = { alpha = { low = 0.01, high = 10000.0, log = true }, fit_intercept = [true, false] }
"""


def study_of(competition, name):
    storage = JournalStorage(JournalFileBackend(str(competition.root / f".foldstack/studies/{name}.journal")))
    return optuna.load_study(study_name=None, storage=storage)


def test_tuning_prunes_keeps_and_writes_back(regression):
    configure(regression, SPACE)
    start = regression.run()[0]["score"]
    best = regression.tune("line", trials=25)
    study = study_of(regression, "line")
    assert (study.trials[0].params["alpha"], study.trials[0].value) == (5000, start)
    assert best.score == study.best_value < start / 2
    assert len(study.get_trials(states=[TrialState.PRUNED])) >= 5
    assert len(fits(regression)) == sum(5 if t.state == TrialState.COMPLETE else t.last_step for t in study.trials)

    text = (regression.root / "competition.toml").read_text()
    assert ("[runs.line_tuned]" in text, "a remark that must stay" in text) == (True, True)
    flags = {row["name"]: row["flags"] for row in regression.board()}
    assert flags == {"line": [], "line_tuned": ["selected"], "line_tuned2": ["selected"], "line_tuned3": ["selected"]}
    before = fits(regression)
    assert stale(regression) == set()
    regression.run()
    assert regression.tune("line", trials=25).score == best.score
    assert fits(regression) == before


def test_a_killed_study_resumes_without_repeating_trials(regression):
    command = subprocess.Popen([BIN / "fold", "tune", "lasso", "--trials", "5000"], cwd=regression.root)
    deadline = time.monotonic() + 120
    while len(fits(regression)) < 25 and time.monotonic() < deadline:
        time.sleep(0.02)
    command.kill()
    command.wait()
    ended = [TrialState.COMPLETE, TrialState.PRUNED]
    before = study_of(regression, "lasso").get_trials(states=ended)
    regression.tune("lasso", trials=len(before) + 10)
    after = study_of(regression, "lasso").get_trials(states=ended)
    assert {t.number: t.params for t in before}.items() <= {t.number: t.params for t in after}.items()
    assert len({trial.params["strength"] for trial in after}) == len(before) + 10


def test_a_time_limit_ends_the_search_with_a_result(regression):
    assert regression.tune("ridge", time=0.01).score == pytest.approx(regression.run("ridge")[0]["score"], rel=0.2)


def test_mistakes_in_tuning(regression):
    configure(regression, '[runs.odd]\nmodel = "ridge"\nspace = { alpah = [1, 2] }\n[runs.knn_tuned]\nmodel = "knn"')
    assert "Did you mean 'alpha'" in fold(regression.root, "tune", "odd").output
    assert "no search space" in fold(regression.root, "tune", "constant").output
    assert "would replace your run knn_tuned" in fold(regression.root, "tune", "knn").output


def test_tuning_says_what_it_gained(regression):
    assert "None beat the parameters of ridge" in fold(regression.root, "tune", "ridge", "--trials", 1).output
    configure(regression, '[runs.dull]\nmodel = "ridge"\nparams = { alpha = 5000.0 }')
    own = regression.run("dull")[0]["score"]
    assert f"against {own:.5f} for dull" in fold(regression.root, "tune", "dull", "--trials", 6).output
