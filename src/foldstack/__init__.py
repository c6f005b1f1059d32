"""Fixed folds, saved predictions, honest stacks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from foldstack.competition import Competition as Competition
    from foldstack.ensemble.files import blend_files as blend_files
    from foldstack.errors import FoldstackError as FoldstackError
    from foldstack.estimators.blending import BlendingClassifier as BlendingClassifier
    from foldstack.estimators.blending import BlendingRegressor as BlendingRegressor
    from foldstack.estimators.stacking import StackingAveragedClassifier as StackingAveragedClassifier
    from foldstack.estimators.stacking import StackingAveragedModels as StackingAveragedModels
    from foldstack.models.base import Model as Model
    from foldstack.models.registry import register as register

# Imported on first use, so that `fold --help` and each worker load only what they need.
_HOMES = {
    "BlendingClassifier": "estimators.blending",
    "BlendingRegressor": "estimators.blending",
    "Competition": "competition",
    "FoldstackError": "errors",
    "Model": "models.base",
    "StackingAveragedClassifier": "estimators.stacking",
    "StackingAveragedModels": "estimators.stacking",
    "blend_files": "ensemble.files",
    "register": "models.registry",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'foldstack' has no attribute {name!r}")
    return getattr(import_module(f"foldstack.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(_HOMES)
