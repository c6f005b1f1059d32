"""Worker processes on this machine. Each has its own pipe, so one that dies costs only its own task."""

import atexit
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from foldstack import usercode
from foldstack.training.resources import usable_cores, usable_memory
from foldstack.training.task import Failure, Outcome, Task

# Models are told their threads one by one; every other pool stays at one, so cores are never oversubscribed.
_ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)


class _Worker:
    def __init__(self, lean: bool) -> None:
        """A lean worker imports boosting libraries without their scikit-learn classes, which users' code may need."""
        self.lean = lean
        self.log = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "foldstack.training.worker", *["--lean"] * lean],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            env=os.environ
            | _ONE_THREAD
            | {"PYTHONPATH": os.pathsep.join(path or str(Path.cwd()) for path in sys.path)},
            start_new_session=True,  # Ctrl-C reaches the command alone, which then ends its workers
        )

    def run(self, cache: Path, payload: bytes) -> Outcome | Failure:
        assert self.process.stdin and self.process.stdout
        self.log.truncate(0)
        try:
            pickle.dump((cache, payload), self.process.stdin)
            self.process.stdin.flush()
            result: Outcome | Failure = pickle.load(self.process.stdout)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            result = _death(self.process.wait())
        if isinstance(result, Outcome):
            return result
        self.log.seek(0)
        return Failure(result.cause, self.log.read().decode(errors="replace")[-100_000:] + result.log, result.killed)

    def kill(self) -> None:
        with suppress(OSError):
            if hasattr(os, "killpg") and self.process.poll() is None:
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.kill()

    def close(self) -> None:
        self.kill()
        self.process.wait()
        for file in (self.process.stdin, self.process.stdout, self.log):
            with suppress(OSError):
                file and file.close()


def _death(code: int) -> Failure:
    if code == -9:
        return Failure(
            "Its worker was killed, which usually means that memory ran out. Use a smaller model or fewer columns.",
            "",
            True,
        )
    return Failure(f"Its worker crashed ({signal.strsignal(-code) if code < 0 else f'exit status {code}'}).", "")


# Workers wait here between calls with their libraries imported, so a notebook pays for the imports once.
_idle: list[_Worker] = []


@atexit.register
def _close_idle() -> None:
    for worker in _idle:
        worker.kill()


class LocalExecutor:
    shares_cores = True

    def __init__(self, cache: Path, jobs: int | None) -> None:
        self.cache = cache
        self.cores = min(jobs or sys.maxsize, usable_cores())
        self._threads = ThreadPoolExecutor(self.cores + 8)  # they only wait on pipes
        self._busy: dict[Future[Outcome | Failure], _Worker] = {}

    def memory(self) -> float:
        return usable_memory()

    def submit(self, task: Task) -> Future[Outcome | Failure]:
        payload = usercode.dumps(task)
        self._collect()
        worker = _idle.pop() if _idle else None
        if worker and (worker.process.poll() is not None or (worker.lean and task.runs_user_code)):
            worker.close()
            worker = None
        worker = worker or _Worker(lean=not task.runs_user_code)
        future = self._threads.submit(worker.run, self.cache, payload)
        self._busy[future] = worker
        return future

    def _collect(self) -> None:
        for future in [future for future in self._busy if future.done()]:
            _idle.append(self._busy.pop(future))

    def cancel(self, future: Future[Outcome | Failure]) -> None:
        if not future.done() and (worker := self._busy.pop(future, None)):
            worker.kill()
            future.result()
            worker.close()

    def close(self) -> None:
        for future in list(self._busy):
            self.cancel(future)
        self._collect()
        self._threads.shutdown()
