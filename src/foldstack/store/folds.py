"""The frozen folds on disk."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from foldstack.data.folds import Folds, Splitter
from foldstack.errors import FoldstackError
from foldstack.store.files import digest, read_arrays, read_json, write_arrays, write_json


@dataclass(frozen=True)
class FrozenFolds:
    fingerprint: str
    settings: dict[str, Any]
    rows_key: str

    @classmethod
    def read(cls, store: Path) -> "FrozenFolds | None":
        path = store / "folds.json"
        if (content := read_json(path)) is None and path.exists():
            raise _damaged(path)
        return cls(**content) if content else None

    @classmethod
    def freeze(cls, store: Path, folds: Folds, settings: dict[str, Any], rows_key: str) -> "FrozenFolds":
        frozen = cls(digest(folds.assignment, folds.cutoffs), settings, rows_key)
        write_arrays(frozen._path(store), assignment=folds.assignment, cutoffs=folds.cutoffs)
        write_json(store / "folds.json", asdict(frozen))
        return frozen

    def _path(self, store: Path) -> Path:
        return store / "folds" / f"{self.fingerprint}.npz"

    def load(self, store: Path, splitter: Splitter) -> Folds:
        if (arrays := read_arrays(self._path(store))) is None:
            raise _damaged(self._path(store))
        return Folds(arrays["assignment"], splitter, arrays.get("cutoffs"))

    def check(self, settings: dict[str, Any], rows_key: str) -> None:
        if settings == self.settings and rows_key == self.rows_key:
            return
        what = (
            "settings under [folds]"
            if settings != self.settings
            else "training rows (their ids, order, groups or times)"
        )
        raise FoldstackError(
            f"The {what} have changed since the folds were frozen. Undo the change, or run `fold init --refold`, "
            "which keeps your runs but makes them stale."
        )


def _damaged(path: Path) -> FoldstackError:
    return FoldstackError(
        f"{path} is damaged. Run `fold init --refold`; the same rows and settings give the same folds."
    )
