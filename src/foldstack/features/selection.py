"""Steps that keep or remove columns."""

import pandas as pd

from foldstack.config import Names
from foldstack.features.base import ColumnStep, Fitting


class Select(ColumnStep):
    columns: Names

    def fit(self, frame: pd.DataFrame, fitting: Fitting) -> None:
        self.state["chosen"] = list(
            dict.fromkeys([*self.choose(frame, fitting), *(n for n in fitting.hidden if n in frame)])
        )

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame[self.chosen]


class Drop(ColumnStep):
    columns: Names

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame.drop(columns=self.chosen)
