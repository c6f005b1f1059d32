"""`fold report`: one HTML file that works offline."""

import json
from contextlib import suppress
from dataclasses import asdict

import numpy as np
import plotly.graph_objects as go
from jinja2 import Environment, PackageLoader
from plotly.offline import get_plotlyjs

from foldstack.ensemble.blending import fitter_of
from foldstack.ensemble.explain import error_correlation, explain
from foldstack.ensemble.graph import Graph
from foldstack.errors import FoldstackError
from foldstack.progress import Progress
from foldstack.project import Project
from foldstack.report import plots
from foldstack.report.board import board
from foldstack.report.table import cell
from foldstack.store.runs import Version

_MOST_CORRELATED = 40
_EXPLAIN_WORK = 4e8


def run_figures(project: Project, version: Version) -> dict[str, go.Figure]:
    figures, details = {}, version.manifest.details
    if version.manifest.inputs:
        figures["stack"] = plots.stack_graph(project.store.runs, version)
        with suppress(FoldstackError):  # a stack of one run, or one that has no fold left to refit on
            figures["contributions"] = plots.contributions(
                explain(project, version, _EXPLAIN_WORK).runs, project.metric.name
            )
    figures |= plots.diagnostics(project, version)
    if details.get("importance"):
        figures["importance"] = plots.importance(version)
    if details.get("trials"):
        figures["tuning"] = plots.tuning(version, project.metric.maximize)
    return figures


class Report:
    def __init__(self, graph: Graph, progress: Progress, name: str | None) -> None:
        self.project, self.board = graph.project, board(graph, progress)
        self.versions = [version for row in self.board if not row["stale"] and (version := graph.fresh(row["name"]))]
        stacks = [version for version in self.versions if version.manifest.inputs]
        self.focus = graph.usable(name) if name else next(iter(stacks + self.versions), None)

    def figures(self) -> dict[str, go.Figure]:
        """Those of the run in focus, then those that span runs."""
        project = self.project
        figures = run_figures(project, self.focus) if self.focus else {}
        base = {version.manifest.name: version for version in self.versions if version.manifest.level == 1}
        if len(best := dict(list(base.items())[:_MOST_CORRELATED])) > 1:
            with suppress(FoldstackError):  # imports that share no row
                matrix = error_correlation(fitter_of(project, best))
                order = np.argsort(np.linalg.eigh(matrix)[1][:, -2])  # puts alike runs side by side
                figures["correlation"] = plots.correlation(
                    [list(best)[run] for run in order], matrix[np.ix_(order, order)]
                )
        explained = [version for version in base.values() if version.manifest.details.get("importance")]
        if explained and self.focus not in explained:
            figures["importance"] = plots.importance(explained[0])
        for version in [
            version for version in self.versions if version.manifest.details.get("trials") and version != self.focus
        ][:4]:
            figures[f"tuning {version.manifest.name}"] = plots.tuning(version, project.metric.maximize)
        if scored := [
            entry for entry in project.store.ledger.entries() if entry.public is not None or entry.private is not None
        ]:
            figures["leaderboard"] = plots.leaderboard(scored)
        return figures

    def html(self) -> str:
        project = self.project
        environment = Environment(loader=PackageLoader("foldstack.report", "."), autoescape=True, trim_blocks=True)
        environment.filters["cell"] = cell
        return environment.get_template("page.html").render(
            name=project.root.name,
            summary=project.summary,
            metric=project.metric,
            folds=project.folds.count,
            board=self.board,
            has_holdout=any(row["holdout"] is not None for row in self.board),
            focus=self.focus and self.focus.manifest,
            figures=[{"name": name, **json.loads(figure.to_json())} for name, figure in self.figures().items()],
            submissions=[asdict(entry) for entry in project.store.ledger.entries()],
            plotly=get_plotlyjs(),
        )
