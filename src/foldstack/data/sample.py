"""Reading a sample submission: which columns are ids, and what the others hold."""

import re
from collections.abc import Sequence
from typing import Literal

from foldstack.data.labels import spelling
from foldstack.data.layout import Layout
from foldstack.data.tables import Table
from foldstack.data.target import Target
from foldstack.errors import FoldstackError, listing
from foldstack.metrics.metric import Metric


def match_classes(columns: Sequence[str], classes: Sequence[str]) -> dict[str, int] | None:
    """Each column's class, where the columns are the class names with or without a shared prefix or suffix."""
    if len(columns) != len(classes):
        return None
    affixes = dict.fromkeys(
        (columns[0][: found.start()], columns[0][found.end() :])
        for label in classes
        for found in re.finditer(re.escape(spelling(label)), columns[0], re.IGNORECASE)
    )
    for fold_case in (str, str.casefold):
        index = {fold_case(spelling(label)): place for place, label in enumerate(classes)}
        for prefix, suffix in affixes:
            stems = [fold_case(spelling(column.removeprefix(prefix).removesuffix(suffix))) for column in columns]
            if len(index) == len(classes) and set(stems) == set(index):
                return {column: index[stem] for column, stem in zip(columns, stems)}
    return None


def match_targets(columns: Sequence[str], targets: Sequence[str]) -> dict[str, int] | None:
    return {columns[0]: 0} if len(columns) == len(targets) == 1 else match_classes(columns, targets)


def read_layout(sample: Table | None, ids: list[str], target: Target, metric: Metric) -> Layout:
    cells: Literal["values", "labels", "top_k"] = "values"
    if metric.top_k:
        cells = "top_k"
    elif metric.decides or target.task == "multiclass":
        cells = "labels"

    if sample is None:
        per_class = target.task == "multiclass" and not metric.decides
        names = target.outputs if per_class else target.names
        outputs = {name: index for index, name in enumerate(names)}
        return Layout([*ids, *names], {name: name for name in ids}, "classes" if per_class else cells, outputs)

    keys: dict[str, str | None] = {found: name for name in ids if (found := sample.find(name))}
    rest = [name for name in sample.names if name not in keys]
    first_number = int(sample.text(sample.names[0])[0].as_py() == "1")
    # A first column that the test file lacks numbers the rows, or is the id under another name.
    for columns, own_keys in ((rest, keys), (rest[1:], dict.fromkeys(rest[:1]) | keys)):
        if (
            len(target.classes) == 1
            and target.task != "ordinal"
            and (found_classes := match_classes(columns, target.classes[0]))
        ):
            return Layout(sample.names, own_keys, "classes", found_classes, first_number)
        if found_targets := match_targets(columns, target.names):
            return Layout(sample.names, own_keys, cells, found_targets, first_number)
    wanted = target.classes[0] if target.task == "multiclass" else target.names
    raise FoldstackError(
        f"The columns of {sample.name} ({listing(rest)}) do not match what is predicted ({listing(wanted)}). "
        "Check `id`, `target` and `task` under [data]."
    )
