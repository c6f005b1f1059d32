"""Numbers as people write them: decimal commas, grouped thousands, currency signs, words for "missing"."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from foldstack.arrays import Array
from foldstack.data.tables import Table
from foldstack.errors import FoldstackError

MISSING_TEXT = ["", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "?", "<NA>", "#N/A"]
_MISSING_NUMBER = [*MISSING_TEXT, "None", "none", "na", "-", ".", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?"]
_SAMPLE = 2000

_EITHER = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
_WRITTEN_WITH = {
    mark: rf"[+-]?(\d*|[1-9]\d{{0,2}}([{other}]\d{{3}})+)([{mark}]\d*)?([eE][+-]?\d+)?"
    for mark, other in ((".", ","), (",", "."))
}


def is_typed_number(kind: pa.DataType) -> bool:
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal
    return any(test(kind) for test in tests)


def try_numbers(table: Table, name: str) -> tuple[Array, Array]:
    """The column's numbers with NaN elsewhere, and a mask of the cells that are neither a number nor missing."""
    column = table[name]
    none_bad = np.zeros(len(table), dtype=bool)
    if is_typed_number(column.type):
        return pc.cast(column, pa.float64(), safe=False).to_numpy(), none_bad
    text = table.text(name)
    text = pc.if_else(pc.is_in(text, pa.array([*_MISSING_NUMBER, *table.dialect.missing], text.type)), None, text)
    if not _may_group_with_points(table, text):
        try:
            return pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False), none_bad
        except pa.ArrowInvalid:
            pass
    coded = text.dictionary_encode()
    values = _parse(_tidy(coded.dictionary), table, name)
    codes = pc.fill_null(coded.indices, -1).to_numpy()
    numbers = np.append(values, np.nan)[codes]
    return numbers, np.isnan(numbers) & (codes >= 0)


def numbers(table: Table, name: str, role: str, allow_missing: bool = False) -> Array:
    values, bad = try_numbers(table, name)
    if not allow_missing:
        bad = ~np.isfinite(values)
    if bad.any():
        row = int(bad.argmax())
        cell = table.text(name)[row].as_py()
        state = f"is {cell[:40]!r}, not a number" if cell else "is missing"
        raise FoldstackError(f"{table.place(row)}: the {role} {name!r} {state}. Mend or delete that row.")
    return values


def looks_numeric(table: Table, name: str) -> bool:
    """A quick look at the first rows, which spares long text columns the full parse."""
    cells = _tidy(table.text(name)[:_SAMPLE])
    cells = cells[~cells.isin(_MISSING_NUMBER)]
    return bool(cells.empty or cells.str.fullmatch(r"(?i)[\d.,+e-]+|-?inf(inity)?|true|false").mean() > 0.3)


def _tidy(text: pa.Array) -> pd.Series:
    text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "\N{MINUS SIGN}", "-")
    text = pc.replace_substring_regex(text, r"^\((.*\d.*)\)$", r"-\1")
    text = pc.replace_substring_regex(text, r"(\d)[ '\x{2019}](\d{3})", r"\1\2")
    text = pc.replace_substring_regex(text, r"(\d)[ '\x{2019}](\d{3})", r"\1\2")
    return pd.Series(pc.replace_substring_regex(text, r" ?[$€£¥₹%] ?|^'|^ +| +$", "").to_pylist(), dtype=object)


def _may_group_with_points(table: Table, text: pa.Array) -> bool:
    if table.dialect.decimal:
        return table.dialect.decimal == ","
    head = text[:_SAMPLE]
    pointed = head.filter(pc.match_substring(head, "."))
    return bool(len(pointed) and pc.all(pc.match_substring_regex(pointed, f"^{_EITHER}$")).as_py())


def _evidence(cells: pd.Series) -> dict[str, int]:
    """For each decimal mark, how many cells can be read with it alone."""
    point, comma = (cells.str.fullmatch(_WRITTEN_WITH[mark]).to_numpy(dtype=bool) for mark in ".,")
    mostly_numbers = len(cells) and (point | comma).mean() > 0.5
    return {".": int((point & ~comma).sum()), ",": int((comma & ~point).sum())} if mostly_numbers else {".": 0, ",": 0}


def _decimal_mark(cells: pd.Series, table: Table, name: str) -> str:
    if table.dialect.decimal:
        return table.dialect.decimal
    votes = _evidence(cells)
    unclear = cells[cells.str.fullmatch(_EITHER).to_numpy(dtype=bool)]
    if len(unclear) and not any(votes.values()):
        for other in table.names[:100]:
            if pa.types.is_large_string(table[other].type):
                found = _evidence(_tidy(table.text(other)[:200]))
                votes = {mark: votes[mark] + found[mark] for mark in votes}
    with_comma = unclear[unclear.str.contains(",", regex=False).to_numpy(dtype=bool)]
    if len(with_comma) and not any(votes.values()):
        raise FoldstackError(
            f"{table.name}: in column {name!r}, the comma of {with_comma.iloc[0]!r} may mark decimals or thousands. "
            'Set `decimal = ","` or `decimal = "."` under [data], or use `fold init --set decimal=,`.'
        )
    return "," if votes[","] > votes["."] else "."


def _parse(cells: pd.Series, table: Table, name: str) -> Array:
    lower = cells.str.lower()
    if lower.isin(["true", "false"]).all():
        return np.asarray(lower == "true", dtype=np.float64)
    mark = _decimal_mark(cells, table, name)
    fits = cells.str.fullmatch(_WRITTEN_WITH[mark]).to_numpy(dtype=bool)
    plain = cells.str.replace("." if mark == "," else ",", "", regex=False).str.replace(",", ".", regex=False)
    return np.array([_float(cell) for cell in plain.where(fits, cells)], dtype=np.float64)


def _float(cell: str) -> float:
    try:
        return np.nan if "_" in cell else float(cell)
    except ValueError:
        return np.nan
