"""Plotly figures of one run. They hold summaries of the rows, so their size does not grow with the data."""

import html
from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from foldstack.arrays import Array, per_output
from foldstack.metrics import confusion
from foldstack.project import Project
from foldstack.report.details import stack_weights
from foldstack.store.ledger import Entry
from foldstack.store.runs import Runs, Version

BLUE, ORANGE, GREY = "#2563a8", "#d9822b", "#9aa3ad"
_MOST_SERIES = 8
_MOST_POINTS = 2500
_MOST_EDGES = 14


def text(label: object) -> str:
    """Plotly reads some HTML in its labels, and a user's names must stay text."""
    return html.escape(str(label), quote=False).replace("%{", "%\u200b{")


def figure(title: str, traces: Sequence[Any], x: str = "", y: str = "", **layout: Any) -> go.Figure:
    base = {
        "title": {"text": text(title), "font": {"size": 15}},
        "xaxis": {"title": {"text": text(x)}, "automargin": True, "gridcolor": "#eceff2", "zerolinecolor": "#d5dae0"},
        "yaxis": {"title": {"text": text(y)}, "automargin": True, "gridcolor": "#eceff2", "zerolinecolor": "#d5dae0"},
        "template": "none",
        "height": 380,
        "margin": {"t": 50, "r": 20, "b": 60, "l": 60},
        "showlegend": sum(trace.showlegend is not False for trace in traces) > 1,
    }
    return go.Figure(list(traces), base).update_layout(**layout)


def _diagonal(low: float = 0, high: float = 1) -> go.Scatter:
    return go.Scatter(x=[low, high], y=[low, high], mode="lines", line={"color": GREY, "dash": "dot"}, showlegend=False)


def _bars(title: str, values: dict[str, float], x: str, errors: list[float] | None = None) -> go.Figure:
    bars = go.Bar(x=list(values.values()), y=[text(name) for name in values], orientation="h", marker_color=BLUE)
    bars.update(error_x={"array": errors, "color": GREY} if errors else None)
    return figure(
        title,
        [bars],
        x,
        xaxis_exponentformat="none",
        yaxis={"autorange": "reversed", "type": "category", "dtick": 1, "ticksuffix": " "},
        height=max(380, 110 + 19 * len(values)),
    )


def diagnostics(project: Project, version: Version) -> dict[str, go.Figure]:
    """Those that the task calls for."""
    scorer, target, oof = project.scorer, project.target, version.oof()
    rows = scorer.scored_rows(oof)
    y, predicted, figures = scorer.y[rows], oof[rows], {}
    names = [text(name) for name in target.outputs[:_MOST_SERIES]]
    if target.kind == "regression":
        figures["residuals"] = _residuals(y, predicted, names)
    else:
        figures |= _roc_and_calibration(per_output(y, predicted.shape[1]), predicted, names)
    if len(target.names) == 1 and target.classes and len(target.classes[0]) <= 50:
        figures["confusion"] = _confusion(project, version, y, predicted)
    if len(test := version.test()):
        figures["distributions"] = _distributions(predicted[:, 0], test[:, 0], target.outputs[0])
    return figures


