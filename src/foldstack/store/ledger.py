"""The ledger of submissions: each file, the version of the run behind it, and its scores."""

import gzip
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from foldstack.errors import FoldstackError, unknown
from foldstack.store.files import digest, read_json, write_json, writing
from foldstack.store.runs import Version


@dataclass(frozen=True)
class Entry:
    number: int
    run: str  # NAME@KEY
    cv: float
    file: str
    content: str
    created: str
    message: str | None = None
    kaggle_ref: int | None = None
    public: float | None = None
    private: float | None = None


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def _numbers(self) -> list[int]:
        return sorted(int(path.stem) for path in self.folder.glob("*.json") if path.stem.isdigit())

    def entries(self) -> list[Entry]:
        contents = (read_json(self.folder / f"{number}.json") for number in self._numbers())
        return [Entry(**content) for content in contents if content]

    def get(self, number: int) -> Entry:
        entries = {entry.number: entry for entry in self.entries()}
        if number not in entries:
            raise unknown("submission", str(number), map(str, entries))
        return entries[number]

    def record(self, version: Version, content: bytes, file: str) -> Entry:
        """The same run's same file is one entry, however often it is written."""
        from filelock import FileLock

        key = digest(content)
        with FileLock(self.folder / ".lock"):
            for entry in self.entries():
                if (entry.run, entry.content) == (version.reference, key):
                    return entry
            with writing(self.folder / f"{key}.csv.gz") as copy:
                copy.write(gzip.compress(content, compresslevel=1))
            now = datetime.now(UTC).isoformat(timespec="seconds")
            number = max(self._numbers(), default=0) + 1
            return self.update(Entry(number, version.reference, version.manifest.score, file, key, now))

    def update(self, entry: Entry, **changes: object) -> Entry:
        entry = replace(entry, **{name: value for name, value in changes.items() if value is not None})  # type: ignore[arg-type]
        write_json(self.folder / f"{entry.number}.json", asdict(entry))
        return entry

    def content(self, entry: Entry) -> bytes:
        try:
            return gzip.decompress((self.folder / f"{entry.content}.csv.gz").read_bytes())
        except (OSError, EOFError):
            raise FoldstackError(
                f"The copy of submission {entry.number} is damaged. Run `fold submission {entry.run}`."
            ) from None
