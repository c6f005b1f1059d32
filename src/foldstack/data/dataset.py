"""A competition's files, read and checked once."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from foldstack.arrays import Array
from foldstack.config import DataSpec, FoldSpec
from foldstack.data import ids
from foldstack.data.columns import ColumnKind, read_column
from foldstack.data.dates import try_dates
from foldstack.data.fold_columns import read_given_folds, read_groups, read_times_and_gap
from foldstack.data.folds import Splitter
from foldstack.data.labels import read_labels, read_target
from foldstack.data.layout import Layout
from foldstack.data.numbers import MISSING_TEXT, numbers
from foldstack.data.sample import read_layout
from foldstack.data.tables import Table, read_table
from foldstack.data.target import Target
from foldstack.data.tasks import infer_task
from foldstack.errors import FoldstackError, listing
from foldstack.metrics.metric import get_metric


@dataclass(frozen=True)
class Files:
    train: Table
    test: Table | None
    sample: Table | None

    @classmethod
    def read(cls, root: Path, spec: DataSpec) -> "Files":
        test, sample = (read_table(root / path, spec) if path else None for path in (spec.test, spec.sample_submission))
        return cls(read_table(root / spec.train, spec), test, sample)


@dataclass(frozen=True)
class Dataset:
    frame: pd.DataFrame  # the training rows, then the test rows; never the target
    schema: dict[str, ColumnKind]
    hidden: list[str]  # columns that feature steps see, but models do not
    target: Target
    y: Array
    weight: Array | None
    splitter: Splitter
    given_folds: Array | None
    gap: float
    train_ids: pa.Array
    test_ids: pa.Array
    layout: Layout
    submission_keys: dict[str, pa.Array]
    submission_order: Array  # the test row behind each row of a submission
    notes: list[str]


def build_dataset(root: Path, files: Files, spec: DataSpec, folds: FoldSpec) -> Dataset:
    train, test = files.train, files.test
    metric = get_metric(spec.metric, spec.direction)
    target = read_target(train, spec, spec.task or infer_task(train, spec.target, files.sample, metric))
    metric.check_task(target.task)
    y = read_labels(train, target)
    if metric.floor is not None and (y < metric.floor).any():
        row = int((y < metric.floor).any(axis=1).argmax())
        raise FoldstackError(
            f"{train.place(row)}: {metric.name} cannot score a negative target. Choose another metric."
        )

    for name in spec.id:
        (test or train).require(name)
    train_ids = ids.read_keys(train, spec.id if all(map(train.find, spec.id)) else [])
    test_ids = ids.read_keys(test, spec.id) if test else train_ids[:0]
    layout = read_layout(files.sample, spec.id, target, metric)
    submission_keys, order = _submission_rows(files, layout, test_ids)

    notes: list[str] = []
    frame, schema, hidden = _features(files, spec, folds, notes)
    times, gap = read_times_and_gap(train, folds) if folds.time else (None, 0.0)
    splitter = Splitter(len(train), read_groups(train, folds.group) if folds.group else None, times)
    weight = _weights(train, spec.weight) if spec.weight else None
    given = read_given_folds(root, train, train_ids, spec, folds)
    return Dataset(
        frame,
        schema,
        hidden,
        target,
        y,
        weight,
        splitter,
        given,
        gap,
        train_ids,
        test_ids,
        layout,
        submission_keys,
        order,
        notes,
    )


def _features(
    files: Files, spec: DataSpec, folds: FoldSpec, notes: list[str]
) -> tuple[pd.DataFrame, dict[str, ColumnKind], list[str]]:
    train, test = files.train, files.test
    tables = [train, test] if test else [train]
    left_out = {train.require(name) for name in [*spec.target, *spec.drop, spec.weight, folds.column] if name}
    names = [name for name in train.names if name not in left_out]
    if test and (lacking := [name for name in names if not test.find(name) or _only_in_training(train, test, name)]):
        notes.append(f"Left out, because {test.name} lacks them: {listing(lacking, 20)}.")
        names = [name for name in names if name not in lacking]

    # The parts of a key of several columns (a shop, an item) say something about a row, and so does its time.
    lone_id = {train.find(spec.id[0])} - {train.find(folds.time or "")} if len(spec.id) == 1 else set()
    hidden = [name for name in names if name in lone_id or name == train.find(folds.group or "")]
    kinds: dict[str, ColumnKind] = {train.require(name): "text" for name in spec.categorical}
    columns = {name: read_column(tables, name, "id" if name in hidden else kinds.get(name), notes) for name in names}
    for name in [name for name in hidden if name in lone_id]:
        if _holds_dates(tables, name):
            hidden.remove(name)
            columns[name] = read_column(tables, name, "date", notes)
    rows = range(sum(map(len, tables)))
    frame = pd.DataFrame({name: values for name, (_, values) in columns.items()}, index=rows, copy=False)
    return frame, {name: kind for name, (kind, _) in columns.items()}, hidden


def _only_in_training(train: Table, test: Table, name: str) -> bool:
    """A column that is blank in every test row is often the answer under another name."""

    def filled(table: Table, rows: int) -> float:
        head = Table(table.columns.select([table.require(name)]).slice(0, rows), table.name, table.dialect)
        return 1 - float(pc.mean(pc.is_in(head.text(name), pa.array(MISSING_TEXT, pa.large_string()))).as_py())

    return len(test) >= 30 and not filled(test, 30) and not filled(test, len(test)) and filled(train, 1000) > 0.5


def _holds_dates(tables: list[Table], name: str) -> bool:
    try:
        return all((found := try_dates(table, name)) is not None and not found[1].any() for table in tables)
    except FoldstackError:
        return False


def _submission_rows(files: Files, layout: Layout, test_ids: pa.Array) -> tuple[dict[str, pa.Array], Array]:
    test, sample = files.test, files.sample
    if test is None:
        return dict.fromkeys(layout.keys, test_ids), np.arange(0)
    keys = {name: (sample or test).text(name) for name in layout.keys}
    if sample is None:
        return keys, np.arange(len(test))
    if shared := {name: behind for name, behind in layout.keys.items() if behind}:
        in_test = ids.read_keys(test, list(shared.values()))
        return keys, ids.align(ids.read_keys(sample, list(shared)), in_test, test.name, sample.name)
    if len(sample) != len(test):
        raise FoldstackError(
            f"{sample.name} has {len(sample)} rows and {test.name} has {len(test)}, and they share no id. "
            "Check the files."
        )
    renamed = ids.positions(ids.read_keys(sample, list(keys)), test_ids) if keys else np.array([-1])
    return keys, renamed if (renamed >= 0).all() else np.arange(len(test))


def _weights(train: Table, name: str) -> Array:
    weight = numbers(train, name, "weight")
    if (weight < 0).any() or not weight.any():
        raise FoldstackError(
            f"{train.place(int(weight.argmin()))}: weights must be 0 or more, and not all 0. Mend them."
        )
    return weight
