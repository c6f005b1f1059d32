"""A small dense network in NumPy."""

from itertools import pairwise

import numpy as np

from foldstack.arrays import Array


class Network:
    """All weights lie in one flat array, so an optimiser step or an average is a few whole-array operations."""

    def __init__(self, sizes: list[int]) -> None:
        self.shapes = list(pairwise(sizes))
        self.size = sum((inputs + 1) * outputs for inputs, outputs in self.shapes)

    def matrices(self, flat: Array) -> list[Array]:
        """For each layer, a row for each input and then one of biases."""
        matrices, start = [], 0
        for inputs, outputs in self.shapes:
            matrices.append(flat[start : (start := start + (inputs + 1) * outputs)].reshape(inputs + 1, outputs))
        return matrices

    def layers(self, flat: Array) -> list[tuple[Array, Array]]:
        return [(matrix[:-1], matrix[-1]) for matrix in self.matrices(flat)]

    def initial(self, random: np.random.Generator) -> Array:
        flat = np.zeros(self.size, dtype=np.float32)
        for weights, biases in self.layers(flat)[:-1]:
            bound = len(weights) ** -0.5
            weights[:] = random.uniform(-1.5 * bound, 1.5 * bound, weights.shape)
            biases[:] = random.uniform(-bound, bound, biases.shape)
        return flat

    def forward(
        self, flat: Array, X: Array, masks: list[Array] | None = None
    ) -> tuple[Array, list[tuple[Array, Array]]]:
        """The outputs, and when training, each layer's input with the slope of the activation behind it."""
        *hidden, (last_weights, last_biases) = self.layers(flat)
        tape, values = [(X, X)], X
        for index, (weights, biases) in enumerate(hidden):
            values = values @ weights
            values += biases
            gate = np.tanh(values * np.float32(0.5))  # SiLU, through the one fast transcendental function
            gate *= 0.5
            gate += 0.5
            values *= gate
            if masks is not None:
                slope = (1 - gate) * values + gate
                values *= masks[index]
                slope *= masks[index]
                tape.append((values, slope))
        return values @ last_weights + last_biases, tape

    def backward(self, flat: Array, tape: list[tuple[Array, Array]], error: Array, gradient: Array) -> None:
        layers, gradients = self.layers(flat), self.layers(gradient)
        for index in reversed(range(len(layers))):
            inputs, slope = tape[index]
            np.matmul(inputs.T, error, out=gradients[index][0])
            error.sum(axis=0, out=gradients[index][1])
            if index:
                error = error @ layers[index][0].T
                error *= slope
