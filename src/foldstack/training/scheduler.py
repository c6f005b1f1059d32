"""Which task runs when, and on how many threads."""

import time
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from typing import Protocol

from foldstack.training.task import Failure, Outcome, Task

_SCALING = 0.8  # n threads are about n ** 0.8 times as fast as one
_WORTH_THREADS = 0.3  # seconds; a shorter task gains nothing from waiting for more of them


class Executor(Protocol):
    shares_cores: bool  # whether one task can be given several cores

    @property
    def cores(self) -> int: ...
    def memory(self) -> float: ...
    def submit(self, task: Task) -> Future[Outcome | Failure]: ...
    def cancel(self, future: Future[Outcome | Failure]) -> None: ...
    def close(self) -> None: ...


@dataclass
class Ticket:
    key: str
    task: Task
    family: str  # tasks of one family take about equally long
    cost: float
    memory: int
    alone: bool = False
    cores: int = 1
    started: float = 0


class Scheduler:
    def __init__(self, executor: Executor) -> None:
        self.executor = executor
        self.waiting: list[Ticket] = []
        self.running: dict[Future[Outcome | Failure], Ticket] = {}
        # Set by a caller that adds tasks as others end, so that idle cores are not given away.
        self.expects_more = False
        self._seconds: dict[str, float] = {}
        self._memory: float | None = None

    def add(self, ticket: Ticket) -> None:
        self.waiting.append(ticket)

    def drop(self, keys: set[str]) -> None:
        self.waiting = [ticket for ticket in self.waiting if ticket.key not in keys]
        for future in [future for future, ticket in self.running.items() if ticket.key in keys]:
            self.executor.cancel(future)
            del self.running[future]

    def next(self, deadline: float | None = None) -> tuple[Ticket, Outcome | Failure] | None:
        """The next task to end; None at the deadline, which is on the monotonic clock."""
        while self.waiting or self.running:
            self.start_tasks()
            timeout = None if deadline is None else max(0, deadline - time.monotonic())
            if not (done := wait(self.running, timeout, FIRST_COMPLETED).done):
                return None
            ticket, result = self.running.pop(future := done.pop()), future.result()
            if isinstance(result, Outcome):
                self._seconds[ticket.family] = result.part.facts["seconds"] * ticket.cores**_SCALING
            elif result.killed and not ticket.alone:  # with the memory to itself, it may fit
                self.add(replace(ticket, alone=True))
                continue
            return ticket, result
        return None

    def start_tasks(self) -> None:
        if not self.expects_more:
            self.waiting.sort(key=lambda ticket: -ticket.cost)
        cores = self.executor.cores if self.waiting else 0
        while self.waiting and (free := cores - sum(ticket.cores for ticket in self.running.values())) > 0:
            ticket = self.waiting[0]
            threaded = self.executor.shares_cores and ticket.task.blueprint.model.uses_threads
            alone = ticket.alone and self.executor.shares_cores
            if self.running and (
                alone or not self._fits(ticket) or (threaded and self._better_later(ticket, free, cores))
            ):
                return
            at_once = min(cores if self.expects_more else len(self.waiting), self._most_at_once(ticket))
            ticket.cores = free if alone else max(1, free // at_once) if threaded else 1
            ticket.started = time.monotonic()
            task = replace(ticket.task, context=replace(ticket.task.context, threads=ticket.cores if threaded else 1))
            self.running[self.executor.submit(task)] = self.waiting.pop(0)

    def _budget(self) -> float:
        if self._memory is None:
            self._memory = self.executor.memory()
        return self._memory

    def _most_at_once(self, ticket: Ticket) -> int:
        return int(max(1, min(self._budget() / ticket.memory, 1e6)))

    def _fits(self, ticket: Ticket) -> bool:
        return sum(other.memory for other in self.running.values()) + ticket.memory <= self._budget()

    def _better_later(self, ticket: Ticket, free: int, cores: int) -> bool:
        """Whether the last task ends sooner if it waits for all the cores."""
        known = all(other.family in self._seconds for other in (ticket, *self.running.values()))
        if self.expects_more or len(self.waiting) > 1 or not known or self._seconds[ticket.family] < _WORTH_THREADS:
            return False
        ends = [other.started + self._seconds[other.family] / other.cores**_SCALING for other in self.running.values()]
        seconds = self._seconds[ticket.family]
        return bool(abs(max(ends) - time.monotonic()) + seconds / cores**_SCALING < seconds / free**_SCALING)
