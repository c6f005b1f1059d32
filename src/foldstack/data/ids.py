"""Row ids: text from end to end."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldstack.arrays import Array
from foldstack.data.tables import Table
from foldstack.errors import FoldstackError

_JOINER = "\x1f"


def joined(columns: Sequence[pa.Array]) -> pa.Array:
    """One text per row, whether the key has one column or several."""
    return pc.binary_join_element_wise(*columns, pa.scalar(_JOINER, pa.large_string()))


def shown(key: pa.Scalar) -> str:
    return repr(key.as_py().replace(_JOINER, ", ")[:80])


def is_key(table: Table, names: Sequence[str]) -> bool:
    return bool(pc.count_distinct(joined([table.text(name) for name in names])).as_py() == len(table))


def read_keys(table: Table, names: Sequence[str]) -> pa.Array:
    """The ids of a table's rows; their numbers where it has no id columns."""
    if not names:
        return pc.cast(pa.array(np.arange(len(table))), pa.large_string())
    keys = joined([table.text(name) for name in names])
    if (row := pc.index(keys, "").as_py()) >= 0:
        raise FoldstackError(f"{table.place(row)}: the id {names[0]!r} is missing. Mend or delete that row.")
    codes = keys.dictionary_encode().indices.to_numpy()
    if (repeated := codes != np.arange(len(codes))).any():
        row = int(repeated.argmax())
        raise FoldstackError(
            f"{table.place(row)}: the id {shown(keys[row])} already stands in {table.place(int(codes[row]))}. "
            "Delete one of the rows, or set `id` under [data] to columns that tell rows apart."
        )
    return keys


def positions(wanted: pa.Array, available: pa.Array) -> Array:
    """Where each wanted id stands among the available ones; -1 where it does not."""
    if wanted.equals(available):
        return np.arange(len(wanted))
    found = pc.index_in(wanted, available)
    if found.null_count:  # ids that went through a float column come back as "12.0"
        wanted, available = (pc.replace_substring_regex(keys, r"^(-?\d+)\.0$", r"\1") for keys in (wanted, available))
        if pc.count_distinct(wanted).as_py() == len(wanted):
            found = pc.index_in(wanted, available)
    return np.asarray(pc.fill_null(found, -1).to_numpy())


def align(wanted: pa.Array, available: pa.Array, source: str, other: str) -> Array:
    """Like `positions`, for two tables that must hold the same ids."""
    found = positions(wanted, available)
    if (found < 0).any():
        absent = wanted[int(found.argmin())]
        raise FoldstackError(
            f"{source} has no row with the id {shown(absent)}, which {other} has. Use files that match."
        )
    if len(available) != len(wanted):
        extra = available[int(np.setdiff1d(np.arange(len(available)), found)[0])]
        raise FoldstackError(f"{source} has the id {shown(extra)}, which {other} lacks. Use files that match.")
    return found


def split(keys: pa.Array, names: Sequence[str]) -> dict[str, Array]:
    """The columns that `joined` was given. Row numbers, which stand in for absent id columns, give none."""
    parts = pc.split_pattern(keys, _JOINER)
    if len(keys) and len(parts[0]) != len(names):
        return {}
    return {name: pc.list_element(parts, place).to_numpy(zero_copy_only=False) for place, name in enumerate(names)}
