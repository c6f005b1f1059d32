"""The clock of `fold auto`, and what it has learnt about this machine and this table."""

import time
from dataclasses import dataclass

from foldstack.auto.portfolio import Entry, Portfolio
from foldstack.auto.traits import Traits
from foldstack.training.job import Job

_RATES = (0.01, 0.015, 0.02, 0.03, 0.04, 0.05, 0.07, 0.1, 0.14, 0.2, 0.3)
_PATIENCE = 2.5  # rounds past the best one, times the learning rate


@dataclass
class Budget:
    portfolio: Portfolio
    traits: Traits
    end: float  # on the monotonic clock
    cores: int
    fits: float  # for each run: its folds, and on forward folds their second fits
    pace: float = 1  # measured seconds over the portfolio's
    distance: float = 12  # the best round times the learning rate, which is about the same for any rate

    def left(self) -> float:
        return self.end - time.monotonic()

    def core_seconds(self) -> float:
        return self.left() * self.cores

    def cost(self, entry: Entry, rate: float | None = None) -> float:
        """Core-seconds for all folds."""
        rate = rate or entry.rate
        hundreds = 1 if rate is None else (entry.reach * self.distance + _PATIENCE) / rate / 100
        return self._unit(entry) * (entry.rounds / 100 if entry.rounds else hundreds)

    def least_cost(self, entry: Entry) -> float:
        """At the highest learning rate that is worth having."""
        return self.cost(entry, entry.rate and (0.14 if self.traits.rows < 50_000 else 0.3))

    def features_cost(self, entry: Entry) -> float:
        return self.traits.total(self.portfolio.features[entry.features].seconds) * self.fits

    def _unit(self, entry: Entry) -> float:
        # A booster's pace depends on the table as much as on the machine, so it tells less about other models.
        return float(self.portfolio.seconds(entry, self.traits) * self.pace ** (1 if entry.rate else 0.3) * self.fits)

    def most_rounds(self, entry: Entry, allowed: float) -> int:
        return int(max(5, min(float(f"{115 * allowed / self._unit(entry):.2g}"), 20_000 if entry.rate else 200)))

    def fitted_rate(self, entry: Entry, allowed: float) -> tuple[float, int]:
        """The lowest learning rate that should stop in time, and the rounds at which it must."""
        rates = [rate for rate in _RATES if rate >= (entry.rate or 0)]
        rate = next((rate for rate in rates if self.cost(entry, rate) <= allowed), rates[-1])
        return rate, self.most_rounds(entry, allowed)

    def learn(self, entry: Entry, job: Job) -> None:
        """From the first booster. Later ones differ from it in ways that the portfolio's figures already cover."""
        facts = [part.facts for (_, fold), part in job.parts.items() if fold is not None]
        rounds = [sum(each["rounds"]) / len(each["rounds"]) for each in facts]
        rate, most = job.params["learning_rate"], job.params["n_estimators"]
        best = sum(rounds) / len(rounds)
        self.distance = max(2.0, best * rate * (1.5 if best > 0.9 * most else 1))
        expected = self.portfolio.seconds(entry, self.traits) * min(most, best + max(20, _PATIENCE / rate)) / 100
        fastest = sum(part.facts["seconds"] for part in job.parts.values()) / self.fits
        self.pace = min(max(fastest / expected, 0.5), 5)
