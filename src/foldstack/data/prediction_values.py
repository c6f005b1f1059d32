"""Checking the range and the scale of predictions that were made elsewhere."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from foldstack.arrays import Array
from foldstack.data.target import Target
from foldstack.errors import FoldstackError
from foldstack.metrics.scales import SCALES, linear_scale

FileScale = Literal["log1p", "log", "logit"]


@dataclass(frozen=True)
class ValueChecker:
    target: Target
    y: Array
    scale: FileScale | None  # what the user says that the files are on
    trust: bool
    typical: Array | None = None  # the run's mean OOF value, which says more than the target's about its test values

    def pair(self, oof: Array, oof_file: str, test: Array, test_file: str) -> tuple[Array, Array]:
        checked = self._checked(oof, oof_file, is_oof=True)
        return checked, replace(self, typical=np.nanmean(checked, axis=0))._checked(test, test_file, is_oof=False)

    def _checked(self, values: Array, file: str, is_oof: bool) -> Array:
        target, absent = self.target, np.isnan(values).any(axis=1)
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
        y = self.y[:: 1 + len(self.y) // 50_000]
        middle, low = np.nanmedian(values[:: 1 + len(values) // 50_000], axis=0), np.quantile(y, 0.1, axis=0)
        logs = np.log1p(np.maximum(y, 0))
        (log_low, log_high), spread = np.quantile(logs, [0.02, 0.98], axis=0), y.std(axis=0)
        too_small = (middle < low) | (
            np.nanmax(values, axis=0) < np.minimum(y.mean(axis=0), 1.2 * logs.max(axis=0)) - 0.2 * spread
        )
        looks_logged = (y >= 0).all() and (too_small & (middle >= log_low - 1) & (middle <= log_high)).all()
        mean = np.nanmean(values, axis=0)
        typical = np.expm1(logs.mean(axis=0)) if self.typical is None else self.typical
        nearer_logs = (np.abs(mean - logs.mean(axis=0)) < np.abs(mean - typical)).all()
        if self.scale in ("log1p", "log") and nearer_logs:
            return SCALES[self.scale].back(values.astype(np.float64))
        if looks_logged and nearer_logs and not self.trust:
            raise FoldstackError(
                f"{file} looks like logarithms: its median is {middle[0]:.4g}, "
                f"and the target's is {np.median(y[:, 0]):.4g}. "
                "Add --scale log1p (or log), or --trust if the values are right."
            )
        if ((middle < y.min(axis=0) - 3 * spread) | (middle > y.max(axis=0) + 3 * spread)).any() and not self.trust:
            raise FoldstackError(
                f"{file} is on another scale than the target: its median is {middle[0]:.4g}. Mend it, or add --trust."
            )
        return values
