"""Commands that set a competition up and train on it."""

import time
from pathlib import Path
from typing import Any

import click

from foldstack.cli.common import (
    FILE,
    Command,
    cluster_option,
    competition,
    folder,
    jobs_option,
    json_option,
    run_argument,
    set_option,
    show,
)
from foldstack.cli.stacking import check_out, show_stack


@click.command(cls=Command)
@click.argument("directory", metavar="[DIR]", required=False, type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--data",
    type=click.Path(exists=True, path_type=Path),
    help="The folder or zip with the files; by default DIR/data, then DIR.",
)
@click.option("--target", multiple=True, metavar="COL", help="Repeat it for several targets.")
@click.option("--id", multiple=True, metavar="COL", help="Repeat it for a key of several columns.")
@click.option("--metric", metavar="NAME", help="Such as auc, logloss, accuracy, qwk, rmse, rmsle or mae.")
@click.option("--group", metavar="COL", help="Keep each group's rows in one fold.")
@click.option("--time", metavar="COL", help="Run the folds forward in this column.")
@click.option("--folds", type=int, help="How many; by default 5.")
@click.option("--seed", type=int, help="Of the split; by default 42.")
@click.option("--refold", is_flag=True, help="Make the folds again. Runs on the old ones become stale.")
@set_option("Any other setting of [data] or [folds].")
def init(directory: Path | None, data: Path | None, refold: bool, settings: dict[str, Any], **options: Any) -> None:
    """Find the files, write competition.toml, and freeze the folds."""
    from foldstack.competition import Competition

    given = {
        key: list(value) if isinstance(value, tuple) else value
        for key, value in options.items()
        if value not in (None, ())
    }
    made = Competition.init(folder() / (directory or ""), data=data, refold=refold, quiet=True, **settings | given)
    show("\n".join(made.description))


@click.command(cls=Command)
@run_argument("names", nargs=-1)
@set_option("Change an option or a parameter, as a new run.")
@click.option("--as", "as_", metavar="NAME", help="The new run's name.")
@click.option(
    "--folds", type=click.IntRange(1), metavar="N", help="Try only the first N folds; a full run goes on from them."
)
@click.option("--force", is_flag=True, help="Train again even if nothing has changed.")
@jobs_option
@cluster_option
@json_option
def run(names: tuple[str, ...], settings: dict[str, Any], as_json: bool, **options: Any) -> None:
    """Train the named runs, models or globs; by default every run that is new or stale."""
    show(competition().run(*names, set=settings, **options), as_json)


@click.command(cls=Command)
@run_argument()
@click.option("--trials", type=click.IntRange(1), help="Stop when the study holds this many; by default 50.")
@click.option("--time", type=click.FloatRange(0, min_open=True), metavar="SECONDS", help="Stop after this long.")
@click.option(
    "--keep", type=click.IntRange(1), default=3, show_default=True, help="How many of the best trials become runs."
)
@jobs_option
@cluster_option
def tune(name: str, **options: Any) -> None:
    """Search a run's parameters with Optuna, and declare the best as NAME_tuned."""
    best = competition().tune(name, **options)
    show(f"{best}\n\nparams {best.manifest.recipe.get('params', {})}")


@click.command(cls=Command)
@click.option(
    "--time",
    "seconds",
    type=click.FloatRange(0, min_open=True),
    required=True,
    metavar="SECONDS",
    help="For the whole command.",
)
@click.option("--out", type=FILE, help="Write the submission here; by default submission.csv.")
@jobs_option
@cluster_option
def auto(seconds: float, out: Path | None, **options: Any) -> None:
    """Train a portfolio of runs within a time budget, and stack them."""
    started = time.monotonic() - time.process_time()  # start-up counts too
    check_out(out)
    result = competition().auto(seconds, started=started, **options)
    if out or len(result.test):
        result.write_submission(out or folder() / "submission.csv")
    show_stack(result)


@click.command(cls=Command)
@json_option
def models(as_json: bool) -> None:
    """List the models; --json adds their defaults."""
    show(competition().models(), as_json)


@click.command(cls=Command)
@json_option
def check(as_json: bool) -> None:
    """Look for drift, leaks, duplicates, unseen categories and rare classes."""
    show(competition().check(), as_json)
