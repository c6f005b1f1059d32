from foldstack.cli.entry import foldstack

foldstack()
