"""One command's view of a competition's folder: its configuration, data, folds and store."""

from functools import cached_property
from pathlib import Path
from typing import Any

from foldstack import usercode
from foldstack.config import Config, RunSpec, Steps, read_config
from foldstack.data.folds import Folds
from foldstack.data.paths import file_on_disk
from foldstack.data.target import Target
from foldstack.errors import FoldstackError, unknown
from foldstack.metrics.metric import Metric, get_metric
from foldstack.metrics.scoring import Scorer
from foldstack.store.data import StoredData, Summary
from foldstack.store.files import digest, writing
from foldstack.store.folds import FrozenFolds
from foldstack.store.store import Store

_READER_VERSION = 1  # raise it when the same files would be parsed differently
OBJECT = "object:"


class Project:
    def __init__(self, root: Path, config: Config | None = None) -> None:
        self.root = root
        self.config = config or read_config(root)
        self.store = Store(root)
        self._code_keys: dict[str, str] = {}

    def file_key(self, path: str | None) -> str | None:
        if path is None:
            return None
        on_disk = file_on_disk(self.root / path)
        return self.store.hashes.of(on_disk) + (self.root / path).relative_to(on_disk).name

    @cached_property
    def data_folder(self) -> Path:
        data, folds = self.config.data, self.config.folds
        files = {role: self.file_key(getattr(data, role)) for role in ("train", "test", "sample_submission")}
        read_by_folds = [folds.group, folds.time, folds.gap, folds.column, self.file_key(folds.file)]
        return (
            self.store.cache / "data" / digest(_READER_VERSION, data.given() | files | {"kaggle": None}, read_by_folds)
        )

    @cached_property
    def data(self) -> StoredData:
        if (stored := StoredData.open(self.data_folder)) is None:
            from foldstack.data.dataset import Files, build_dataset

            spec = self.config.data
            dataset = build_dataset(self.root, Files.read(self.root, spec), spec, self.config.folds)
            self.store.create()
            stored = StoredData.write(self.data_folder, dataset, Summary.of(dataset, spec.id))
        return stored

    @property
    def summary(self) -> Summary:
        return self.data.summary

    @property
    def target(self) -> Target:
        return self.summary.target

    @property
    def fold_settings(self) -> dict[str, Any]:
        return self.config.folds.given() | {"file": bool(self.config.folds.file)}

    @cached_property
    def frozen(self) -> FrozenFolds:
        """Refuses to go on if the rows or the settings are no longer those of the frozen folds."""
        if (frozen := FrozenFolds.read(self.store.folder)) is None:  # a fresh clone, which has no store yet
            from foldstack.data.splitting import make_folds

            arrays = self.data.arrays
            folds = make_folds(
                self.config.folds,
                self.target,
                arrays["y"],
                self.data.splitter,
                arrays.get("given_folds"),
                self.summary.gap,
            )
            frozen = FrozenFolds.freeze(self.store.folder, folds, self.fold_settings, self.summary.rows_key)
        frozen.check(self.fold_settings, self.summary.rows_key)
        return frozen

    @cached_property
    def folds(self) -> Folds:
        return self.frozen.load(self.store.folder, self.data.splitter)

    @cached_property
    def basis(self) -> str:
        return digest(self.frozen.fingerprint, self.summary.labels_key, self.summary.test_key)

    @cached_property
    def metric(self) -> Metric:
        return get_metric(self.config.data.metric, self.config.data.direction)

    @cached_property
    def scoring_key(self) -> str:
        metric = self.metric
        named = self.code_key(metric.name) if metric.is_custom else metric.name
        return digest(self.basis, self.summary.weights_key, named, metric.maximize, self.target.task)

    @cached_property
    def scorer(self) -> Scorer:
        metric = self.metric.bound_to(self.load(self.metric.name)) if self.metric.is_custom else self.metric
        return Scorer(metric, self.target, self.data.arrays["y"], self.data.arrays.get("weight"), self.folds)

    def steps(self, recipe: RunSpec) -> Steps:
        if not isinstance(recipe.features, str):
            return recipe.features or []
        if recipe.features not in self.config.features:
            raise unknown("feature set", recipe.features, self.config.features)
        return self.config.features[recipe.features].steps

    def load_plugins(self) -> None:
        for plugin in self.config.plugins:
            usercode.load_module(self.root, plugin)

    def code_key(self, reference: str) -> str:
        """Covers the name and the user's source behind a reference, but not where the folder lies."""
        if reference.startswith(OBJECT):
            return reference
        if reference not in self._code_keys:
            place, _, name = reference.rpartition(":")
            self._code_keys[reference] = digest(Path(place).name, name, usercode.texts(self.root, reference))
        return self._code_keys[reference]

    def load(self, reference: str) -> Any:
        if not reference.startswith(OBJECT):
            return usercode.load(self.root, reference)
        path = self.store.objects / Path(reference.removeprefix(OBJECT)).name
        if not path.is_file():
            raise FoldstackError(
                f"The saved Python object {path.name} is missing. Define the run again through the API."
            )
        return usercode.loads(path.read_bytes(), exact=False)

    def with_references(self, recipe: dict[str, Any]) -> dict[str, Any]:
        """A recipe from a script or a notebook, with its Python objects saved and named."""
        recipe, features = dict(recipe), recipe.get("features")
        if hasattr(recipe.get("extra"), "columns"):
            from foldstack.store.frames import as_parquet

            recipe["extra"], content = as_parquet("extra", recipe["extra"])
            with writing(self.root / recipe["extra"]) as file:
                file.write(content)
        if "model" in recipe:
            recipe["model"] = self._reference(recipe["model"])
        if features is not None and not isinstance(features, str):
            steps = [
                step if isinstance(step, dict) else {"use": step}
                for step in (features if isinstance(features, list) else [features])
            ]
            recipe["features"] = [step | {"use": self._reference(step.get("use", ""))} for step in steps]
        return recipe

    def _reference(self, thing: object) -> str:
        if isinstance(thing, str):
            return thing
        payload, identity = usercode.freeze(thing)
        key = digest(*identity)
        with writing(self.store.objects / key) as file:
            file.write(payload)
        return OBJECT + key
