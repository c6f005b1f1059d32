"""Steps that describe a row's group: within the table, or from a side table."""

from typing import Annotated, Literal

import pandas as pd

from foldstack.config import Names, OneOrMore
from foldstack.data.frames import is_category, row_keys, with_columns
from foldstack.errors import FoldstackError
from foldstack.features.base import Fitting, Step
from foldstack.features.columns import choose_columns

Statistic = Literal["mean", "median", "std", "min", "max", "sum", "count", "nunique", "first", "last"]
_FOR_ANY_COLUMN = ("count", "nunique", "first", "last")


class Aggregate(Step):
    by: Names
    columns: Names = [":numbers"]
    stats: Annotated[list[Statistic], OneOrMore] = ["mean"]

    def fit(self, frame: pd.DataFrame, fitting: Fitting) -> None:
        self.state["by"] = choose_columns(frame, self.by, fitting.hidden)
        self.state["table"] = self.summarise(frame, fitting, f"by {'&'.join(self.by)}")

    def summarise(self, rows: pd.DataFrame, fitting: Fitting, label: str) -> pd.DataFrame:
        groups = rows.groupby(row_keys(rows, self.state["by"]))
        made = {}
        for name in choose_columns(rows, self.columns, fitting.hidden):
            for stat in self.stats if name not in self.state["by"] or self.columns == [name] else ():
                if is_category(rows[name]) and stat not in _FOR_ANY_COLUMN:
                    raise FoldstackError(f"{name!r} holds text, which has no {stat}. Use {', '.join(_FOR_ANY_COLUMN)}.")
                values = groups[name].agg(stat)
                made[f"{stat}({name} {label})"] = values.astype(float) if values.dtype.kind in "iu" else values
        return pd.DataFrame(made, index=groups.size().index)

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        found = self.state["table"].reindex(row_keys(frame, self.state["by"])).set_axis(frame.index)
        return with_columns(frame, dict(found.items()))


class Join(Aggregate):
    file: str
    side: pd.DataFrame | None = None  # read for it by whoever builds the step

    def fit(self, frame: pd.DataFrame, fitting: Fitting) -> None:
        assert self.side is not None
        self.state["by"] = choose_columns(frame, self.by, fitting.hidden)
        label = f"in {self.file.rpartition('/')[2].partition('.')[0]}"
        table = self.summarise(self.side, fitting, label)
        table[f"rows({label})"] = pd.Series(row_keys(self.side, self.by)).value_counts().astype(float)
        self.state["table"], self.side = table, None
