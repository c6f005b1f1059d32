"""Progress on stderr: bars on a terminal, plain lines elsewhere."""

import re
import sys
from typing import Any


def printable(text: object) -> str:
    """Users' text with its control characters spelt out, so that it cannot steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], str(text))


class Progress:
    def __init__(self, quiet: bool = False) -> None:
        self.quiet = quiet
        self._display: Any = None
        self._bars: dict[str, Any] = {}

    def note(self, text: str) -> None:
        if not self.quiet:
            print(printable(text), file=sys.stderr, flush=True)

    def update(self, name: str, done: int, total: int | None) -> None:
        if self.quiet or not sys.stderr.isatty():
            return
        if self._display is None:
            self._display = _start_display()
        if name not in self._bars:
            self._bars[name] = self._display.add_task(printable(name))
        self._display.update(self._bars[name], completed=done, total=total)

    def finish(self, name: str) -> None:
        if name in self._bars:
            self._display.remove_task(self._bars.pop(name))

    def close(self) -> None:
        if self._display is not None:
            self._display.stop()
        self._display, self._bars = None, {}


def _start_display() -> Any:
    from rich import progress
    from rich.console import Console

    display = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True, force_jupyter=False, markup=False, highlight=False),
        transient=True,
        redirect_stdout=False,
    )
    display.start()
    return display
