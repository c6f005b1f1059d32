"""The three console scripts. `fold` steps aside for the system's text tool of the same name."""

import os
import re
import stat
import sys
from pathlib import Path

from foldstack.cli.main import cli

_SYSTEM_OPTION = re.compile(r"-[bsc]*(w\d*|\d+)?|--(width(=.*)?|bytes|spaces|characters)?")


def _is_meant_for_the_system(arguments: list[str]) -> bool:
    if not arguments:
        try:
            mode = os.fstat(0).st_mode
        except OSError:
            return False
        return (stat.S_ISFIFO(mode) or stat.S_ISREG(mode)) and "_FOLD_COMPLETE" not in os.environ
    first = Path(arguments[0])
    return arguments[0] not in cli.commands and bool(
        _SYSTEM_OPTION.fullmatch(arguments[0]) or (first.exists() and not first.is_dir())
    )


def _system_fold() -> Path | None:
    """The first `fold` on the PATH that is not a copy of this script."""
    for folder in [*os.get_exec_path(), "/usr/bin", "/bin"]:
        if (path := Path(folder) / "fold").is_file() and os.access(path, os.X_OK):
            with path.open("rb") as file:
                if b"foldstack" not in file.read(4096):
                    return path
    return None


def fold() -> None:
    if _is_meant_for_the_system(sys.argv[1:]) and (program := _system_fold()):
        os.execv(program, ["fold", *sys.argv[1:]])
    cli()


def foldstack() -> None:
    cli()


def stack() -> None:
    cli.commands["stack"]()
