"""What `fold init` works out: the files, the id, the target, the task and the metric."""

import re
import zipfile
from pathlib import Path
from typing import Any

from foldstack.data import ids
from foldstack.data.dataset import Files
from foldstack.data.labels import find_classes
from foldstack.data.numbers import try_numbers
from foldstack.data.paths import members
from foldstack.data.sample import match_classes
from foldstack.data.tables import SUFFIXES, Table
from foldstack.data.tasks import infer_metric, infer_task
from foldstack.errors import FoldstackError, listing
from foldstack.metrics.metric import get_metric

_ROLES = {"sample_submission": r"sample|submission", "train": r"train", "test": r"test"}
_ID_NAME = re.compile(r"(?i:(.*[ _.-])?(id|index|key|uid|uuid))|.*[a-z]I[dD]")


def _stem(path: Path) -> str | None:
    """The name without its suffixes, if it is a table's."""
    name = re.sub(r"\.(gz|zip)$", "", path.name.lower())
    return name.rpartition(".")[0] if name.endswith(SUFFIXES) and not name.startswith(".") else None


def _tables_in(place: Path) -> list[Path]:
    if place.is_file() and zipfile.is_zipfile(place):
        with zipfile.ZipFile(place) as archive:
            return [place / name for name in members(archive) if _stem(Path(name))]
    entries = sorted(place.iterdir()) if place.is_dir() else []
    loose = [path for path in entries if path.is_file() and _stem(path)]
    if any("train" in path.name.lower() for path in loose):
        return loose
    return loose + [table for path in entries if path.suffix.lower() == ".zip" for table in _tables_in(path)]


def _pick(role: str, candidates: list[Path]) -> Path | None:
    if role == "sample_submission":
        # A file called submission.csv is the user's own work, unless nothing else looks like a sample.
        candidates = [path for path in candidates if "sample" in path.name.lower()] or [
            path for path in candidates if _stem(path) != "submission"
        ]
    exact = [path for path in candidates if re.sub(r"[ _-]", "", _stem(path) or "") == role.replace("_", "")]
    candidates = exact or candidates
    if len({_stem(path) for path in candidates}) > 1:
        raise FoldstackError(
            f"Several files may be the {role.replace('_', ' ')}: {listing(path.name for path in candidates)}. "
            f"Choose one with `fold init --set {role}=FILE`."
        )
    return min(candidates, key=lambda path: len(path.name), default=None)


def find_files(places: list[Path], known: set[str]) -> dict[str, Path]:
    """The files of the roles not yet `known`, from the first place that has a training table."""
    for place in places:
        tables = _tables_in(place)
        if place.is_file() and _stem(place) and not known:
            return {"train": place}
        by_role: dict[str, list[Path]] = {role: [] for role in _ROLES}
        for path in tables:
            if role := next((role for role, word in _ROLES.items() if re.search(word, _stem(path) or "")), None):
                by_role[role].append(path)
        if len(tables) == 1 and not any(by_role.values()):
            by_role["train"] = tables
        if by_role["train"] or ("train" in known and tables):
            return {role: file for role in _ROLES if role not in known and (file := _pick(role, by_role[role]))}
    if "train" in known:
        return {}
    raise FoldstackError(f"No training table in {listing(places, 2)}. Name its folder, zip or file with --data.")


def infer_settings(files: Files, given: dict[str, Any]) -> dict[str, Any]:
    """The user's [data] settings, completed."""
    train, sample = files.train, files.sample
    named = given.get("target") or _targets(files)
    targets = [train.require(name) for name in named]
    keys = given["id"] if "id" in given else _ids(files, targets)
    metric = get_metric(given["metric"], given.get("direction")) if "metric" in given else None
    task = given.get("task") or infer_task(train, targets, sample, metric)
    inferred = {"id": keys, "target": targets, "task": task}
    inferred["metric"] = metric.name if metric else infer_metric(task, train, targets[0], sample)
    if task == "binary" and not {"positive", "classes"} & given.keys() and (classes := find_classes(train, targets[0])):
        named_class = sample is not None and len(sample.names) <= len(keys) + 1 and sample.names[-1] in classes
        inferred["positive"] = sample.names[-1] if sample and named_class else classes[-1]
    return given | inferred


def _targets(files: Files) -> list[str]:
    train, test, sample = files.train, files.test, files.sample
    candidates = [name for name in train.names if not (test and test.find(name))]
    if sample is not None:
        predicted = sample.names if test else sample.names[1:]
        if named := [found for name in predicted if (found := train.find(name)) in candidates]:
            return named
        if by_class := [name for name in candidates if _has_class_columns(train, name, sample)]:
            return by_class[:1]
    if test and len(candidates) == 1:
        return candidates
    if len(usual := [name for name in candidates if name.lower() in ("target", "label", "y")]) == 1:
        return usual
    raise FoldstackError(
        f"The target is unclear. Name it with --target; it may be {listing(candidates or train.names, 12)}."
    )


def _has_class_columns(train: Table, name: str, sample: Table) -> bool:
    distinct = train.text(name).unique()
    if not 2 <= len(distinct) <= len(sample.names):
        return False
    return match_classes(sample.names[-len(distinct) :], distinct.to_pylist()) is not None


def _ids(files: Files, targets: list[str]) -> list[str]:
    table = files.test or files.train
    if files.sample is not None:
        shared = [found for name in files.sample.names if (found := table.find(name))]
        if keys := [files.train.find(name) or name for name in shared if files.train.find(name) not in targets]:
            return keys
    for name in table.names:
        # A column called just "id" is the id even where it repeats: the repeat is then reported, not hidden.
        tables = [other for other in (files.train, files.test) if other and other.find(name)]
        if name not in targets and _ID_NAME.fullmatch(name) and not (try_numbers(table, name)[0] % 1 > 0).any():
            if name.lower() == "id" and _mostly_distinct(tables[0], name):
                return [name]
            if all(ids.is_key(other, [name]) for other in tables):
                return [files.train.find(name) or name]
    return []


def _mostly_distinct(table: Table, name: str) -> bool:
    return len(table.text(name).unique()) > 0.7 * len(table)
