"""Prediction files as competitors save them: what each column is, and which row each line belongs to."""

from dataclasses import dataclass
from os.path import commonprefix
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from foldstack.arrays import Array
from foldstack.config import Dialect
from foldstack.data import ids
from foldstack.data.labels import read_labels
from foldstack.data.numbers import looks_numeric, numbers, try_numbers
from foldstack.data.paths import file_on_disk
from foldstack.data.sample import match_classes
from foldstack.data.tables import Table, TableSource, read_table
from foldstack.data.target import Target, as_numbers
from foldstack.errors import FoldstackError, listing

_LABEL_NAMES = ("target", "y", "label", "y_true", "true", "actual")


@dataclass(frozen=True)
class PredictionFile:
    name: str
    columns: dict[str, Array]  # in the competition's row order; NaN for rows that the file lacks
    folds: Array | None = None


def read_predictions(
    source: "TableSource | Array",
    what: str,
    wanted: pa.Array,
    id_columns: list[str],
    target: Target,
    y: Array | None,
    dialect: Dialect,
) -> PredictionFile:
    """`y` is given for an OOF file, which may hold a copy of the label and may lack rows."""
    if isinstance(source, np.ndarray) or (isinstance(source, str | Path) and Path(source).suffix.lower() == ".npy"):
        return _from_array(source, what, len(wanted))
    source = source.to_frame() if isinstance(source, pd.Series) else source
    table = read_table(source, dialect, f"the {what} table")
    keys = id_columns if id_columns and all(map(table.find, id_columns)) else _renamed_id(table, wanted)
    if not keys and len(table) < len(wanted) and table.saved_index is None:
        table = read_table(source, dialect, table.name, blank_rows=True)
        if len(table) == len(wanted) - 1 and as_numbers(table.names):
            raise FoldstackError(f"{table.name} has no header row. Add one, or save the array as .npy.")
    rows = _rows(table, keys, wanted, partial=y is not None)

    def placed(values: Array) -> Array:
        full = np.full(len(wanted), np.nan)
        full[rows] = values
        return full

    names = [name for name in table.names if name not in map(table.find, keys)]
    fold = next((name for name in names if name.lower() in ("fold", "kfold", "fold_id")), None)
    names = [name for name in names if name != fold]
    if y is not None:
        names = _without_label(table, names, target, y[rows])
    names = [name for name in names if not try_numbers(table, name)[1].any() or looks_numeric(table, name)] or names
    columns = {name: placed(numbers(table, name, "prediction", allow_missing=True)) for name in names}
    return PredictionFile(
        table.name, columns, placed(numbers(table, fold, "fold", allow_missing=True)) if fold else None
    )


def _from_array(source: "str | Path | Array", what: str, rows: int) -> PredictionFile:
    name = f"the {what} array" if isinstance(source, np.ndarray) else Path(source).name
    try:
        array = source if isinstance(source, np.ndarray) else np.load(file_on_disk(Path(source)), allow_pickle=False)
        array = array if array.dtype == np.float32 else array.astype(np.float64)
    except (ValueError, EOFError, AttributeError):
        raise FoldstackError(
            f"{name} is no plain array of numbers. Save it again with numpy.save, as floats."
        ) from None
    if array.ndim not in (1, 2) or len(array) != rows:
        raise FoldstackError(f"{name} has the shape {array.shape}, but there are {rows} {what} rows. Check the file.")
    return PredictionFile(name, {f"#{place}": column for place, column in enumerate(array.reshape(rows, -1).T)})


def _renamed_id(table: Table, wanted: pa.Array) -> list[str]:
    first = table.names[:1]
    if len(table.names) < 2 or not ids.is_key(table, first):
        return []
    return first if (ids.positions(table.text(first[0]), wanted) >= 0).all() else []


