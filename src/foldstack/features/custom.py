"""The user's own steps: a plain function, or a scikit-learn transformer."""

import traceback
from collections.abc import Callable
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from foldstack.config import Names
from foldstack.data.frames import normalised, stacked, with_columns, with_plain_text
from foldstack.errors import FoldstackError
from foldstack.features.base import ColumnStep, Fitting, Step, check_width


class Function(Step):
    """The function sees new rows below the training rows, so that counts and codes agree between the two."""

    name: str
    function: Callable[..., Any]
    arguments: dict[str, Any]

    def fit_transform(self, frame: pd.DataFrame, fitting: Fitting) -> pd.DataFrame:
        self.state["known"], self.state["hidden"] = frame.iloc[: fitting.known_rows], list(fitting.hidden)
        result = self._call(frame)
        self.state["empty"] = result.iloc[:0]
        return result

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        known, empty = self.state["known"], self.state["empty"]
        result = self._call(stacked([known, frame])).iloc[len(known) :]
        # One-hot columns of categories that only the original test rows had are zero here.
        return result.reindex(columns=empty.columns, fill_value=0.0).set_axis(frame.index)

    def _call(self, frame: pd.DataFrame) -> pd.DataFrame:
        given = with_plain_text(frame).reset_index(drop=True)
        try:
            result = self.function(given, **self.arguments)
        except Exception as error:
            line = "".join(f" in line {entry.lineno}" for entry in traceback.extract_tb(error.__traceback__)[1:2])
            hint = _missing_column_hint(str(error).strip("'"), frame) if isinstance(error, KeyError) else ""
            raise FoldstackError(f"The step {self.name} raised {type(error).__name__}{line}: {error}.{hint}") from error
        if not isinstance(result, pd.DataFrame):
            raise FoldstackError(
                f"The step {self.name} returned {type(result).__name__}. It must return the DataFrame."
            )
        if len(result) != len(frame) or not result.index.sort_values().equals(given.index[: len(frame)].sort_values()):
            raise FoldstackError(
                f"The step {self.name} must keep the rows and their index. To leave out training rows, use `filter`."
            )
        result = normalised(result.sort_index())
        if _reordered(normalised(with_plain_text(frame)), result):
            raise FoldstackError(
                f"The step {self.name} changed the order of the rows. Keep the index, or sort the rows back."
            )
        return result.set_axis(frame.index)


def _missing_column_hint(name: str, frame: pd.DataFrame) -> str:
    if close := get_close_matches(name, list(frame.columns), n=1, cutoff=0.8):
        return f" Did you mean {close[0]!r}?"
    return " A function sees neither the target nor columns that the test file lacks."


def _reordered(before: pd.DataFrame, after: pd.DataFrame) -> bool:
    """Whether a column holds its old values in another order, as after a sort or a merge that renumbers the rows."""
    for name in [name for name in before.columns if name in after.columns]:
        old, new = (pd.util.hash_pandas_object(frame[name], index=False).to_numpy() for frame in (before, after))
        if (old == new).all():
            if len(np.unique(old)) == len(old):
                return False
        elif old.sum() == new.sum() and len(np.unique(old)) > 2:
            return True
    return False


class Transformer(ColumnStep):
    """Fitted inside the fold, since it may read the labels. Its output replaces the columns that it was given."""

    needs_labels = True

    columns: Names = ["*"]
    keep: bool = False
    transformer: Any

    def fit_transform(self, frame: pd.DataFrame, fitting: Fitting) -> pd.DataFrame:
        from foldstack.foreign import fresh

        labels = fitting.labels
        assert labels is not None
        self.transformer = fresh(self.transformer)
        own = self.transformer.get_params() if hasattr(self.transformer, "get_params") else {}
        if unseeded := {name: 0 for name, value in own.items() if name.endswith("random_state") and value is None}:
            self.transformer.set_params(**unseeded)
        if own.get("target_type") == "auto" and not labels.is_class:  # TargetEncoder takes whole numbers for classes
            self.transformer.set_params(target_type="continuous")
        y = labels.y.astype(int) if labels.is_class else labels.y
        given, y = with_plain_text(frame[self.choose(frame, fitting)]), y[:, 0] if y.shape[1] == 1 else y
        if hasattr(self.transformer, "fit_transform"):
            return self._joined(frame, self.transformer.fit_transform(given, y))
        self.transformer.fit(given, y)
        return self.transform(frame)

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        return self._joined(frame, self.transformer.transform(with_plain_text(frame[self.chosen])))

    def _joined(self, frame: pd.DataFrame, output: Any) -> pd.DataFrame:
        name = type(self.transformer).__name__
        if not isinstance(output, pd.DataFrame):
            check_width(output.shape[-1] if output.ndim > 1 else 1, name)
            output = pd.DataFrame(output.toarray() if hasattr(output, "toarray") else output)
            try:
                output.columns = self.transformer.get_feature_names_out()
            except (AttributeError, ValueError):
                output.columns = [f"{name.lower()}{place}" for place in output.columns]
        rest = frame if self.keep else frame.drop(columns=self.chosen)
        made = normalised(output).set_axis(frame.index)
        return with_columns(rest, {f"{name}({key})" if key in rest else key: column for key, column in made.items()})
