"""Paths of tables, which may lead into a zip file: data/contest.zip/train.csv."""

import gzip
import io
import zipfile
import zlib
from pathlib import Path

from foldstack.errors import FoldstackError, listing


def file_on_disk(path: Path) -> Path:
    """The file itself, or the zip that holds it."""
    if path.is_file():
        return path
    for parent in path.parents:
        if parent.suffix.lower() == ".zip" and parent.is_file():
            return parent
    raise FoldstackError(f"The file {path} does not exist. Mend the path, or put the file there.")


def members(archive: zipfile.ZipFile) -> list[str]:
    return [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]


def read_bytes(path: Path) -> tuple[bytes, str]:
    """The unpacked content, and the suffix that says its format."""
    on_disk = file_on_disk(path)
    content, name = on_disk.read_bytes(), Path(on_disk.name)
    wanted = path.relative_to(on_disk).as_posix() if path != on_disk else None
    try:
        while name.suffix.lower() == ".zip":
            archive = zipfile.ZipFile(io.BytesIO(content))
            inside = members(archive)
            member = wanted or (inside[0] if len(inside) == 1 else None)
            if member is None or member not in inside:
                raise FoldstackError(f"{on_disk} holds {listing(inside)}. Name one, as in {on_disk.name}/train.csv.")
            content, name, wanted = archive.read(member), Path(member), None
        if name.suffix.lower() == ".gz":
            content, name = gzip.decompress(content), Path(name.stem)
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise FoldstackError(f"{path} cannot be unpacked ({error}). Download it again.") from None
    return content, name.suffix.lower()


def sidecar_of(file: Path) -> Path:
    """Where `fold export` notes the folds behind a file."""
    return file.with_name(f"{file.name}.folds.json")


def stored_path(root: Path, path: Path) -> str:
    """Relative inside the competition's folder, so that the folder can move; absolute elsewhere."""
    for candidate in (path.absolute(), path.resolve()):
        if candidate.is_relative_to(root) and ".." not in candidate.parts:
            return candidate.relative_to(root).as_posix()
    return str(path.resolve())
