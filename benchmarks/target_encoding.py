"""Nested target encoding of 1,000,000 rows by 30 columns, against scikit-learn's TargetEncoder."""

import time

import numpy as np
import pandas as pd
from common import print_row
from sklearn.preprocessing import TargetEncoder

from foldstack.data.folds import Splitter
from foldstack.features.base import Fitting, Labels
from foldstack.features.encoding import TargetEncode

ROWS, COLUMNS = 1_000_000, 30

if __name__ == "__main__":
    random = np.random.default_rng(0)
    # Plain integers, so that both sides must find the levels themselves.
    frame = pd.DataFrame(
        {f"c{n}": random.integers(levels, size=ROWS) for n, levels in enumerate(np.geomspace(3, 50_000, COLUMNS))}
    )
    y = random.random((ROWS, 1)) + frame[["c5"]].to_numpy() % 2
    fitting = Fitting([], ROWS, Labels(y, y, ["y"], None, Splitter(ROWS), False))
    sides = [
        lambda: TargetEncoder(target_type="continuous", smooth=10.0).fit_transform(frame, y[:, 0]),
        lambda: TargetEncode(columns=list(frame)).fit_transform(frame, fitting),
    ]
    seconds = []
    for encode in sides:
        started = time.perf_counter()
        encode()
        seconds.append(time.perf_counter() - started)
    print_row("scikit-learn s", "foldstack s", "ratio")
    print_row(*seconds, seconds[0] / seconds[1])
