"""Commands that take predictions in and send them out: teammates, the ledger, Kaggle."""

import sys
from pathlib import Path
from typing import Any

import click

from foldstack.cli.common import FILE, Command, competition, json_option, run_argument, show


@click.command("import", cls=Command)
@click.argument("name", required=False)
@click.option("--oof", type=FILE, help="npy, CSV or Parquet.")
@click.option("--test", type=FILE)
@click.option(
    "--dir",
    "directory",
    type=click.Path(path_type=Path),
    help="A folder of pairs such as NAME_oof.npy and NAME_test.npy.",
)
@click.option("--scale", type=click.Choice(["log1p", "log", "logit"]), help="The scale that the files are on.")
@click.option("--trust", is_flag=True, help="You vouch for the folds and the values: no flag, no doubt.")
@json_option
def import_(
    name: str | None, oof: Path | None, test: Path | None, directory: Path | None, as_json: bool, **options: Any
) -> None:
    """Add predictions that were made elsewhere."""
    if directory and not (name or oof or test):
        show(competition().import_folder(directory, **options), as_json)
    elif name and oof and not directory:
        show(competition().import_run(name, oof, test, **options), as_json)
    else:
        raise click.UsageError("Give either NAME --oof FILE --test FILE, or --dir FOLDER.")


@click.command(cls=Command)
@run_argument(required=False)
@click.option("--oof", type=FILE)
@click.option("--test", type=FILE)
@click.option("--folds", type=FILE, help="Write each row's fold here.")
def export(name: str | None, oof: Path | None, test: Path | None, folds: Path | None) -> None:
    """Write a run's predictions, or the folds, as CSV."""
    if bool(name) != bool(oof or test) or not (name or folds):
        raise click.UsageError("Give NAME with --oof FILE or --test FILE, or give --folds FILE.")
    if name:
        competition().fresh(name).export(oof, test)
    if folds:
        competition().export_folds(folds)


@click.command(cls=Command)
@click.argument("number", type=int, required=False)
@click.option("--public", type=float, help="Enter NUMBER's public score.")
@click.option("--private", type=float, help="Enter NUMBER's private score.")
@click.option("--out", type=FILE, help="Write NUMBER's file again.")
@click.option("--fetch", is_flag=True, help="Get the scores from Kaggle.")
@json_option
def submissions(
    number: int | None, public: float | None, private: float | None, out: Path | None, fetch: bool, as_json: bool
) -> None:
    """List the ledger of submissions, enter their scores, or write one again."""
    scored = public is not None or private is not None
    if number is None and (scored or out):
        raise click.UsageError("Give the submission's NUMBER, which `fold submissions` lists.")
    if number is not None and scored:
        competition().record_score(number, public, private)
    if number is not None and out:
        competition().write_again(number, out)
    show(competition().submissions(fetch), as_json, "No submission has been written yet.")


@click.command(cls=Command)
@click.argument("slug")
def download(slug: str) -> None:
    """Download a Kaggle competition's files into data/."""
    show(f"Downloaded into {competition().download(slug)}. Next: `fold init`.")


@click.command(cls=Command)
@run_argument()
@click.option("--message", "-m", required=True)
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@click.option(
    "--wait",
    type=click.FloatRange(0),
    default=300,
    show_default=True,
    metavar="SECONDS",
    help="How long to wait for the score.",
)
def submit(name: str, message: str, yes: bool, wait: float) -> None:
    """Send a run's submission to Kaggle, and wait for its score."""
    entry = competition().submit(
        name, message, lambda question: yes or (sys.stdin.isatty() and click.confirm(question, err=True)), wait
    )
    score = entry["public"] if entry["public"] is not None else "not known yet; `fold submissions --fetch` gets it"
    show(f"Submission {entry['number']}: CV {entry['cv']:.5f}, public score {score}")
