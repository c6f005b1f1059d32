"""Any supported file or DataFrame as a Table, which can say where each of its rows came from."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from foldstack.config import Dialect
from foldstack.data import limits
from foldstack.data.delimited import DelimitedFile
from foldstack.data.paths import read_bytes
from foldstack.errors import FoldstackError, unknown

TableSource: TypeAlias = "str | Path | pd.DataFrame"

SUFFIXES = (".csv", ".tsv", ".txt", ".data", ".parquet", ".pq", ".feather", ".ftr", ".arrow")
_SAVED_INDEX = re.compile(r"|Unnamed: \d+|__index_level_\d+__")


@dataclass
class Table:
    columns: pa.Table
    name: str
    dialect: Dialect
    line_of: Callable[[int], int] | None = None
    saved_index: pa.ChunkedArray | None = None

    def __len__(self) -> int:
        return int(self.columns.num_rows)

    @property
    def names(self) -> list[str]:
        return list(self.columns.column_names)

    def find(self, wanted: str) -> str | None:
        """The column of this name, in whatever letter case the file spells it."""
        if self.columns.schema.get_field_index(wanted) >= 0:
            return wanted
        alike = [name for name in self.names if name.casefold() == wanted.casefold()]
        return alike[0] if len(alike) == 1 else None

    def require(self, wanted: str) -> str:
        if (name := self.find(wanted)) is None:
            raise unknown(f"column in {self.name}:", wanted, self.names)
        return name

    def __getitem__(self, wanted: str) -> pa.ChunkedArray:
        return self.columns[self.require(wanted)]

    def place(self, row: int) -> str:
        return f"{self.name}, line {self.line_of(row)}" if self.line_of else f"{self.name}, row {row + 1}"

    def text(self, wanted: str) -> pa.Array:
        """A column as text, with "" where a cell is empty."""
        column = self[wanted].combine_chunks()
        if pa.types.is_dictionary(column.type):
            column = column.dictionary_decode()
        if pa.types.is_boolean(column.type):
            column = pc.if_else(column, "True", "False")
        elif pa.types.is_timestamp(column.type):
            column = pa.array(column.to_pandas().astype("string"))
        elif pa.types.is_floating(column.type):
            column = pa.array([None if v is None or v != v else repr(v).removesuffix(".0") for v in column.to_pylist()])
        try:
            return pc.fill_null(pc.cast(column, pa.large_string()), "")
        except pa.ArrowException:
            raise FoldstackError(
                f"{self.name}: column {wanted!r} holds {column.type}, not numbers, dates or text. "
                "List it in `drop` under [data]."
            ) from None


def read_table(source: TableSource, dialect: Dialect, name: str = "the table", blank_rows: bool = False) -> Table:
    """`blank_rows` keeps rows of empty cells, which in a prediction file without ids mean "no value"."""
    if isinstance(source, pd.DataFrame):
        return _checked(Table(from_frame(source), name, dialect))
    path = Path(source)
    content, suffix = read_bytes(path)
    if suffix in (".parquet", ".pq", ".feather", ".ftr", ".arrow"):
        return _checked(Table(_read_binary(content, suffix, path.name), path.name, dialect))
    if suffix in (".xlsx", ".xls", ".pkl", ".pickle", ".json"):
        raise FoldstackError(f"{path.name}: {suffix} files are not read. Save the table as CSV, Parquet or Feather.")
    file = DelimitedFile(content, path.name, dialect)
    columns = file.read()
    if not blank_rows and pc.any(pc.equal(columns[0], "")).as_py():
        columns = columns.filter(reduce(pc.or_, (pc.not_equal(column, "") for column in columns.columns)))
    table = _checked(Table(columns, path.name, dialect, file.line_of))
    _refuse_totals(table)
    return table


def _read_binary(content: bytes, suffix: str, name: str) -> pa.Table:
    from pyarrow import feather, parquet

    try:
        return (parquet if suffix in (".parquet", ".pq") else feather).read_table(pa.BufferReader(content))
    except (pa.ArrowException, OSError) as error:
        raise FoldstackError(f"{name} is not a valid {suffix} file ({error}). Export or download it again.") from None


def from_frame(frame: pd.DataFrame) -> pa.Table:
    """A named index becomes columns; any other index is ignored."""
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    mixed = [column.astype("string") if column.dtype == object else column for _, column in frame.items()]
    return pa.table([pa.array(column, from_pandas=True) for column in mixed], names=[str(n) for n in frame.columns])


def _checked(table: Table) -> Table:
    limits.check(len(table), limits.ROWS, f"Rows of {table.name}", "Train on a sample.")
    limits.check(len(table.names), limits.COLUMNS, f"Columns of {table.name}", "Save fewer columns.")
    if not len(table):
        raise FoldstackError(f"{table.name} has a header but no rows. Export or download it again.")
    names, columns = [], []
    for place, (name, column) in enumerate(zip(table.names, table.columns.columns)):
        if pa.types.is_large_string(column.type) or pa.types.is_string(column.type):
            longest = pc.max(pc.binary_length(column)).as_py() or 0
            limits.check(longest, limits.CELL_LENGTH, f"Bytes in a cell of {table.name}", "Look for an open quote.")
            if not name and not longest:  # what a separator at the end of each line leaves
                continue
        if _SAVED_INDEX.fullmatch(name) and (place == 0 or name.startswith("__")):
            table.saved_index = column
        else:
            names.append(name.strip() or f"column {place + 1}")
            columns.append(column)
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise FoldstackError(f"{table.name} has two columns named {repeated[0]!r}. Rename one.")
    table.columns = pa.table(columns, names=names)
    return table


def _refuse_totals(table: Table) -> None:
    first = table.columns[0]
    total = first[-1].as_py()
    if re.fullmatch(r"(grand )?totals?:?|sum:?", total, re.IGNORECASE) and pc.sum(pc.equal(first, total)).as_py() == 1:
        raise FoldstackError(f"{table.place(len(table) - 1)}: this is a row of totals, not of data. Delete it.")
