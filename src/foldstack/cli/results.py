"""Commands that read what has been trained."""

from pathlib import Path

import click

from foldstack.cli import common
from foldstack.cli.common import FILE, Command, competition, folder, json_option, run_argument


@click.command(cls=Command)
@json_option
def board(as_json: bool) -> None:
    """List the runs, the best first."""
    common.show(competition().board(), as_json, "There is no run yet. Start with `fold run lightgbm`.")


@click.command(cls=Command)
@run_argument()
@json_option
def show(name: str, as_json: bool) -> None:
    """Show a run's scores, settings, feature importance and versions."""
    common.show(vars(competition()[name].manifest) if as_json else competition().show(name), as_json)


@click.command(cls=Command)
@run_argument("first", metavar="A")
@run_argument("second", metavar="B")
@json_option
def compare(first: str, second: str, as_json: bool) -> None:
    """Give two runs' paired difference, and what differs in their settings."""
    comparison = competition().compare(first, second)
    common.show(vars(comparison) if as_json else comparison, as_json)


@click.command(cls=Command)
@run_argument()
@click.option("--out", type=FILE, help="By default submission.csv in the competition's folder.")
def submission(name: str, out: Path | None) -> None:
    """Write a run's submission file."""
    competition().fresh(name).write_submission(out or folder() / "submission.csv")


@click.command(cls=Command)
@run_argument()
@click.argument("table", type=click.Path(path_type=Path))
@click.option("--out", type=FILE, required=True)
def predict(name: str, table: Path, out: Path) -> None:
    """Predict new rows with a run's saved models. This unpickles them."""
    competition().predict(name, table, out)


@click.command(cls=Command)
@run_argument(required=False)
@click.option("--out", type=FILE, help="By default report.html in the competition's folder.")
def report(name: str | None, out: Path | None) -> None:
    """Write one HTML page on the competition, with a close look at NAME or the best stack."""
    common.show(competition().report(out or folder() / "report.html", name))


@click.command(cls=Command)
@run_argument("names", nargs=-1)
@click.option("--yes", "-y", is_flag=True, help="Remove what is listed.")
def clean(names: tuple[str, ...], yes: bool) -> None:
    """List earlier versions, unused fits and the cache, or the named runs, for removal."""
    common.show(removals := competition().clean(*names, yes=yes), if_empty="There is nothing to remove.")
    if removals and not yes:
        click.echo("Nothing was removed. Add --yes to remove these.", err=True)
