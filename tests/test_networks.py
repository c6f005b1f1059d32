"""The nets' own mathematics. What they share with other models is in test_models.py."""

import numpy as np
import pandas as pd

from foldstack.data.folds import Splitter
from foldstack.data.frames import normalised
from foldstack.models import registry
from foldstack.models.base import Context, Rows
from foldstack.models.network import Network
from foldstack.models.optimisers import AdamW, Soap
from foldstack.models.predictor import Predictor
from foldstack.models.preparation import Dense


def test_soap_nears_the_least_squares_answer_where_alike_inputs_stall_adam():
    random, network = np.random.default_rng(0), Network([30, 8, 1])
    X = (random.normal(size=(500, 1)) + 0.03 * random.normal(size=(500, 30))).astype(np.float32)
    y = X @ random.normal(size=(30, 8)).astype(np.float32) / 3

    def distance(optimiser):
        flat, gradient = np.zeros((2, network.size), dtype=np.float32)
        weights = network.layers(flat)[0][0]
        for _ in range(400):
            gradient[:] = 0
            network.layers(gradient)[0][0][:] = X.T @ (X @ weights - y) / len(X)
            optimiser.step(flat, gradient, 0.01)
        return np.linalg.norm(weights - np.linalg.lstsq(X, y, rcond=None)[0])

    assert distance(Soap(network, 0)) < distance(AdamW(network, 0)) / 3


def test_the_sparse_net_follows_a_wave_and_drops_columns_of_noise():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.uniform(-1, 1, size=(1500, 12))).add_prefix("x")
    wave = np.sin(9 * X[["x0"]].to_numpy())
    rows = Rows(normalised(X), wave + 0.3 * random.normal(size=wave.shape), None, Splitter(len(X)))
    net = Predictor(registry.blueprint("sparse_mlp", {"rounds": 30}, "regression", str), Context("regression"))
    oof = net.fit(rows.take(np.arange(1000)), rows.take(np.arange(1000, 1500)))
    assert np.std(oof - wave[1000:]) < 0.12
    assert net.importance()["x0"] > 0.9


def test_a_very_common_value_leaves_the_fine_pieces_to_the_others():
    frame = normalised(pd.DataFrame({"x": np.append(np.zeros(900), np.arange(1.0, 101))}))
    assert Dense(frame, "fine_splines", sparse=False).transform(frame).shape[1] > 20


def test_bounded_numbers_stay_straight_until_half_a_range_beyond_the_training_rows():
    known = normalised(pd.DataFrame({"x": np.append(np.zeros(99), 100.0)}))
    new = normalised(pd.DataFrame({"x": [-1e9, 50, 100, 140, 1e9]}))
    expected = (np.array([-50, 50, 100, 140, 150]) - 1) / known.x.std(ddof=0)
    np.testing.assert_allclose(Dense(known, "bounded", sparse=False).transform(new)[:, 0], expected, rtol=1e-5)
