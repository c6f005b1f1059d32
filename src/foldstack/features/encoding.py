"""Target encoding, nested: a training row is encoded from the other inner blocks, under the outer rule."""

from itertools import combinations
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from foldstack.arrays import Array
from foldstack.config import Names, OneOrMore
from foldstack.data.frames import Levels, with_columns
from foldstack.features.base import ColumnStep, Fitting, Labels, check_width
from foldstack.features.categories import Count, combined
from foldstack.features.columns import choose_columns

_FORWARD_BLOCKS = 12
_SCREENING_ROWS = 40_000
_PAIRED_COLUMNS = 14


class Nesting:
    """The inner blocks and weights of a training fold, shared by all its columns."""

    def __init__(self, labels: Labels, blocks: int, smoothing: float) -> None:
        self.forward, self.smoothing = labels.splitter.forward, smoothing
        self.count = max(blocks, _FORWARD_BLOCKS) if self.forward else blocks
        self.block = labels.splitter.blocks(self.count)
        self.weight = None if labels.weight is None else labels.weight / labels.weight.mean()

    def means(self, codes: Array, size: int, targets: list[Array]) -> list[tuple[Array, Array]]:
        """For each target: each training row's encoding, and each level's encoding for new rows."""
        cells = self.block * size
        cells += codes

        def totals(values: Array | None) -> tuple[Array, Array]:
            sums = np.bincount(cells, values, minlength=size * self.count).reshape(self.count, size)
            whole = sums.sum(axis=0)
            return (np.cumsum(sums, axis=0) if self.forward else whole) - sums, whole

        other_counts, counts = totals(self.weight)
        results = []
        for target in targets:
            other_sums, sums = totals(target if self.weight is None else target * self.weight)
            # One prior for all blocks: a prior of its own would tell the model which block, and so which labels, a row
            # has.
            prior = self.smoothing * sums.sum() / counts.sum()
            nested = ((other_sums + prior) / (other_counts + self.smoothing)).astype(np.float32)
            results.append(
                (nested.ravel().take(cells), ((sums + prior) / (counts + self.smoothing)).astype(np.float32))
            )
        return results

    def statistic(self, codes: Array, size: int, target: Array, stat: str) -> tuple[Array, Array]:
        """The same for any other statistic, unweighted and unsmoothed; missing for a level that was not seen."""

        def table(rows: Array | slice) -> Array:
            return np.asarray(
                pd.Series(target[rows]).groupby(codes[rows]).agg(stat).reindex(range(size)), dtype=np.float32
            )

        nested = np.empty(len(codes), dtype=np.float32)
        for block in range(self.count):
            own = self.block == block
            nested[own] = table(self.block < block if self.forward else ~own)[codes[own]]
        return nested, table(slice(None))


class TargetEncode(ColumnStep):
    needs_labels = True

    stats: Annotated[list[Literal["mean", "median", "std", "min", "max"]], OneOrMore] = ["mean"]
    smoothing: float = Field(10, gt=0)
    blocks: int = Field(5, ge=2, le=100)
    count: bool = False
    drop: bool | Names = False

    def fit_transform(self, frame: pd.DataFrame, fitting: Fitting) -> pd.DataFrame:
        labels = fitting.labels
        assert labels is not None
        nesting = Nesting(labels, self.blocks, self.smoothing)
        targets = [np.ascontiguousarray(target) for target in labels.outputs.T]
        check_width(len(self.choose(frame, fitting)) * len(targets) * len(self.stats), "target_encode")

        made, self.state["tables"] = {}, {}
        for name in self.chosen:
            levels, codes = Levels.fit(frame[name])
            tables = {}
            for stat in self.stats:
                if stat == "mean":
                    results = nesting.means(codes, levels.size, targets)
                else:
                    results = [nesting.statistic(codes, levels.size, target, stat) for target in targets]
                for suffix, (nested, table) in zip(labels.suffixes, results):
                    column = f"target_{stat}({name}{suffix})"
                    made[column], tables[column] = nested, table
            self.state["tables"][name] = levels, tables

        dropped = self.chosen if self.drop is True else choose_columns(frame, self.drop or [], fitting.hidden)
        self.state["dropped"], self.state["counter"] = dropped, Count(columns=self.chosen if self.count else [])
        return with_columns(self.state["counter"].fit_transform(frame, fitting), made).drop(columns=dropped)

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        made: dict[str, Array] = {}
        for name, (levels, tables) in self.state["tables"].items():
            codes = levels.codes(frame[name])
            made |= {column: table.take(codes) for column, table in tables.items()}
        return with_columns(self.state["counter"].transform(frame), made).drop(columns=self.state["dropped"])


class BestPairs(ColumnStep):
    """Adds the pairs of columns that best explain what the single columns leave unexplained, in this fold."""

    needs_labels = True

    columns: Names = [":repeating"]
    count: int = Field(10, ge=1)

    def fit(self, frame: pd.DataFrame, fitting: Fitting) -> None:
        labels = fitting.labels
        assert labels is not None
        rows = np.arange(0, len(frame), 1 + len(frame) // _SCREENING_ROWS)
        outputs = labels.outputs[rows][:, np.argsort(-labels.outputs.var(axis=0), kind="stable")[:3]]
        outputs = outputs - outputs.mean(axis=0)
        nesting = Nesting(Labels(outputs, outputs, [], None, labels.splitter.take(rows), False), 5, 10)

        def encoded(codes: Array, targets: Array) -> Array:
            codes, known = pd.factorize(codes)
            return np.column_stack([nested for nested, _ in nesting.means(codes, len(known), list(targets.T))])

        def gain(encoding: Array, targets: Array) -> float:
            return float((encoding * targets).sum() / (np.linalg.norm(encoding) + 1e-12))

        codes = {name: Levels.fit(frame[name])[1][rows] for name in self.choose(frame, fitting)}
        singles = {name: encoded(values, outputs) for name, values in codes.items()}
        strongest = sorted(singles, key=lambda name: -gain(singles[name], outputs))[:_PAIRED_COLUMNS]
        design = np.hstack([np.ones((len(rows), 1)), *(singles[name] for name in strongest)])
        residuals = outputs - design @ np.linalg.lstsq(design, outputs, rcond=None)[0]
        gains = {
            (left, right): gain(encoded(codes[left] * (codes[right].max() + 1) + codes[right], residuals), residuals)
            for left, right in combinations([name for name in codes if name in strongest], 2)
        }
        noise = 2 * residuals.std()
        self.state["pairs"] = [pair for pair in sorted(gains, key=lambda pair: -gains[pair]) if gains[pair] > noise][
            : self.count
        ]

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        return with_columns(frame, combined(frame, self.state["pairs"]))
