"""Results as rows, which print as a table in a terminal and in a notebook."""

import html
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from foldstack.progress import printable

if TYPE_CHECKING:
    import pandas as pd


def cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.5f}" if abs(value) >= 1e-3 or value == 0 else f"{value:.2e}"
    if isinstance(value, list):
        return " ".join(map(cell, value))
    return "" if value is None else printable(value).replace("\n", " ")


class Rows(list[dict[str, Any]]):
    """A list of dicts. `shown` names the columns to display; a column with no value is left out."""

    def __init__(self, rows: Iterable[dict[str, Any]] = (), shown: Sequence[str] = ()) -> None:
        super().__init__(rows)
        self.shown = shown

    def showing(self, *names: str) -> "Rows":
        return Rows(self, names)

    def _grid(self) -> tuple[list[str], list[list[str]]]:
        names = [
            name
            for name in self.shown or (self[0] if self else ())
            if any(row.get(name) not in (None, "", []) for row in self)
        ]
        return names, [
            [f"{row[name]:.1f}" if name == "seconds" else cell(row.get(name)) for name in names] for row in self
        ]

    def __str__(self) -> str:
        names, grid = self._grid()
        widths = [max(map(len, column)) for column in zip(names, *grid)]
        numeric = [any(isinstance(row.get(name), int | float) for row in self) for name in names]
        lines = [
            "  ".join(t.rjust(w) if n else t.ljust(w) for t, w, n in zip(row, widths, numeric)).rstrip()
            for row in [names, *grid]
        ]
        return "\n".join(lines)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        names, grid = self._grid()
        rows = [
            "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in row)
            for tag, row in [("th", names), *(("td", r) for r in grid)]
        ]
        return f"<table><tr>{'</tr><tr>'.join(rows)}</tr></table>"

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(list(self))
