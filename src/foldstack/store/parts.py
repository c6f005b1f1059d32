"""The result of each (model, fold, seed), shared by every run and trial that needs it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from foldstack.arrays import Array
from foldstack.errors import FoldstackError
from foldstack.store.files import read_arrays, write_arrays, writing


@dataclass(frozen=True)
class Part:
    valid: Array
    unseen: Array  # the holdout rows, then the test rows
    facts: dict[str, Any]  # seconds, rounds, importance, libraries


class Parts:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def model_path(self, key: str) -> Path:
        return self.folder / f"{key}.model"

    def read(self, key: str, with_model: bool = False) -> Part | None:
        if (arrays := read_arrays(self.folder / f"{key}.npz")) is None:
            return None
        part = Part(arrays["valid"], arrays["unseen"], json.loads(arrays["facts"].tobytes()))
        model = self.model_path(key)
        return None if with_model and not (model.exists() and model.stat().st_size == arrays["model_size"]) else part

    def write(self, key: str, part: Part, model: bytes | None) -> None:
        if model is not None:
            self.write_model(key, model)
        facts = np.frombuffer(json.dumps(part.facts).encode(), dtype=np.uint8)
        size = np.array(len(model or b""))
        write_arrays(self.folder / f"{key}.npz", valid=part.valid, unseen=part.unseen, facts=facts, model_size=size)

    def write_model(self, key: str, model: bytes) -> None:
        with writing(self.model_path(key)) as file:
            file.write(model)

    def read_model(self, key: str, run: str) -> bytes:
        try:
            return self.model_path(key).read_bytes()
        except FileNotFoundError:
            raise FoldstackError(
                f"A saved model of {run} is missing. `fold run {run} --force` trains it again."
            ) from None
