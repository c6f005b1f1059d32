"""The shape of a submission, taken from the sample."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from foldstack.arrays import Array
from foldstack.data.target import Target
from foldstack.errors import FoldstackError

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Layout:
    header: list[str]
    keys: dict[str, str | None]  # each id column of the submission, and the test column behind it
    cells: Literal["values", "classes", "labels", "top_k"]
    outputs: dict[str, int]  # each prediction column, and the target or class that it holds
    first_number: int = 0  # of an id column that only numbers the rows

    def fill(self, keys: dict[str, Any], target: Target, predictions: Array, decided: Array) -> "pd.DataFrame":
        import pandas as pd

        if not np.isfinite(predictions).all():
            raise FoldstackError("Some predictions are missing or infinite, so no submission was made. Check the run.")
        columns = keys | {
            name: self._column(index, target, predictions, decided) for name, index in self.outputs.items()
        }
        return pd.DataFrame({name: columns[name] for name in self.header})

    def _column(self, index: int, target: Target, predictions: Array, decided: Array) -> Any:
        if self.cells == "top_k":
            return [" ".join(labels) for labels in target.labels(decided)]
        if self.cells == "labels":
            return target.labels(decided[:, index], index)
        if self.cells == "classes" and target.task == "binary":
            return predictions[:, 0] if index else 1 - predictions[:, 0]
        return predictions[:, index]
