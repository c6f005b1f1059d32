"""Imports that score too well to be out-of-fold."""

from statistics import median

from foldstack.metrics.metric import Metric
from foldstack.store.runs import Version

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
        reference = min([*([median(peers)] if peers else []), *([] if trusted is None else [trusted])], default=None)
        spreads_differently = manifest.details["spreads_differently"]
        if (
            far_ahead(error, reference)
            or (spreads_differently and far_ahead(error, trusted))
            or (error < _NEAR_PERFECT and trusted is None and (error == 0 or spreads_differently))
        ):
            doubted.add(manifest.name)
    return doubted
