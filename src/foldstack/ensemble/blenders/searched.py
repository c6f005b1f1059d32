"""Weights tuned by Optuna. A free search overfits, so it starts from the greedy weights and keeps them normalised."""

import numpy as np
from pydantic import Field

from foldstack.arrays import Array
from foldstack.ensemble.blend import Blend
from foldstack.ensemble.blenders.base import Blender
from foldstack.ensemble.blenders.greedy import Greedy
from foldstack.ensemble.blenders.loss import Loss
from foldstack.ensemble.pool import Sample

_NEWCOMERS = 4  # runs that greedy selection passed over, and that the search may still take
_REACH = 0.6  # of an equal share, on each side of a greedy weight


class Optuna(Blender):
    trials: int = Field(100, ge=1)

    def fit(self, sample: Sample) -> Blend:
        import optuna

        from foldstack.tuning.quiet import quiet_optuna

        pool = sample.pool
        greedy = np.array(Greedy.model_validate({}).fit_once(sample).weights)
        errors = sample.grams().sum(axis=0)[: pool.size, : pool.size]
        newcomers = [run for run in np.argsort(errors @ greedy, kind="stable") if not greedy[run]][:_NEWCOMERS]
        runs = sorted([*np.flatnonzero(greedy), *newcomers])
        small, errors = sample.subset(runs), errors[np.ix_(runs, runs)]
        loss, reach = Loss(small), _REACH / max(2, int(np.count_nonzero(greedy)))

        def weights_of(point: dict[str, float]) -> Array:
            """A suggestion below zero leaves its run out, which is how subsets are searched."""
            weights = np.maximum([point[str(run)] for run in runs], 0)
            return np.asarray(weights / weights.sum() if weights.any() else greedy[runs])

        def objective(trial: optuna.Trial) -> float:
            weights = weights_of(
                {str(run): trial.suggest_float(str(run), greedy[run] - reach, greedy[run] + reach) for run in runs}
            )
            return float(weights @ errors @ weights) if loss.is_squared else loss(small.combine(weights, loss.scale))

        with quiet_optuna():
            study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0, multivariate=True))
            study.enqueue_trial({str(run): greedy[run] for run in runs})
            study.optimize(objective, n_trials=self.trials if len(runs) > 1 else 1)
        weights = np.zeros(pool.size)
        weights[runs] = weights_of(study.best_params)
        return Blend(weights.tolist(), loss.scale)
