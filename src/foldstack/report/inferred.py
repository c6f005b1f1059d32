"""What `fold init` has worked out, in words."""

from foldstack.config import Config, FoldSpec, Task
from foldstack.data.dataset import Dataset
from foldstack.data.folds import Folds
from foldstack.errors import listing


def _rule(spec: FoldSpec, task: Task) -> str:
    if spec.time:
        return f"forward in {spec.time}"
    if spec.column or spec.file:
        return "your own"
    if spec.group:
        return f"grouped by {spec.group}"
    return "stratified" if spec.stratifies(task) else "plain"


def describe(config: Config, dataset: Dataset, folds: Folds) -> list[str]:
    data, spec, target, layout = config.data, config.folds, dataset.target, dataset.layout
    kinds = [kind for name, kind in dataset.schema.items() if name not in dataset.hidden]
    classes = f"; classes {listing(target.classes[0], 12)}" if target.classes and len(target.names) == 1 else ""
    positive = f"; positive {target.classes[0][1]}" if target.task == "binary" else ""
    cells = {
        "values": "values" if target.kind == "regression" else "probabilities",
        "classes": "a probability for each class",
    }
    return [
        f"train       {data.train} ({len(dataset.y):,} rows)",
        f"test        {data.test} ({len(dataset.test_ids):,} rows)" if data.test else "test        none",
        f"id          {listing(data.id) or 'none; rows are known by their number'}",
        f"target      {listing(target.names)} ({target.task}{classes}{positive})",
        f"metric      {data.metric}",
        (
            f"features    {len(kinds)} ({kinds.count('number')} numbers, {kinds.count('text')} text, "
            f"{kinds.count('date')} dates)"
        ),
        f"folds       {folds.count}, {_rule(spec, target.task)}"
        + (f"; {folds.holdout.sum():,} rows held out" if folds.holdout.any() else ""),
        f"submission  {listing(layout.header)} ({cells.get(layout.cells, layout.cells.replace('_', '-'))}"
        + (f", as in {data.sample_submission})" if data.sample_submission else ")"),
        *dataset.notes,
    ]
