"""Dates in their usual spellings, as UTC without a zone."""

import re
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.tseries.api import guess_datetime_format

from foldstack.arrays import Array
from foldstack.data.numbers import MISSING_TEXT
from foldstack.data.tables import Table
from foldstack.errors import FoldstackError

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR_FIRST = r"\d{4}([-/.]\d{1,2}[-/.]\d{1,2}|-\d\d$)"
_YEAR_LAST = r"\d{1,2}([-/]\d{1,2}[-/]\d\d(\d\d)?|\.\d{1,2}\.\d{4})\b"
_NAMED = rf"(\w+,? )?(\d{{1,2}}[ .-]+{_MONTH}|{_MONTH} \d{{1,2}})[ ,-]+\d\d"
_DATE = re.compile(f"{_YEAR_FIRST}|{_YEAR_LAST}|{_NAMED}", re.IGNORECASE)


def try_dates(table: Table, name: str) -> tuple[Array, Array] | None:
    """The column's dates, and a mask of the cells that are neither a date nor missing; None if it holds no dates."""
    column = table[name]
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return _naive(pd.to_datetime(column.to_pandas(), utc=True)), np.zeros(len(table), dtype=bool)
    text = table.text(name)
    missing = {*MISSING_TEXT, *table.dialect.missing}
    head = [cell for cell in text.filter(pa.compute.not_equal(text, ""))[:100].to_pylist() if cell not in missing]
    if not head or sum(bool(_DATE.match(cell)) for cell in head) < 0.8 * len(head):
        return None
    coded = text.dictionary_encode()
    cells = pd.Series(coded.dictionary.to_pylist(), dtype=object)
    cells = cells.where(~cells.isin(missing))
    example = next(cell for cell in head if _DATE.match(cell))
    dates = _year_last(cells, table, name) if re.match(_YEAR_LAST, example) else _parse(cells, example, dayfirst=False)
    codes = coded.indices.to_numpy()
    return dates[codes], (np.isnat(dates) & cells.notna().to_numpy())[codes]


def _naive(dates: pd.Series) -> Array:
    return np.asarray(dates.dt.tz_localize(None).to_numpy(), dtype="datetime64[us]")


def _parse(cells: pd.Series, example: str, dayfirst: bool) -> Array:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        usual = guess_datetime_format(example, dayfirst=dayfirst) or "mixed"
        dates = _naive(pd.to_datetime(cells, format=usual, dayfirst=dayfirst, errors="coerce", utc=True)).copy()
        others = np.isnat(dates) & cells.str.match(_DATE).eq(True).to_numpy()
        dates[others] = _naive(
            pd.to_datetime(cells[others], format="mixed", dayfirst=dayfirst, errors="coerce", utc=True)
        )
    return dates


def _year_last(cells: pd.Series, table: Table, name: str) -> Array:
    leading = cells.str.extract(r"^(\d{1,2})[-/.](\d{1,2})[-/.]").astype(float)
    dayfirst = table.dialect.dayfirst
    if dayfirst is None:
        first_is_day, second_is_day = (leading > 12).any()
        differing = cells[leading[0].notna() & (leading[0] != leading[1])]
        dotted = differing.str.match(r"\d+\.").all()  # no custom writes the month first with dots
        if first_is_day == second_is_day and not dotted:
            raise FoldstackError(
                f"{table.name}: in column {name!r}, {differing.iloc[0]!r} may have the day or the month first. "
                "Set `dayfirst = true` or `false` under [data], or use `fold init --set dayfirst=true`."
            )
        dayfirst = not second_is_day
    return _parse(cells, cells[leading[0].notna()].iloc[0], bool(dayfirst))
