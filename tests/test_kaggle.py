"""The ledger and the Kaggle adapter. The client is a fake; the real one is read as source and never imported,
because importing it tries to sign in."""

import ast
import zipfile
from importlib.metadata import distribution
from pathlib import Path
from types import SimpleNamespace

import pytest
from conftest import fold, replace_in, table

from foldstack import Competition, FoldstackError


def real_class(package, file, name):
    tree = ast.parse(Path(distribution(package).locate_file(file)).read_text(encoding="utf-8"))
    found = next(node for node in tree.body if isinstance(node, ast.ClassDef) and node.name == name)
    return {node.name: node.args for node in found.body if isinstance(node, ast.FunctionDef)}


class FakeClient:
    def __init__(self):
        self.calls, self.listed, self.uploads, self.fails, self.pending_polls = [], [], [], False, 0

    def competition_download_files(self, **arguments):
        self.calls.append(("competition_download_files", arguments))
        Path(arguments["path"]).mkdir(parents=True)
        with zipfile.ZipFile(Path(arguments["path"]) / f"{arguments['competition']}.zip", "w") as archive:
            archive.writestr("train.csv", table()[:300].to_csv(index=False))
            archive.writestr("test.csv", table()[300:].drop(columns="y").to_csv(index=False))

    def competition_submit(self, **arguments):
        self.calls.append(("competition_submit", arguments))
        if self.fails:
            return SimpleNamespace(ref=0, message="Could not submit to competition")
        self.uploads.append(Path(arguments["file_name"]).read_bytes())
        return self.add()

    def add(self):
        status = SimpleNamespace(name="COMPLETE")
        self.listed.insert(
            0,
            SimpleNamespace(
                ref=len(self.listed) + 100, status=status, public_score="0.5", private_score="", error_description=""
            ),
        )
        return self.listed[0]

    def competition_submissions(self, **arguments):
        self.calls.append(("competition_submissions", arguments))
        self.pending_polls -= 1
        self.listed[0].status.name = (
            "PENDING" if self.pending_polls >= 0 else "ERROR" if self.listed[0].error_description else "COMPLETE"
        )
        return self.listed[(arguments["page_number"] - 1) * 20 :][:20]


@pytest.fixture
def client():
    return FakeClient()


@pytest.fixture
def downloaded(tmp_path, client):
    Competition(tmp_path).download("some-contest", client)
    competition = Competition.init(tmp_path, quiet=True)
    competition.run("ridge")
    return competition


def test_download_submit_wait_and_fetch_with_the_real_signatures(downloaded, client):
    client.pending_polls = 1
    entry = downloaded.submit("ridge", "a; $(message)", confirm=True, client=client)
    assert (entry["public"], entry["private"], entry["run"]) == (0.5, None, downloaded["ridge"].version.reference)
    assert client.uploads[0].decode() == downloaded.submission("ridge").to_csv(index=False, lineterminator="\n")
    with pytest.raises(FoldstackError, match="same file was sent as submission 1"):
        downloaded.submit("ridge", "again", confirm=True, client=client)
    client.listed[0].private_score = "0.75"
    for _ in range(45):
        client.add()
    assert downloaded.submissions(fetch=True, client=client)[0]["private"] == 0.75

    methods = real_class("kaggle", "kaggle/api/kaggle_api_extended.py", "KaggleApi")
    assert len({name for name, _ in client.calls}) == 3
    for name, arguments in client.calls:
        names = [argument.arg for argument in methods[name].args[1:]]
        assert set(names[: len(names) - len(methods[name].defaults)]) <= set(arguments) <= set(names)
        assert arguments["competition"] == "some-contest"
    replies = "kagglesdk", "kagglesdk/competitions/types/competition_api_service.py"
    assert set(vars(client.listed[0])) <= set(real_class(*replies, "ApiSubmission"))
    assert "ref" in real_class(*replies, "ApiCreateSubmissionResponse")


def test_nothing_is_spent_without_consent_and_failures_are_noticed(downloaded, client):
    with pytest.raises(FoldstackError, match="Nothing was submitted"):
        downloaded.submit("ridge", "m", client=client)
    client.fails = True
    with pytest.raises(FoldstackError, match="upload to Kaggle failed"):
        downloaded.submit("ridge", "m", confirm=True, client=client)
    assert client.uploads == []
    client.fails, client.pending_polls = False, 99
    assert downloaded.submit("ridge", "m", confirm=True, wait=0, client=client)["public"] is None


def test_the_clients_error_text_is_not_repeated(downloaded, client):
    def refuse(**arguments):
        error = OSError("401 for a request with the token SECRET")
        error.response = SimpleNamespace(status_code=401)
        raise error

    client.competition_submit = refuse
    with pytest.raises(FoldstackError, match="credentials") as raised:
        downloaded.submit("ridge", "m", confirm=True, client=client)
    assert "SECRET" not in str(raised.value)


def test_the_ledger_keeps_scores_and_writes_a_file_again(regression):
    regression.run("ridge")
    assert fold(regression.root, "submission", "ridge").exit_code == 0
    first = (regression.root / "submission.csv").read_bytes()
    replace_in(regression.root / "data/train.csv", "red", "blue")
    assert "is stale" in fold(regression.root, "submission", "ridge").output
    regression.run("ridge")
    fold(regression.root, "submission", "ridge")
    regression.clean(yes=True)
    fold(regression.root, "submissions", 1, "--public", 0.61, "--out", regression.root / "again.csv")
    assert (regression.root / "again.csv").read_bytes() == first != (regression.root / "submission.csv").read_bytes()
    assert [entry["public"] for entry in regression.submissions()] == [0.61, None]
