"""A frozen split, and the inner splits that follow its rule."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from foldstack.arrays import Array, take

TRAIN_ONLY = -1
HOLDOUT = -2


@dataclass(frozen=True)
class Splitter:
    """Splits rows without a look at their labels. Groups stay together, and time runs forward."""

    rows: int
    groups: Array | None = None
    times: Array | None = None

    @property
    def forward(self) -> bool:
        return self.times is not None

    @property
    def units(self) -> int:
        return self.rows if self.groups is None else len(np.unique(self.groups))

    def take(self, rows: Array) -> "Splitter":
        return Splitter(len(rows), take(self.groups, rows), take(self.times, rows))

    def blocks(self, count: int, seed: int = 0) -> Array:
        """A block number for each row; in time order where there is one. Few groups or times leave blocks empty."""
        random = np.random.default_rng(seed)
        units = self.times if self.times is not None else self.groups
        if units is None:
            return random.permutation(self.rows) % count
        _, unit, sizes = np.unique(units, return_inverse=True, return_counts=True)
        order = np.arange(len(sizes)) if self.forward else random.permutation(len(sizes))
        block = np.empty(len(sizes), dtype=np.int64)
        block[order] = (np.cumsum(sizes[order]) - sizes[order] / 2) * count // self.rows
        return block[unit]

    def splits(self, count: int, seed: int = 0) -> Iterator[tuple[Array, Array]]:
        blocks = self.blocks(count, seed)
        for block in range(count):
            train, valid = blocks < block if self.forward else blocks != block, blocks == block
            if train.any() and valid.any():
                yield np.flatnonzero(train), np.flatnonzero(valid)

    def last_split(self, count: int) -> tuple[Array, Array] | None:
        """About one row in `count` set aside: the latest ones where time applies."""
        splits = list(self.splits(count))
        return splits[-1] if splits else None


@dataclass(frozen=True)
class Folds:
    assignment: Array  # each row's validation fold, or TRAIN_ONLY or HOLDOUT
    splitter: Splitter
    cutoffs: Array | None = None  # forward folds train on the times below these

    @property
    def count(self) -> int:
        return int(self.assignment.max()) + 1

    @property
    def forward(self) -> bool:
        return self.cutoffs is not None

    @property
    def holdout(self) -> Array:
        return np.asarray(self.assignment == HOLDOUT)

    def trains(self, fold: int | None) -> Array:
        """A mask of the rows that a fold's model may learn from; with None, the final model."""
        if fold is None:
            return ~self.holdout
        if self.cutoffs is not None:
            return np.asarray((self.splitter.times < self.cutoffs[fold]) & ~self.holdout)
        return np.asarray((self.assignment != fold) & ~self.holdout)
