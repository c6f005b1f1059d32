"""Steps that make or count categories."""

from collections.abc import Sequence
from itertools import combinations
from math import comb
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from foldstack.config import Names, OneOrMore
from foldstack.data.frames import Levels, row_keys, with_columns
from foldstack.features.base import ColumnStep, Fitting, check_width


def combined(frame: pd.DataFrame, groups: Sequence[Sequence[str]]) -> dict[str, Any]:
    """A category for each distinct row of each group of columns."""
    columns = {}
    for names in groups:
        codes, keys = pd.factorize(row_keys(frame, names))
        columns["&".join(names)] = pd.Categorical.from_codes(codes, keys, validate=False)
    return columns


class Count(ColumnStep):
    def fit_transform(self, frame: pd.DataFrame, fitting: Fitting) -> pd.DataFrame:
        # Inside a fold, new rows are not among those counted, so a training row must not count itself either.
        own, columns = int(fitting.labels is not None), {}
        self.state["counts"] = {}
        for name in self.choose(frame, fitting):
            levels, codes = Levels.fit(frame[name])
            counts = np.bincount(codes, minlength=levels.size).astype(np.float32)
            self.state["counts"][name] = levels, counts if own else np.maximum(counts, 1)
            columns[f"count({name})"] = counts[codes] - own
        return with_columns(frame, columns)

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        counted = self.state["counts"].items()
        return with_columns(
            frame, {f"count({name})": counts[levels.codes(frame[name])] for name, (levels, counts) in counted}
        )


class Combine(ColumnStep):
    order: Annotated[list[Annotated[int, Field(ge=2)]], OneOrMore] = [2]

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        check_width(sum(comb(len(self.chosen), size) for size in self.order), "combine")
        return with_columns(
            frame, combined(frame, [names for size in self.order for names in combinations(self.chosen, size)])
        )


class AsCategory(ColumnStep):
    columns: Names = [":numbers"]
    keep: bool = False

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        named = {f"category({name})" if self.keep else name: frame[name] for name in self.chosen}
        return with_columns(frame, {name: column.astype("category") for name, column in named.items()})
