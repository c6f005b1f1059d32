"""The board: every run with its score. It reads manifests only, so it is quick whatever the size of the data."""

from typing import Any

from foldstack.ensemble.graph import Graph
from foldstack.ensemble.plausibility import suspicious
from foldstack.errors import FoldstackError
from foldstack.progress import Progress
from foldstack.report.table import Rows
from foldstack.store.runs import DamagedRun

SHOWN = ("name", "level", "score", "holdout", "seconds", "notes")


def board(graph: Graph, progress: Progress, names: list[str] | None = None) -> Rows:
    project, versions = graph.project, {}
    metric, frozen = project.metric, True
    _ = project.summary
    try:
        _ = project.frozen
    except FoldstackError as error:
        progress.note(str(error))
        frozen = False
    for name in graph.runs.names():
        try:
            if version := (frozen and graph.fresh(name)) or graph.runs.current(name):
                versions[name] = version
            elif names is None:
                progress.note(f"{name} is not finished; `fold run {name}` goes on with it.")
        except DamagedRun as error:
            progress.note(str(error))
    fresh = {name for name in versions if frozen and graph.fresh(name)}
    doubted = suspicious(metric, [versions[name] for name in fresh])

    rows: list[dict[str, Any]] = []
    for name in versions if names is None else [name for name in names if name in versions]:
        manifest, stale = versions[name].manifest, name not in fresh
        flags = [
            *manifest.flags,
            *["suspicious"] * (name in doubted),
            *["damaged"] * (stale and not versions[name].is_whole),
        ]
        rows.append(
            {
                "name": name,
                "level": manifest.level,
                "score": manifest.score,
                "seconds": manifest.seconds,
                "stale": stale,
                "key": manifest.key,
                "metric": manifest.metric,
                "fold_scores": manifest.fold_scores,
                "holdout": manifest.holdout,
                "rows": manifest.rows,
                "flags": flags,
            }
        )
    most = max((row["rows"] for row in rows if not row["stale"]), default=0)
    for row in rows:
        fewer = [f"on {row['rows']:,} rows"] if row["rows"] != most and not row["stale"] else []
        row["notes"] = ", ".join([*["stale"] * bool(row["stale"]), *row["flags"], *fewer])
    return Rows(sorted(rows, key=lambda row: (row["stale"], -metric.sign * row["score"])), SHOWN)
