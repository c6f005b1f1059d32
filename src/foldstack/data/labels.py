"""Reading the target columns."""

import re

import numpy as np
import pyarrow.compute as pc

from foldstack.arrays import Array
from foldstack.config import DataSpec, Task
from foldstack.data import limits
from foldstack.data.numbers import MISSING_TEXT, numbers
from foldstack.data.tables import Table
from foldstack.data.target import Target, as_numbers
from foldstack.errors import FoldstackError, listing, unknown


def spelling(label: str) -> str:
    """One form for labels that a spreadsheet or a float column respells: 1 and 1.0, True and TRUE."""
    return label.lower() if label.lower() in ("true", "false") else re.sub(r"^(-?\d+)[.,]0+$", r"\1", label)


def find_classes(table: Table, name: str) -> list[str]:
    """The distinct labels: by value if they are numbers, else alphabetical."""
    distinct = pc.unique(table.text(name))
    fix = "If it is a quantity, choose a metric such as rmse."
    limits.check(len(distinct), limits.CLASSES, f"Classes of {name!r} in {table.name}", fix)
    by_spelling = {spelling(label): label for label in sorted(distinct.to_pylist(), key=len, reverse=True) if label}
    present = [label for label in by_spelling if label not in (*MISSING_TEXT, *table.dialect.missing)]
    if as_numbers(present) or set(present) == {"true", "false"}:  # among words, NA may be North America
        by_spelling = {label: by_spelling[label] for label in present}
    values = as_numbers(list(by_spelling))
    order = dict(zip(by_spelling.values(), values)) if values else {}
    return sorted(by_spelling.values(), key=lambda label: (order.get(label, 0), label.casefold(), label))


def read_target(table: Table, spec: DataSpec, task: Task) -> Target:
    if task == "regression":
        return Target(spec.target, task, [])
    if len(spec.target) > 1 and task not in ("multilabel", "ordinal"):
        raise FoldstackError(
            f"A {task} task has one target, not {len(spec.target)}. Set `task` to multilabel or regression."
        )
    classes = [list(spec.classes) or find_classes(table, name) for name in spec.target]
    for name, labels in zip(spec.target, classes):
        if len(labels) < 2:
            raise FoldstackError(
                f"The target {name!r} has a single value, so there is nothing to learn. Check `target`."
            )
        if task in ("binary", "multilabel") and len(labels) > 2:
            raise FoldstackError(
                f"The target {name!r} has {len(labels)} classes ({listing(labels)}), but a {task} task has two. "
                "Mend the stray labels, or change `task`."
            )
        if task == "ordinal" and not spec.classes and not as_numbers(labels):
            raise FoldstackError(
                f"The order of the classes {listing(labels)} is unknown. List them from low to high: "
                "`classes = [...]` under [data], or `fold init --set classes=low,middle,high`."
            )
        if spec.positive is not None and len(labels) == 2:
            if spelling(spec.positive) not in map(spelling, labels):
                raise unknown("positive class", spec.positive, labels)
            labels.sort(key=lambda label: spelling(label) == spelling(spec.positive or ""))
    return Target(spec.target, "binary" if task == "multiclass" and len(classes[0]) == 2 else task, classes)


def read_labels(table: Table, target: Target) -> Array:
    if target.task == "regression":
        return np.column_stack([numbers(table, name, "target") for name in target.names])
    return np.column_stack([_class_levels(table, target, column) for column in range(len(target.names))])


def _class_levels(table: Table, target: Target, column: int) -> Array:
    name, classes = target.names[column], target.classes[column]
    level_of = dict(zip(map(spelling, classes), target.levels(column)))
    coded = table.text(name).dictionary_encode()
    levels = np.array([level_of.get(spelling(label), np.nan) for label in coded.dictionary.to_pylist()])
    values: Array = levels[coded.indices.to_numpy()]
    if np.isnan(values).any():
        row = int(np.isnan(values).argmax())
        cell = coded[row].as_py()
        state = f"is {cell[:40]!r}, which is none of {listing(classes)}" if cell else "is missing"
        raise FoldstackError(f"{table.place(row)}: the target {name!r} {state}. Mend or delete that row.")
    return values
