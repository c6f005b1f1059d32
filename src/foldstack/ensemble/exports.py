"""Predictions and folds as CSV, for teammates and other tools."""

import json
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from foldstack.data import ids
from foldstack.data.paths import sidecar_of
from foldstack.errors import FoldstackError
from foldstack.output import check_output, csv_bytes, write_output
from foldstack.project import Project
from foldstack.store.files import file_digest
from foldstack.store.runs import Version


def _write(project: Project, path: Path, keys: pa.Array, columns: dict[str, Any]) -> None:
    write_output(path, csv_bytes(pd.DataFrame(ids.split(keys, project.summary.id) | columns)), project)


def export_run(project: Project, version: Version, oof: Path | None, test: Path | None) -> None:
    manifest = version.manifest
    if manifest.basis != project.basis:
        raise FoldstackError(
            f"{version.reference} was made on other folds, labels or test rows. Run `fold run {manifest.name}`."
        )
    for path in filter(None, [oof, test]):
        check_output(path, project)
    train_ids, test_ids = project.data.ids()
    if oof:
        _write(project, oof, train_ids, dict(zip(manifest.outputs, version.oof().T)))
    if oof and oof.is_file():
        note = {"folds": manifest.folds, "verified": "unverified" not in manifest.flags, "file": file_digest(oof)}
        write_output(sidecar_of(oof), json.dumps(note).encode(), project)
    if test:
        _write(project, test, test_ids, dict(zip(manifest.outputs, version.test().T)))


def export_folds(project: Project, path: Path) -> None:
    _write(project, path, project.data.ids()[0], {"fold": project.folds.assignment})
    if project.folds.forward and path.is_file():
        write_output(sidecar_of(path), json.dumps({"time": project.config.folds.time}).encode(), project)
