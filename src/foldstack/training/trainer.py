"""Turns requests for jobs into tasks, and publishes each result as it arrives."""

import traceback
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from foldstack.errors import FoldstackError
from foldstack.progress import Progress
from foldstack.project import Project
from foldstack.store.files import write_text
from foldstack.training.job import Job, Slot
from foldstack.training.scheduler import Executor, Scheduler
from foldstack.training.task import Failure


@dataclass
class _Request:
    slots: list[Slot]
    then: list[Slot]  # refits, which need the folds' rounds


@dataclass
class Trainer:
    project: Project
    progress: Progress
    jobs: int | None = None
    cluster: Any = None

    def __post_init__(self) -> None:
        self._requests: dict[Job, _Request] = {}
        self._wanted: dict[str, list[tuple[Job, Slot]]] = {}  # by part key: two jobs may need the same task
        self._ended: deque[Job] = deque()
        self._forced: set[Job] = set()
        self._exits = ExitStack()

    @cached_property
    def scheduler(self) -> Scheduler:
        self._exits.enter_context(self.project.store.in_use())
        return Scheduler(self._exits.enter_context(closing(self._executor())))

    def _executor(self) -> Executor:
        if self.cluster is None:
            from foldstack.training.local import LocalExecutor

            return LocalExecutor(self.project.store.cache, self.jobs)
        try:
            from foldstack.training.cluster import ClusterExecutor
        except ModuleNotFoundError:
            raise FoldstackError("A cluster needs Dask. Install foldstack with its `dask` extra.") from None
        return ClusterExecutor(self.project.store.cache, self.cluster)

    def close(self) -> None:
        self._exits.close()

    def request(self, job: Job, folds: int | None = None, force: bool = False) -> None:
        """Ask for the whole job, or for its first `folds` folds. `ended` then yields it, perhaps with an error."""
        if force:
            self._forced.add(job)
            job.materials.renew()
        try:
            refits = job.refit_slots if folds is None else []
            self._requests[job] = _Request(job.slots(job.folds[:folds]), refits)
            self._queue(job, self._requests[job].slots)
        except FoldstackError as error:
            self._fail(job, Failure(str(error), traceback.format_exc()))

    def ended(self, deadline: float | None = None) -> Iterator[Job]:
        """Jobs as their requests end, until none is left or the deadline comes."""
        while self._ended or self._requests:
            if self._ended:
                yield self._ended.popleft()
                continue
            self._take_from_other_commands()
            if self._ended:
                continue
            if (event := self.scheduler.next(deadline)) is None:
                return
            ticket, result = event
            if not isinstance(result, Failure):
                self.project.store.parts.write(ticket.key, result.part, result.model)
            for job, slot in self._wanted.pop(ticket.key, []):
                if isinstance(result, Failure):
                    self._fail(job, result)
                else:
                    job.parts[slot] = result.part
                    self._advance(job)

    def finish(self, job: Job, folds: int | None = None, force: bool = False) -> None:
        """Train one job while no other is under way."""
        self.request(job, folds, force)
        for _ in self.ended():
            if job.error:
                raise FoldstackError(job.error)

    def cancel(self, job: Job) -> None:
        self._requests.pop(job, None)
        self._wanted = {key: [pair for pair in pairs if pair[0] is not job] for key, pairs in self._wanted.items()}
        if unwanted := {key for key, pairs in self._wanted.items() if not pairs}:
            self._wanted = {key: pairs for key, pairs in self._wanted.items() if pairs}
            self.scheduler.drop(unwanted)
        self.progress.finish(job.name)

    def _stored(self, job: Job, slot: Slot) -> bool:
        if job not in self._forced and (
            part := self.project.store.parts.read(job.part_key(slot), job.saves_model(slot))
        ):
            job.parts[slot] = part
        return slot in job.parts

    def _queue(self, job: Job, slots: list[Slot]) -> None:
        for slot in slots:
            if slot not in job.parts and not self._stored(job, slot):
                ticket = job.ticket(slot)
                if ticket.key not in self._wanted:
                    self.scheduler.add(ticket)
                self._wanted.setdefault(ticket.key, []).append((job, slot))
        self._advance(job)

    def _take_from_other_commands(self) -> None:
        """A command that runs beside this one may have finished a task that still waits here."""
        for ticket in self.scheduler.waiting[:4]:
            pairs = self._wanted.get(ticket.key, [])
            if pairs and all(self._stored(job, slot) for job, slot in pairs):
                self.scheduler.drop({ticket.key})
                for job, _ in self._wanted.pop(ticket.key):
                    self._advance(job)

    def _advance(self, job: Job) -> None:
        if (request := self._requests.get(job)) is None:
            return
        done = sum(slot in job.parts for slot in request.slots)
        if done < len(request.slots):
            self.progress.update(job.name, done, len(request.slots) + len(request.then))
        elif request.then:
            self._requests[job] = _Request(request.slots + request.then, [])
            self._queue(job, request.then)
        else:
            del self._requests[job]
            self.progress.finish(job.name)
            self._ended.append(job)

    def _fail(self, job: Job, failure: Failure) -> None:
        log = self.project.store.logs / f"{job.name}.log"
        write_text(log, f"{failure.cause}\n\n{failure.log}")
        first_lines = " ".join(failure.cause.splitlines()[:3])[:600]
        job.error = f"{job.name} failed. {first_lines} (log: {log.relative_to(self.project.root)})"
        self.cancel(job)
        self._ended.append(job)
