"""The traits of a table, by which the portfolio's entries are chosen and their costs foreseen."""

from dataclasses import asdict, dataclass
from typing import TypeAlias

import pandas as pd

from foldstack.arrays import skew
from foldstack.data.frames import for_models, is_category
from foldstack.features.columns import choose_columns
from foldstack.project import Project

Ranges: TypeAlias = dict[str, tuple[float, float]]
_SAMPLE_ROWS = 50_000


@dataclass(frozen=True)
class Traits:
    rows: int
    columns: int
    continuous: int  # numbers with many values
    repeating: int  # columns whose values recur, be they numbers or text
    categories: int
    levels: int  # of the largest category
    compound: int
    letters: int  # in all the distinct values that are prose
    outputs: int
    amounts: int  # 1 if the labels are numbers, 0 if they are classes
    medians: int  # 1 if the metric asks for the labels' median
    skew: float  # of amounts that are never negative and are scored as they are; else 0

    @classmethod
    def of(cls, project: Project, table: pd.DataFrame) -> "Traits":
        summary = project.summary
        frame = for_models(table.iloc[: summary.train_rows : 1 + summary.train_rows // _SAMPLE_ROWS], summary.hidden)
        levels = [column.nunique() for _, column in frame.items() if is_category(column)]
        continuous, repeating, compound, prose = (
            choose_columns(frame, [kind], []) for kind in (":continuous", ":repeating", ":compound", ":prose")
        )
        return cls(
            rows=summary.train_rows,
            columns=frame.shape[1],
            continuous=len(continuous),
            repeating=len(repeating),
            categories=len(levels),
            levels=max(levels, default=0),
            compound=len(compound),
            letters=sum(len(text) for name in prose for text in table[name].cat.categories),
            outputs=len(project.target.outputs),
            amounts=int(project.target.kind == "regression"),
            medians=int(project.metric.objective == "absolute"),
            skew=_label_skew(project),
        )

    def within(self, ranges: Ranges) -> bool:
        return all(low <= getattr(self, trait) <= high for trait, (low, high) in ranges.items())

    def total(self, terms: dict[str, float]) -> float:
        """The sum of each factor times its trait, or times a product of traits such as "repeating*outputs"."""
        values, total = asdict(self) | {"1": 1}, 0.0
        for product, factor in terms.items():
            for trait in product.split("*"):
                factor *= values[trait]
            total += factor
        return total


def _label_skew(project: Project) -> float:
    y = project.scorer.y
    if project.target.kind != "regression" or project.metric.scale != "none" or y.min() < 0:
        return 0
    return min(map(skew, y[project.folds.assignment >= 0].T))
