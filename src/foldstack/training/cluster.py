"""The same tasks on Dask distributed. No file system is shared: each worker is sent each data file once."""

import platform
import shutil
import uuid
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from pathlib import Path
from typing import Any

from distributed import Client, WorkerPlugin, get_worker

from foldstack import usercode
from foldstack.errors import FoldstackError
from foldstack.store.files import writing
from foldstack.training.task import Failure, Outcome, Task

_PACKAGES = ("foldstack", "numpy", "pandas", "pyarrow", "scikit-learn", "lightgbm", "xgboost", "catboost")
_PATIENCE = 20  # seconds to wait for the scheduler, and for a first worker


def _versions() -> dict[str, str]:
    from importlib.metadata import version

    return {"python": platform.python_version().rpartition(".")[0]} | {name: version(name) for name in _PACKAGES}


def _mismatch(wanted: dict[str, str], found: dict[str, str], address: str) -> str | None:
    differences = [
        f"{name} {found.get(name)} instead of {wanted[name]}" for name in wanted if found.get(name) != wanted[name]
    ]
    return (
        f"The worker {address} has {', '.join(differences)}. Install the same versions there." if differences else None
    )


def _cache(worker: Any, session: str) -> Path:
    return Path(worker.local_directory) / session


class _DataFile(WorkerPlugin):
    """Dask hands a plug-in to every worker, including those that join or restart later."""

    def __init__(self, session: str, file: str, content: bytes) -> None:
        self.session, self.file, self.content = session, file, content

    def setup(self, worker: Any) -> None:
        with writing(_cache(worker, self.session) / self.file) as file:
            file.write(self.content)
        self.content = b""

    def teardown(self, worker: Any) -> None:
        shutil.rmtree(_cache(worker, self.session), ignore_errors=True)


def _execute(session: str, versions: dict[str, str], payload: bytes) -> Outcome | Failure:
    from threadpoolctl import threadpool_limits

    from foldstack.training.fold import execute

    worker = get_worker()
    if message := _mismatch(versions, _versions(), worker.address):  # one that joined after the first check
        return Failure(message, "")
    with threadpool_limits(1):
        return execute(_cache(worker, session), payload)


class ClusterExecutor:
    shares_cores = False

    def __init__(self, cache: Path, cluster: Any) -> None:
        self.cache, self.session, self.versions = cache, f"foldstack-{uuid.uuid4().hex}", _versions()
        self._owns_client = isinstance(cluster, str)
        self._plugins: dict[str, str] = {}
        self._remote: dict[Future[Outcome | Failure], Any] = {}
        try:
            self.client = Client(cluster, timeout=_PATIENCE, set_as_default=False) if self._owns_client else cluster
            self.client.wait_for_workers(1, timeout=_PATIENCE)
        except (OSError, ValueError) as error:
            raise FoldstackError(f"No Dask scheduler with a worker answered at {cluster}: {error}") from None
        try:
            self._check_workers()
        except FoldstackError:
            self.close()
            raise

    def _check_workers(self) -> None:
        try:
            found = self.client.run(_versions)
        except ImportError as error:
            raise FoldstackError(f"A worker lacks a package ({error}). Install foldstack there.") from None
        for address, versions in found.items():
            if message := _mismatch(self.versions, versions, address):
                raise FoldstackError(message)

    @property
    def cores(self) -> int:
        return max(1, sum(self.client.nthreads().values()))

    def memory(self) -> float:
        return float("inf")  # Dask watches its workers' memory

    def submit(self, task: Task) -> Future[Outcome | Failure]:
        for file in {task.table, task.rows} - self._plugins.keys():
            self._plugins[file] = f"{self.session}-{len(self._plugins)}"
            self.client.register_plugin(
                _DataFile(self.session, file, (self.cache / file).read_bytes()), name=self._plugins[file]
            )
        future: Future[Outcome | Failure] = Future()
        self._remote[future] = self.client.submit(
            _execute, self.session, self.versions, usercode.dumps(task), pure=False
        )
        self._remote[future].add_done_callback(lambda remote: self._finish(future, remote))
        return future

    def _finish(self, future: Future[Outcome | Failure], remote: Any) -> None:
        try:
            result = remote.result()
        except BaseException as error:
            result = Failure(f"The cluster gave up on a task: {type(error).__name__}: {error}", "")
        self._remote.pop(future, None)
        with suppress(InvalidStateError):
            future.set_result(result)

    def cancel(self, future: Future[Outcome | Failure]) -> None:
        future.cancel()
        if remote := self._remote.pop(future, None):
            remote.cancel()

    def close(self) -> None:
        with suppress(OSError):
            for future in list(self._remote):
                self.cancel(future)
            for name in self._plugins.values():
                self.client.unregister_worker_plugin(name)
        if self._owns_client:
            self.client.close()
