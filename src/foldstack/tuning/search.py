"""A search over one run's parameters on the frozen folds. Each trial is an ordinary job, so its fits can be kept."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from filelock import FileLock
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from foldstack.errors import FoldstackError
from foldstack.models.base import Params
from foldstack.store.files import digest
from foldstack.training.job import Job
from foldstack.training.trainer import Trainer
from foldstack.tuning.quiet import quiet_optuna
from foldstack.tuning.space import contains, distributions_of, space_of

_ENDED = (TrialState.COMPLETE, TrialState.PRUNED)
_MOST_FAILURES = 5


@dataclass(frozen=True)
class Found:
    best: list[Job]  # the best first
    history: list[dict[str, Any]]


class Search:
    """With a `journal`, trials run side by side and resume. Without, one at a time, so that the result repeats."""

    def __init__(self, base: Job, trainer: Trainer, journal: Path | None = None) -> None:
        self.base, self.trainer, self.journal = base, trainer, journal
        self.stages = sorted({min(folds, len(base.folds)) for folds in ((1, 2, 4, 10**6) if journal else (2, 10**6))})
        self.active: dict[Job, tuple[optuna.Trial, int]] = {}
        self.errors: list[str] = []

    def run(self, trials: int | None, seconds: float | None = None, keep: int = 1) -> Found:
        with quiet_optuna():
            if not distributions_of(self.base):
                raise FoldstackError(
                    f"{self.base.recipe.model} has no search space. Declare one as `space` in the run."
                )
            if self.journal is None:
                return self._run(None, trials, seconds, keep)
            with FileLock(self.journal.with_suffix(".busy")):
                _drop_torn_line(self.journal)
                # Optuna's own lock is a file that kill -9 leaves behind; the system frees this one.
                lock: Any = FileLock(self.journal.with_suffix(".guard"))
                return self._run(JournalStorage(JournalFileBackend(str(self.journal), lock)), trials, seconds, keep)

    def _run(self, storage: JournalStorage | None, trials: int | None, seconds: float | None, keep: int) -> Found:
        started, base, scheduler = time.monotonic(), self.base, self.trainer.scheduler
        self.study = self._open(storage)
        width = scheduler.executor.cores if self.journal else 1
        scheduler.expects_more, label = width > 1, f"{base.name} trials"
        ended = len(self.study.get_trials(deepcopy=False, states=_ENDED))
        try:
            while True:
                out_of_time = seconds is not None and time.monotonic() - started > seconds
                while (
                    len(self.active) < width
                    and ended + len(self.active) < (trials or np.inf)
                    and not (out_of_time and ended)
                ):
                    self._start_trial()
                if not self.active or (out_of_time and self._complete()):
                    break
                deadline = started + seconds if seconds is not None and self._complete() else None
                if job := next(self.trainer.ended(deadline), None):
                    ended += self._advance(job, time.monotonic() - started)
                    self.trainer.progress.update(label, ended, trials)
        finally:
            for job in self.active:
                self.trainer.cancel(job)
            scheduler.expects_more = False
            self.trainer.progress.finish(label)

        if not (complete := self._complete()):
            raise FoldstackError(self.errors[0] if self.errors else "No trial ended. Allow more trials or more time.")
        ranked = sorted(complete, key=lambda trial: -base.project.metric.sign * (trial.value or 0))
        distinct = {
            digest(trial.user_attrs["params"]): trial.user_attrs["params"]
            for trial in ranked
            if trial.user_attrs["params"] or trial is ranked[0]
        }
        history = [
            {"trial": t.number, "score": t.value, "pruned": t.state == TrialState.PRUNED, **t.user_attrs}
            for t in self.study.get_trials(deepcopy=False, states=_ENDED)
        ]
        return Found([self._job(params) for params in list(distinct.values())[:keep]], history)

    def _complete(self) -> list[FrozenTrial]:
        return self.study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])

    def _open(self, storage: JournalStorage | None) -> optuna.Study:
        base, project = self.base, self.base.project
        study = optuna.create_study(
            storage=storage,
            study_name=f"{base.name}-{digest(base.key, base.recipe.seeds, base.recipe.space, project.scoring_key)[:8]}",
            direction="maximize" if project.metric.maximize else "minimize",
            pruner=optuna.pruners.SuccessiveHalvingPruner(min_resource=self.stages[0], reduction_factor=2),
            load_if_exists=True,
        )
        # Resuming with the same seed would propose the same trials again.
        study.sampler = optuna.samplers.TPESampler(
            seed=len(study.trials), multivariate=True, constant_liar=True, n_startup_trials=8
        )
        for trial in study.get_trials(states=[TrialState.RUNNING]):  # cut off; its finished folds are in the store
            study.tell(trial.number, state=TrialState.FAIL)
            if trial.user_attrs.get("params"):
                study.enqueue_trial(trial.params)
        self.needs_start = not any(trial.user_attrs.get("params") == {} for trial in study.get_trials(states=_ENDED))
        return study

    def _job(self, params: Params) -> Job:
        recipe = self.base.recipe
        return Job(self.base.name, recipe.but(params=recipe.params | params), self.base.materials)

    def _start_trial(self) -> None:
        if self.needs_start and not self.study.get_trials(deepcopy=False, states=[TrialState.WAITING]):
            self.needs_start, own = False, self.base.blueprint.params
            inside = {name: span for name, span in distributions_of(self.base).items() if contains(span, own.get(name))}
            self.study.enqueue_trial({name: own[name] for name in inside})
            trial, params = self.study.ask(inside), {}
        else:
            params = space_of(self.base)(trial := self.study.ask())
        trial.set_user_attr("params", params)
        self.active[job := self._job(params)] = trial, 0
        self.trainer.request(job, self.stages[0])

    def _advance(self, job: Job, elapsed: float) -> bool:
        """Go on with a trial whose stage has ended. True if the trial has ended with a score."""
        if job not in self.active:
            return False
        trial, stage = self.active.pop(job)
        if job.error:
            self.study.tell(trial, state=TrialState.FAIL)
            self.errors.append(job.error)
            if len(self.errors) > _MOST_FAILURES + len(self._complete()) or not trial.user_attrs["params"]:
                raise FoldstackError(job.error)
            return False
        scorer, folds = job.project.scorer, self.stages[stage]
        oof = job.oof(job.folds[:folds])
        score = scorer.score(oof, scorer.scored_rows(oof))
        if stage == len(self.stages) - 1:
            trial.set_user_attr("elapsed", round(elapsed, 2))
            self.study.tell(trial, score)
            return True
        if np.isfinite(score):
            trial.report(score, folds)
            if trial.should_prune() and trial.user_attrs["params"]:
                self.study.tell(trial, state=TrialState.PRUNED)
                return True
        self.active[job] = trial, stage + 1
        self.trainer.request(job, self.stages[stage + 1])
        return False


def _drop_torn_line(journal: Path) -> None:
    if journal.exists() and not (content := journal.read_bytes()).endswith(b"\n"):
        with journal.open("r+b") as file:
            file.truncate(content.rfind(b"\n") + 1)
