"""The Python API. Each method is a command; it reads competition.toml afresh, and imports what it needs only then."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from foldstack.config import CONFIG_FILE, RunSpec, check_name, parse, read_config
from foldstack.ensemble.builder import Builder
from foldstack.ensemble.graph import Graph
from foldstack.errors import FoldstackError
from foldstack.models import registry
from foldstack.output import csv_bytes, write_output
from foldstack.progress import Progress
from foldstack.project import Project
from foldstack.report.board import board
from foldstack.report.table import Rows
from foldstack.run import Run
from foldstack.store.runs import Version
from foldstack.training.trainer import Trainer

if TYPE_CHECKING:
    import pandas as pd
    import plotly.graph_objects as go

    from foldstack.data.prediction_values import FileScale
    from foldstack.report.comparison import Comparison


def _flat(names: Iterable[str | Iterable[str]]) -> list[str]:
    """Names may come one by one, or in lists."""
    return [name for item in names for name in ([item] if isinstance(item, str) else item)]


class Competition:
    """A folder with a competition.toml. Make one with `init`, or use one with `open`."""

    def __init__(self, root: str | Path, quiet: bool = False) -> None:
        self.root, self._progress = Path(root).expanduser().resolve(), Progress(quiet)
        self.description: list[str] = []

    @classmethod
    def init(
        cls,
        root: str | Path = ".",
        *,
        data: str | Path | None = None,
        refold: bool = False,
        quiet: bool = False,
        **settings: Any,
    ) -> Competition:
        """`settings` are those of [data] and [folds]. `train`, `test` and `sample_submission` may be DataFrames."""
        from foldstack.initialise import initialise

        competition = cls(root, quiet)
        given = {"count" if key == "folds" else key: value for key, value in settings.items() if value is not None}
        competition.description = initialise(competition.root, Path(data).expanduser() if data else None, given, refold)
        competition._progress.note("\n".join(competition.description))
        return competition

    @classmethod
    def open(cls, root: str | Path = ".", quiet: bool = False) -> Competition:
        competition = cls(root, quiet)
        read_config(competition.root)
        return competition

    def __repr__(self) -> str:
        return f"Competition({str(self.root)!r})"

    @contextmanager
    def _session(self, jobs: int | None = None, cluster: Any = None) -> Iterator[Builder]:
        project = Project(self.root)
        with closing(self._progress), closing(Trainer(project, self._progress, jobs, cluster)) as trainer:
            yield Builder(Graph(project), trainer)
        project.store.hashes.save()

    def _run(self, version: Version) -> Run:
        return Run(self.root, version, self._progress)

    # Training

    def define(self, name: str, **recipe: Any) -> None:
        """Store a recipe, with the options of a run in competition.toml. Models and steps may be Python objects."""
        with self._session() as builder:
            builder.graph.define(
                name, spec := parse(RunSpec, builder.graph.project.with_references(recipe), f"The run {name}")
            )
            builder.graph.in_order([name])
            builder.check(name)
            builder.graph.runs.remember(name, spec.given())

    def run(
        self,
        *names: str | Iterable[str],
        set: dict[str, Any] | None = None,
        as_: str | None = None,
        folds: int | None = None,
        force: bool = False,
        jobs: int | None = None,
        cluster: Any = None,
    ) -> Rows:
        """Train what is new or stale: these runs, models or globs, or every run. `folds` tries only the first folds."""
        with self._session(jobs, cluster) as builder:
            chosen = builder.graph.choose(_flat(names), set or {}, as_)
            if folds is not None:
                return Rows(builder.try_first_folds(chosen, folds))
            builder.build(chosen, force)
            return board(builder.graph, self._progress, chosen)

    def stack(
        self,
        *runs: str | Iterable[str],
        method: str | None = None,
        meta: str | Sequence[str] = (),
        name: str = "stack",
        jobs: int | None = None,
        cluster: Any = None,
        **options: Any,
    ) -> Run:
        """Blend saved runs, or train a meta model on them. Options: weights, trials, levels, passthrough, params."""
        from foldstack.ensemble.stacking import StackPlan, resolve_inputs

        plan = parse(StackPlan, {"name": check_name(name), "method": method, "meta": meta, **options}, "The stack")
        with self._session(jobs, cluster) as builder:
            graph = builder.graph
            inputs = resolve_inputs(graph, _flat(runs), list(plan.recipes(["any"])), self._progress)
            for made, recipe in plan.recipes(inputs).items():
                graph.define(made, recipe)
            builder.build([name])
            return self._run(graph.usable(name))

    def tune(
        self,
        name: str,
        trials: int | None = None,
        time: float | None = None,
        keep: int = 3,
        jobs: int | None = None,
        cluster: Any = None,
    ) -> Run:
        """Search until the study holds `trials` trials, or for `time` seconds. Returns the best, NAME_tuned."""
        from foldstack.ensemble.keeping import tune

        with self._session(jobs, cluster) as builder:
            return self._run(tune(builder, name, trials, time, keep)[0])

    def auto(self, time: float, jobs: int | None = None, cluster: Any = None, started: float | None = None) -> Run:
        """Train a portfolio for `time` seconds from `started`, on the monotonic clock, and stack it as `auto`."""
        from foldstack.auto.campaign import Campaign

        with self._session(jobs, cluster) as builder:
            return self._run(Campaign(builder, time, started).run())

    # Results

    def __getitem__(self, reference: str) -> Run:
        """The run NAME, or one of its versions, NAME@KEY."""
        return self._run(Project(self.root).store.runs.find(reference))

    def fresh(self, reference: str) -> Run:
        """The same, but a stale NAME is refused."""
        with self._session() as builder:
            return self._run(
                builder.graph.usable(reference) if "@" not in reference else builder.graph.runs.find(reference)
            )

    def board(self) -> Rows:
        with self._session() as builder:
            return board(builder.graph, self._progress)

    def show(self, reference: str) -> str:
        from foldstack.report.details import run_text

        with self._session() as builder:
            graph = builder.graph
            name = (version := graph.runs.find(reference)).manifest.name
            row = board(graph, Progress(quiet=True), [name])
            state = "earlier version" if not row or version != graph.runs.current(name) else row[0]["notes"]
            return run_text(version, state, graph.runs.versions(name))

    def compare(self, first: str, second: str) -> Comparison:
        from foldstack.report.comparison import compare

        with self._session() as builder:
            return compare(builder.graph, first, second)

    def submission(self, name: str) -> pd.DataFrame:
        return self.fresh(name).submission()

    def predict(self, name: str, table: str | Path | pd.DataFrame, out: str | Path | None = None) -> pd.DataFrame:
        if out and isinstance(table, str | Path) and Path(out).resolve() == Path(table).resolve():
            raise FoldstackError(f"{out} is the table to predict, and is not overwritten. Choose another name.")
        predictions = self[name].predict(table)
        if out:
            write_output(Path(out), csv_bytes(predictions), Project(self.root))
        return predictions

    def check(self) -> Rows:
        from foldstack.report.checks import check

        with self._session() as builder:
            return Rows(check(builder.graph.project), ("check", "status", "finding"))

    def models(self) -> Rows:
        if (self.root / CONFIG_FILE).exists():
            Project(self.root).load_plugins()
        classes = {name: registry.model_class(name) for name in registry.names()}
        return Rows(
            {
                "name": name,
                "tasks": list(model.kinds),
                "about": inspect.cleandoc(model.__doc__ or "").partition("\n")[0],
                "defaults": model.defaults,
            }
            for name, model in classes.items()
        ).showing("name", "tasks", "about")

    def plots(self, name: str | None = None) -> dict[str, go.Figure]:
        """The report's figures, by name."""
        from foldstack.report.page import Report

        with self._session() as builder:
            return Report(builder.graph, self._progress, name).figures()

    def report(self, out: str | Path = "report.html", name: str | None = None) -> Path:
        """`name` is the run to look into; by default the best stack, or else the best run."""
        from foldstack.report.page import Report

        with self._session() as builder:
            write_output(Path(out), Report(builder.graph, self._progress, name).html().encode(), builder.graph.project)
        return Path(out)

    # Teamwork and housekeeping

    def import_run(
        self, name: str, oof: Any, test: Any = None, scale: FileScale | None = None, trust: bool = False
    ) -> Rows:
        """Each of `oof` and `test` is a file, an array or a DataFrame. A wide one gives a run for each column."""
        return self.import_runs({name: (oof, test)}, scale, trust)

    def import_folder(self, folder: str | Path, scale: FileScale | None = None, trust: bool = False) -> Rows:
        from foldstack.data.prediction_pairs import find_pairs

        return self.import_runs(find_pairs(Path(folder), self._progress.note), scale, trust)

    def import_runs(
        self, pairs: dict[str, tuple[Any, Any]], scale: FileScale | None = None, trust: bool = False
    ) -> Rows:
        """Many at once: for each name, its OOF and test predictions."""
        from foldstack.ensemble.imports import Importer

        with self._session() as builder:
            return board(builder.graph, self._progress, Importer(builder.graph, scale, trust).add_all(pairs))

    def export_folds(self, path: str | Path) -> None:
        from foldstack.ensemble.exports import export_folds

        export_folds(Project(self.root), Path(path))

    def clean(self, *names: str, yes: bool = False) -> Rows:
        """List what can go, or with `yes` remove it: earlier versions, unused fits and the cache, or the named runs."""
        from foldstack.store import cleaning

        store = Project(self.root).store
        removals = cleaning.plan(store, names)
        rows = Rows(
            {"removed" if yes else "would remove": removal.what, "size": f"{removal.size / 1e6:.1f} MB"}
            for removal in removals
        )
        if yes:
            cleaning.carry_out(store, removals)
        return rows

    # The ledger, and Kaggle. `client` stands in for the official one.

    def submissions(self, fetch: bool = False, client: Any = None) -> Rows:
        from foldstack.kaggle.submitting import connect, fetch_scores

        project = Project(self.root)
        if fetch:
            fetch_scores(connect(project, client), project.store.ledger)
        return Rows(
            map(asdict, project.store.ledger.entries()),
            ("number", "run", "cv", "public", "private", "file", "created", "message"),
        )

    def record_score(self, number: int, public: float | None = None, private: float | None = None) -> None:
        ledger = Project(self.root).store.ledger
        ledger.update(ledger.get(number), public=public, private=private)

    def write_again(self, number: int, out: str | Path) -> None:
        """An earlier submission, byte for byte."""
        project = Project(self.root)
        write_output(Path(out), project.store.ledger.content(project.store.ledger.get(number)), project)

    def download(self, slug: str, client: Any = None) -> Path:
        from foldstack.kaggle.submitting import download

        return download(self.root, slug, client)

    def submit(
        self,
        name: str,
        message: str,
        confirm: bool | Callable[[str], bool] = False,
        wait: float = 300,
        client: Any = None,
    ) -> dict[str, Any]:
        """Nothing is sent unless `confirm` is True, or is a function that says so."""
        from foldstack.kaggle.submitting import submit

        run, ask = self.fresh(name), confirm if callable(confirm) else lambda _: bool(confirm)
        return asdict(submit(Project(self.root), run.version, csv_bytes(run.submission()), message, ask, wait, client))
