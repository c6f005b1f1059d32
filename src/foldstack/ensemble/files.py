"""Blending finished submission files by id, with no competition."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from foldstack.arrays import Array
from foldstack.config import Dialect, Names, parse
from foldstack.data import ids
from foldstack.data.labels import spelling
from foldstack.data.numbers import numbers, try_numbers
from foldstack.data.tables import Table, TableSource, read_table
from foldstack.data.target import Target, as_numbers
from foldstack.ensemble.blend import Blend, columns_of
from foldstack.ensemble.blenders.fixed import shares
from foldstack.errors import FoldstackError, listing, unknown

_METHODS = ("vote", "mean", "median", "geometric", "rank", "ranked_weights")
_NEED_LABELS = ("auto", "greedy", "linear", "hedged", "optuna")


class _Settings(Dialect):
    id: Names = []


def blend_files(
    files: Sequence[TableSource], method: str = "mean", weights: Sequence[float] = (), **settings: object
) -> pd.DataFrame:
    """`ranked_weights` takes the files from the best to the worst. Names such as `_w3_a.csv` give weights too."""
    if method in _NEED_LABELS:
        raise FoldstackError(
            f"The method {method} needs OOF values and labels, which files alone lack. Use {listing(_METHODS)}."
        )
    if method not in _METHODS:
        raise unknown("method for files:", method, _METHODS)
    if len(files) < 2:
        raise FoldstackError("Give two or more files to blend.")
    if weights and method in ("median", "ranked_weights"):
        raise FoldstackError(f"The method {method} takes no weights. Leave them out, or use mean.")
    options = parse(_Settings, settings, "The settings")
    tables = [read_table(file, options, f"table {place + 1}") for place, file in enumerate(files)]
    first = tables[0]
    keys = [first.require(name) for name in options.id] or _key_columns(first)
    outputs = [name for name in first.names if name not in keys]
    own = ids.read_keys(first, keys)
    orders = [ids.align(own, ids.read_keys(table, keys), table.name, first.name) for table in tables]
    if any((order != orders[0]).any() for order in orders):  # no order is the sample's for sure, so sort by id
        texts = own.to_pylist()
        by_id = np.argsort(as_numbers(texts) or texts, kind="stable")
        orders = [order[by_id] for order in orders]

    named = [re.match(r"_w(\d+(\.\d+)?)_", Path(table.name).name) for table in tables]
    given = list(weights) or (
        [float(match[1]) if match else 1.0 for match in named] if any(named) and method != "median" else []
    )
    portions = shares(list(range(len(files), 0, -1)) if method == "ranked_weights" else given, len(files))

    result = {name: first.text(name).take(orders[0]).to_pandas() for name in keys}
    for name in outputs:
        columns = [_column_for(table, name, keys, len(outputs)) for table in tables]
        if method == "vote":
            result[name] = _vote(
                [t.text(c).take(order).to_numpy(zero_copy_only=False) for t, c, order in zip(tables, columns, orders)],
                portions,
            )
        else:
            result[name] = _combine(
                [numbers(t, c, "prediction")[order] for t, c, order in zip(tables, columns, orders)], portions, method
            )
    return pd.DataFrame({name: result[name] for name in first.names})


def _key_columns(table: Table) -> list[str]:
    for count in range(1, len(table.names)):
        if ids.is_key(table, table.names[:count]):
            values, words = try_numbers(table, table.names[count - 1])
            if words.any() or not (values % 1).any():
                return table.names[:count]
    if len(table.names) > 1:
        ids.read_keys(table, table.names[:1])  # names a repeated id
    raise FoldstackError(f"{table.name} starts with no id column. Name it with --set id=COLUMN.")


def _column_for(table: Table, name: str, keys: list[str], outputs: int) -> str:
    own = [other for other in table.names if other not in map(table.find, keys)]
    return own[0] if outputs == len(own) == 1 else table.require(name)


def _combine(columns: list[Array], weights: list[float], method: str) -> Array:
    if method == "geometric" and min(column.min() for column in columns) < 0:
        raise FoldstackError("A geometric mean makes no sense for negative predictions. Try mean.")
    blends = {
        "geometric": Blend(weights, "log"),
        "median": Blend(weights, how="median"),
        "rank": Blend(weights, how="rank"),
    }
    target = Target([""], "binary" if method == "rank" else "regression", [])
    combined = blends.get(method, Blend(weights)).apply(columns_of(lambda run: columns[run][:, None]), target)[:, 0]
    return np.where(np.min(columns, axis=0) == 0, 0, combined) if method == "geometric" else combined


def _vote(columns: list[Array], weights: list[float]) -> Array:
    """A tie goes to the earliest file."""
    codes, labels = pd.factorize(np.concatenate(columns))
    if (values := as_numbers(list(labels))) and len(labels) > 20 and any(value % 1 for value in values):
        raise FoldstackError(
            "These files hold probabilities or values, not labels, so a vote makes no sense. Try mean."
        )
    ballots = pd.factorize(np.array([spelling(label) for label in labels], dtype=object))[0][codes].reshape(
        len(columns), -1
    )
    support = np.array([np.round(np.array(weights) @ (ballots == ballot), 9) for ballot in ballots])
    return np.asarray(np.array(columns)[support.argmax(axis=0), np.arange(ballots.shape[1])])
