"""DataFrames as Arrow files, which many processes can map without a copy."""

import io
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa

from foldstack.store.files import digest, writing


def as_parquet(role: str, frame: pd.DataFrame) -> tuple[str, bytes]:
    """A user's DataFrame as a file of the competition: its path, which follows its content, and that content."""
    from pyarrow import parquet

    from foldstack.data.tables import from_frame

    parquet.write_table(from_frame(frame), buffer := io.BytesIO())
    return f"data/{role}-{digest(buffer.getvalue())[:8]}.parquet", buffer.getvalue()


def write_columns(path: Path, table: pa.Table) -> None:
    with writing(path) as file, pa.ipc.new_file(file, table.schema) as writer:
        writer.write_table(table)


def read_columns(path: Path) -> pa.Table:
    return pa.ipc.open_file(pa.memory_map(str(path))).read_all()


def write_frame(path: Path, frame: pd.DataFrame) -> None:
    # NaN stays a value instead of becoming a null, which would force a copy on reading.
    columns = [pa.array(column.to_numpy() if column.dtype.kind == "f" else column) for _, column in frame.items()]
    write_columns(path, pa.table([pa.nulls(len(frame)), *columns], names=["", *frame.columns]))


def read_frame(path: Path, without: Sequence[str] = ()) -> pd.DataFrame:
    """The first column only carries the number of rows, for a frame that has no others."""
    table = read_columns(path)
    table = table.drop_columns([name for name in table.column_names[1:] if name in without])
    if table.num_columns == 1:
        return pd.DataFrame(index=range(table.num_rows))
    return table.remove_column(0).to_pandas(split_blocks=True, use_threads=False)