def _rows(table: Table, keys: list[str], wanted: pa.Array, partial: bool) -> Array:
    """The competition's row behind each line."""
    found = None
    if keys:
        own = ids.read_keys(table, keys)
        if ((found := ids.positions(own, wanted)) < 0).any():
            line = int(found.argmin())
            raise FoldstackError(
                f"{table.place(line)}: the competition has no such row among its {'training' if partial else 'test'} "
                f"rows, with the id {ids.shown(own[line])}. Check the file, and that OOF and test are not swapped."
            )
    elif table.saved_index is not None:  # pandas' index: row numbers, perhaps shuffled by fold, or the ids
        index = Table(pa.table({"index": table.saved_index}), table.name, table.dialect).text("index")
        row_numbers = pa.array(np.arange(len(wanted))).cast(pa.large_string())
        by_number, by_id = ids.positions(index, row_numbers), ids.positions(index, wanted)
        in_order = np.array_equal(by_number, np.arange(len(wanted)))
        options = [rows for rows in (by_id, by_number) if rows.min() >= 0 and len(np.unique(rows)) == len(rows)]
        if len(options) == 2 and not in_order and not np.array_equal(by_id, by_number):
            raise FoldstackError(
                f"The unnamed first column of {table.name} may hold ids or row numbers. Add the id column."
            )
        found = options[0] if options and not in_order else None
    found = np.arange(len(table)) if found is None and len(table) == len(wanted) else found
    if found is None or (len(found) < len(wanted) and not partial):
        raise FoldstackError(
            f"{table.name} has {len(table)} rows, but {len(wanted)} are needed. Check the file, or add the id column."
        )
    return found


def _without_label(table: Table, names: list[str], target: Target, y: Array) -> list[str]:
    """A copy of the label proves the order of the rows; one that differs proves that it is wrong."""
    for column, own_name in enumerate(target.names):
        for name in [name for name in names if name.lower() in (own_name.lower(), *_LABEL_NAMES)]:
            if len(names) <= len(target.outputs):
                break
            try:
                labels = read_labels(table, Target([name], target.task, target.classes[column : column + 1]))[:, 0]
            except FoldstackError:
                continue
            same = np.isclose(labels, y[:, column], rtol=1e-5)
            if target.task == "regression" and (y[:, column] > -1).all():
                same |= np.isclose(labels, np.log1p(y[:, column]), rtol=1e-5)
            if same.all():
                names = [other for other in names if other != name]
            elif target.task != "regression" or np.isin(labels, y[:, column]).mean() > 0.9:
                raise FoldstackError(
                    f"{table.place(int(same.argmin()))}: its copy of the label, {name!r}, "
                    "differs from the training file's. "
                    "The rows are in another order, or belong to other data. Add the id column."
                )
    return names


def split_runs(file: PredictionFile, target: Target) -> dict[str, Array]:
    """The runs in a file, as (rows, outputs) arrays. A file with one run gives it under the name ""."""
    names, width = list(file.columns), len(target.outputs)
    labels = target.classes[0] if target.task in ("binary", "multiclass") else target.names

    def matrix(columns: list[str]) -> Array:
        if found := match_classes(columns, labels):
            columns = sorted(found, key=found.__getitem__)
        elif not columns[0].startswith("#") and len(columns) > 1:
            if not (found := match_classes(columns, [str(place) for place in range(len(columns))])):
                raise FoldstackError(
                    f"The columns of {file.name} ({listing(columns)}) do not name {listing(labels)}. Rename them."
                )
            columns = sorted(found, key=found.__getitem__)
        return np.column_stack([file.columns[name] for name in columns])

    if target.task == "binary" and len(names) == 2 and np.nanmax(np.abs(sum(file.columns.values()) - 1)) < 1e-3:
        return {"": matrix(names)[:, 1:]}
    if len(names) == width:
        return {"": matrix(names)}
    if names and width == 1:
        return {name: values[:, None] for name, values in file.columns.items()}
    groups = [names[start : start + width] for start in range(0, len(names), width)]
    if not names or len(names) % width or not all(match_classes(group, labels) for group in groups):
        raise FoldstackError(
            f"{file.name} has {len(names)} prediction columns, but a run has {width}, for {listing(labels)}. "
            "Check the file."
        )
    return {_shared_start(group): matrix(group) for group in groups}


def _shared_start(names: list[str]) -> str:
    return commonprefix(names).rpartition("_")[0] or commonprefix(names)
