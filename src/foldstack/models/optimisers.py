"""Optimisers for a network whose weights lie in one flat array."""

from math import ceil

import numpy as np

from foldstack.arrays import Array
from foldstack.models.network import Network

_BLOCK_ROWS = 128  # turning a block costs the square of its rows
_REFRESH_STEPS = 16


class AdamW:
    def __init__(self, network: Network, decay: float) -> None:
        self.first, self.second, self.scratch = np.zeros((3, network.size), dtype=np.float32)
        self.decay, self.steps = decay, 0

    def step(self, flat: Array, gradient: Array, rate: float) -> None:
        flat *= 1 - rate * self.decay
        flat -= self._move(gradient, rate)

    def _move(self, gradient: Array, rate: float) -> Array:
        """Both moments are kept as plain decayed sums; their factors are folded into the step."""
        self.steps += 1
        self.first *= 0.9
        self.first += gradient
        self.second *= 0.98
        self.second += np.square(gradient, out=self.scratch)
        self.second += 1e-18  # also keeps the moments clear of slow subnormal floats
        factor = 0.1 / (1 - 0.9**self.steps) * ((1 - 0.98**self.steps) / 0.02) ** 0.5
        np.divide(self.first, np.sqrt(self.second, out=self.scratch), out=self.scratch)
        self.scratch *= rate * factor
        if self.steps % 64 == 0:
            self.first[np.abs(self.first) < 1e-20] = 0
        return np.asarray(self.scratch)


class Soap(AdamW):
    """Adam along the principal axes of each layer's gradients (Vyas et al., 2024).

    Inputs that are much alike, such as the pieces of one number, slow plain Adam down, but not this.
    """

    def __init__(self, network: Network, decay: float) -> None:
        super().__init__(network, decay)
        self.next_refresh = 0
        self.blocks = [
            _Block(slice(part[0, 0], part[-1, -1] + 1), *part.shape)
            for layer in network.matrices(np.arange(network.size))[:-1]
            for part in np.array_split(layer, ceil(len(layer) / _BLOCK_ROWS))
        ]

    def _move(self, gradient: Array, rate: float) -> Array:
        """The gradient is overwritten."""
        if refresh := self.steps >= self.next_refresh:
            self.next_refresh += max(_REFRESH_STEPS, self.steps // 8)  # the axes settle as training goes on
        for block in self.blocks:
            if refresh or self.steps % 4 == 0:
                block.watch(gradient)
            if refresh:
                block.refresh(self.first)
            block.turn(gradient)
        move = super()._move(gradient, rate)
        for block in self.blocks:
            block.turn_back(move)
        return move


class _Block:
    """Some rows of a layer's matrix, with the axes of its rows and of its columns."""

    def __init__(self, place: slice, rows: int, columns: int) -> None:
        self.place, self.columns, self.axes = place, columns, list[Array]()
        self.products = [np.zeros((size, size), dtype=np.float32) for size in (rows, columns)]

    def _matrix(self, flat: Array) -> Array:
        return flat[self.place].reshape(-1, self.columns)

    def watch(self, gradient: Array) -> None:
        matrix = self._matrix(gradient)
        for products, factor in zip(self.products, (matrix, matrix.T)):
            products *= 0.8
            products += factor @ factor.T

    def refresh(self, momentum: Array) -> None:
        if not self.axes:
            self.axes = [np.linalg.eigh(products)[1][:, ::-1].copy() for products in self.products]
            return
        self.turn_back(momentum)
        # One step of orthogonal iteration keeps each axis near its old self, to which Adam's moments belong.
        self.axes = [
            np.linalg.qr(products @ axes + (1e-6 * products.trace() + 1e-20) * axes)[0]
            for products, axes in zip(self.products, self.axes)
        ]
        self.turn(momentum)

    def turn(self, flat: Array) -> None:
        matrix = self._matrix(flat)
        np.matmul(self.axes[0].T @ matrix, self.axes[1], out=matrix)

    def turn_back(self, flat: Array) -> None:
        matrix = self._matrix(flat)
        np.matmul(self.axes[0] @ matrix, self.axes[1].T, out=matrix)
