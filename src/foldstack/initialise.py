"""`fold init`: everything is read and checked first, so that a mistake changes nothing on disk."""

import tomllib
from pathlib import Path
from typing import Any

import pandas as pd

from foldstack.config import CONFIG_FILE, Config, DataSpec, Dialect, FoldSpec, as_list, parse, read_config
from foldstack.config_writer import with_settings
from foldstack.data.dataset import Files, build_dataset
from foldstack.data.discover import find_files, infer_settings
from foldstack.data.paths import stored_path
from foldstack.data.splitting import make_folds
from foldstack.data.tables import read_table
from foldstack.errors import refuse_unknown
from foldstack.metrics.metric import get_metric
from foldstack.project import Project
from foldstack.report.inferred import describe
from foldstack.store.data import StoredData, Summary
from foldstack.store.files import STORE_FOLDER, write_text, writing
from foldstack.store.folds import FrozenFolds
from foldstack.store.frames import as_parquet

_ROLES = ("train", "test", "sample_submission")
_IGNORED = (f"{STORE_FOLDER}/", "data/", "submission*.csv", "report.html", "__pycache__/")


def initialise(root: Path, data: Path | None, settings: dict[str, Any], refold: bool) -> list[str]:
    """`settings` belong to [data] or [folds]; a table may be a DataFrame. Returns what was inferred, in words."""
    refuse_unknown("setting", settings, [*DataSpec.model_fields, *FoldSpec.model_fields])
    old = read_config(root) if (root / CONFIG_FILE).exists() else None
    old_text = (root / CONFIG_FILE).read_text(encoding="utf-8-sig") if old else None
    given = _kept_settings(old, settings, data) | {
        key: value for key, value in settings.items() if key in DataSpec.model_fields
    }
    given |= {key: list(map(str, as_list(given[key]))) for key in ("id", "target") if key in given}
    fold_changes = {key: value for key, value in settings.items() if key in FoldSpec.model_fields}
    if "file" in fold_changes:
        fold_changes["file"] = stored_path(root, _located(root, fold_changes["file"]))

    sources = _sources(root, data, given, search=old is None or data is not None or "train" in settings)
    dialect = parse(
        Dialect, {key: value for key, value in given.items() if key in Dialect.model_fields}, "The settings"
    )
    tables = {role: read_table(source, dialect, f"the {role} table") for role, source in sources.items()}
    files = Files(tables["train"], tables.get("test"), tables.get("sample_submission"))
    saved = {role: as_parquet(role, source) for role, source in sources.items() if isinstance(source, pd.DataFrame)}
    paths = {role: saved[role][0] if role in saved else stored_path(root, source) for role, source in sources.items()}

    inferred = infer_settings(files, given | paths)
    spec = parse(DataSpec, inferred, "The settings")
    ordered = {
        key: getattr(spec, key)
        for key in dict.fromkeys([*_ROLES, "id", "target", *inferred])
        if getattr(spec, key) not in (None, [])
    }
    fold_spec = parse(FoldSpec, (old.folds.given() if old else {}) | fold_changes, "The folds")
    fold_settings = {key: getattr(fold_spec, key) for key in [*(() if old else ("count", "seed")), *fold_changes]}
    text = with_settings(
        old_text,
        {"data": ordered, "folds": fold_settings},
        [key for key in (old.data.given() if old else ()) if key not in ordered],
    )
    project = Project(root, parse(Config, tomllib.loads(text), CONFIG_FILE))

    dataset = build_dataset(root, files, project.config.data, project.config.folds)
    if project.metric.is_custom:
        project.load(project.metric.name)
    summary = Summary.of(dataset, spec.id)
    frozen = None if refold else FrozenFolds.read(project.store.folder)
    if frozen:
        frozen.check(project.fold_settings, summary.rows_key)
        folds = frozen.load(project.store.folder, dataset.splitter)
    else:
        folds = make_folds(fold_spec, dataset.target, dataset.y, dataset.splitter, dataset.given_folds, dataset.gap)

    for path, content in saved.values():
        with writing(root / path) as file:
            file.write(content)
    project.store.create()
    StoredData.write(project.data_folder, dataset, summary)
    project.store.hashes.save()
    if not frozen:
        FrozenFolds.freeze(project.store.folder, folds, project.fold_settings, summary.rows_key)
    if text != old_text:
        write_text(root / CONFIG_FILE, text)
    _ignore(root / ".gitignore")
    return describe(project.config, dataset, folds)


def _kept_settings(old: Config | None, settings: dict[str, Any], data: Path | None) -> dict[str, Any]:
    """Those of an earlier `fold init`, less what was inferred from something that now changes."""
    kept = {"id": [], **old.data.given()} if old else {}
    outdated = {*_ROLES, *["id"] * (not kept.get("id"))} if data is not None or "train" in settings else set()
    if old and settings.get("target", old.data.target) not in (old.data.target, *old.data.target):
        outdated |= {"task", "metric", "classes", "positive"}
    if old and settings.get("metric", old.data.metric) != old.data.metric:
        metric = get_metric(settings["metric"], "maximize")
        outdated |= (
            {"direction"} if old.data.task in metric.tasks and metric.task != "ordinal" else {"task", "direction"}
        )
    return {key: value for key, value in kept.items() if key not in outdated}


def _located(root: Path, path: str | Path) -> Path:
    from_here = Path(path).expanduser()
    return from_here if from_here.exists() and not (root / path).exists() else root / from_here


def _sources(root: Path, data: Path | None, given: dict[str, Any], search: bool) -> dict[str, Any]:
    named = {role: given[role] for role in _ROLES if role in given}
    sources = {
        role: source if isinstance(source, pd.DataFrame) else _located(root, source) for role, source in named.items()
    }
    if not search or isinstance(sources.get("train"), pd.DataFrame):
        return sources
    places = [data] if data else [sources["train"].parent] if "train" in sources else [root / "data", root]
    return find_files(places, set(sources)) | sources


def _ignore(path: Path) -> None:
    lines = path.read_bytes().decode(errors="replace").splitlines() if path.exists() else []
    if STORE_FOLDER + "/" not in lines:
        with path.open("a") as file:
            file.write("\n" * bool(lines) + "".join(f"{pattern}\n" for pattern in _IGNORED if pattern not in lines))
