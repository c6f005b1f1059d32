"""Predictions made elsewhere, checked and stored as runs."""

from pathlib import Path
from typing import Any

import numpy as np

from foldstack.arrays import Array
from foldstack.config import RunSpec, check_name
from foldstack.data.paths import sidecar_of
from foldstack.data.prediction_files import PredictionFile, read_predictions, split_runs
from foldstack.data.prediction_pairs import run_name
from foldstack.data.prediction_values import FileScale, ValueChecker
from foldstack.ensemble import plausibility
from foldstack.ensemble.graph import Graph
from foldstack.ensemble.publishing import store_version
from foldstack.errors import FoldstackError, listing
from foldstack.store.files import digest, file_digest, read_json
from foldstack.store.runs import Predictions, Version


class Importer:
    def __init__(self, graph: Graph, scale: FileScale | None = None, trust: bool = False) -> None:
        self.graph, self.project, self.trust = graph, graph.project, trust
        self.checker = ValueChecker(self.project.target, self.project.scorer.y, scale, trust)
        self.train_ids, self.test_ids = self.project.data.ids()

    def add_all(self, pairs: dict[str, tuple[Any, Any]]) -> list[str]:
        """A bad pair does not stop the others; the faults are raised together at the end."""
        names, errors = [], []
        for name, (oof, test) in pairs.items():
            try:
                runs, verified = self.read(name, oof, test)
                for run in runs:
                    if run in self.project.config.runs or (
                        run in self.graph.names and not self.graph.recipe(run).imported
                    ):
                        raise FoldstackError(
                            f"{run} is a run of your own, which an import must not replace. Choose another name."
                        )
                names += [self._add(run, predictions, verified) for run, predictions in runs.items()]
            except FoldstackError as error:
                errors.append(str(error))
        if errors:
            raise FoldstackError(
                "\n".join([*errors, *([f"The other {len(names)} runs were imported."] if names else [])])
            )
        return names

    def _add(self, name: str, predictions: Predictions, verified: bool) -> str:
        version = store_import(self.graph, name, predictions, verified)
        self.graph.define(name, RunSpec.model_validate(version.manifest.recipe))
        self.graph.runs.make_current(version, version.manifest.recipe)
        return name

    def read(self, name: str, oof: Any, test: Any) -> tuple[dict[str, Predictions], bool]:
        """The runs in a pair of files, and whether their folds are known to be ours."""
        project, target = self.project, self.project.target
        if test is None and len(self.test_ids):
            raise FoldstackError("An import needs its test predictions too. Add --test FILE.")
        common = project.summary.id, target
        oof_file = read_predictions(oof, "training", self.train_ids, *common, project.scorer.y, project.config.data)
        oofs = split_runs(oof_file, target)
        tests, test_name = [np.empty((0, len(target.outputs)))] * len(oofs), ""
        if test is not None:
            test_file = read_predictions(test, "test", self.test_ids, *common, None, project.config.data)
            tests, test_name = _partners(oofs, split_runs(test_file, target), test_file.name), test_file.name
        runs = {
            check_name("_".join(filter(None, [name, run_name(part) or part.lstrip("#")]))): Predictions(
                *self.checker.pair(values, oof_file.name, partner, test_name)
            )
            for (part, values), partner in zip(oofs.items(), tests)
        }
        if len(runs) < len(oofs):
            raise FoldstackError(f"Two columns of {oof_file.name} give the same run name. Rename one.")
        return runs, self._same_folds(oof, oof_file) or self.trust

    def _same_folds(self, source: Any, file: PredictionFile) -> bool:
        project = self.project
        fix = (
            "Runs on different folds cannot be stacked. Share folds with `fold export --folds FILE`, "
            "and `file` under [folds]."
        )
        if file.folds is not None:
            both = (file.folds >= 0) & (project.folds.assignment >= 0)
            pairs = np.unique(np.column_stack([file.folds, project.folds.assignment])[both], axis=0)
            if not len(pairs) == len(np.unique(pairs[:, 0])) == len(np.unique(pairs[:, 1])):
                raise FoldstackError(f"The fold column of {file.name} shows other folds than this competition's. {fix}")
        note = read_json(sidecar_of(Path(source))) if isinstance(source, str | Path) else None
        if not isinstance(note, dict) or note.get("file") != file_digest(Path(source)):
            return False
        if note.get("folds") != project.frozen.fingerprint:
            raise FoldstackError(
                f"{file.name} was made on other folds ({note.get('folds')}; here {project.frozen.fingerprint}). {fix}"
            )
        return bool(note.get("verified"))


def _partners(oofs: dict[str, Array], tests: dict[str, Array], file: str) -> list[Array]:
    by_name = {run_name(name): values for name, values in tests.items()}
    if len(oofs) == len(tests) == 1:
        return list(tests.values())
    if set(oofs) == set(tests):
        return [tests[name] for name in oofs]
    if len(by_name) == len(tests) and sorted(by_name) == sorted(map(run_name, oofs)):
        return [by_name[run_name(name)] for name in oofs]
    raise FoldstackError(
        f"The columns of {file} ({listing(tests)}) do not match the OOF columns ({listing(oofs)}). Name them alike."
    )


def store_import(graph: Graph, name: str, predictions: Predictions, verified: bool) -> Version:
    project = graph.project
    recipe = RunSpec.model_validate({"imported": digest(predictions.oof, predictions.test, verified)})
    details = plausibility.evidence(project.scorer, predictions)
    return store_version(
        project,
        name,
        graph.key(recipe, {}),
        recipe,
        {},
        predictions,
        seconds=0.0,
        flags=[] if verified else ["unverified"],
        details=details,
    )
