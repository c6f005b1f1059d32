"""What a worker does with a task."""

import platform
import sys
import time
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from foldstack import usercode
from foldstack.arrays import Array, per_output, take
from foldstack.data.folds import Splitter
from foldstack.data.frames import for_models
from foldstack.errors import FoldstackError
from foldstack.metrics.scales import SCALES
from foldstack.models.base import Rows
from foldstack.models.predictor import Predictor
from foldstack.store.files import digest, is_whole_table, read_arrays, writing
from foldstack.store.frames import read_frame, write_frame
from foldstack.store.parts import Part
from foldstack.training.task import Failure, Outcome, Task


@dataclass(frozen=True)
class FoldModel:
    """All that is needed to predict new rows, given the columns that the shared steps make."""

    steps: bytes | None
    hidden: list[str]
    predictor: Predictor

    def predict(self, frame: pd.DataFrame) -> Array:
        frame = usercode.loads(self.steps).transform(frame) if self.steps else frame
        return self.predictor.predict(for_models(frame, self.hidden))


def execute(cache: Path, payload: bytes, lean: bool = False) -> Outcome | Failure:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="sklearn")
            task: Task = usercode.loads(payload)
            _import_libraries(task.blueprint.model.libraries, lean)
            # XGBoost takes no more threads than OpenMP's limit, which is 1 in a worker.
            with threadpool_limits(task.context.threads, "openmp") if task.context.threads > 1 else nullcontext():
                return train_fold(cache, task)
    except (Exception, SystemExit) as error:
        cause = str(error) if isinstance(error, FoldstackError) else f"{type(error).__name__}: {error}"
        return Failure(cause.strip(), traceback.format_exc())


def _import_libraries(names: tuple[str, ...], lean: bool) -> None:
    """Before the clock starts. LightGBM and XGBoost import scikit-learn if they can, which takes most of a second.

    On Arm, LightGBM needs it to be loaded first.
    """
    hide = lean and "sklearn" not in (*names, *sys.modules) and platform.machine() in ("x86_64", "AMD64")
    with _hidden("sklearn") if hide else nullcontext():
        for name in names:
            import_module(name)


@contextmanager
def _hidden(name: str) -> Iterator[None]:
    sys.modules[name] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        del sys.modules[name]


def train_fold(cache: Path, task: Task) -> Outcome:
    if task.context.device == "cuda":
        _require_gpu()
    started = time.perf_counter()
    arrays = _arrays(cache / task.rows)
    train = np.flatnonzero(arrays["train"][-1 if task.fold is None else task.fold])
    valid = np.flatnonzero(arrays["valid"] == task.fold)
    splitter = Splitter(len(arrays["y"]), arrays.get("groups"), arrays.get("times"))

    def rows(frame: pd.DataFrame, indexes: Array) -> Rows:
        return Rows(frame, arrays["y"][indexes], take(arrays.get("weight"), indexes), splitter.take(indexes))

    indexes = [train, valid, arrays["unseen"]]
    if task.steps is None:
        table, steps = _model_table(path := cache / task.table, tuple(task.hidden), path.stat().st_mtime_ns), None
        frames = [_take_rows(table, part) for part in indexes]
    else:
        frames, steps = _fold_features(cache, task, indexes, rows(pd.DataFrame(), train))
    if frames[0].columns.empty:
        raise FoldstackError("No feature column is left. Check `drop` under [data], and the run's feature steps.")

    np.random.seed(task.context.seed)  # for estimators that take no seed of their own
    predictor = Predictor(task.blueprint, task.context, task.transform, task.prepare, task.early_stopping)
    predicted = predictor.fit(rows(frames[0], train), rows(frames[1], valid) if len(valid) else None, task.rounds)
    nothing = np.empty((0, len(task.target.outputs)))
    unseen = predictor.predict(frames[2]) if len(frames[2]) else nothing
    model = usercode.dumps(FoldModel(steps, task.hidden, predictor)) if task.save_model else None
    facts = {
        "rounds": predictor.rounds,
        "importance": predictor.importance(),
        "libraries": {name: getattr(sys.modules[name], "__version__", "") for name in task.blueprint.model.libraries},
        "seconds": time.perf_counter() - started,
    }
    return Outcome(Part(nothing if predicted is None else predicted, unseen, facts), model)


@lru_cache(maxsize=2)
def _arrays(path: Path) -> dict[str, Array]:
    if (arrays := read_arrays(path)) is None:
        raise FoldstackError(f"The cache file {path} is missing or damaged. Run the command again.")
    return arrays


@lru_cache(maxsize=1)
def _model_table(path: Path, hidden: tuple[str, ...], written: int) -> pd.DataFrame:
    """`written` tells apart a table that a forced run made again."""
    return for_models(read_frame(path, without=hidden), [])


def _take_rows(frame: pd.DataFrame, rows: Array) -> pd.DataFrame:
    unbroken = len(rows) and (np.diff(rows) == 1).all()  # test rows usually are, and then need no copy
    return (frame.iloc[rows[0] : rows[-1] + 1] if unbroken else frame.take(rows)).reset_index(drop=True)


def _fold_features(cache: Path, task: Task, indexes: list[Array], train: Rows) -> tuple[list[pd.DataFrame], bytes]:
    """The steps that need labels are fitted once a fold; other runs, seeds and trials find the result on disk."""
    from filelock import FileLock

    from foldstack.data.frames import stacked
    from foldstack.features.base import Fitting, Labels

    assert task.steps is not None
    path = cache / "folds" / task.steps_key / f"{digest(task.table, task.rows, task.scale, task.fold)}.arrow"
    with FileLock(path.with_suffix(".lock")):
        if not (is_whole_table(path) and path.with_suffix(".steps").exists()):
            np.random.seed(0)
            table, target = read_frame(cache / task.table), task.target
            y = SCALES[task.scale].forward(train.y)
            outputs = per_output(y, len(target.outputs))
            names = target.classes[0] if target.kind == "multiclass" else target.names
            labels = Labels(y, outputs, names, train.weight, train.splitter, target.kind != "regression")
            parts = [task.steps.fit_transform(_take_rows(table, indexes[0]), Fitting(task.hidden, len(y), labels))]
            parts += [task.steps.transform(_take_rows(table, rows)) for rows in indexes[1:] if len(rows)]
            with writing(path.with_suffix(".steps")) as file:
                file.write(usercode.dumps(task.steps))
            write_frame(path, for_models(stacked(parts), task.hidden))
    frame, ends = read_frame(path), np.cumsum([len(rows) for rows in indexes])
    frames = [frame.iloc[end - len(rows) : end] for rows, end in zip(indexes, ends)]
    return frames, path.with_suffix(".steps").read_bytes()


def _require_gpu() -> None:
    """XGBoost would fall back to the CPU with only a warning."""
    from catboost.utils import get_gpu_device_count

    if not get_gpu_device_count():
        raise FoldstackError(
            '`device = "cuda"` needs an NVIDIA GPU with its driver, and none was found. Remove that setting.'
        )
