"""The command `stack`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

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

if TYPE_CHECKING:
    from foldstack.run import Run


def _weights(_: click.Context, __: click.Parameter, text: str | None) -> list[float]:
    try:
        return [float(weight) for weight in text.split(",")] if text else []
    except ValueError:
        raise click.BadParameter("Write numbers with commas between them, such as 3,2,1.") from None


def check_out(out: Path | None) -> None:
    from foldstack.output import check_output
    from foldstack.project import Project

    if out:
        check_output(out, Project(folder().resolve()))


def show_stack(run: Run) -> None:
    from foldstack.report.details import stack_text

    show(stack_text(run.manifest))


@click.command(cls=Command, context_settings={"help_option_names": ["-h", "--help"]})
@run_argument("runs", nargs=-1, metavar="[RUN]...")
@click.option(
    "--method",
    help="auto (the default), vote, mean, median, geometric, rank, ranked_weights, greedy, linear, hedged or optuna.",
)
@click.option(
    "--meta",
    multiple=True,
    metavar="MODEL",
    help="Train a meta model instead. Several form one level, and are blended.",
)
@click.option("--weights", callback=_weights, metavar="3,2,1", help="Fixed weights; alone, they mean --method mean.")
@click.option("--trials", type=click.IntRange(0), help="Optuna's trials, for the weights or for the meta model.")
@click.option("--levels", type=click.IntRange(1), default=1, help="Repeat the meta level, each on the one before.")
@click.option("--passthrough", is_flag=True, help="Give the meta model the original features too.")
@set_option("A setting of the method, or a parameter of the meta model.")
@click.option("--explain", is_flag=True, help="Show what each run contributes, and how alike the errors are.")
@click.option("--name", default="stack", show_default=True, help="The stack is saved as a run of this name.")
@click.option("--out", type=FILE, help="Write the submission here.")
@click.option("--files", is_flag=True, help="The arguments are submission files; needs no competition.")
@jobs_option
@cluster_option
@json_option
def stack(
    runs: tuple[str, ...],
    settings: dict[str, Any],
    explain: bool,
    out: Path | None,
    files: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Combine saved runs; by default every fresh level-1 run."""
    if files:
        if options["meta"] or explain:
            raise click.UsageError("Files alone have no OOF values, so they take neither --meta nor --explain.")
        return _blend_files([Path(run) for run in runs], options["method"] or "mean", options["weights"], settings, out)
    check_out(out)
    result = competition().stack(*runs, params=settings, **options)
    if out:
        result.write_submission(out)
    if as_json:
        return show(result.summary() | ({"explain": result.explain()} if explain else {}), as_json)
    show_stack(result)
    if explain:
        show(f"\nWhat the stack loses without each run, and the run whose errors are closest:\n{result.explain()}")


def _blend_files(
    files: list[Path], method: str, weights: list[float], settings: dict[str, Any], out: Path | None
) -> None:
    from foldstack.ensemble.files import blend_files
    from foldstack.output import csv_bytes, write_output

    if out and out.resolve() in map(Path.resolve, files):
        raise click.UsageError(f"{out} is one of the files to blend, and is not overwritten. Choose another name.")
    content = csv_bytes(blend_files(files, method, weights, **settings))
    if out:
        write_output(out, content, None)
    else:
        click.echo(content, nl=False)
