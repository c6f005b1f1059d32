"""CSV and its relatives as columns of text. pyarrow parses; this finds the separator and the header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, zip_longest

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from foldstack.config import Dialect
from foldstack.data import limits
from foldstack.errors import FoldstackError

_HEAD_ROWS = 60
_NUMBER = re.compile(r"[+-]?[\d.,]*\d([eE][+-]?\d+)?")

Records = list[tuple[int, list[str]]]


class DelimitedFile:
    def __init__(self, content: bytes, name: str, dialect: Dialect) -> None:
        self.name = name
        try:
            self.text = content.decode(dialect.encoding)
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            raise FoldstackError(
                f"{name}, line {line}: the text is not in the encoding {dialect.encoding.removesuffix('-sig')}. "
                'Save it as UTF-8, or name its encoding: `encoding = "cp1252"` under [data], or '
                "`fold init --set encoding=cp1252`."
            ) from None
        except LookupError:
            raise FoldstackError(f"Unknown encoding {dialect.encoding!r}. Try utf-8, cp1252 or utf-16.") from None
        heads = {mark: list(islice(self._records(mark), _HEAD_ROWS)) for mark in dialect.separator or ",;\t|"}
        self.separator = max(heads, key=lambda mark: _evenness(heads[mark]))
        head = heads[self.separator]
        if not any(any(cells) for _, cells in head):
            raise FoldstackError(f"{name} is empty. Export or download it again.")
        self.header_line, self.header = _header(head, dialect.skip_rows)

    def _records(self, separator: str) -> Iterator[tuple[int, list[str]]]:
        """Each record with the line on which it ends."""
        csv.field_size_limit(max(csv.field_size_limit(), 8 * limits.CELL_LENGTH))
        lines = (match[0] for match in re.finditer(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", self.text))
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        try:
            for cells in reader:
                yield reader.line_num, [cell.strip() for cell in cells]
        except csv.Error as error:
            raise FoldstackError(f"{self.name}, line {reader.line_num}: {error}. Look for an open quote.") from None

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        return (
            (line, cells) for line, cells in self._records(self.separator) if line > self.header_line and any(cells)
        )

    def line_of(self, row: int) -> int:
        return next(islice(self._rows(), row, None), (self.header_line + row + 1, None))[0]

    def read(self) -> pa.Table:
        """Every cell as trimmed text."""
        limits.check(len(self.header), limits.COLUMNS, f"Columns of {self.name}", "Check its separator.")
        start = next(islice(re.finditer(r"\r\n|\r|\n|\Z", self.text), self.header_line - 1, None)).end()
        body = self.text[start:]
        first_row = re.sub(r'"[^"]*"?', "x", body[:2000]).lstrip().splitlines()[:1]
        if any(row.count(f"{self.separator} ") > row.count(self.separator) / 2 for row in first_row):
            # pyarrow honours a quote only at the very start of a field.
            mark = re.escape(self.separator)
            body = re.sub(rf'("[^"]*")|(?<={mark}) +', lambda match: match[1] or "", body) if '"' in body else body
        places = [str(place) for place in range(len(self.header))]
        try:
            table = arrow_csv.read_csv(
                io.BytesIO((body if body.strip() else "\n").encode()),
                arrow_csv.ReadOptions(column_names=places, block_size=1 << 24, use_threads=False),
                arrow_csv.ParseOptions(
                    delimiter=self.separator, newlines_in_values=True, invalid_row_handler=self._on_ragged
                ),
                arrow_csv.ConvertOptions(column_types=dict.fromkeys(places, pa.large_string())),
            )
        except pa.ArrowInvalid as error:
            return self._read_short_rows(error)
        return pa.table([pc.utf8_trim_whitespace(column) for column in table.columns], names=self.header)

    def _on_ragged(self, row: arrow_csv.InvalidRow) -> str:
        return "error" if row.text.strip(f"{self.separator} \t\x1a") else "skip"

    def _read_short_rows(self, error: Exception) -> pa.Table:
        """Spreadsheets may leave out a row's last cells if they are empty. That is believed where many are."""
        rows, width = list(self._rows()), len(self.header)
        whole = [cells for _, cells in rows if len(cells) == width]
        needed = max(
            (place + 1 for place in range(width) if sum(not cells[place] for cells in whole) <= len(whole) / 10),
            default=0,
        )
        for line, cells in rows:
            if not needed <= len(cells) <= width:
                raise FoldstackError(
                    f"{self.name}, line {line}: {len(cells)} fields, but the header on line {self.header_line} has "
                    f"{len(self.header)}. Mend that line, or set `separator` or `skip_rows` under [data]."
                )
        if len(whole) == len(rows):
            raise FoldstackError(f"{self.name} cannot be read as a table: {error}")
        columns = zip_longest(*(cells for _, cells in rows), fillvalue="")
        return pa.table([pa.array(column, pa.large_string()) for column in columns], names=self.header)


def _usual_width(head: Records) -> tuple[int, int]:
    widths = Counter(len(cells) for _, cells in head if any(cells))
    return max(widths.items(), key=lambda item: (item[1], item[0]), default=(0, 0))


def _evenness(head: Records) -> tuple[bool, int, int]:
    width, rows = _usual_width(head)
    return width > 1, rows, width


def _header(head: Records, skip_rows: int | None) -> tuple[int, list[str]]:
    """The first row that is about as full as the table is wide. Titles and export details are narrower."""
    filled = [(line, cells) for line, cells in head if any(cells) and line > (skip_rows or 0)]
    if not filled:
        raise FoldstackError(f"No header within {_HEAD_ROWS} rows after `skip_rows`. Lower that setting.")
    if skip_rows is not None:
        return filled[0]
    width = max(max(place for place, cell in enumerate(cells) if cell) + 1 for _, cells in filled[len(filled) // 2 :])
    width = min(width, _usual_width(head)[0])
    full = [(line, cells) for line, cells in filled if _span(cells) >= max(width - 1, min(width, 2))]
    if not full:
        return filled[0]
    # Details such as "Exported,2024-01-01" can be as wide as a narrow table; an empty row then sets them apart.
    blank_lines = {line for line, cells in head[:8] if not any(cells)}
    if not _all_words(filled[-1][1]):
        for line, cells in full[1:8]:
            if line - 1 in blank_lines and _all_words(cells) and all(cells[1:width]):
                return line, cells
    numbers_only = all(_NUMBER.fullmatch(cell) for cell in full[0][1] if cell)
    return filled[0] if numbers_only else full[0]


def _span(cells: list[str]) -> int:
    """Filled cells, counting an empty first one: pandas saves its index under an empty name."""
    return 1 + sum(map(bool, cells[1:]))


def _all_words(cells: list[str]) -> bool:
    return not any(_NUMBER.fullmatch(cell) for cell in cells)
