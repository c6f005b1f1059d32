"""competition.toml as typed, validated specs."""

import re
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from foldstack.errors import FoldstackError, unknown

CONFIG_FILE = "competition.toml"

PREDICTION = "run:"  # marks the columns of a meta model that are other runs' predictions

Task = Literal["regression", "binary", "multiclass", "ordinal", "multilabel"]
Objective = Literal["squared", "absolute", "huber"]
Preparation = Literal["none", "codes", "ordinal", "plain", "standard", "bounded", "tamed", "splines", "fine_splines"]


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


OneOrMore = BeforeValidator(as_list)
Names = Annotated[list[str], OneOrMore]
Steps = list[dict[str, Any]]


def known_settings(given: Any, known: Collection[str]) -> Any:
    """For a validator: pydantic adds the place to a ValueError."""
    for name in given if isinstance(given, dict) else ():
        if name not in known:
            raise ValueError(str(unknown("setting", name, known)))
    return given


class Spec(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _suggest_settings(cls, given: Any) -> Any:
        return known_settings(given, cls.model_fields)

    def given(self) -> dict[str, Any]:
        """The settings that differ from their defaults. Keys are made from these, so a new setting stales nothing."""
        return self.model_dump(exclude_defaults=True)

    def but(self, **changes: Any) -> Self:
        return parse(type(self), self.given() | changes, "The settings")


class Dialect(Spec):
    """How text files are written. Each setting is inferred where it is left out, except the encoding."""

    separator: str | None = Field(None, min_length=1, max_length=1)
    decimal: Literal[".", ","] | None = None
    encoding: str = "utf-8-sig"
    skip_rows: int | None = Field(None, ge=0)
    dayfirst: bool | None = None
    missing: Names = []


class DataSpec(Dialect):
    train: str
    test: str | None = None
    sample_submission: str | None = None
    id: Names = []
    target: Names = Field(min_length=1)
    metric: str
    direction: Literal["maximize", "minimize"] | None = None
    task: Task | None = None
    classes: Names = []
    positive: str | None = None
    weight: str | None = None
    drop: Names = []
    categorical: Names = []
    kaggle: str | None = None


class FoldSpec(Spec):
    count: int = Field(5, ge=2, le=1000)
    seed: int = Field(42, ge=0, lt=2**32)
    shuffle: bool = True
    stratify: bool | None = None
    group: str | None = None
    time: str | None = None
    gap: float | str = 0
    column: str | None = None
    file: str | None = None
    holdout: float = Field(0, ge=0, lt=1)

    def stratifies(self, task: Task) -> bool:
        return task != "regression" and self.shuffle if self.stratify is None else self.stratify

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if self.time and (self.group or self.column or self.file):
            raise ValueError("Folds that run forward in time take no group, column or file. Remove one of them.")
        if self.column and self.file:
            raise ValueError("Give the folds as a column or as a file, not both.")
        if self.gap and not self.time:
            raise ValueError("A gap needs a time column.")
        return self


class FeatureSpec(Spec):
    steps: Steps


class RunSpec(Spec):
    """The recipe of a run: a model, a meta model (a model with inputs), a blend, or an import."""

    model: str | None = None
    blend: str | None = None
    imported: str | None = None
    params: dict[str, Any] = {}
    features: str | Steps | None = None
    inputs: Names = []
    passthrough: bool = False
    weights: list[float] = []
    trials: int | None = Field(None, ge=0)
    space: dict[str, Any] = {}
    tuned: bool = False
    seeds: Annotated[list[Annotated[int, Field(ge=0, lt=2**31)]], OneOrMore] = Field([0], min_length=1)
    refit: bool | None = None
    early_stopping: bool | Annotated[int, Field(ge=1)] = True
    objective: Objective | None = None
    transform: Literal["none", "log1p", "sqrt"] | None = None
    prepare: Preparation | None = None
    extra: str | None = None
    extra_weight: float = Field(1, gt=0)
    filter: str | None = None
    sample: float = Field(1.0, gt=0, le=1)
    device: Literal["cpu", "cuda"] = "cpu"
    save_models: bool = True

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(kind is not None for kind in (self.model, self.blend, self.imported)) != 1:
            raise ValueError("A run needs either `model` or `blend`.")
        if self.blend and not self.inputs:
            raise ValueError("A blend needs `inputs`: the runs to blend.")
        if self.blend and (unused := self.given().keys() - {"blend", "inputs", "weights", "trials", "params"}):
            raise ValueError(f"A blend trains no model, so it takes no `{min(unused)}`.")
        if self.model and self.weights:
            raise ValueError("`weights` belong to a blend. Row weights are `weight` under [data].")
        if self.inputs and self.extra:
            raise ValueError("Extra rows have no OOF values, so a run with `inputs` cannot use them.")
        if self.passthrough and not self.inputs:
            raise ValueError("`passthrough` belongs to a meta model, which has `inputs`.")
        return self


class Config(Spec):
    plugins: Names = []
    data: DataSpec
    folds: FoldSpec = Field(default_factory=lambda: FoldSpec.model_validate({}))
    features: dict[str, FeatureSpec] = {}
    runs: dict[str, RunSpec] = {}

    @model_validator(mode="after")
    def _names_resolve(self) -> Self:
        for name, run in self.runs.items():
            check_name(name)
            if isinstance(run.features, str) and run.features not in self.features:
                raise ValueError(f"runs.{name}: {unknown('feature set', run.features, self.features)}")
        return self

    def input_files(self) -> list[str]:
        inline = [run.features for run in self.runs.values() if isinstance(run.features, list)]
        joined = [
            step.get("file") for steps in [*inline, *(each.steps for each in self.features.values())] for step in steps
        ]
        data, extras = self.data, [run.extra for run in self.runs.values()]
        return [
            str(name)
            for name in (data.train, data.test, data.sample_submission, self.folds.file, *extras, *joined)
            if name
        ]


def check_name(name: str) -> str:
    """A run's name is a folder's name, so it may hold nothing that a path, a glob or NAME@KEY gives meaning to."""
    if not re.fullmatch(r"\w[\w.+=-]*", name) or len(name.encode()) > 150:
        raise FoldstackError(
            f"{name!r} cannot be a run's name. Start with a letter or a digit, "
            "and use at most 150 letters, digits and . _ + = -"
        )
    return name


SpecT = TypeVar("SpecT", bound=BaseModel)


def parse(spec: type[SpecT], values: dict[str, Any], source: str) -> SpecT:
    try:
        return spec.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(str(part) for part in first["loc"] if re.fullmatch(r"[\w.-]+", str(part)))
        message = first["msg"].removeprefix("Value error, ").replace("Field required", "This setting is missing")
        raise FoldstackError(
            f"{source}{', ' if place else ''}{place}: {message.rstrip('.')}.".replace("?.", "?")
        ) from None


def read_config(root: Path) -> Config:
    path = root / CONFIG_FILE
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise FoldstackError(
            f"{root} has no {CONFIG_FILE}. Run `fold init` there, or name the folder with -C."
        ) from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise FoldstackError(f"{CONFIG_FILE} is not valid TOML in UTF-8: {error}. Mend that place.") from None
    return parse(Config, values, CONFIG_FILE)
