"""Imports that score too well to be out-of-fold."""

from typing import Any

import numpy as np

from foldstack.arrays import per_output
from foldstack.metrics.metric import Metric
from foldstack.metrics.scales import SCALES
from foldstack.metrics.scoring import Scorer
from foldstack.store.runs import Predictions, Version

_NEAR_PERFECT = 0.02  # of the error of a constant prediction
_FAR_AHEAD = 0.6
_NOTICEABLE = 0.02


def error_of(metric: Metric, score: float) -> float:
    error = 1 - score if metric.maximize else score
    return float(max(error, 0) ** 0.5 if metric.name in ("mse", "r2") else error)


def suspicious(metric: Metric, versions: list[Version]) -> set[str]:
    """Judged against all other runs each time, so the order of imports does not matter.

    Honest imports may be far ahead of the runs trained here, by features that the table lacks. So one is doubted only
    if it is ahead of most other imports too, or if its OOF values spread differently from its test values.
    """
    manifests = [version.manifest for version in versions if version.manifest.level == 1]
    imports = [manifest for manifest in manifests if "unverified" in manifest.flags]
    if not imports or metric.is_custom or not (constant := error_of(metric, imports[0].details["constant_score"])):
        return set()
    errors = {manifest.name: error_of(metric, manifest.score) / constant for manifest in manifests}
    trusted = min((errors[manifest.name] for manifest in manifests if "unverified" not in manifest.flags), default=None)
    typical = sorted(
        (errors[manifest.name], manifest.name) for manifest in imports if errors[manifest.name] >= _NEAR_PERFECT
    )

    def far_ahead(error: float, other: float | None) -> bool:
        return other is not None and error < min(_FAR_AHEAD * other, other - _NOTICEABLE)

    doubted = set()
    for manifest in imports:
        error = errors[manifest.name]
        peers = [other for other, name in typical[: max(6, len(typical) // 10)] if name != manifest.name]
        reference = min(
            [*([float(np.median(peers))] if peers else []), *([] if trusted is None else [trusted])], default=None
        )
        spreads_differently = manifest.details["spreads_differently"]
        if (
            far_ahead(error, reference)
            or (spreads_differently and far_ahead(error, trusted))
            or (error < _NEAR_PERFECT and trusted is None and (error == 0 or spreads_differently))
        ):
            doubted.add(manifest.name)
    return doubted


def evidence(scorer: Scorer, predictions: Predictions) -> dict[str, Any]:
    """What an import's manifest keeps, so that it can be judged later without its arrays."""
    return {"constant_score": _constant_score(scorer), "spreads_differently": _spreads_differently(predictions)}


def _constant_score(scorer: Scorer) -> float:
    rows = np.arange(0, len(scorer.y), 1 + len(scorer.y) // 20_000)
    truth, scale = per_output(scorer.y[rows], len(scorer.target.outputs)), SCALES[scorer.metric.scale]
    constant = np.tile(scale.back(scale.forward(truth).mean(axis=0)), (len(rows), 1))
    decided = scorer.decider.apply(constant) if scorer.metric.decides else constant
    return float(np.nan_to_num(scorer.metric.score(scorer.y[rows], decided, None, scorer.target.kind == "binary")))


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
