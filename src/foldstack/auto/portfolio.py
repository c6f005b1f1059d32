"""The portfolio, which portfolio.toml holds and explains."""

import tomllib
from importlib.resources import files
from typing import Any

from foldstack.auto.traits import Ranges, Traits
from foldstack.config import Spec, Steps


class FeatureSet(Spec):
    steps: Steps = []
    adds: dict[str, float] = {}
    seconds: dict[str, float] = {}
    when: Ranges = {}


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
    when: Ranges = {}

    @property
    def features(self) -> str:
        return str(self.run.get("features", "plain"))


class Adjustment(Spec):
    model: str
    params: dict[str, Any]
    when: Ranges


class Portfolio(Spec):
    opening: dict[str, FeatureSet]
    features: dict[str, FeatureSet]
    adjustments: list[Adjustment]
    recipes: dict[str, Entry]

    @classmethod
    def load(cls) -> "Portfolio":
        return cls.model_validate(tomllib.loads(files(__package__).joinpath("portfolio.toml").read_text()))

    def opening_steps(self, traits: Traits, seconds: float) -> Steps:
        """Those that suit the table and take no longer than `seconds` each."""
        suited = (each for each in self.opening.values() if traits.within(each.when))
        return [step for each in suited if traits.total(each.seconds) <= seconds for step in each.steps]

    def suited(self, traits: Traits, opening: Steps) -> "Portfolio":
        """The recipes for this table, with the opening steps at the head of every feature set."""
        features = {
            name: each.but(steps=opening + each.steps)
            for name, each in self.features.items()
            if traits.within(each.when)
        }
        recipes = {
            name: self._adjusted(entry, traits)
            for name, entry in self.recipes.items()
            if traits.within(entry.when) and entry.features in features
        }
        return Portfolio(opening={}, features=features, adjustments=[], recipes=recipes)

    def _adjusted(self, entry: Entry, traits: Traits) -> Entry:
        params = dict(entry.run.get("params", {}))
        for each in self.adjustments:
            if entry.level == 1 and each.model == entry.run["model"] and traits.within(each.when):
                params |= each.params
        return entry.but(run=entry.run | {"params": params})

    def seconds(self, entry: Entry, traits: Traits) -> float:
        """For one fold on one core; for a booster or a net, for each 100 rounds."""
        width = traits.columns + traits.total(self.features[entry.features].adds)
        rows = traits.rows if entry.power > 1 else traits.rows + 1500  # small tables pay mostly for overhead
        if entry.rounds:  # a net's round is a bounded number of steps, but all validation rows are predicted after it
            rows = min(max(rows, 4000), 36_000 + rows // 5)
        outputs = traits.outputs if entry.per_output else 1 + 0.03 * traits.outputs
        return float(
            entry.seconds * (rows / 10_000) ** entry.power * ((width + 15) / 35) ** entry.width_power * outputs
        )
