"""Content keys, and files that appear whole or not at all."""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np

from foldstack.arrays import Array

STORE_FOLDER = ".foldstack"
TEMPORARY = ".tmp-"


def digest(*parts: Any) -> str:
    """A key for arrays, bytes, and anything that JSON can hold."""
    hasher = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hasher.update(f"{part.dtype}{part.shape}".encode())
            hasher.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            hasher.update(part if isinstance(part, bytes) else json.dumps(part, sort_keys=True, default=str).encode())
        hasher.update(b"\0")
    return hasher.hexdigest()[:16]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def temporary_beside(path: Path) -> Path:
    return path.with_name(f"{TEMPORARY}{os.getpid()}-{os.urandom(4).hex()}")


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(OSError):
            path.unlink()


@contextmanager
def writing(path: Path) -> Iterator[IO[bytes]]:
    path.parent.mkdir(parents=True, exist_ok=True)
    staged = temporary_beside(path)
    try:
        with staged.open("wb") as file:
            yield file
        staged.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or f"the disk is full ({error})", str(path)) from error
    finally:
        remove(staged)


def write_text(path: Path, text: str) -> None:
    with writing(path) as file:
        file.write(text.encode())


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=1, default=str, ensure_ascii=False) + "\n")


def read_json(path: Path) -> Any:
    """None if the file is absent or damaged."""
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None


def write_arrays(path: Path, **arrays: Array | None) -> None:
    present: dict[str, Any] = {name: array for name, array in arrays.items() if array is not None}
    with writing(path) as file:
        np.savez(file, **present)


def read_arrays(path: Path) -> dict[str, Array] | None:
    """None if the file is absent or damaged."""
    from zipfile import BadZipFile

    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            return dict(arrays)
    except (FileNotFoundError, BadZipFile, EOFError, ValueError):
        return None


def is_whole_table(path: Path) -> bool:
    """An Arrow file ends with its signature, so a truncated one is known without reading it."""
    try:
        with path.open("rb") as file:
            file.seek(-6, 2)
            return file.read() == b"ARROW1"
    except OSError:
        return False


class FileHashes:
    """Content hashes, remembered by size and times so that large files are read once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.known: dict[str, list[Any]] = read_json(path) or {}
        self.changed = False

    def of(self, path: Path) -> str:
        status = path.stat()
        stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        if (entry := self.known.get(str(path))) and entry[:-1] == stamp:
            return str(entry[-1])
        started, value = time.time(), file_digest(path)
        if started - status.st_ctime > 0.1:  # a second edit within one tick of the clock would leave the same stamp
            self.known[str(path)], self.changed = [*stamp, value], True
        return value

    def save(self) -> None:
        if self.changed:
            with suppress(OSError):  # a read-only folder can still be read
                write_json(self.path, self.known)
