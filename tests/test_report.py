"""The report: its figures, and the page in a real browser."""

import shutil

import numpy as np
import pytest
from conftest import METRICS, QUICK, contest, fold, table
from playwright.sync_api import sync_playwright
from sklearn.metrics import confusion_matrix

HOSTILE = '<img src=x onerror="window.hacked=1"></script><b>\x1b[31m[red]'


@pytest.mark.parametrize("task", METRICS)
def test_each_task_gets_its_plots(tmp_path, task):
    competition = contest(tmp_path, task)
    competition.run("ridge", "knn")
    competition.stack(method="greedy")
    own = {"residuals"} if task in ("regression", "ordinal", "multitarget") else {"roc", "calibration"}
    own |= {"confusion"} if task in ("binary", "multiclass", "ordinal") else set()
    assert set(competition.plots()) == own | {"stack", "contributions", "distributions", "correlation", "importance"}


def test_the_plots_show_the_runs_own_numbers(binary):
    binary.run("ridge")
    run, y = binary["ridge"], table("binary").y[:300] == "yes"
    figures = run.plots()
    np.testing.assert_array_equal(figures["confusion"].data[0].z, confusion_matrix(y, run.oof[:, 0] > 0.5))
    false, true = (np.array(values) for values in (figures["roc"].data[1].x, figures["roc"].data[1].y))
    assert np.diff(false) @ (true[1:] + true[:-1]) / 2 == pytest.approx(run.score, abs=1e-3)


@pytest.fixture
def hostile(tmp_path):
    frame = table("multiclass").rename(columns={"a": HOSTILE}).replace("top", HOSTILE)
    competition = contest(tmp_path / "<i>contest", "multiclass", frame)
    competition.run("lightgbm", set=QUICK, as_="trees")
    competition.tune("ridge", trials=4)
    competition.stack(method="greedy").write_submission(tmp_path / "out.csv")
    competition.record_score(1, public=0.4)
    return competition


def test_users_text_stays_text_in_the_terminal_and_in_notebooks(hostile):
    for command in (["show", "trees"], ["init"]):
        output = fold(hostile.root, *command).output
        assert ("\x1b" in output, "\\x1b[31m[red]" in output) == (False, True)
    hostile.stack(meta="ridge", trials=0, name="meta")
    assert "<img" not in hostile.compare("trees", "meta").differences._repr_html_() + hostile.check()._repr_html_()
    assert "<td>trees</td>" in hostile.board()._repr_html_()


@pytest.mark.slow
def test_the_page_in_chromium(hostile, tmp_path):
    assert fold(hostile.root, "report", "--out", tmp_path / "report.html").exit_code == 0
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert chromium, "this test needs Chromium on the PATH"
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_context(offline=True).new_page()
        problems, requests = [], []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        page.wait_for_function("document.querySelectorAll('#figures .gtitle').length === 10")
        assert (problems, page.evaluate("window.hacked")) == ([], None)
        assert [url for url in requests if not url.startswith(("data:", "blob:"))] == [page.url]
        assert page.inner_text("h1") == "<i>contest"
        assert "<img src=x" in page.text_content("[data-name=confusion]")

        def column(number):
            return page.locator(f"#board td:nth-child({number})").all_inner_texts()

        page.click("#board th:nth-child(1)")
        assert column(1) == sorted(row["name"] for row in hostile.board())
        page.click("#board th:nth-child(3)", click_count=2)
        assert column(3) == sorted(column(3), key=float, reverse=True)
