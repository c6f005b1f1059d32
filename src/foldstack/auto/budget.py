"""The clock of `fold auto`, and what it has learnt about this machine and this table."""

import time
from dataclasses import dataclass, field
from statistics import fmean, median
from typing import Any

from foldstack.auto.portfolio import Entry, Portfolio
from foldstack.auto.traits import Traits
from foldstack.training.job import Job

_RATES = (0.01, 0.015, 0.02, 0.03, 0.04, 0.05, 0.07, 0.1, 0.14, 0.2, 0.3)
_PATIENCE = 2.5  # rounds past the best one, times the learning rate
_NET_PATIENCE = 12  # that of sparse_mlp, which most of the portfolio's nets are
_SET_UP = 30  # binning the rows and predicting take a booster as long as this many rounds
_FEWEST_ROUNDS = 40  # where not even these fit, more rounds on fewer rows are better
_FEWEST_ROWS = 5000
_SAMPLE_POWER = 1.3  # a sample saves less than its share, since predicting takes as long as before


@dataclass
class Budget:
    portfolio: Portfolio
    traits: Traits
    end: float  # on the monotonic clock
    cores: int
    fits: float  # for each run: its folds, and on forward folds their second fits
    pace: float = 1.3  # a booster's measured seconds over the portfolio's
    net_paces: list[float] = field(default_factory=list)
    distance: float = 12  # the best round times the learning rate, which is about the same for any rate

    def left(self) -> float:
        return self.end - time.monotonic()

    def core_seconds(self) -> float:
        return self.left() * self.cores

    def cost(self, entry: Entry, rate: float | None = None) -> float:
        """Core-seconds for all folds."""
        if rate := rate or entry.rate:
            return self._unit(entry) * ((entry.reach * self.distance + _PATIENCE) / rate + _SET_UP) / 100
        return self._unit(entry) * (entry.rounds or 100) / 100

    def least_cost(self, entry: Entry) -> float:
        """At the highest learning rate that is worth having."""
        if entry.rate and self.traits.rows >= 50_000:
            return min(self.cost(entry, _RATES[-1]), 1.5 * self.shortest_cost(entry))
        return self.cost(entry, entry.rate and 0.14)

    def shortest_cost(self, booster: Entry) -> float:
        return self._unit(booster) * (_FEWEST_ROUNDS + _SET_UP) / 100

    def features_cost(self, entry: Entry) -> float:
        return self.traits.total(self.portfolio.features[entry.features].seconds) * self.fits

    def _unit(self, entry: Entry) -> float:
        pace = self.pace if entry.rate else self._array_pace()
        return self.portfolio.seconds(entry, self.traits) * pace * self.fits

    def _array_pace(self) -> float:
        """For all that is not a booster, whose pace depends on the table as much as on the machine."""
        return median(self.net_paces) if self.net_paces else float(1.2 * self.pace**0.3)

    def most_rounds(self, entry: Entry, allowed: float) -> int:
        rounds = 115 * allowed / self._unit(entry) - (_SET_UP if entry.rate else 0)
        return int(max(5, min(float(f"{rounds:.2g}"), 20_000 if entry.rate else 200)))

    def fitted_rate(self, booster: Entry, allowed: float) -> tuple[float, int]:
        """The lowest learning rate that should stop in time, and the rounds at which it must."""
        rates = [rate for rate in _RATES if rate >= (booster.rate or 0)]
        rate = next((rate for rate in rates if self.cost(booster, rate) <= allowed), rates[-1])
        return rate, max(_FEWEST_ROUNDS, self.most_rounds(booster, allowed))

    def fitted_sample(self, booster: Entry, allowed: float) -> float:
        """The share of the rows on which the fewest rounds fit."""
        share = (max(allowed, 0) / self.shortest_cost(booster)) ** _SAMPLE_POWER
        return min(1.0, float(f"{max(share, _FEWEST_ROWS / self.traits.rows):.2g}"))

    def learn(self, entry: Entry, job: Job) -> None:
        """From the first booster, whole or not. The portfolio's figures cover how later ones differ from it."""
        if not (facts := _facts_of_folds(job)):  # its first fold ran out of time
            self.pace *= 3
            return
        best = fmean(fmean(each["rounds"]) for each in facts)
        rate, most = job.params["learning_rate"], job.params["n_estimators"]
        self.distance = max(2.0, best * rate * (1.5 if best > 0.9 * most else 1))
        rounds = min(most, best + max(20, _PATIENCE / rate)) + _SET_UP
        expected = self.portfolio.seconds(entry, self.traits) * rounds / 100 * job.recipe.sample ** (1 / _SAMPLE_POWER)
        seconds = job.seconds / self.fits * len(job.folds) / len(facts)
        self.pace = _plausible(seconds / expected)

    def learn_from_net(self, entry: Entry, job: Job) -> None:
        """Machines differ by a factor of two in their speed at matrices, which no booster shows."""
        paces = [
            each["seconds"] * 100 / min(job.params["rounds"], max(each["rounds"]) + _NET_PATIENCE)
            for each in _facts_of_folds(job)
        ]
        self.net_paces.append(_plausible(median(paces) / self.portfolio.seconds(entry, self.traits)))


def _plausible(pace: float) -> float:
    return min(max(pace, 0.5), 8)


def _facts_of_folds(job: Job) -> list[dict[str, Any]]:
    return [part.facts for (_, fold), part in job.parts.items() if fold is not None]
