"""What `fold clean` may remove."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from foldstack.errors import FoldstackError, refuse_unknown
from foldstack.store.files import TEMPORARY, remove
from foldstack.store.runs import Version
from foldstack.store.store import Store


@dataclass(frozen=True)
class Removal:
    what: str
    paths: list[Path]

    @property
    def size(self) -> int:
        return sum(file.stat().st_size for path in self.paths for file in [path, *path.rglob("*")] if file.is_file())


def _needed(store: Store, leaving: Sequence[str]) -> dict[str, tuple[Version, str]]:
    """Each version to keep, with what needs it."""
    todo = [(entry.run, f"submission {entry.number}") for entry in store.ledger.entries()]
    # A damaged run raises here: what it depends on is unknown, so nothing can be removed safely.
    todo += [
        (version.reference, name)
        for name in store.runs.names()
        if name not in leaving and (version := store.runs.current(name))
    ]
    needed: dict[str, tuple[Version, str]] = {}
    while todo:
        reference, user = todo.pop()
        name, _, key = reference.partition("@")
        if reference not in needed and (version := store.runs.at(name, key)):
            needed[reference] = version, user
            todo += [(source, user) for source in version.manifest.inputs.values()]
    return needed


def plan(store: Store, leaving: Sequence[str]) -> list[Removal]:
    """Earlier versions, unused fits and the cache; or, where names are given, those runs."""
    names = store.runs.names()
    refuse_unknown("run", leaving, names)
    needed = _needed(store, leaving)
    for version, user in needed.values():
        if version.manifest.name in leaving:
            raise FoldstackError(f"{version.manifest.name} stays, because {user} depends on it.")
    if leaving:
        return [Removal(f"the run {name}", [store.runs.folder / name]) for name in leaving]

    removals = [
        Removal(f"the earlier version {name}@{folder.name}", [folder])
        for name in names
        for folder in sorted((store.runs.folder / name).glob("[!.]*/"))
        if f"{name}@{folder.name}" not in needed
    ]
    used = {key for version, _ in needed.values() for key in [*version.manifest.parts, version.manifest.shared_steps]}
    unused = [path for path in store.parts.folder.glob("*") if path.stem not in used]
    removals += [
        Removal("fits that no kept run uses (trials, unfinished runs)", unused),
        Removal("the cache, which is made again when needed", list(store.cache.glob("*"))),
        Removal(
            "logs, and what interrupted commands left",
            [*store.logs.glob("*"), *store.runs.folder.glob(f"*/{TEMPORARY}*")],
        ),
    ]
    return [removal for removal in removals if removal.paths]


def carry_out(store: Store, removals: list[Removal]) -> None:
    if store.is_in_use():
        raise FoldstackError("Another command is training in this competition. Clean when it has ended.")
    for removal in removals:
        for path in removal.paths:
            remove(path)
