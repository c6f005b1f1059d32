"""All the runs that a competition knows, what each is made from, and which are stale."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from foldstack.config import RunSpec, check_name, parse
from foldstack.ensemble.variants import changed, variant_name
from foldstack.errors import FoldstackError, unknown
from foldstack.models import registry
from foldstack.project import Project
from foldstack.store.files import digest
from foldstack.store.runs import DamagedRun, Version
from foldstack.training import keys

_BLENDS_VERSION = 1  # raise it when a method would give other weights


def is_glob(text: str) -> bool:
    return any(sign in text for sign in "*?[")


class Graph:
    def __init__(self, project: Project) -> None:
        self.project, self.runs = project, project.store.runs
        self._recipes: dict[str, RunSpec] = dict(project.config.runs)
        self._fresh: dict[str, Version | None] = {}

    @cached_property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.project.config.runs, *self.runs.names()]))

    def define(self, name: str, recipe: RunSpec, over_declared: bool = False) -> None:
        """Give a name a recipe from the command line or the API."""
        if self.project.config.runs.get(check_name(name), recipe) != recipe and not over_declared:
            raise FoldstackError(f"{name} is declared in competition.toml. Edit it there, or choose another name.")
        if name in registry.BUILT_IN and recipe.inputs and name not in self.project.config.runs:
            raise FoldstackError(
                f"{name} is the name of a model, which `fold run {name}` should train. Choose another name."
            )
        self._recipes[name] = recipe
        self._forget(name)
        if name not in self.names:
            self.names.append(name)

    def choose(self, wanted: Sequence[str], changes: dict[str, Any], new_name: str | None) -> list[str]:
        """The runs that `fold run` was asked for; with changes or a new name, the variant of one."""
        names: list[str] = []
        for item in wanted:
            if is_glob(item) and not self.matching(item):
                raise FoldstackError(f"No run matches {item!r}. `fold board` lists the runs.")
            names += self.matching(item) if is_glob(item) else [item]
        if not changes and not new_name:
            for name in wanted:
                if name in registry.BUILT_IN and self.recipe(name).imported:
                    raise FoldstackError(
                        f"{name} is an import here. Train the model under another name: `fold run {name} --as NAME`."
                    )
            if pinned := [name for name in names if "@" in name]:
                raise FoldstackError(f"{pinned[0]} is a finished version, or none. Give the run's name alone.")
            if not (names := list(dict.fromkeys(names)) or [name for name in self.names if self._is_buildable(name)]):
                raise FoldstackError(
                    "There is no run yet. Name a model, as in `fold run lightgbm`; `fold models` lists them."
                )
            return names
        if not names or (new_name and len(names) > 1):
            raise FoldstackError("Name the run to change; with --as, exactly one.")
        variants = {new_name or variant_name(name, changes): changed(self._recipe_of(name), changes) for name in names}
        for name, recipe in variants.items():
            self.define(name, recipe)
        return list(variants)

    def _recipe_of(self, item: str) -> RunSpec:
        if ":" in item or (item in registry.BUILT_IN and self.recipe(item).imported):
            return parse(RunSpec, {"model": item}, item)
        return parse(RunSpec, self.runs.find(item).manifest.recipe, item) if "@" in item else self.recipe(item)

    def _is_buildable(self, name: str) -> bool:
        """A stored run whose features, code or folds are gone stays stale, and does not hold up the rest."""
        _ = self.project.basis
        if name in self.project.config.runs or self.fresh(name):
            return True
        try:
            if (recipe := self.recipe(name)).imported:
                return self.runs.find(name).manifest.basis == self.project.basis
            self.key(recipe, {})
            return all("@" in item or self._is_buildable(item) for item in self.input_names(name))
        except FoldstackError:
            return False

    def recipe(self, name: str) -> RunSpec:
        """From competition.toml, else from the store, else a model's defaults."""
        if name not in self._recipes:
            if ":" in name:
                raise FoldstackError(f"A model by import path needs a run's name: `fold run {name} --as NAME`.")
            stored = self.runs.recipe(name) if name in self.names else None
            if stored is None and name not in registry.BUILT_IN:
                self.project.load_plugins()
                if name not in (models := registry.names()):
                    if name in self.names:
                        raise DamagedRun(name, self.runs.folder / name / "recipe.json")
                    raise unknown("run or model", name, [*self.names, *models])
            self._recipes[name] = parse(RunSpec, stored or {"model": name}, f"The recipe of {name}")
        return self._recipes[name]

    def matching(self, pattern: str) -> list[str]:
        return [name for name in sorted(self.names) if fnmatchcase(name, pattern)]

    def depends_on(self, name: str, other: str) -> bool:
        """Whether `name` may be made from `other`, at any depth. Every match of a glob counts."""
        seen, todo = set(), [name]
        while todo:
            if (current := todo.pop()) == other:
                return True
            if current not in seen and "@" not in current:
                seen.add(current)
                for item in self._declared_inputs(current):
                    todo += self.matching(item) if is_glob(item) else [item]
        return False

    def _declared_inputs(self, name: str) -> list[str]:
        try:
            return self.recipe(name).inputs
        except DamagedRun:
            return []

    def input_names(self, name: str) -> list[str]:
        found = []
        for item in self.recipe(name).inputs:
            matches = (
                [other for other in self.matching(item) if not self.depends_on(other, name)]
                if is_glob(item)
                else [item]
            )
            if not matches:
                raise FoldstackError(
                    f"No run matches {item!r}, an input of {name}. Mend the pattern, or declare such a run."
                )
            found += matches
        return list(dict.fromkeys(found))

    def in_order(self, names: list[str]) -> list[str]:
        """These runs and all that they are made from, each after its inputs."""
        ordered: dict[str, None] = {}

        def visit(name: str, path: tuple[str, ...]) -> None:
            if name in path:
                raise FoldstackError(
                    f"Runs cannot feed each other: {' -> '.join([*path, name])}. Remove one of these inputs."
                )
            if "@" in name:
                self.runs.find(name)
            elif name not in ordered:
                for item in self.input_names(name):
                    visit(item, (*path, name))
                ordered[name] = None

        for name in names:
            visit(name, ())
        return list(ordered)

    def usable(self, reference: str) -> Version:
        """A version that may be stacked, or the reason why it may not."""
        if "@" not in reference and (version := self.fresh(reference)):
            return version
        if reference in (*self.project.config.runs, *registry.BUILT_IN) and reference not in self.runs.names():
            raise FoldstackError(f"{reference} has not been trained. Run `fold run {reference}`.")
        version = self.runs.find(reference)
        if version.manifest.basis != self.project.basis:
            what = "folds" if version.manifest.folds != self.project.frozen.fingerprint else "labels or test rows"
            fix = (
                "Import it again."
                if "imported" in version.manifest.recipe
                else f"Run `fold run {version.manifest.name}`."
            )
            raise FoldstackError(
                f"{reference} is stale: it was made on other {what}, so it cannot be used with today's runs. {fix}"
            )
        if not version.is_whole:
            raise DamagedRun(version.manifest.name, version.folder)
        if "@" not in reference:
            raise FoldstackError(
                f"{reference} is stale. Run `fold run {reference}`, or use this version as {version.reference}."
            )
        return version

    def inputs(self, name: str) -> dict[str, Version]:
        return {item: self.usable(item) for item in self.input_names(name)}

    def key(self, recipe: RunSpec, inputs: dict[str, Version]) -> str:
        given = recipe.given()
        if recipe.model:
            own = {option: given.get(option) for option in ("seeds", "refit", "save_models", "trials", "tuned")}
            space = recipe.space if recipe.trials else None
            return digest(self.project.scoring_key, keys.parts_key(self.project, recipe, inputs), own, space)
        return digest(self.project.scoring_key, _BLENDS_VERSION, given | {"inputs": keys.inputs_key(inputs)})

    def fresh(self, name: str) -> Version | None:
        """The current version, if it is whole and is what the recipe, the code and the data would give today."""
        if name not in self._fresh:
            self._fresh[name] = None  # which also ends a cycle
            _ = self.project.basis
            try:
                version = self.runs.current(name)
                if (
                    version
                    and version.is_whole
                    and version.manifest.key == self.key(self.recipe(name), self.inputs(name))
                ):
                    self._fresh[name] = version
            except FoldstackError:
                pass
        return self._fresh[name]

    def published(self, version: Version) -> None:
        self._forget(version.manifest.name)
        self._fresh[version.manifest.name] = version

    def _forget(self, changed_name: str) -> None:
        """What is made from other runs may now be fresh where it was stale, or the reverse."""
        self._fresh = {
            name: known
            for name, known in self._fresh.items()
            if known and not known.manifest.inputs and name != changed_name
        }
