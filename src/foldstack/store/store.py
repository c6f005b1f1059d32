"""The folder in which a competition keeps everything. docs/store.md describes its format."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from foldstack.errors import FoldstackError
from foldstack.store.files import STORE_FOLDER, FileHashes, read_json, remove, temporary_beside, write_json
from foldstack.store.ledger import Ledger
from foldstack.store.parts import Parts
from foldstack.store.runs import Runs

FORMAT = 1


class Store:
    def __init__(self, root: Path) -> None:
        self.folder = root / STORE_FOLDER
        self.cache = self.folder / "cache"
        self.logs = self.folder / "logs"
        self.objects = self.folder / "objects"
        self.studies = self.folder / "studies"
        self.runs = Runs(self.folder / "runs")
        self.parts = Parts(self.folder / "parts")
        self.ledger = Ledger(self.folder / "submissions")
        self.hashes = FileHashes(self.cache / "hashes.json")
        self._marker = self.folder / "format.json"
        if (found := (read_json(self._marker) or {}).get("format", FORMAT)) > FORMAT:
            raise FoldstackError(
                f"{self.folder} has store format {found}, and this foldstack reads up to format {FORMAT}. "
                "Upgrade foldstack."
            )

    def create(self) -> None:
        if read_json(self._marker) is None:
            write_json(self._marker, {"format": FORMAT})

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Marks a command that writes, so that `fold clean` does not remove what it has yet to publish."""
        from filelock import FileLock

        path = temporary_beside(self.folder / "busy" / "lock")
        try:
            with FileLock(path):
                yield
        finally:
            remove(path)

    def is_in_use(self) -> bool:
        from filelock import FileLock, Timeout

        try:
            for path in (self.folder / "busy").glob("*"):
                with FileLock(path, timeout=0):
                    pass
        except Timeout:
            return True
        return False
