"""The unit of training: one model on one fold with one seed. It is the same on a local worker and on a cluster."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from foldstack.config import Preparation
from foldstack.data.target import Target
from foldstack.models.base import Blueprint, Context
from foldstack.store.parts import Part

if TYPE_CHECKING:
    from foldstack.features.sets import Pipeline


@dataclass(frozen=True)
class Task:
    table: str  # this file and the next are named relative to the worker's cache
    rows: str
    fold: int | None  # None trains on all rows
    target: Target
    hidden: list[str]
    steps: Pipeline | None
    steps_key: str
    scale: str
    blueprint: Blueprint
    context: Context
    transform: str
    prepare: Preparation | None
    early_stopping: bool | int
    rounds: list[int] | None
    save_model: bool
    runs_user_code: bool


@dataclass(frozen=True)
class Outcome:
    part: Part
    model: bytes | None


@dataclass(frozen=True)
class Failure:
    cause: str
    log: str
    killed: bool = False
