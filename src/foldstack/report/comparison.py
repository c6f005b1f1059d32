"""Two runs side by side."""

from dataclasses import dataclass, replace
from typing import Any

from foldstack.arrays import Array
from foldstack.ensemble.graph import Graph
from foldstack.errors import FoldstackError
from foldstack.metrics.metric import METRICS
from foldstack.metrics.scoring import Scorer
from foldstack.report.table import Rows, cell
from foldstack.training.job import Job


def _verdict(names: tuple[str, str], scores: tuple[float, float], gain: float, error: float) -> str:
    first, second = map(cell, names)
    return (
        f"{first} {cell(scores[0])}, {second} {cell(scores[1])}\n"
        f"{second} is {'better' if gain > 0 else 'worse'} by {cell(abs(gain))} with a standard error of {cell(error)}: "
        f"{'beyond' if abs(gain) > 2 * error else 'within'} noise."
    )


@dataclass(frozen=True, repr=False)
class Comparison:
    names: tuple[str, str]
    scores: tuple[float, float]
    gain: float  # of the second over the first; positive is better under any metric
    error: float
    rows: int  # those that both runs have, on which any thresholds are fitted again
    loss: dict[str, Any] | None  # under a metric of labels: the name, scores, gain and error of the loss beneath it
    folds: Rows
    differences: Rows

    def __repr__(self) -> str:
        blocks = [
            f"On the {self.rows:,} rows that both have: {_verdict(self.names, self.scores, self.gain, self.error)}"
        ]
        if loss := self.loss:
            verdict = _verdict(self.names, loss["scores"], loss["gain"], loss["error"])
            blocks.append(f"Under {loss['name']}, which is steadier than a score of labels: {verdict}")
        return "\n\n".join([*blocks, str(self.folds), str(self.differences or "Their settings are the same.")])


def _loss_beneath(scorer: Scorer, a: Array, b: Array, rows: Array) -> dict[str, Any]:
    smooth = replace(scorer, metric=METRICS["rmse" if scorer.target.kind == "regression" else "logloss"])
    scores = smooth.value(a, rows), smooth.value(b, rows)
    return {"name": smooth.metric.name, "scores": scores, **smooth.difference(b, a, rows)._asdict()}


def _side(graph: Graph, reference: str) -> tuple[Array, dict[str, Any]]:
    """The OOF values and settings of a version, or of a trial on the first folds."""
    project = graph.project
    if reference in graph.names and not graph.fresh(reference) and (recipe := graph.recipe(reference)).model:
        job = Job.of(project, reference, recipe, graph.inputs(reference))
        job.parts = {
            slot: part for slot in job.slots(job.folds) if (part := project.store.parts.read(job.part_key(slot)))
        }
        if done := [fold for fold in job.folds if all(slot in job.parts for slot in job.slots([fold]))]:
            return job.oof(done), _flat(recipe.given(), job.params, project.steps(recipe))
    manifest = (version := graph.usable(reference)).manifest
    return version.oof(), _flat(manifest.recipe, manifest.params or manifest.recipe.get("params", {}), manifest.steps)


def _flat(recipe: dict[str, Any], params: dict[str, Any], steps: list[dict[str, Any]]) -> dict[str, Any]:
    own = {name: value for name, value in recipe.items() if name != "params"}
    return (
        own
        | {f"params.{name}": value for name, value in params.items()}
        | {f"step {n}": step for n, step in enumerate(steps, 1)}
    )


def compare(graph: Graph, first: str, second: str) -> Comparison:
    scorer = graph.project.scorer
    (oof_a, settings_a), (oof_b, settings_b) = _side(graph, first), _side(graph, second)
    if not (rows := scorer.scored_rows(oof_a) & scorer.scored_rows(oof_b)).any():
        raise FoldstackError(f"{first} and {second} have no OOF row in common, so they cannot be compared.")
    a, b = scorer.decide(oof_a, rows)[0], scorer.decide(oof_b, rows)[0]
    masks = {fold: rows & (scorer.folds.assignment == fold) for fold in range(scorer.folds.count)}
    folds = Rows(
        {"fold": fold, "A": scorer.value(a, mask), "B": scorer.value(b, mask)}
        for fold, mask in masks.items()
        if mask.any()
    )
    differences = Rows(
        {"setting": name, "A": str(settings_a.get(name, "-")), "B": str(settings_b.get(name, "-"))}
        for name in settings_a | settings_b
        if settings_a.get(name) != settings_b.get(name)
    )
    return Comparison(
        (first, second),
        (scorer.value(a, rows), scorer.value(b, rows)),
        *scorer.difference(b, a, rows),
        int(rows.sum()),
        _loss_beneath(scorer, oof_a, oof_b, rows) if scorer.metric.decides else None,
        folds,
        differences,
    )