def _residuals(y: Array, predicted: Array, names: list[str]) -> go.Figure:
    rows = np.random.default_rng(0).permutation(len(y))[: _MOST_POINTS // len(names)]
    traces = [
        go.Scatter(
            x=predicted[rows, j],
            y=(y - predicted)[rows, j],
            mode="markers",
            name=name,
            marker={"size": 4, "opacity": 0.5},
        )
        for j, name in enumerate(names)
    ]
    return figure("Residuals", traces, "predicted", "true minus predicted")


def _roc_and_calibration(truth: Array, predicted: Array, names: list[str]) -> dict[str, go.Figure]:
    curves, bins = [_diagonal()], [_diagonal()]
    for column, name in enumerate(names):
        order = np.argsort(-predicted[:, column])
        hits, scores = truth[order, column], predicted[order, column]
        ends = np.unique(
            np.searchsorted(-scores, -scores[np.linspace(0, len(hits) - 1, 300).astype(int)], side="right") - 1
        )
        true, false = (np.append(0, np.cumsum(values)[ends]) / max(values.sum(), 1) for values in (hits, 1 - hits))
        curves.append(go.Scatter(x=false, y=true, mode="lines", name=name))
        parts = np.array_split(np.arange(len(hits)), min(15, 1 + len(hits) // 30))
        bins.append(
            go.Scatter(
                x=[scores[p].mean() for p in parts], y=[hits[p].mean() for p in parts], mode="lines+markers", name=name
            )
        )
    return {
        "roc": figure("ROC", curves, "false positive rate", "true positive rate"),
        "calibration": figure("Calibration", bins, "predicted probability", "observed share"),
    }


def _confusion(project: Project, version: Version, y: Array, predicted: Array) -> go.Figure:
    target, levels = project.target, project.target.levels()
    decided = project.scorer.decider.apply(predicted, version.manifest.rule)[:, 0]
    counts = confusion.count(np.searchsorted(levels, y[:, 0]), np.searchsorted(levels, decided), None, len(levels))
    labels = [text(label) for label in target.classes[0]]
    cells = go.Heatmap(
        z=counts,
        x=labels,
        y=labels,
        colorscale="Blues",
        showscale=False,
        texttemplate="%{z:,}" if len(labels) <= 12 else "",
    )
    return figure(
        "Confusion",
        [cells],
        "predicted",
        "true",
        xaxis_type="category",
        yaxis={"type": "category", "autorange": "reversed"},
    )


def _distributions(oof: Array, test: Array, name: str) -> go.Figure:
    edges = np.histogram_bin_edges(np.concatenate([oof, test]), 50)
    traces = [
        go.Scatter(
            x=(edges[1:] + edges[:-1]) / 2,
            y=np.histogram(values, edges)[0] / len(values),
            name=label,
            line={"shape": "hvh", "color": color},
        )
        for label, values, color in (("OOF", oof, BLUE), ("test", test, ORANGE))
    ]
    return figure("OOF against test predictions", traces, name, "share of rows")


def importance(version: Version) -> go.Figure:
    shares = dict(list(version.manifest.details["importance"].items())[:20])
    return _bars(f"Feature importance in {version.manifest.name}", shares, "share")


def contributions(runs: list[dict[str, Any]], metric: str) -> go.Figure:
    measured = [run for run in runs if run["contribution"] is not None][:25]
    values = {run["name"]: run["contribution"] for run in measured}
    return _bars(
        "What the stack loses without each run",
        values,
        f"{metric}, with its standard error",
        [run["error"] for run in measured],
    )


def correlation(names: list[str], matrix: Array) -> go.Figure:
    labels = [text(name) for name in names]
    cells = go.Heatmap(
        z=matrix.round(3), x=labels, y=labels, colorscale="Blues", texttemplate="%{z:.2f}" if len(names) <= 10 else ""
    )
    axis = {"type": "category", "showgrid": False}
    return figure(
        "Correlation of errors",
        [cells],
        xaxis=axis,
        yaxis=axis | {"autorange": "reversed"},
        height=max(380, min(700, 200 + 14 * len(names))),
    )


def tuning(version: Version, maximize: bool) -> go.Figure:
    trials = version.manifest.details["trials"]
    complete = [trial for trial in trials if not trial["pruned"]]
    numbers, scores = [trial["trial"] for trial in complete], [trial["score"] for trial in complete]
    traces = [
        go.Scatter(x=numbers, y=scores, mode="markers", name="trial", marker_color=BLUE),
        go.Scatter(
            x=numbers,
            y=(np.maximum if maximize else np.minimum).accumulate(scores),
            mode="lines",
            name="best",
            line={"shape": "hv", "color": ORANGE},
        ),
    ]
    return figure(
        f"Tuning of {version.manifest.name} ({len(trials) - len(complete)} trials pruned)",
        traces,
        "trial",
        version.manifest.metric,
    )


def leaderboard(entries: list[Entry]) -> go.Figure:
    traces = [
        go.Scatter(
            x=[e.cv for e in scored],
            y=[getattr(e, side) for e in scored],
            text=[text(e.run) for e in scored],
            mode="markers",
            name=side,
            marker={"size": 9, "color": color},
        )
        for side, color in (("public", BLUE), ("private", ORANGE))
        if (scored := [entry for entry in entries if getattr(entry, side) is not None])
    ]
    return figure("CV against the leaderboard", traces, "CV", "leaderboard", showlegend=True)


def stack_graph(runs: Runs, top: Version) -> go.Figure:
    """Levels from left to right. Of each run's inputs, the weightiest are drawn."""
    nodes, edges, todo = {top.reference: top}, [], [top]
    for version in todo:
        weights = stack_weights(version.manifest)
        for label in sorted(weights, key=lambda label: -abs(weights[label]))[:_MOST_EDGES]:
            reference = version.manifest.inputs[label]
            edges.append((reference, version.reference, weights[label]))
            if reference not in nodes:
                todo.append(nodes.setdefault(reference, runs.find(reference)))
    levels: dict[int, list[str]] = {}
    for reference, version in nodes.items():
        levels.setdefault(version.manifest.level, []).append(reference)
    # Odd offsets keep an edge that skips a level from running through a node of that level.
    places = {
        ref: np.array([level, -(n + 0.5) / len(refs) + 0.04 * (level % 2)])
        for level, refs in levels.items()
        for n, ref in enumerate(refs)
    }

    traces, labels = [], []
    for source, goal, weight in edges:
        line = {
            "width": 0.6 + 7 * min(abs(weight), 1),
            "color": "rgba(37,99,168,.35)" if weight >= 0 else "rgba(217,130,43,.5)",
        }
        x, y = np.column_stack([places[source], places[goal]])
        traces.append(go.Scatter(x=x, y=y, mode="lines", line=line, hoverinfo="skip", showlegend=False))
        siblings = levels[nodes[goal].manifest.level]
        along = 0.12 + 0.4 * (siblings.index(goal) + 0.3) / len(siblings)  # apart from the labels of other goals
        if abs(weight) >= 0.005:
            labels.append(
                {
                    "x": x[0] + along * (x[1] - x[0]),
                    "y": y[0] + along * (y[1] - y[0]),
                    "text": f"{weight:.2f}",
                    "font": {"size": 11, "color": BLUE},
                    "bgcolor": "white",
                }
            )
    for reference, (x, y) in places.items():
        manifest = nodes[reference].manifest
        box = {"bgcolor": "white", "bordercolor": BLUE, "borderpad": 3, "xanchor": "right" if x == 1 else "center"}
        labels.append({"x": x, "y": y, "text": f"<b>{text(manifest.name[:32])}</b> {manifest.score:.5f}", **box})
    return figure(
        f"The stack {top.manifest.name}",
        traces,
        annotations=[label | {"showarrow": False} for label in labels],
        xaxis={"visible": False, "range": [1 - 0.3 * top.manifest.level, 1.1 * top.manifest.level + 0.1]},
        yaxis={"visible": False, "range": [-1, 0.06]},
        height=max(300, 90 + 32 * max(map(len, levels.values()))),
    )
