"""What the commands share: the error boundary, common options, and printing."""

from __future__ import annotations

import errno
import json
import math
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from foldstack.errors import FoldstackError
from foldstack.progress import printable

if TYPE_CHECKING:
    from foldstack.competition import Competition

Function = TypeVar("Function", bound=Callable[..., Any])

_FOLDER = "foldstack.folder"
_FIXES = {
    **dict.fromkeys(
        [errno.ENOSPC, errno.EDQUOT, errno.EFBIG],
        "Free some space (`fold clean` helps) and run the command again; finished folds are kept.",
    ),
    errno.EACCES: "Check the permissions; if the folder is read-only, work on a copy.",
    errno.EROFS: "The folder is read-only: work on a copy.",
}


def _set_folder(context: click.Context, _: click.Parameter, value: Path | None) -> None:
    if value is not None:
        context.meta[_FOLDER] = value


folder_option = click.Option(
    ["-C"],
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    expose_value=False,
    is_eager=True,
    callback=_set_folder,
    help="The competition's folder; by default the current one.",
)


class Command(click.Command):
    """The one error boundary: a user's mistake is a message and an exit status, never a traceback."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.params.append(folder_option)

    def invoke(self, context: click.Context) -> Any:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            return super().invoke(context)
        except FoldstackError as error:
            raise click.ClickException(printable(error)) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(
                printable(f"{place}{error.strerror or error}. {_FIXES.get(error.errno or 0, '')}")
            ) from None
        except MemoryError:
            raise click.ClickException("Memory ran out. Use fewer runs or columns, or a larger machine.") from None
        except KeyboardInterrupt:
            click.echo("Interrupted. Finished folds are kept; the same command goes on from them.", err=True)
            sys.exit(130)


def folder() -> Path:
    return Path(click.get_current_context().meta.get(_FOLDER, "."))


def competition() -> Competition:
    from foldstack.competition import Competition

    return Competition(folder())


def _value(text: str) -> Any:
    import tomllib

    try:
        return tomllib.loads(f"value = { {'True': 'true', 'False': 'false'}.get(text, text) }")["value"]
    except tomllib.TOMLDecodeError:
        if "," in text.strip(",") and " " not in text:
            return [_value(item) for item in text.split(",")]
        return None if text == "None" else text.replace("\\t", "\t")


def _settings(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    if wrong := [pair for pair in pairs if "=" not in pair]:
        raise click.BadParameter(f"{wrong[0]!r} is not KEY=VALUE.")
    return {key.strip(): _value(value) for key, _equals, value in (pair.partition("=") for pair in pairs)}


def set_option(about: str) -> Callable[[Function], Function]:
    return click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", callback=_settings, help=about)


def complete_runs(context: click.Context, _: click.Parameter, start: str) -> list[str]:
    from foldstack.ensemble.graph import Graph
    from foldstack.models.registry import BUILT_IN
    from foldstack.project import Project

    try:
        names = Graph(Project(Path(context.meta.get(_FOLDER, ".")))).names
    except (FoldstackError, OSError):
        return []
    models = BUILT_IN if context.command.name in ("run", "tune") else ()
    return [name for name in dict.fromkeys([*names, *models]) if name.startswith(start)]


def run_argument(name: str = "name", **settings: Any) -> Callable[[Function], Function]:
    return click.argument(name, shell_complete=complete_runs, **settings)


FILE = click.Path(dir_okay=False, path_type=Path)
jobs_option = click.option("--jobs", "-j", type=click.IntRange(1), help="Cores to use; by default all.")
cluster_option = click.option("--cluster", metavar="ADDRESS", help="Train on this Dask scheduler's workers.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def show(result: Any, as_json: bool = False, if_empty: str = "") -> None:
    if as_json:
        click.echo(json.dumps(_finite(result)))
    elif result:
        click.echo(printable(result))
    elif if_empty:
        click.echo(if_empty, err=True)
