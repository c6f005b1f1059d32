"""Extra training rows, such as the original data behind a synthetic contest. They are never validated."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from foldstack.arrays import Array
from foldstack.data.columns import read_frame
from foldstack.data.fold_columns import read_times
from foldstack.data.frames import row_keys
from foldstack.data.labels import read_labels
from foldstack.data.numbers import numbers
from foldstack.data.tables import read_table
from foldstack.errors import FoldstackError
from foldstack.project import Project
from foldstack.training.rows import RunRows


@dataclass(frozen=True)
class ExtraRows:
    frame: pd.DataFrame
    y: Array
    weight: Array
    groups: Array | None
    times: Array | None
    train: Array

    @classmethod
    def read(cls, project: Project, path: str) -> "ExtraRows":
        summary, folds, config = project.summary, project.folds, project.config
        table = read_table(project.root / path, config.data)
        shared = [name for name in summary.schema if table.find(name) and name not in summary.hidden]
        if 2 * len(shared) < len(summary.schema) - len(summary.hidden):
            raise FoldstackError(
                f"{table.name} has only {len(shared)} of the training columns. Give its columns the same names."
            )
        frame = read_frame(table, summary.schema, [], optional=summary.schema)
        known = project.data.frame().iloc[: summary.train_rows]
        has_weights = config.data.weight and table.find(config.data.weight)
        weight = numbers(table, config.data.weight or "", "weight") if has_weights else np.ones(len(table))

        # A copy of a validation row, or a row of its group, would carry that row's label into training.
        identities = [(row_keys(known, shared), row_keys(frame, shared))]
        groups = times = None
        if folds.splitter.groups is not None:
            groups = folds.splitter.groups.max() + 1 + np.arange(len(table))
            if name := next(
                (n for n in summary.hidden if n.casefold() == str(config.folds.group).casefold() and table.find(n)),
                None,
            ):
                identities.append(keys := (row_keys(known, [name]), row_keys(frame, [name])))
                groups = pd.factorize(np.concatenate(keys))[0][len(known) :]
        if config.folds.time:
            times = read_times(table, config.folds.time)[0]

        train = np.ones((folds.count + 1, len(table)), dtype=bool)
        for fold, mask in enumerate(train):
            for own, theirs in identities:
                mask &= ~np.isin(theirs, own[folds.holdout | (folds.assignment == fold)])
            if times is not None and folds.cutoffs is not None and folds.splitter.times is not None:
                mask &= times < (
                    folds.cutoffs[fold]
                    if fold < folds.count
                    else folds.splitter.times[folds.holdout].min(initial=np.inf)
                )
        return cls(frame, read_labels(table, project.target), weight, groups, times, train)

    def appended_to(self, rows: RunRows, weight: float) -> RunRows:
        def joined(own: Array | None, extra: Array | None) -> Array | None:
            return None if own is None or extra is None else np.concatenate([own, extra])

        weights = np.concatenate([np.ones(len(rows.y)) if rows.weight is None else rows.weight, self.weight * weight])
        return replace(
            rows,
            y=np.vstack([rows.y, self.y]),
            weight=None if (weights == 1).all() else weights,
            groups=joined(rows.groups, self.groups),
            times=joined(rows.times, self.times),
            train=np.hstack([rows.train, self.train]),
            valid=np.concatenate([rows.valid, np.full(len(self.y), -1)]),
        )
