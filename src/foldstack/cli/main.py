"""The command group."""

import click

from foldstack.cli import exchange, results, stacking, training
from foldstack.cli.common import Command, folder_option


@click.group(params=[folder_option], context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="foldstack")
def cli() -> None:
    """Fixed folds, saved predictions, honest stacks.

    \b
    fold init
    fold run lightgbm catboost ridge
    stack --out submission.csv
    """


for module in (training, stacking, results, exchange):
    for command in vars(module).values():
        if isinstance(command, Command):
            cli.add_command(command)
