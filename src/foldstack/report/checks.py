"""`fold check`: what to know about the data before modelling."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from foldstack.arrays import Array, per_output, ranks
from foldstack.data.columns import read_column
from foldstack.data.folds import Splitter
from foldstack.data.frames import Levels, for_models, is_category, row_keys
from foldstack.data.tables import read_table
from foldstack.errors import listing
from foldstack.features.base import Labels
from foldstack.features.encoding import Nesting
from foldstack.metrics.functions import auc
from foldstack.models.base import Context, Rows
from foldstack.models.predictor import Predictor
from foldstack.models.registry import blueprint
from foldstack.project import Project

_MOST_ROWS = 30_000
_DRIFT_AUC = 0.58
_LEAK_SHARE = 0.9

Finding = dict[str, Any]


def _finding(check: str, warning: bool, message: str, columns: list[str] | None = None) -> Finding:
    return {"check": check, "status": "warning" if warning else "ok", "finding": message, "columns": columns or []}


def check(project: Project) -> list[Finding]:
    summary, frame = project.summary, project.data.frame()
    features = for_models(frame, summary.hidden)
    train, test = features.iloc[: summary.train_rows], features.iloc[summary.train_rows :]
    explainer = _Explainer(project)
    findings = [_leaks(project, train, explainer), _id_signal(project, explainer), _duplicates(project, train)]
    if len(test):
        findings = [_drift(features, summary.train_rows), *findings, _unseen(train, test)]
    return [*findings, *_rare_classes(project), *(_finding("reading", True, note) for note in summary.notes)]


def _drift(features: pd.DataFrame, train_rows: int) -> Finding:
    """Adversarial validation: can a model tell test rows from training rows?"""
    random = np.random.default_rng(0)
    rows = np.concatenate(
        [random.permutation(part)[:_MOST_ROWS] for part in np.split(np.arange(len(features)), [train_rows])]
    )
    is_test = (rows >= train_rows).astype(float)[:, None]
    if is_test.sum() < 20 or features.columns.empty:
        return _finding("drift", False, "There are too few test rows to tell.")
    data = Rows(features.take(rows), is_test, None, Splitter(len(rows)))
    model = blueprint("lightgbm", {"learning_rate": 0.15, "n_estimators": 150, "colsample_bytree": 0.9}, "binary", str)
    predictor, (fit, held) = Predictor(model, Context("binary")), next(data.splitter.splits(3))
    predictions = predictor.fit(data.take(fit), data.take(held))
    assert predictions is not None
    score = auc(is_test[held], predictions, None)
    noise = np.sqrt(1 / max(1, is_test[held].sum()) + 1 / max(1, (1 - is_test[held]).sum()))
    if not score > max(_DRIFT_AUC, 0.5 + noise):
        return _finding("drift", False, f"Test rows look like training rows (adversarial AUC {score:.3f}).")
    shares = sorted(predictor.importance().items(), key=lambda item: -item[1])
    causes = {name: share for name, share in shares[:5] if share > 0.05} or dict(shares[:1])
    named = ", ".join(f"{name} ({share:.0%})" for name, share in causes.items())
    return _finding(
        "drift",
        True,
        f"Test rows differ from training rows (adversarial AUC {score:.3f}), mostly in: {named}.",
        list(causes),
    )


class _Explainer:
    """How much of the target's variance one column explains, out of sample."""

    def __init__(self, project: Project) -> None:
        y, target = project.scorer.y, project.target
        self.rows = np.arange(0, len(y), 1 + len(y) // (4 * _MOST_ROWS))
        outputs = per_output(y[self.rows], len(target.outputs))
        outputs = np.apply_along_axis(ranks, 0, outputs) if target.kind == "regression" else outputs
        self.outputs, self.each = outputs[:, np.argsort(-outputs.var(axis=0))[:20]], target.kind != "multiclass"
        self.nesting = Nesting(Labels(outputs, outputs, [], None, Splitter(len(outputs)), False), 5, 0.3)

    def share(self, column: pd.Series, bins: int = 100) -> float:
        column = column.iloc[self.rows]
        if not is_category(column) and column.nunique() > bins:
            column = np.floor(column.rank(pct=True) * min(bins, 2 + len(column) // 15))
        levels, codes = Levels.fit(column)
        fitted = np.column_stack([nested for nested, _ in self.nesting.means(codes, levels.size, list(self.outputs.T))])
        left, whole = ((fitted - self.outputs) ** 2).mean(axis=0), np.maximum(self.outputs.var(axis=0), 1e-300)
        return float((1 - left / whole).max() if self.each else 1 - left.sum() / whole.sum())


def _leaks(project: Project, train: pd.DataFrame, explainer: _Explainer) -> Finding:
    shares = {name: explainer.share(column) for name, column in train.items()}
    labels = {name: name for name in shares}
    if any("lacks" in note for note in project.summary.notes):
        table = read_table(project.root / project.config.data.train, project.config.data)
        data = project.config.data
        known = [*data.target, *data.drop, data.weight, project.config.folds.column]
        for name in set(table.names) - set(project.summary.schema) - set(map(table.find, filter(None, known))):
            shares[name] = explainer.share(pd.Series(read_column([table], name, None, [])[1]))
            labels[name] = f"{name}, which is left out"
    if leaks := sorted((name for name in shares if shares[name] > _LEAK_SHARE), key=lambda name: -shares[name]):
        named = "; ".join(f"{labels[name]} ({shares[name]:.0%})" for name in leaks[:8])
        return _finding(
            "leak", True, f"One column alone explains the target: {named}. If it is a leak, list it in `drop`.", leaks
        )
    return _finding(
        "leak", False, f"No column alone explains more than {max([0, *shares.values()]):.0%} of the target."
    )


def _id_signal(project: Project, explainer: _Explainer) -> Finding:
    ids = project.data.ids()[0].to_pandas()
    numbers = pd.to_numeric(ids, errors="coerce")
    orders: dict[str, Array] = (
        {"id": (numbers if numbers.notna().all() else ids).rank().to_numpy(float)} if project.summary.id else {}
    )
    for what, order in (orders | {"row order": np.arange(len(ids), dtype=float)}).items():
        if (share := explainer.share(pd.Series(order), bins=20)) > max(0.01, 15 / len(explainer.rows)):
            message = (
                f"The {what} predicts the target ({share:.0%} of its variance). The rows may be sorted, or run in time."
            )
            return _finding("id", True, message, project.summary.id)
    return _finding("id", False, "Neither the id nor the row order predicts the target.")


def _duplicates(project: Project, train: pd.DataFrame) -> Finding:
    rows = pd.DataFrame({"key": row_keys(train, list(train.columns)), "fold": project.folds.assignment})
    repeated = rows[rows["key"].duplicated(keep=False)]
    if count := int((repeated.groupby("key")["fold"].transform("nunique") > 1).sum()):
        message = f"{count:,} rows have a duplicate in another fold. If test rows have none, CV flatters: group them."
        return _finding("duplicates", True, message)
    return _finding("duplicates", False, "No row has a duplicate in another fold.")


def _unseen(train: pd.DataFrame, test: pd.DataFrame) -> Finding:
    shares = {
        name: float((~test[name].isin(train[name].unique()) & test[name].notna()).mean())
        for name in train
        if is_category(train[name])
    }
    if columns := sorted((name for name in shares if shares[name]), key=lambda name: -shares[name]):
        named = listing(f"{name} ({shares[name]:.1%})" for name in columns)
        return _finding("unseen", True, f"Test rows have unseen categories in: {named}.", columns)
    return _finding("unseen", False, "Every category of the test rows occurs in training.")


def _rare_classes(project: Project) -> Iterator[Finding]:
    target, rare = project.target, []
    for column, labels in enumerate(target.classes):
        counts = (project.scorer.y[:, column, None] == target.levels(column)).sum(axis=0)
        few = max(4 * project.folds.count, 0.002 * counts.sum())
        rare += [
            f"{target.names[column]} = {label} ({count} rows)" for label, count in zip(labels, counts) if count < few
        ]
    if target.classes:
        yield _finding("classes", bool(rare), f"Rare classes: {listing(rare)}." if rare else "No class is rare.")
