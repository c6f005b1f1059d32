"""Imports point one way, as docs/architecture.md lays out."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_no_module_imports_from_a_layer_above_it():
    rows = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
    depth = {name: place for place, row in enumerate(rows) for name in re.findall(r"`(\w+)", row)}
    upward = []
    for path in (ROOT / "src/foldstack").rglob("[!_]*.py"):
        own = path.relative_to(ROOT / "src/foldstack").with_suffix("").parts[0]
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("foldstack"):
                other = [*node.module.split(".")[1:], node.names[0].name][0]
                upward += [(path.name, other)] if depth[other] < depth[own] else []
    assert upward == []
