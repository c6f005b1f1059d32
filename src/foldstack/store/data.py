"""A parsed dataset in the cache. Its summary is enough to tell what is stale, without pandas or the rows."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from foldstack.arrays import Array
from foldstack.data.folds import Splitter
from foldstack.data.layout import Layout
from foldstack.data.target import Target
from foldstack.errors import FoldstackError
from foldstack.store.files import digest, read_arrays, read_json, write_arrays, write_json

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from foldstack.data.columns import ColumnKind
    from foldstack.data.dataset import Dataset


@dataclass(frozen=True)
class Summary:
    target: Target
    layout: Layout
    schema: dict[str, "ColumnKind"]
    hidden: list[str]
    id: list[str]
    train_rows: int
    test_rows: int
    gap: float
    notes: list[str]
    content_key: str  # all that training reads
    rows_key: str  # all that the folds belong to
    labels_key: str
    weights_key: str
    test_key: str

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Summary":
        return replace(cls(**content), target=Target(**content["target"]), layout=Layout(**content["layout"]))

    @classmethod
    def of(cls, dataset: "Dataset", id_columns: list[str]) -> "Summary":
        splitter = dataset.splitter
        rows_key = digest(_text_key(dataset.train_ids), splitter.groups, splitter.times, dataset.given_folds)
        labels_key = digest(dataset.y, dataset.target.kind, dataset.target.classes)
        test_key = _text_key(dataset.test_ids)
        if not id_columns:  # then only their content tells the test rows apart
            from foldstack.data.frames import row_keys

            test_key = digest(row_keys(dataset.frame.iloc[len(dataset.y) :], list(dataset.frame)))
        columns = [_column_key(column) for _, column in dataset.frame.items()]
        return cls(
            dataset.target,
            dataset.layout,
            dataset.schema,
            dataset.hidden,
            id_columns,
            len(dataset.y),
            len(dataset.test_ids),
            dataset.gap,
            dataset.notes,
            digest(rows_key, labels_key, test_key, dataset.weight, dataset.hidden, columns),
            rows_key,
            labels_key,
            digest(dataset.weight),
            test_key,
        )


def _text_key(text: "pa.Array") -> str:
    return digest("\0".join(text.to_pylist()).encode())


def _column_key(column: "pd.Series") -> str:
    if column.dtype == "category":
        return digest(column.name, column.cat.codes.to_numpy(), "\0".join(column.cat.categories.tolist()).encode())
    return digest(column.name, column.to_numpy())


class StoredData:
    def __init__(self, folder: Path, summary: Summary) -> None:
        self.folder, self.summary = folder, summary
        self.table = folder / "table.arrow"

    @classmethod
    def open(cls, folder: Path) -> "StoredData | None":
        content = read_json(folder / "summary.json")
        if content is None or _sizes(folder) != content["sizes"]:
            return None
        return cls(folder, Summary.from_json(content["summary"]))

    @classmethod
    def write(cls, folder: Path, dataset: "Dataset", summary: Summary) -> "StoredData":
        import pyarrow as pa

        from foldstack.store.frames import write_columns, write_frame

        write_frame(folder / "table.arrow", dataset.frame)
        write_columns(folder / "ids.arrow", pa.table({"id": pa.concat_arrays([dataset.train_ids, dataset.test_ids])}))
        write_columns(folder / "submission.arrow", pa.table(dataset.submission_keys))
        write_arrays(
            folder / "labels.npz",
            y=dataset.y,
            weight=dataset.weight,
            groups=dataset.splitter.groups,
            times=dataset.splitter.times,
            given_folds=dataset.given_folds,
            submission_order=dataset.submission_order,
        )
        write_json(folder / "summary.json", {"summary": asdict(summary), "sizes": _sizes(folder)})
        return cls(folder, summary)

    @cached_property
    def arrays(self) -> dict[str, Array]:
        if (arrays := read_arrays(self.folder / "labels.npz")) is None:
            raise FoldstackError(f"The cache in {self.folder} is damaged. Delete that folder; it is made again.")
        return arrays

    @cached_property
    def splitter(self) -> Splitter:
        return Splitter(self.summary.train_rows, self.arrays.get("groups"), self.arrays.get("times"))

    def frame(self) -> "pd.DataFrame":
        from foldstack.store.frames import read_frame

        return read_frame(self.table)

    def ids(self) -> tuple["pa.Array", "pa.Array"]:
        """Of the training rows, and of the test rows."""
        from foldstack.store.frames import read_columns

        ids = read_columns(self.folder / "ids.arrow")["id"].combine_chunks()
        return ids[: self.summary.train_rows], ids[self.summary.train_rows :]

    def submission_keys(self) -> dict[str, Any]:
        from foldstack.store.frames import read_columns

        table = read_columns(self.folder / "submission.arrow")
        return {name: table[name].to_pandas() for name in table.column_names}


def _sizes(folder: Path) -> list[int]:
    paths = [folder / name for name in ("table.arrow", "ids.arrow", "submission.arrow", "labels.npz")]
    return [path.stat().st_size if path.exists() else -1 for path in paths]
