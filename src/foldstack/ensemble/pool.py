"""The OOF predictions of many runs as one matrix, cut into segments so that a training set is never a copy."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np

from foldstack.arrays import Array, per_output, pool_dtype
from foldstack.data.target import Target
from foldstack.ensemble.blend import Blend
from foldstack.metrics.metric import Metric
from foldstack.metrics.scales import SCALES

_CHUNK_CELLS = 200_000  # what fits in a core's cache
_TWO_SCALES_BYTES = 400_000_000


@dataclass
class Pool:
    """`load(i)` gives run i as (rows, outputs). The rows of each segment are consecutive."""

    load: Callable[[int], Array]
    size: int
    y: Array
    weight: Array | None
    bounds: Sequence[int]
    metric: Metric
    target: Target
    units: float = np.inf  # independent rows, or groups of rows
    fitted: dict[str, Blend] = field(default_factory=dict)
    _matrices: dict[str, Array] = field(default_factory=dict)
    _grams: dict[int, Array] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.width = len(self.target.outputs)
        self.dtype = pool_dtype(self.size * len(self.y) * self.width)
        self.segments = [slice(start, stop) for start, stop in pairwise(self.bounds)]

    @classmethod
    def of(
        cls, predictions: Array, y: Array, weight: Array | None, metric: Metric, target: Target, segments: int = 5
    ) -> "Pool":
        """From an array of (runs, rows, outputs) whose rows are in no telling order."""
        bounds = np.unique(np.linspace(0, len(y), segments + 1).astype(int)).tolist()
        pool = cls(predictions.__getitem__, len(predictions), y, weight, bounds, metric, target)
        if predictions.dtype == pool.dtype:
            pool._matrices["none"] = predictions
        return pool

    def matrix(self, scale: str) -> Array:
        """(runs, rows, outputs) on a scale. A large pool holds one scale at a time."""
        if scale not in self._matrices:
            if any(matrix.nbytes > _TWO_SCALES_BYTES for matrix in self._matrices.values()):
                self._matrices.clear()
            raw = self._matrices.get("none")
            matrix = np.empty((self.size, len(self.y), self.width), dtype=self.dtype)
            for run in range(self.size):
                matrix[run] = SCALES[scale].forward(self.load(run) if raw is None else raw[run])
            self._matrices[scale] = matrix
        return self._matrices[scale]

    @cached_property
    def truth(self) -> Array:
        """What a perfect run would predict, on the metric's scale."""
        return per_output(SCALES[self.metric.scale].forward(self.y), self.width).astype(self.dtype)

    @cached_property
    def centre(self) -> Array:
        return np.asarray(self.truth[:: 1 + len(self.y) // 1000].mean(axis=0))

    def gram(self, segment: int) -> Array:
        """Weighted products of: each run's errors, the centred truth, and a constant for each output.

        Errors rather than predictions, because good runs differ only in digits that float32 products would lose.
        """
        if segment not in self._grams:
            runs, rows, matrix = self.size + 1, self.segments[segment], self.matrix(self.metric.scale)
            gram = np.zeros((runs + self.width, runs + self.width))
            step = max(2048 // self.width, _CHUNK_CELLS // (runs * self.width), 1)
            buffer = np.empty((runs, step, self.width), dtype=self.dtype)
            for start in range(rows.start, rows.stop, step):
                part = slice(start, min(start + step, rows.stop))
                block, truth = buffer[:, : part.stop - start], self.truth[part]
                np.subtract(matrix[:, part], truth, out=block[:-1])
                np.subtract(truth, self.centre, out=block[-1])
                roots = (
                    np.ones(len(truth), self.dtype)
                    if self.weight is None
                    else np.sqrt(self.weight[part], dtype=self.dtype)
                )
                if self.weight is not None:
                    block *= roots[:, None]
                flat = block.reshape(runs, -1)
                gram[:runs, :runs] += flat @ flat.T
                gram[:runs, runs:] += sum_rows(block, roots)
            gram[runs:, :runs] = gram[:runs, runs:].T
            np.fill_diagonal(
                gram[runs:, runs:], rows.stop - rows.start if self.weight is None else self.weight[rows].sum()
            )
            self._grams[segment] = gram
        return self._grams[segment]

    def subset(self, runs: Sequence[int]) -> "Pool":
        pool = Pool(
            lambda run: self.load(runs[run]),
            len(runs),
            self.y,
            self.weight,
            self.bounds,
            self.metric,
            self.target,
            self.units,
        )
        pool.dtype, pool._matrices = self.dtype, {scale: matrix[list(runs)] for scale, matrix in self._matrices.items()}
        kept = [*runs, *range(self.size, self.size + 1 + self.width)]
        pool._grams = {segment: gram[np.ix_(kept, kept)] for segment, gram in self._grams.items()}
        return pool

    def sample(self, segments: Sequence[int] | None = None) -> "Sample":
        return Sample(self, list(range(len(self.segments)) if segments is None else segments))


def sum_rows(block: Array, weight: Array) -> Array:
    """(runs, rows, outputs) to (runs, outputs)."""
    return np.asarray((block[:, :, 0] @ weight)[:, None] if block.shape[2] == 1 else weight @ block)


@dataclass
class Sample:
    """The segments on which a blend is fitted. Its vectors are (rows, outputs), in the order of the segments."""

    pool: Pool
    segments: list[int]

    def spans(self) -> Iterator[tuple[slice, slice]]:
        """Each segment's rows in the pool, and in this sample."""
        start = 0
        for rows in (self.pool.segments[segment] for segment in self.segments):
            yield rows, slice(start, start := start + rows.stop - rows.start)

    def gather(self, values: Array) -> Array:
        whole = len(self.segments) == len(self.pool.segments)
        return values if whole else np.concatenate([values[rows] for rows, _ in self.spans()])

    @cached_property
    def y(self) -> Array:
        return self.gather(self.pool.y)

    @cached_property
    def truth(self) -> Array:
        return self.gather(self.pool.truth)

    @cached_property
    def weight(self) -> Array | None:
        return None if self.pool.weight is None else self.gather(self.pool.weight)

    def run(self, index: int, scale: str) -> Array:
        return self.gather(self.pool.matrix(scale)[index])

    def _blocks(self, scale: str) -> Iterator[tuple[Array, slice]]:
        matrix = self.pool.matrix(scale)
        return ((matrix[:, rows].reshape(len(matrix), -1), own) for rows, own in self.spans())

    def combine(self, weights: Array, scale: str) -> Array:
        weights = weights.astype(self.pool.dtype)
        return np.concatenate([weights @ block for block, _ in self._blocks(scale)]).reshape(-1, self.pool.width)

    def correlate(self, vector: Array, scale: str) -> Array:
        """Each run's product with a vector, for each segment."""
        vector = vector.astype(self.pool.dtype, copy=False)
        return np.array([block @ vector[own].ravel() for block, own in self._blocks(scale)], dtype=np.float64)

    def grams(self) -> Array:
        return np.array([self.pool.gram(segment) for segment in self.segments])

    def subset(self, runs: Sequence[int]) -> "Sample":
        return Sample(self.pool.subset(runs), self.segments)
