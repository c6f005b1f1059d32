"""Feature columns: which kind each is, and its values as that kind."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from foldstack.arrays import Array
from foldstack.data.dates import try_dates
from foldstack.data.numbers import MISSING_TEXT, is_typed_number, looks_numeric, try_numbers
from foldstack.data.tables import Table
from foldstack.errors import FoldstackError, listing

# An "id" is text in which no word means "missing".
ColumnKind = Literal["number", "date", "text", "id"]


def read_column(
    tables: Sequence[Table], name: str, kind: ColumnKind | None, notes: list[str]
) -> tuple[ColumnKind, Any]:
    """One column of several tables, end to end. The kind is inferred from them all where it is None."""
    if kind is None and any(pa.types.is_dictionary(table[name].type) for table in tables):
        kind = "text"
    if kind in (None, "date") and not any(is_typed_number(table[name].type) for table in tables):
        parts = [try_dates(table, name) for table in tables]
        if kind or any(parts):
            dated = [part or _no_dates(table, name) for table, part in zip(tables, parts)]
            if (values := _accept(tables, name, dated, "date", bool(kind), notes)) is not None:
                return "date", values
    if kind == "date":
        raise FoldstackError(f"{tables[0].name}: column {name!r} holds numbers, but held dates in training. Mend it.")
    if kind == "number" or (kind is None and (is_typed_number(tables[0][name].type) or looks_numeric(tables[0], name))):
        parsed = [try_numbers(table, name) for table in tables]
        if (values := _accept(tables, name, parsed, "number", bool(kind), notes)) is not None:
            return "number", values
    text = pa.concat_arrays([table.text(name) for table in tables])
    if kind != "id":
        text = pc.utf8_trim_whitespace(pc.replace_substring(text, "\N{NO-BREAK SPACE}", " "))
        text = pc.if_else(pc.is_in(text, pa.array([*MISSING_TEXT, *tables[0].dialect.missing], text.type)), None, text)
    return kind or "text", text.dictionary_encode().to_pandas().array


def _no_dates(table: Table, name: str) -> tuple[Array, Array]:
    written = ~np.isin(table.text(name).to_numpy(zero_copy_only=False), MISSING_TEXT)
    return np.full(len(table), "NaT", dtype="datetime64[us]"), written


def _accept(
    tables: Sequence[Table], name: str, parts: list[tuple[Array, Array]], kind: str, known: bool, notes: list[str]
) -> Array | None:
    """The values if the column is of this kind. A few stray words among many values do not make it text."""
    values, bad = (np.concatenate(arrays) for arrays in zip(*parts))
    if not bad.any():
        return np.asarray(values)
    strays = {
        cell for table, (_, mask) in zip(tables, parts) for cell in pc.unique(table.text(name).filter(mask)).to_pylist()
    }
    table, row = next((table, int(mask.argmax())) for table, (_, mask) in zip(tables, parts) if mask.any())
    few_strays = len(strays) <= 3 or bad.mean() < 0.002
    if few_strays and (known or bad.mean() < 0.01 or len(pd.unique(values[~bad])) > 10):
        notes.append(
            f"{table.place(row)}: {listing(map(repr, sorted(strays)), 3)} in {name!r} is no {kind}, so it is missing."
        )
        return np.asarray(values)
    if known or (len(tables) > 1 and not parts[0][1].any() and len(pd.unique(parts[0][0])) > 50):
        raise FoldstackError(
            f"{table.place(row)}: {table.text(name)[row].as_py()[:40]!r} in {name!r} is no {kind}, unlike the training "
            "values. Mend the file, or list the column in `categorical` under [data]."
        )
    return None


def read_frame(
    table: Table, schema: dict[str, ColumnKind], notes: list[str], optional: Iterable[str] = ()
) -> pd.DataFrame:
    """A further table with the columns of the training table. Those in `optional` may be absent."""
    absent = [name for name in schema if table.find(name) is None]
    if needed := [name for name in absent if name not in set(optional)]:
        raise FoldstackError(f"{table.name} lacks columns that the training table has: {listing(needed)}. Add them.")
    empty = {"number": np.nan, "date": np.datetime64("NaT", "us")}
    columns = {
        name: np.full(len(table), empty.get(kind)) if name in absent else read_column([table], name, kind, notes)[1]
        for name, kind in schema.items()
    }
    return pd.DataFrame(columns, index=range(len(table)))
