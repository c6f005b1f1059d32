"""Spending a submission, and keeping the ledger's scores up to date."""

import re
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from foldstack.errors import FoldstackError
from foldstack.kaggle.client import Kaggle
from foldstack.project import Project
from foldstack.store.files import digest, write_text
from foldstack.store.ledger import Entry, Ledger
from foldstack.store.runs import Version

_LONGEST_PAUSE = 30
_SLUG_FILE = ".kaggle-competition"


def _slug(text: str) -> str:
    slug = text.rstrip("/").partition("/competitions/")[2].partition("/")[0] or text
    if not re.fullmatch(r"\w[\w-]*", slug):
        raise FoldstackError(f"{text!r} is no competition's name. Use the last part of its address, such as titanic.")
    return slug


def connect(project: Project, client: Any) -> Kaggle:
    """`fold download` leaves the competition's name beside the data, since there may be no competition.toml yet."""
    noted = project.root / "data" / _SLUG_FILE
    if not (slug := project.config.data.kaggle or (noted.read_text().strip() if noted.is_file() else None)):
        raise FoldstackError('Name the competition on Kaggle: `kaggle = "titanic"` under [data].')
    return Kaggle(_slug(slug), client)


def download(root: Path, slug: str, client: Any) -> Path:
    kaggle = Kaggle(_slug(slug), client)
    kaggle.download(root / "data")
    write_text(root / "data" / _SLUG_FILE, kaggle.slug)
    return root / "data"


def submit(
    project: Project,
    version: Version,
    content: bytes,
    message: str,
    confirm: Callable[[str], bool],
    wait: float,
    client: Any,
) -> Entry:
    ledger = project.store.ledger
    for entry in ledger.entries():
        if entry.kaggle_ref and entry.content == digest(content):
            raise FoldstackError(
                f"The same file was sent as submission {entry.number} ({entry.run}). "
                "`fold submissions --fetch` gets its score."
            )
    kaggle = connect(project, client)
    if not confirm(f"Spend a submission to {kaggle.slug} on {version.reference} (CV {version.manifest.score:.5f})?"):
        raise FoldstackError("Nothing was submitted. In a script, add --yes.")
    entry = ledger.record(version, content, "submission.csv")
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder) / "submission.csv").write_bytes(content)
        entry = ledger.update(entry, kaggle_ref=kaggle.upload(file, message), message=message)

    deadline, pause = time.monotonic() + wait, 1.0
    while True:
        remote = next((remote for remote in kaggle.submissions() if remote.ref == entry.kaggle_ref), None)
        if remote and remote.error:
            raise FoldstackError(f"Kaggle could not score submission {entry.number}: {remote.error}")
        if remote and not remote.pending:
            return ledger.update(entry, public=remote.public, private=remote.private)
        if time.monotonic() + pause > deadline:
            return entry
        time.sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE)


def fetch_scores(kaggle: Kaggle, ledger: Ledger) -> None:
    sent = {entry.kaggle_ref: entry for entry in ledger.entries()}
    for remote in kaggle.submissions():
        if entry := sent.get(remote.ref):
            ledger.update(entry, public=remote.public, private=remote.private)
