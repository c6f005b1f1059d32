"""A finished run, as the Python API hands it out."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from foldstack.arrays import Array
from foldstack.errors import FoldstackError
from foldstack.metrics.decisions import Decider
from foldstack.metrics.metric import get_metric
from foldstack.output import csv_bytes, write_output
from foldstack.progress import Progress
from foldstack.project import Project
from foldstack.report.table import Rows
from foldstack.store.runs import Version

if TYPE_CHECKING:
    import pandas as pd
    import plotly.graph_objects as go

    from foldstack.data.tables import TableSource


class Run:
    """One version of a run. It stays the same whatever is trained later."""

    def __init__(self, root: Path, version: Version, progress: Progress) -> None:
        self._root, self._progress, self.version, self.manifest = root, progress, version, version.manifest
        self.name, self.score, self.level = self.manifest.name, self.manifest.score, self.manifest.level

    @property
    def oof(self) -> Array:
        """(training rows, outputs), with NaN in rows that have no OOF value."""
        return self.version.oof()

    @property
    def test(self) -> Array:
        return self.version.test()

    @property
    def weights(self) -> dict[str, float]:
        from foldstack.report.details import stack_weights

        return stack_weights(self.manifest)

    def summary(self) -> dict[str, Any]:
        """A stack's result, as `stack --json` prints it."""
        details = self.manifest.details
        method = details.get("method", self.manifest.recipe.get("model"))
        known = {
            key: details.get(key)
            for key in ("best_single", "mean", "best_single_name", "gain", "gain_error", "comparison")
        }
        return {
            "name": self.name,
            "method": method,
            "score": self.score,
            **known,
            "weights": self.weights,
            "level": self.level,
        }

    def submission(self) -> pd.DataFrame:
        """The test predictions with the sample's columns, order and id text."""
        project, then = Project(self._root), self.version.summary()
        if not project.summary.test_rows:
            raise FoldstackError("This competition has no test file. Set `test` under [data], or use `fold predict`.")
        if then.test_key != project.summary.test_key or then.target != project.target:
            raise FoldstackError(f"{self.name} was made for other test rows or classes. Run `fold run {self.name}`.")
        predictions = self.test[project.data.arrays["submission_order"]]
        return project.summary.layout.fill(
            project.data.submission_keys(), then.target, predictions, self._decided(predictions)
        )

    def write_submission(self, path: str | Path = "submission.csv") -> None:
        """Also enters it in the ledger."""
        project, content = Project(self._root), csv_bytes(self.submission())
        write_output(Path(path), content, project)
        try:
            entry = project.store.ledger.record(self.version, content, Path(path).name)
            self._progress.note(
                f"Wrote {path} from {self.version.reference}; it is submission {entry.number} in the ledger."
            )
        except OSError as error:
            self._progress.note(f"Wrote {path}, but could not enter it in the ledger: {error.strerror}.")

    def predict(self, table: TableSource) -> pd.DataFrame:
        """New rows in the submission's layout. This unpickles the saved models, so use only stores that you trust."""
        from foldstack.data.tables import read_table
        from foldstack.ensemble.predicting import predict, row_ids

        project, then, notes = Project(self._root), self.version.summary(), list[str]()
        rows = read_table(table, project.config.data)
        keys = row_ids(rows, then)
        predictions = predict(project.store, self.version, rows, notes)
        for note in notes:
            self._progress.note(note)
        return then.layout.fill(keys, then.target, predictions, self._decided(predictions))

    def _decided(self, predictions: Array) -> Array:
        return Decider(get_metric(self.manifest.metric, "maximize"), self.version.summary().target).apply(
            predictions, self.manifest.rule
        )

    def export(self, oof: str | Path | None = None, test: str | Path | None = None) -> None:
        from foldstack.ensemble.exports import export_run

        export_run(Project(self._root), self.version, Path(oof) if oof else None, Path(test) if test else None)

    def explain(self) -> Rows:
        """For each input of a stack: what the stack loses without it, and the run with the most alike errors."""
        from foldstack.ensemble.explain import explain

        return Rows(explain(Project(self._root), self.version).runs)

    def plots(self) -> dict[str, go.Figure]:
        from foldstack.report.page import run_figures

        return run_figures(Project(self._root), self.version)

    def _rows(self) -> Rows:
        details = self.manifest.details
        beside = {"best single": details.get("best_single"), "plain mean": details.get("mean")}
        return Rows(
            [
                {
                    "run": self.name,
                    "level": self.level,
                    self.manifest.metric: self.score,
                    **beside,
                    "folds": self.manifest.fold_scores,
                }
            ]
        )

    def __repr__(self) -> str:
        return str(self._rows())

    def _repr_html_(self) -> str:
        inputs = Rows({"input": name, "weight": weight} for name, weight in self.weights.items() if weight)
        return self._rows()._repr_html_() + (inputs._repr_html_() if inputs else "")
