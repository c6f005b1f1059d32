"""The columns that decide the folds: groups, times, or the user's own fold numbers."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from foldstack.arrays import Array
from foldstack.config import DataSpec, FoldSpec
from foldstack.data import ids
from foldstack.data.columns import read_column
from foldstack.data.folds import HOLDOUT, TRAIN_ONLY
from foldstack.data.labels import find_classes, spelling
from foldstack.data.numbers import MISSING_TEXT, numbers
from foldstack.data.paths import sidecar_of
from foldstack.data.tables import Table, read_table
from foldstack.errors import FoldstackError

SECONDS_A_DAY = 86_400


def read_groups(train: Table, name: str) -> Array:
    text = train.text(name)
    if (row := pc.index(text, "").as_py()) >= 0:
        raise FoldstackError(f"{train.place(row)}: the group {name!r} is missing. Mend or delete that row.")
    return np.asarray(text.dictionary_encode().indices.to_numpy())


def read_times(table: Table, name: str) -> tuple[Array, bool]:
    """Times as numbers, and whether they are dates, which count in seconds."""
    kind, values = read_column([table], name, None, [])
    if kind != "date":
        return numbers(table, name, "time"), False
    if np.isnat(values).any():
        row = int(np.isnat(values).argmax())
        raise FoldstackError(f"{table.place(row)}: the time {name!r} is missing or no date. Mend or delete that row.")
    return values.astype(np.int64) / 1e6, True


def read_times_and_gap(train: Table, folds: FoldSpec) -> tuple[Array, float]:
    times, dated = read_times(train, folds.time or "")
    try:
        if isinstance(folds.gap, str) and dated:
            gap = pd.Timedelta(folds.gap).total_seconds()
        else:
            gap = float(folds.gap) * (SECONDS_A_DAY if dated else 1)
    except ValueError:
        gap = -1
    if gap < 0:
        raise FoldstackError(
            f'`gap = {folds.gap!r}` is no span of time. Write a number, or for dates "7 days" or "12h".'
        )
    return times, gap


def read_given_folds(root: Path, train: Table, train_ids: pa.Array, spec: DataSpec, folds: FoldSpec) -> Array | None:
    if folds.file:
        if sidecar_of(root / folds.file).exists():
            raise FoldstackError(
                f"{folds.file} holds folds that run forward in time, which a file cannot express. Use --time."
            )
        table = read_table(root / folds.file, spec)
        name = table.find("fold") or table.names[-1]
    elif folds.column:
        table, name = train, folds.column
    else:
        return None
    special = dict.fromkeys([*MISSING_TEXT, "-1"], TRAIN_ONLY) | {"-2": HOLDOUT}
    number = {
        label: fold
        for fold, label in enumerate(f for f in map(spelling, find_classes(table, name)) if f not in special)
    } | special
    given = np.array([number.get(spelling(label), TRAIN_ONLY) for label in table.text(name).to_pylist()])
    if folds.file and spec.id and all(table.find(name) and train.find(name) for name in spec.id):
        return given[ids.align(train_ids, ids.read_keys(table, spec.id), table.name, train.name)]
    if len(table) != len(train):
        raise FoldstackError(
            f"{table.name} has {len(table)} rows and no id, but {train.name} has {len(train)}. Mend it."
        )
    return given
