"""Steps on numbers and dates."""

import operator
from itertools import combinations
from math import comb
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from foldstack.arrays import Array
from foldstack.config import Names, OneOrMore
from foldstack.data.frames import (
    DATE_PARTS,
    USUAL_DATE_PARTS,
    date_parts,
    floats,
    is_date,
    normalised,
    with_columns,
    with_plain_text,
)
from foldstack.errors import FoldstackError, refuse_unknown
from foldstack.features.base import ColumnStep, Fitting, Step, check_width

OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def numbers_of(frame: pd.DataFrame, name: str) -> Array:
    try:
        values = floats(frame[name].astype(object) if frame[name].dtype == "category" else frame[name])
    except (ValueError, TypeError):
        raise FoldstackError(
            f"The column {name!r} holds no numbers, which this step needs. Leave it out of `columns`."
        ) from None
    return np.where(np.isfinite(values), values, np.nan)


class Bins(ColumnStep):
    columns: Names = [":continuous"]
    count: int = Field(10, ge=2, le=10_000)

    def fit(self, frame: pd.DataFrame, fitting: Fitting) -> None:
        shares = np.arange(1, self.count) / self.count
        self.state["edges"] = {
            name: np.unique(np.nanquantile(numbers_of(frame, name), shares)) for name in self.choose(frame, fitting)
        }

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        columns = {}
        for name, edges in self.state["edges"].items():
            values = numbers_of(frame, name)
            codes = np.where(np.isnan(values), -1, np.searchsorted(edges, values))
            columns[f"bin({name})"] = pd.Categorical.from_codes(codes, np.arange(len(edges) + 1))
        return with_columns(frame, columns)


class Digits(ColumnStep):
    columns: Names = [":continuous"]
    places: Annotated[list[Annotated[int, Field(ge=-9, le=15)]], OneOrMore] = [1, 0, -1]  # tens, units, tenths

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        return with_columns(
            frame,
            {
                f"digit({name},{place})": np.floor(np.round(np.abs(numbers_of(frame, name)) / 10.0**place, 6)) % 10
                for name in self.chosen
                for place in self.places
            },
        )


class Arithmetic(ColumnStep):
    columns: Names = [":continuous"]
    operations: Annotated[list[Literal["+", "-", "*", "/"]], OneOrMore] = ["+", "-"]
    standardize: bool = False

    def fit(self, frame: pd.DataFrame, fitting: Fitting) -> None:
        columns = {name: numbers_of(frame, name) for name in self.choose(frame, fitting)}
        check_width(comb(len(columns), 2) * len(self.operations), "arithmetic")
        self.state["scales"] = {
            name: (np.nanmean(values), np.nanstd(values) or 1) if self.standardize else (0, 1)
            for name, values in columns.items()
        }

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        scaled = {
            name: (numbers_of(frame, name) - mean) / spread for name, (mean, spread) in self.state["scales"].items()
        }
        with np.errstate(all="ignore"):
            made = {
                f"{left}{sign}{right}": OPERATIONS[sign](scaled[left], scaled[right])
                for left, right in combinations(scaled, 2)
                for sign in self.operations
            }
        return with_columns(
            frame, {name: np.where(np.isfinite(values), values, np.nan) for name, values in made.items()}
        )


class Formula(Step):
    name: str
    expression: str

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        values = evaluate(frame, self.expression)
        return with_columns(frame, dict(normalised(pd.DataFrame({self.name: values}, index=frame.index)).items()))


def evaluate(frame: pd.DataFrame, expression: str) -> pd.Series:
    """A pandas expression over the columns; names with spaces or signs go in backticks."""
    used = frame[[name for name in frame.columns if name in expression]]
    try:
        return with_plain_text(used).eval(expression, engine="python", local_dict={}, global_dict={})
    except Exception as error:
        raise FoldstackError(
            f"The expression {expression!r} failed: {error}. Put odd column names in backticks."
        ) from None


class DateParts(ColumnStep):
    columns: Names = [":dates"]
    parts: Names = USUAL_DATE_PARTS

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        refuse_unknown("date part", self.parts, DATE_PARTS)
        if undated := [name for name in self.chosen if not is_date(frame[name])]:
            raise FoldstackError(f"The column {undated[0]!r} holds no dates. Leave it out of the step date_parts.")
        made = {part: values for name in self.chosen for part, values in date_parts(frame[name], self.parts).items()}
        return with_columns(frame.drop(columns=self.chosen), made)
