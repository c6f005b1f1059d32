"""The notebooks, the example competitions, the manual's snippets, and the built package."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from conftest import process, table, write_contest
from nbclient import NotebookClient
from sklearn.metrics import f1_score

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]


def example(name, tmp_path):
    ignored = shutil.ignore_patterns("data", ".foldstack", "auto")
    return shutil.copytree(ROOT / "competitions" / name, tmp_path / name, ignore=ignored)


def run_all(folder, *commands):
    for command in commands:
        result = process(folder, *shlex.split(command), timeout=900)
        assert result.returncode == 0, f"{command}\n{result.stderr}"
    return result.stdout


@pytest.mark.parametrize("name", ["quick_start", "tutorial"])
def test_a_notebook_runs(name, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    notebook = nbformat.read(ROOT / f"notebooks/{name}.ipynb", 4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    assert any(
        "<table" in output.get("data", {}).get("text/html", "")
        for cell in notebook.cells
        for output in cell.get("outputs", [])
    )


def test_ames(tmp_path):
    commands = "python prepare.py", "fold init", "fold run", "fold submission final", "python score.py submission.csv"
    assert float(run_all(example("ames", tmp_path), *commands).split()[-1]) < 0.14


def test_churn(tmp_path):
    run_all(folder := example("churn", tmp_path), "python prepare.py", "fold run", "fold submission final")
    answers, submission = (pd.read_csv(folder / name) for name in ("data/answers.csv", "submission.csv"))
    assert f1_score(answers.churn, submission.churn, pos_label="yes") > 0.85


def test_the_playground_template(tmp_path):
    frame = table("multiclass")
    answers = write_contest(
        folder := example("playground", tmp_path), frame, sample=frame[["id", "y"]][-100:].assign(y="low")
    )
    run_all(folder, "fold init --target y --metric accuracy", "fold run", "fold submission final")
    assert (pd.read_csv(folder / "submission.csv").y == answers.y.to_numpy()).mean() > 0.75


def test_the_workflow_page_runs_as_written(tmp_path):
    folder = example("ames", tmp_path)
    run_all(folder, "python prepare.py")
    (folder / "competition.toml").unlink()
    blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/workflow.md").read_text(), re.DOTALL)
    assert {language for language, _ in blocks} == {"sh", "toml", "python"}
    for language, text in blocks:
        if language == "sh":
            run_all(folder, *(line.partition("  #")[0] for line in text.splitlines()))
        elif language == "toml":
            with (folder / "competition.toml").open("a") as file:
                file.write("\n" + text)
        else:
            run_all(folder, f"python -c {shlex.quote(text)}")


def test_the_wheel_runs_outside_the_checkout(tmp_path, monkeypatch):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", tmp_path / "site", ROOT]
    subprocess.run(pip, check=True)
    assert (tmp_path / "site/foldstack/py.typed").exists()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    write_contest(folder := tmp_path / "contest", table())
    assert str(tmp_path) in run_all(folder, "python -c 'import foldstack; print(foldstack.__file__)'")
    run_all(folder, *(f"python -m foldstack {command}" for command in ("init", "auto --time 5", "report")))
    assert len(pd.read_csv(folder / "submission.csv")) == 100


def test_the_other_pages_snippets_run(tmp_path):
    frame = table().assign(width=2.0, depth=lambda rows: rows.a.abs())
    write_contest(tmp_path, frame)
    run_all(tmp_path, "fold init")
    pages = {name: (ROOT / f"docs/{name}.md").read_text() for name in ("models", "features", "ensembling")}
    code = {name: "\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)) for name, text in pages.items()}
    for name, text in code.items():
        (tmp_path / f"{name}.py").write_text(text)
    declared = "\n".join(re.findall(r"```toml\n(.*?)```", "".join(pages.values()), re.DOTALL))
    own_step = re.search(r"`(\{ use = \"features.py.*?\})`", pages["features"])[1]
    transformer = re.search(r"`(\{ use = \"sklearn.*?\})`", pages["features"])[1].replace('"x", "y"', '"a", "b"')
    config = tmp_path / "competition.toml"
    own_run = f'[runs.own]\nmodel = "ridge"\nfeatures = [{own_step}, {transformer}]\n'
    config.write_text(f'plugins = ["models.py"]\n{config.read_text()}\n{declared}\n{own_run}')
    run_all(tmp_path, "python ensembling.py", "fold run", "fold tune quantile --trials 3")
    assert {"crossed", "huber", "own", "quantile_tuned"} <= set(run_all(tmp_path, "fold board").split())
