"""Runs on disk. Each name keeps every version that it has had, and points at the current one."""

import os
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from foldstack.arrays import Array
from foldstack.config import check_name
from foldstack.errors import FoldstackError, unknown
from foldstack.store.data import Summary
from foldstack.store.files import digest, read_json, remove, temporary_beside, write_json, write_text, writing


class DamagedRun(FoldstackError):
    def __init__(self, name: str, path: Path) -> None:
        super().__init__(f"{path} is damaged. `fold run {name}` rebuilds it; an import must be imported again.")


@dataclass(frozen=True)
class Predictions:
    """`oof` has a row for each training row, NaN where there is no value. Holdout rows are predicted like test rows."""

    oof: Array
    test: Array


@dataclass(frozen=True)
class Manifest:
    name: str
    key: str
    recipe: dict[str, Any]
    level: int
    metric: str
    score: float
    fold_scores: list[float | None]
    holdout: float | None
    rule: dict[str, Any] | None
    rows: int
    seconds: float
    folds: str  # their fingerprint
    basis: str  # folds, labels and test rows: what runs must share to be stacked
    test_key: str
    outputs: list[str]
    steps: list[dict[str, Any]] = field(default_factory=list)
    params: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, str] = field(default_factory=dict)  # the name that it was given, and NAME@KEY
    flags: list[str] = field(default_factory=list)
    rounds: list[list[int]] = field(default_factory=list)
    libraries: dict[str, str] = field(default_factory=dict)
    parts: list[str] = field(default_factory=list)
    final_parts: list[str] = field(default_factory=list)  # those whose mean is the test prediction
    shared_steps: str | None = None
    blend: dict[str, Any] | None = None
    details: dict[str, Any] = field(default_factory=dict)
    created: str = ""
    content: str = ""
    sizes: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Version:
    folder: Path
    manifest: Manifest

    @property
    def reference(self) -> str:
        return f"{self.manifest.name}@{self.folder.name}"

    @property
    def is_whole(self) -> bool:
        try:
            return all(os.stat(f"{self.folder}/{name}").st_size == size for name, size in self.manifest.sizes.items())  # noqa: PTH116
        except OSError:
            return False

    def _array(self, name: str) -> Array:
        try:
            return np.asarray(np.load(self.folder / name, allow_pickle=False))
        except (OSError, ValueError, EOFError):
            raise DamagedRun(self.manifest.name, self.folder / name) from None

    def oof(self) -> Array:
        return self._array("oof.npy")

    def test(self) -> Array:
        return self._array("test.npy")

    def summary(self) -> Summary:
        """The data as it was when the run was made."""
        if (content := read_json(self.folder / "data.json")) is None:
            raise DamagedRun(self.manifest.name, self.folder / "data.json")
        return Summary.from_json(content)


class Runs:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def _home(self, name: str) -> Path:
        return self.folder / check_name(name)

    def names(self) -> list[str]:
        entries = list(os.scandir(self.folder)) if self.folder.is_dir() else []
        return sorted(entry.name for entry in entries if entry.is_dir() and not entry.name.startswith("."))

    def recipe(self, name: str) -> dict[str, Any] | None:
        recipe: dict[str, Any] | None = read_json(self._home(name) / "recipe.json")
        if recipe is None and (versions := self.versions(name)):
            return versions[-1].manifest.recipe
        return recipe

    def remember(self, name: str, recipe: dict[str, Any]) -> None:
        write_json(self._home(name) / "recipe.json", recipe)

    def forget_if_empty(self, name: str) -> None:
        if not any(path.is_dir() for path in self._home(name).glob("*")):
            remove(self._home(name))

    def at(self, name: str, key: str) -> Version | None:
        """None if there is no such version, or its manifest is damaged."""
        folder = self.folder / name / key
        try:
            return Version(folder, Manifest(**read_json(folder / "manifest.json")))
        except TypeError:
            return None

    def newest(self, name: str, key: str) -> Version | None:
        """Of those with this key, of which a forced run can leave several."""
        found = (self.at(name, path.name) for path in self._home(name).glob(f"{key}*"))
        return max(filter(None, found), key=lambda version: version.manifest.created, default=None)

    def versions(self, name: str) -> list[Version]:
        found = (self.at(name, path.name) for path in self._home(name).glob("[!.]*") if path.is_dir())
        return sorted(filter(None, found), key=lambda version: version.manifest.created)

    def current(self, name: str) -> Version | None:
        try:
            key = (self._home(name) / "current").read_bytes().decode(errors="replace").strip()
        except FileNotFoundError:
            return None
        if not key.replace("-", "").isalnum() or (version := self.at(name, key)) is None:
            raise DamagedRun(name, self.folder / name / key[:40] / "manifest.json")
        return version

    def find(self, reference: str) -> Version:
        """The version behind NAME or NAME@KEY, where the start of a key is enough."""
        name, _, key = reference.partition("@")
        if name not in (names := self.names()):
            raise unknown("run", name, names)
        if not key:
            if (version := self.current(name)) is None:
                raise FoldstackError(f"The run {name} is not finished. Run `fold run {name}`.")
            return version
        versions = {version.folder.name: version for version in self.versions(name)}
        matches = [key] if key in versions else [full for full in versions if full.startswith(key)]
        if len(matches) != 1:
            raise unknown(f"version of {name}:", key, versions)
        return versions[matches[0]]

    def make_current(self, version: Version, recipe: dict[str, Any]) -> None:
        self.remember(version.manifest.name, recipe)
        write_text(version.folder.parent / "current", version.folder.name)

    def publish(self, manifest: Manifest, predictions: Predictions, summary: Summary) -> Version:
        """Add a version, without making it the current one."""
        from filelock import FileLock

        folder = self._home(manifest.name) / manifest.key
        staged = temporary_beside(folder)
        try:
            for name, array in (("oof.npy", predictions.oof), ("test.npy", predictions.test)):
                with writing(staged / name) as file:
                    np.save(file, array)
            write_json(staged / "data.json", asdict(summary))
            manifest = replace(
                manifest,
                created=datetime.now(UTC).isoformat(timespec="milliseconds"),
                content=digest(predictions.oof, predictions.test),
                sizes={path.name: path.stat().st_size for path in staged.iterdir()},
            )
            write_json(staged / "manifest.json", asdict(manifest))
            with FileLock(folder.parent / ".lock"):
                return self._move_in(staged, Version(folder, manifest))
        finally:
            remove(staged)

    def _move_in(self, staged: Path, version: Version) -> Version:
        """A forced run can give other predictions under the same key. Both are kept, and neither moves."""
        manifest = version.manifest
        for folder in (version.folder, version.folder.with_name(f"{manifest.key}-{manifest.content[:8]}")):
            existing = self.at(manifest.name, folder.name)
            if existing is None or not existing.is_whole:
                remove(folder)
                return Version(staged.rename(folder), manifest)
            if existing.manifest.content == manifest.content:
                return existing
        raise DamagedRun(manifest.name, folder)
