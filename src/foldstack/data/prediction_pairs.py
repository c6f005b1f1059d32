"""Pairs of OOF and test files in a folder, in their usual spellings."""

import re
from collections.abc import Callable
from pathlib import Path

from foldstack.data.tables import SUFFIXES
from foldstack.errors import FoldstackError, listing

_ROLE = re.compile(
    r"(?<![a-z0-9])(oofs?|val(id)?|train|test|sub(mission)?|pred(s|ictions?)?|probas?)(?![a-z0-9])", re.IGNORECASE
)


def run_name(text: str) -> str:
    """A file's or a column's name without words such as "oof" and "test"."""
    return re.sub(r"[\W_]*[^\w.+=-][\W_]*|_{2,}", "_", _ROLE.sub(" ", text)).strip("_.+=-")


def find_pairs(folder: Path, note: Callable[[str], None]) -> dict[str, tuple[Path, Path]]:
    """Each run's OOF file and test file."""
    if not folder.is_dir():
        raise FoldstackError(f"The folder {folder} does not exist. Mend the path.")
    found: dict[str, tuple[list[Path], list[Path]]] = {}
    for path in sorted(folder.rglob("*")):
        name = re.sub(r"\.(gz|zip)$", "", path.relative_to(folder).as_posix())
        stem, dot, suffix = name.rpartition(".")
        roles = [match[0].lower() for match in _ROLE.finditer(stem)]
        if (
            path.is_file()
            and f"{dot}{suffix.lower()}" in (*SUFFIXES, ".npy")
            and roles
            and "sample" not in stem.lower()
        ):
            is_oof = any(role.startswith(("oof", "val", "train")) for role in roles) and "test" not in roles
            found.setdefault(run_name(stem), ([], []))[0 if is_oof else 1].append(path)
    pairs = {}
    for name, (oofs, tests) in found.items():
        # train.csv beside test.csv is data. Of several partners, predictions are likelier than a submission's labels.
        oofs = [
            path for path in oofs if "oof" in path.name.lower() or "val" in path.name.lower() or path.suffix == ".npy"
        ]
        if name and oofs and tests:
            pairs[name] = (
                oofs[0],
                min(tests, key=lambda path: ("sub" in path.name.lower(), path.suffix != oofs[0].suffix)),
            )
    paired = {path for pair in pairs.values() for path in pair}
    if not pairs:
        raise FoldstackError(f"{folder} holds no pair of files such as lgbm_oof.csv and lgbm_test.csv. Rename them so.")
    if single := [path.name for sides in found.values() for side in sides for path in side if path not in paired]:
        note(f"Skipped, for lack of a partner: {listing(single)}.")
    return pairs
