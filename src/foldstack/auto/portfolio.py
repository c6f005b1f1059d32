"""The portfolio, which portfolio.toml holds, and the traits of a table by which its entries are chosen."""

import tomllib
from dataclasses import asdict, dataclass
from importlib.resources import files
from typing import Any

from foldstack.config import Spec, Steps
from foldstack.data.frames import for_models, is_category
from foldstack.features.base import choose_columns
from foldstack.project import Project

_SAMPLE_ROWS = 50_000


@dataclass(frozen=True)
class Traits:
    rows: int
    columns: int
    continuous: int  # numbers with many values
    repeating: int  # columns whose values recur, be they numbers or text
    categories: int
    levels: int  # of the largest category
    outputs: int
    regression: bool

    @classmethod
    def of(cls, project: Project) -> "Traits":
        summary = project.summary
        frame = for_models(
            project.data.frame().iloc[: summary.train_rows : 1 + summary.train_rows // _SAMPLE_ROWS], summary.hidden
        )
        levels = [column.nunique() for _, column in frame.items() if is_category(column)]
        continuous, repeating = (len(choose_columns(frame, [kind], [])) for kind in (":continuous", ":repeating"))
        return cls(
            summary.train_rows,
            frame.shape[1],
            continuous,
            repeating,
            len(levels),
            max(levels, default=0),
            len(project.target.outputs),
            project.target.kind == "regression",
        )


class FeatureSet(Spec):
    steps: Steps
    adds: dict[str, float] = {}  # columns made for each unit of a trait, or of a product such as "repeating*outputs"

    def width(self, traits: Traits) -> float:
        values, width = asdict(traits) | {"1": 1}, float(traits.columns)
        for product, factor in self.adds.items():
            for trait in product.split("*"):
                factor *= values[trait]
            width += factor
        return width


class Entry(Spec):
    run: dict[str, Any]
    gain: float
    seconds: float
    power: float = 1
    width_power: float = 1
    per_output: bool = False
    rate: float | None = None
    reach: float = 1
    rounds: int | None = None
    level: int = 1
    kin: str | None = None
    when: dict[str, tuple[float, float]] = {}

    def suits(self, traits: Traits) -> bool:
        return all(low <= getattr(traits, trait) <= high for trait, (low, high) in self.when.items())


class Portfolio(Spec):
    features: dict[str, FeatureSet]
    recipes: dict[str, Entry]

    @classmethod
    def load(cls) -> "Portfolio":
        return cls.model_validate(tomllib.loads(files(__package__).joinpath("portfolio.toml").read_text()))

    def seconds(self, entry: Entry, traits: Traits) -> float:
        """For one fold on one core; for a booster, for each 100 rounds."""
        width = self.features[entry.run["features"]].width(traits) if "features" in entry.run else traits.columns
        rows = traits.rows if entry.power > 1 else traits.rows + 1500  # small tables pay mostly for overhead
        rows = min(rows, 50_000) if entry.rounds else rows  # a net's round is a bounded number of steps
        outputs = traits.outputs if entry.per_output else 1 + 0.03 * traits.outputs
        return float(
            entry.seconds * (rows / 10_000) ** entry.power * ((width + 15) / 35) ** entry.width_power * outputs
        )
