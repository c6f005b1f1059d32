"""What a feature step is."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import pandas as pd
from pydantic import BaseModel, ConfigDict, model_validator

from foldstack.arrays import Array
from foldstack.config import Names, known_settings
from foldstack.data.folds import Splitter
from foldstack.errors import FoldstackError
from foldstack.features.columns import choose_columns

_MOST_NEW_COLUMNS = 20_000


@dataclass(frozen=True)
class Labels:
    """Of a fold's training rows. Only steps that are fitted inside the fold get them."""

    y: Array  # a column for each target, on the metric's scale; class numbers for a multiclass target
    outputs: Array  # the same with a column for each class
    names: list[str]  # of those columns
    weight: Array | None
    splitter: Splitter
    is_class: bool

    @property
    def suffixes(self) -> list[str]:
        """For the names of features that are made for each output."""
        return [f",{name}" for name in self.names] if len(self.names) > 1 else [""]


@dataclass(frozen=True)
class Fitting:
    hidden: Sequence[str]  # the id and the group, which a step uses only where it names them
    known_rows: int  # how many of the rows, from the first, are not test rows
    labels: Labels | None = None


class Step(BaseModel):
    """Its fields are its settings in competition.toml. What it learns goes into `state`."""

    model_config = ConfigDict(extra="forbid", arbitrary_types_allowed=True, defer_build=True)
    needs_labels: ClassVar[bool] = False

    state: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _suggest_settings(cls, given: Any) -> Any:
        return known_settings(given, cls.model_fields.keys() - {"state"})

    def fit(self, frame: pd.DataFrame, fitting: Fitting) -> None:
        pass

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        raise NotImplementedError

    def fit_transform(self, frame: pd.DataFrame, fitting: Fitting) -> pd.DataFrame:
        self.fit(frame, fitting)
        return self.transform(frame)


class ColumnStep(Step):
    """A step on some columns, which are chosen when it is fitted."""

    columns: Names = [":categories"]

    def choose(self, frame: pd.DataFrame, fitting: Fitting) -> list[str]:
        self.state["chosen"] = choose_columns(frame, self.columns, fitting.hidden)
        return self.chosen

    def fit(self, frame: pd.DataFrame, fitting: Fitting) -> None:
        self.choose(frame, fitting)

    @property
    def chosen(self) -> list[str]:
        return list(self.state["chosen"])


def check_width(count: int, step: str) -> None:
    if count > _MOST_NEW_COLUMNS:
        raise FoldstackError(
            f"The step {step} would make {count:,} columns; the limit is {_MOST_NEW_COLUMNS:,}. "
            "Give it fewer `columns`."
        )
