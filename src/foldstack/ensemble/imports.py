"""Predictions made elsewhere, checked and stored as runs."""

from pathlib import Path
from typing import Any, Literal

import numpy as np

from foldstack.arrays import Array, one_hot
from foldstack.config import RunSpec, check_name
from foldstack.data.prediction_files import PredictionFile, read_predictions, split_runs
from foldstack.data.prediction_pairs import run_name
from foldstack.ensemble.graph import Graph
from foldstack.ensemble.publishing import store_version
from foldstack.errors import FoldstackError, listing
from foldstack.metrics.scales import SCALES, linear_scale
from foldstack.project import Project
from foldstack.store.files import digest, file_digest, read_json
from foldstack.store.runs import Predictions, Version

FileScale = Literal["log1p", "log", "logit"]


def sidecar_of(oof: Path) -> Path:
    """Where `fold export` notes the folds of an OOF file."""
    return oof.with_name(f"{oof.name}.folds.json")


class Importer:
    def __init__(self, graph: Graph, scale: FileScale | None = None, trust: bool = False) -> None:
        self.graph, self.project, self.scale, self.trust = graph, graph.project, scale, trust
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
                self._checked(values, oof_file.name, is_oof=True), self._checked(partner, test_name, is_oof=False)
            )
            for (part, values), partner in zip(oofs.items(), tests)
        }
        if len(runs) < len(oofs):
            raise FoldstackError(f"Two columns of {oof_file.name} give the same run name. Rename one.")
        return runs, self._same_folds(oof, oof_file) or self.trust

    def _same_folds(self, source: Any, file: PredictionFile) -> bool:
        project = self.project
        fix = "Runs on different folds cannot be stacked. Share folds with `fold export --folds FILE`, and `file` under [folds]."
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

    def _checked(self, values: Array, file: str, is_oof: bool) -> Array:
        target, absent = self.project.target, np.isnan(values).any(axis=1)
        if not len(values):
            return values
        if np.isinf(values).any() or (absent.all() if is_oof else absent.any()):
            row = int((~np.isfinite(values)).any(axis=1).argmax())
            raise FoldstackError(f"{file} has a missing or infinite prediction, for row {row + 1}. Mend it.")
        values = np.where(np.isnan(values).any(axis=1, keepdims=True), np.nan, values)
        if target.kind == "regression":
            return self._on_target_scale(values, file)
        if np.nanmin(values) < -1e-4 or np.nanmax(values) > 1 + 1e-4:
            if self.scale != "logit":
                raise FoldstackError(
                    f"{file} holds values from {np.nanmin(values):.4g} to {np.nanmax(values):.4g}, not probabilities. "
                    "If they are logits or margins, add --scale logit."
                )
            values = SCALES[linear_scale(target.kind, "none")].back(values.astype(np.float64))
        if target.kind == "multiclass":
            sums = values.sum(axis=1, keepdims=True)
            if is_oof:  # what `np.zeros` leaves in rows that no fold predicted
                sums[sums == 0] = np.nan
            if np.isnan(sums).all() or np.nanmax(np.abs(sums - 1)) > 0.02:
                raise FoldstackError(
                    f"In {file}, the probabilities of a row do not sum to 1. Save one column for each class."
                )
            values = np.where(np.abs(sums - 1) < 1e-9, values, values / sums)
        return np.clip(values, 0, 1)

    def _on_target_scale(self, values: Array, file: str) -> Array:
        """Each file is judged alone: OOF values are often saved as logarithms, and the submission beside them not."""
        y = self.project.scorer.y[:: 1 + self.project.summary.train_rows // 50_000]
        middle, low = np.nanmedian(values[:: 1 + len(values) // 50_000], axis=0), np.quantile(y, 0.1, axis=0)
        logs = np.log1p(np.maximum(y, 0))
        (log_low, log_high), spread = np.quantile(logs, [0.02, 0.98], axis=0), y.std(axis=0)
        too_small = (middle < low) | (
            np.nanmax(values, axis=0) < np.minimum(y.mean(axis=0), 1.2 * logs.max(axis=0)) - 0.2 * spread
        )
        looks_logged = (y >= 0).all() and (too_small & (middle >= log_low - 1) & (middle <= log_high)).all()
        nearer_logs = (
            np.abs(np.nanmean(values, axis=0) - logs.mean(axis=0)) < np.abs(np.nanmean(values, axis=0) - y.mean(axis=0))
        ).all()
        if self.scale in ("log1p", "log") and nearer_logs:
            return SCALES[self.scale].back(values.astype(np.float64))
        if looks_logged and nearer_logs and not self.trust:
            raise FoldstackError(
                f"{file} looks like logarithms: its median is {middle[0]:.4g}, and the target's is {np.median(y[:, 0]):.4g}. "
                "Add --scale log1p (or log), or --trust if the values are right."
            )
        if ((middle < y.min(axis=0) - 3 * spread) | (middle > y.max(axis=0) + 3 * spread)).any() and not self.trust:
            raise FoldstackError(
                f"{file} is on another scale than the target: its median is {middle[0]:.4g}. Mend it, or add --trust."
            )
        return values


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
    details = {"constant_score": _constant_score(project), "spreads_differently": _spreads_differently(predictions)}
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


def _constant_score(project: Project) -> float:
    scorer, rows = project.scorer, np.arange(0, project.summary.train_rows, 1 + project.summary.train_rows // 20_000)
    truth = (
        one_hot(scorer.y[rows], len(project.target.outputs)) if project.target.kind == "multiclass" else scorer.y[rows]
    )
    scale = SCALES[project.metric.scale]
    constant = np.tile(scale.back(scale.forward(truth).mean(axis=0)), (len(rows), 1))
    decided = scorer.decider.apply(constant) if scorer.metric.decides else constant
    return float(np.nan_to_num(scorer.metric.score(scorer.y[rows], decided, None, project.target.kind == "binary")))


def _spreads_differently(predictions: Predictions) -> bool:
    """Kolmogorov and Smirnov's distance. A model is surer of the rows that it was trained on."""
    oof, test = (
        np.sort(values[:: 1 + len(values) // 20_000].max(axis=1, initial=-np.inf))
        for values in (predictions.oof, predictions.test)
    )
    oof = oof[~np.isnan(oof)]
    if not len(test):
        return False
    points = np.concatenate([oof, test])
    distance = np.abs(
        np.searchsorted(oof, points, "right") / len(oof) - np.searchsorted(test, points, "right") / len(test)
    ).max()
    return bool(distance > 0.08 + 1.4 * np.sqrt(1 / len(oof) + 1 / len(test)))
