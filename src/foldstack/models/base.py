"""The narrow interface that every model stands behind."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

from foldstack.arrays import Array, Kind, relative, take
from foldstack.config import Objective, Preparation
from foldstack.data.folds import Splitter
from foldstack.errors import FoldstackError

if TYPE_CHECKING:
    import pandas as pd
    from optuna import Trial

    from foldstack.models.stopping import Watch

Params: TypeAlias = dict[str, Any]

_SEED_NAMES = ("seed", "random_seed", "random_state")


@dataclass(frozen=True)
class Context:
    """What a model is told about its task."""

    kind: Kind
    classes: int = 0  # of a multiclass target; its training rows hold every one
    objective: Objective = "squared"
    seed: int = 0
    threads: int = 1
    device: str = "cpu"
    rows: int = 0  # of the whole training table
    rounds: int | None = None  # set when the number of rounds was chosen earlier


@dataclass(frozen=True)
class Rows:
    """Training rows. `X` is an array, prepared as the model's `prepare` says; with "none", a DataFrame."""

    X: Any
    y: Array  # values, 0 and 1, or class numbers; 2-D only for several targets and a `multi_output` model
    weight: Array | None
    splitter: Splitter  # for inner splits, which must keep groups together and time running forward
    categorical: list[int] = field(default_factory=list)

    @property
    def relative_weight(self) -> Array:
        return relative(self.weight, len(self.y))

    def take(self, rows: Array) -> Rows:
        X = self.X.iloc[rows] if hasattr(self.X, "iloc") else self.X[rows]
        return replace(self, X=X, y=self.y[rows], weight=take(self.weight, rows), splitter=self.splitter.take(rows))


class Model:
    """Subclass it, write `fit` and `predict`, and name it with `foldstack.register`."""

    version: ClassVar[int] = 1  # raise it when the same parameters would give other predictions
    kinds: ClassVar[tuple[Kind, ...]] = ("regression", "binary", "multiclass")
    prepare: ClassVar[Preparation] = "tamed"
    defaults: ClassVar[Params] = {}
    libraries: ClassVar[tuple[str, ...]] = ()
    multi_output: ClassVar[bool] = False  # whether one fit serves several targets
    takes_sparse: ClassVar[bool] = False
    uses_threads: ClassVar[bool] = False
    uses_cuda: ClassVar[bool] = False
    cost: ClassVar[float] = 1  # a rough relative time, by which long tasks start first

    def __init__(self, params: Params, context: Context) -> None:
        self.params, self.context = params, context

    def fit(self, train: Rows, watch: Watch | None) -> None:
        """`watch` is given only to a model with `patience`, which reports to it as it trains."""
        raise NotImplementedError

    def predict(self, X: Any) -> Array:
        """Values, the probability of class 1, or a column of probabilities for each class."""
        raise NotImplementedError

    def importance(self) -> Array | None:
        """One number for each column of `X`."""
        return None

    def patience(self) -> int | None:
        """Rounds without a gain before training stops; None for a model that does not stop early."""
        return None

    def watches_halves(self) -> bool:
        """Whether it can follow two curves while it trains. If not, it stops on an inner split."""
        return True

    @classmethod
    def resolve(cls, params: Params) -> Params:
        return cls.defaults | params

    @classmethod
    def preparation(cls, params: Params, frame: pd.DataFrame) -> Preparation:
        return cls.prepare

    @classmethod
    def parameter_names(cls, params: Params, kind: Kind) -> Iterable[str] | None:
        """Every parameter that it takes, so that a misspelt one is caught; None to take any."""
        return cls.defaults or None

    @classmethod
    def space(cls, trial: Trial, kind: Kind) -> Params:
        """Parameters to try. Give each suggestion its parameter's name."""
        return {}


def own_names(params: Params, aliases: dict[str, str], owned: dict[str, str]) -> Params:
    """Parameters under one name each, so that a user's alias beats the default. foldstack sets the `owned`."""
    named = {aliases.get(name, name): value for name, value in params.items()}
    if taken := sorted(named.keys() & owned):
        raise FoldstackError(f"foldstack sets {taken[0]} itself. Use `{owned[taken[0]]}`.")
    return named


def column_share(columns: int) -> float:
    """Half of the columns for each tree, but at least five: with fewer, no tree could see an interaction."""
    return max(0.5, min(1.0, 5 / columns))


@dataclass(frozen=True)
class Blueprint:
    """A model class with its resolved parameters."""

    model: type[Model]
    params: Params

    def build(self, context: Context) -> Model:
        """A seed among the parameters is added to the run's, or else every seed would give the same model."""
        seeds = {
            name: value + context.seed
            for name, value in self.params.items()
            if name in _SEED_NAMES and isinstance(value, int)
        }
        return self.model(self.params | seeds, context)
