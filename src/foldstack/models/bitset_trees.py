"""Predicting many rows with boosted trees, several times as fast as LightGBM does.

The library walks each row down each tree, and mispredicts a branch at most nodes. Here the rows that reach a node
are a bit set, so a split is one AND for 64 rows at a time, with no branch at all.
"""

from dataclasses import dataclass

import numpy as np

from foldstack.arrays import Array

_ROWS = 32_768
_LEAVES_A_BLOCK = 512  # with _ROWS, about what a core's cache holds
_MOST_MASKS = 40_000
_MOST_LEAVES = 1024


@dataclass(frozen=True)
class Trees:
    """All the leaves and all the splits, tree after tree. A tree's first split is its root."""

    outputs: int  # the trees take turns among them
    leaves: Array  # how many each tree has
    values: Array
    features: Array
    thresholds: Array  # float32; a value up to it goes left
    nan_left: Array
    left: Array  # a split's number within its tree, or ~n for leaf n
    right: Array
    sets: dict[int, Array]  # for a split on categories, those that go left

    def sums(self, X: Array) -> Array | None:
        """(rows, outputs) for float32 rows; None where the bit sets would take too much memory."""
        if X.dtype != np.float32 or self.leaves.max() > _MOST_LEAVES:
            return None
        forest = _Forest(self)
        if len(forest.tests) + sum(forest.levels.values()) > _MOST_MASKS:
            return None
        totals = np.zeros((self.outputs, len(X)))
        for start in range(0, len(X), _ROWS):
            forest.add_to(totals[:, start : start + _ROWS], X[start : start + _ROWS])
        return totals.T


@dataclass(frozen=True)
class _Block:
    """Some trees whose nodes and leaves are rows of one array of bit sets: the leaves first, tree by tree."""

    trees: range
    nodes: slice
    roots: Array
    levels: list[tuple[Array, Array, Array, Array]]  # at each depth: the nodes, their tests, left and right children


class _Forest:
    def __init__(self, trees: Trees) -> None:
        leaves, self.features, self.sets = trees.leaves, trees.features, trees.sets
        self.width = 1 << int(leaves.max() - 1).bit_length()
        self.block_trees = max(1, _LEAVES_A_BLOCK // self.width)
        self.values = np.zeros((len(leaves), self.width))
        self.values[np.arange(self.width) < leaves[:, None]] = trees.values

        self.on_categories = np.isin(np.arange(len(self.features)), list(self.sets))
        keys = (self.features * 2 + trees.nan_left) << 32 | trees.thresholds.view(np.uint32)
        _, firsts, self.test_of = np.unique(np.where(self.on_categories, keys[:1], keys), True, True)
        self.tests = list(
            zip(self.features[firsts].tolist(), trees.thresholds[firsts], trees.nan_left[firsts].tolist())
        )
        self.levels: dict[int, int] = {}
        for feature, members in zip(self.features[list(self.sets)].tolist(), self.sets.values()):
            self.levels[feature] = max(self.levels.get(feature, 0), int(members[-1]) + 1 if len(members) else 0)

        starts, owner = np.concatenate([[0], np.cumsum(leaves - 1)]), np.repeat(np.arange(len(leaves)), leaves - 1)
        self.blocks = self._plan(starts, owner, trees.left, trees.right)

    def _plan(self, starts: Array, owner: Array, left: Array, right: Array) -> list[_Block]:
        size, count = self.block_trees, len(self.values)
        own = np.arange(len(owner)) - starts[owner - owner % size]  # each node's number within its block
        row = size * self.width + own
        base = row - (np.arange(len(owner)) - starts[owner])
        left_row, right_row = (
            np.where(child < 0, owner % size * self.width + ~child, base + child) for child in (left, right)
        )

        depth, frontier = np.zeros(len(owner), dtype=int), starts[:-1][np.diff(starts) > 0]
        while len(frontier):
            frontier = np.concatenate(
                [(starts[owner[frontier]] + child[frontier])[child[frontier] >= 0] for child in (left, right)]
            )
            depth[frontier] = depth.max() + 1

        blocks = []
        for first in range(0, count, size):
            trees = np.arange(first, min(first + size, count))
            nodes = slice(starts[first], starts[trees[-1] + 1])
            has_split = starts[trees + 1] > starts[trees]
            roots = np.where(has_split, size * self.width + starts[trees] - starts[first], (trees - first) * self.width)
            at_depth = (
                nodes.start + np.flatnonzero(depth[nodes] == level) for level in range(depth[nodes].max(initial=-1) + 1)
            )
            levels = [(row[at], own[at], left_row[at], right_row[at]) for at in at_depth]
            blocks.append(_Block(range(first, first + len(trees)), nodes, roots, levels))
        return blocks

    def _masks(self, X: Array, words: int) -> tuple[Array, dict[int, Array]]:
        """The rows that go left at each distinct numeric test, and the rows of each category."""
        masks, flags = np.empty((len(self.tests), words), dtype=np.uint64), np.zeros(words * 64, dtype=bool)
        for mask, (feature, threshold, nan_left) in zip(masks, self.tests):
            (np.greater if nan_left else np.less_equal)(X[:, feature], threshold, out=flags[: len(X)])
            packed = np.packbits(flags, bitorder="little").view(np.uint64)
            mask[:] = ~packed if nan_left else packed
        categories = {}
        for feature, levels in self.levels.items():
            rows = np.flatnonzero((X[:, feature] >= 0) & (X[:, feature] < levels))
            flat = np.zeros(levels * words * 8, dtype=np.uint8)
            np.add.at(flat, X[rows, feature].astype(np.intp) * words * 8 + rows // 8, (1 << rows % 8).astype(np.uint8))
            categories[feature] = flat.view(np.uint64).reshape(levels, words)
        return masks, categories

    def add_to(self, totals: Array, X: Array) -> None:
        words, leaf_rows = -(-len(X) // 64), self.block_trees * self.width
        masks, categories = self._masks(X, words)
        reach = np.empty((2 * leaf_rows, words), dtype=np.uint64)
        for block in self.blocks:
            goes_left = masks[self.test_of[block.nodes]]
            for own in np.flatnonzero(self.on_categories[block.nodes]).tolist():
                node = block.nodes.start + own
                np.bitwise_or.reduce(categories[self.features[node]][self.sets[node]], axis=0, out=goes_left[own])
            reach[:leaf_rows], reach[block.roots] = 0, np.iinfo(np.uint64).max
            for nodes, tests, left, right in block.levels:
                here, went_left = reach[nodes], goes_left[tests]
                went_left &= here
                here ^= went_left
                reach[left], reach[right] = went_left, here
            for tree, leaves in zip(
                block.trees, self._leaf_numbers(reach[:leaf_rows].reshape(self.block_trees, self.width, words))
            ):
                totals[tree % len(totals)] += self.values[tree].take(leaves[: len(X)], mode="clip")

    def _leaf_numbers(self, leaves: Array) -> Array:
        """From a bit set for each leaf to each row's leaf, one binary digit at a time."""
        numbers: Array = np.zeros(
            (len(leaves), leaves.shape[2] * 64), dtype=np.uint8 if self.width <= 256 else np.uint32
        )
        while (half := leaves.shape[1] // 2) > 0:
            upper = np.bitwise_or.reduce(leaves[:, half:], axis=1)
            numbers += numbers
            numbers += np.unpackbits(upper.view(np.uint8), axis=1, bitorder="little")
            leaves = np.bitwise_or(leaves[:, :half], leaves[:, half:], out=leaves[:, :half])
        return numbers
