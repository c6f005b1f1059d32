"""Files that the user asks for, outside the store."""

from __future__ import annotations

import gzip
from pathlib import Path
from typing import TYPE_CHECKING

from foldstack.config import CONFIG_FILE
from foldstack.errors import FoldstackError
from foldstack.project import Project
from foldstack.store.files import writing

if TYPE_CHECKING:
    import pandas as pd


def csv_bytes(frame: pd.DataFrame) -> bytes:
    return str(frame.to_csv(index=False, lineterminator="\n")).encode()


def check_output(path: Path, project: Project | None) -> None:
    """Called before long work, so that a slip in the path costs nothing."""
    if path.is_dir():
        raise FoldstackError(f"{path} is a folder. Give the name of a file.")
    if project is not None:
        resolved = path.resolve()
        own = [(project.root / name).resolve() for name in (*project.config.input_files(), CONFIG_FILE)]
        if any(file.is_relative_to(resolved) for file in own) or resolved.is_relative_to(project.store.folder):
            raise FoldstackError(
                f"{path} is one of the competition's own files, and is not overwritten. Choose another name."
            )


def write_output(path: Path, content: bytes, project: Project | None) -> None:
    check_output(path, project)
    content = gzip.compress(content, mtime=0) if path.suffix == ".gz" else content
    if path.exists() and not path.is_file():  # a pipe or /dev/stdout, which a rename would replace
        path.write_bytes(content)
    else:
        with writing(path.resolve()) as file:
            file.write(content)
