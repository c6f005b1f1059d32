"""Choosing a step's columns: by name, by pattern, or by kind."""

import re
from collections.abc import Callable, Sequence

import pandas as pd

from foldstack.config import PREDICTION
from foldstack.data.frames import is_category, is_date
from foldstack.errors import unknown

_SEPARATORS = "/|_-:;, "
_MANY_VALUES = 100  # with fewer, a category serves as well as its parts or its words
_SAMPLED_VALUES = 1000


def _sampled_texts(column: pd.Series) -> pd.Series:
    values = pd.Series(column.dropna().unique())
    return values.iloc[:: 1 + len(values) // _SAMPLED_VALUES].astype("string")


def usual_separator(column: pd.Series) -> str | None:
    """A mark that nearly all values hold equally often, such as the slash of "G/689/S"."""
    texts = _sampled_texts(column)
    for mark in _SEPARATORS:
        shares = texts.str.count(re.escape(mark)).value_counts(normalize=True)
        if shares.drop(0, errors="ignore").gt(0.9).any():
            return mark
    return None


def _is_varied_text(column: pd.Series) -> bool:
    return is_category(column) and column.nunique() > _MANY_VALUES


def _is_prose(column: pd.Series) -> bool:
    return _is_varied_text(column) and bool(_sampled_texts(column).str.count(r"\s+").mean() >= 2)


def _is_compound(column: pd.Series) -> bool:
    return _is_varied_text(column) and not _is_prose(column) and usual_separator(column) is not None


def _repeats(column: pd.Series) -> bool:
    return bool(2 < column.nunique(dropna=False) <= len(column) / 3)


_KINDS: dict[str, Callable[[pd.Series], bool]] = {
    ":categories": is_category,
    ":numbers": lambda column: column.dtype.kind == "f",
    ":continuous": lambda column: column.dtype.kind == "f" and column.nunique() > 10,
    ":dates": is_date,
    ":repeating": _repeats,
    ":compound": _is_compound,
    ":prose": _is_prose,
}


def choose_columns(frame: pd.DataFrame, wanted: Sequence[str], hidden: Sequence[str]) -> list[str]:
    """Names, patterns with `*`, and kinds such as ":numbers"."""
    visible = [name for name in frame.columns if name not in hidden and not name.startswith(PREDICTION)]
    chosen: list[str] = []
    for item in wanted:
        if item in frame.columns:
            chosen.append(item)
        elif item in _KINDS:
            chosen += [name for name in visible if _KINDS[item](frame[name])]
        elif "*" in item:
            pattern = re.compile(".*".join(map(re.escape, item.split("*"))), re.DOTALL)
            chosen += filter(pattern.fullmatch, visible)
        else:
            raise unknown("feature column", item, [*frame.columns, *_KINDS])
    return list(dict.fromkeys(chosen))
