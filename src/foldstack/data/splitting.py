"""Making the one split that a competition freezes."""

import warnings

import numpy as np

from foldstack.arrays import Array, ranks
from foldstack.config import FoldSpec
from foldstack.data.folds import HOLDOUT, TRAIN_ONLY, Folds, Splitter
from foldstack.data.target import Target
from foldstack.errors import FoldstackError


def make_folds(spec: FoldSpec, target: Target, y: Array, splitter: Splitter, given: Array | None, gap: float) -> Folds:
    """`given` holds the user's own fold numbers; `gap` is in the unit of the splitter's times."""
    stratify = spec.stratifies(target.task)
    strata = _strata(target, y) if stratify else np.zeros(len(y), dtype=np.int64)
    assignment = np.full(len(y), HOLDOUT, dtype=np.int16)
    held = _holdout(spec, strata, splitter) if spec.holdout else np.zeros(len(y), dtype=bool)
    rows = np.flatnonzero(~held if given is None else ~held & (given != HOLDOUT))
    kept = splitter.take(rows)

    if given is not None:
        _check_given(given[rows], kept)
        assignment[rows] = given[rows]
    elif kept.times is not None:
        _need(len(np.unique(kept.times)), spec.count + 1, "distinct times", spec)
        assignment[rows] = _time_blocks(kept.times, spec.count + 1) + TRAIN_ONLY
        cutoffs = np.array([kept.times[assignment[rows] == fold].min() - gap for fold in range(spec.count)])
        if cutoffs[0] <= kept.times.min():
            raise FoldstackError("The gap leaves the first fold no rows to train on. Lower `gap` or `count`.")
        return Folds(assignment, splitter, cutoffs)
    elif kept.groups is not None:
        _need(len(np.unique(kept.groups)), spec.count, "groups", spec)
        assignment[rows] = _group_folds(kept.groups, strata[rows], spec)
    else:
        _need(len(rows), spec.count, "rows", spec)
        assignment[rows] = _row_folds(strata[rows], stratify, spec)
    return Folds(assignment, splitter)


def _need(found: int, needed: int, what: str, spec: FoldSpec) -> None:
    if found < needed:
        raise FoldstackError(f"{spec.count} folds need {needed} {what}, but there are {found}. Use fewer with --folds.")


def _strata(target: Target, y: Array) -> Array:
    if target.task == "regression":
        return (ranks(y[:, 0]) * max(2, min(20, len(y) // 25))).astype(np.int64)
    if target.task == "multilabel":  # by each row's rarest label, which is the one at risk of missing from a fold
        rarest_first = y[:, np.argsort(y.sum(axis=0))]
        return np.where(y.any(axis=1), rarest_first.argmax(axis=1) + 1, 0)
    return np.asarray(np.unique(y[:, 0], return_inverse=True)[1])


def _holdout(spec: FoldSpec, strata: Array, splitter: Splitter) -> Array:
    if splitter.groups is not None or splitter.forward:
        held = splitter.blocks(1000, spec.seed) >= 1000 * (1 - spec.holdout)
    else:
        order = np.lexsort((np.random.default_rng(spec.seed).random(len(strata)), strata))
        held = np.zeros(len(strata), dtype=bool)
        held[order] = np.diff(np.floor(np.arange(len(strata) + 1) * spec.holdout + 1e-9)) > 0
    if not held.any():
        raise FoldstackError(f"`holdout = {spec.holdout}` sets no row aside. Raise it.")
    return held


def _check_given(given: Array, splitter: Splitter) -> None:
    sizes = np.bincount(given[given >= 0], minlength=1)
    if not sizes.all() or (given == 0).all():
        raise FoldstackError(
            "Your folds leave a fold with no rows to validate or to train on. Give at least two folds."
        )
    if splitter.groups is not None:
        pairs = np.unique(np.column_stack([splitter.groups, given]), axis=0)
        if len(pairs) > len(np.unique(splitter.groups)):
            raise FoldstackError("Your folds split a group between folds. Mend them, or remove `group` under [folds].")


def _time_blocks(times: Array, count: int) -> Array:
    """Blocks of nearly equal size; none is empty, and equal times stay together."""
    _, step, sizes = np.unique(times, return_inverse=True, return_counts=True)
    before, starts = np.cumsum(sizes) - sizes, [0]
    for block in range(1, count):
        nearest = int(np.abs(before - len(times) * block / count).argmin())
        starts.append(min(max(nearest, starts[-1] + 1), len(sizes) - count + block))
    return np.searchsorted(starts, step, side="right") - 1


def _group_folds(groups: Array, strata: Array, spec: FoldSpec) -> Array:
    """Each group counts for its rarest stratum, and goes to the fold that has least of it; large groups go first."""
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    rarity = np.argsort(np.argsort(np.bincount(strata), kind="stable"))[strata]
    rarest = np.full(len(sizes), rarity.max())
    np.minimum.at(rarest, group, rarity)
    shares = np.bincount(group, rarity == rarest[group])
    ties = np.random.default_rng(spec.seed).random(len(sizes)) if spec.shuffle else np.arange(len(sizes))
    order = np.lexsort((ties, -shares, rarest))

    fold_of, totals = np.empty(len(sizes), dtype=np.int64), [0] * spec.count
    loads = [[0.0] * spec.count for _ in range(rarity.max() + 1)]
    for index, stratum, share, size in zip(*(a.tolist() for a in (order, rarest[order], shares[order], sizes[order]))):
        fold_of[index] = fold = min(zip(loads[stratum], totals, range(spec.count)))[2]
        loads[stratum][fold] += share
        totals[fold] += size
    return fold_of[group]


def _row_folds(strata: Array, stratify: bool, spec: FoldSpec) -> Array:
    """Exactly scikit-learn's split, because competitors share OOF files on it."""
    from sklearn.model_selection import KFold, StratifiedKFold

    splitter = StratifiedKFold if stratify and np.bincount(strata).max() >= spec.count else KFold
    folds = splitter(spec.count, shuffle=spec.shuffle, random_state=spec.seed if spec.shuffle else None)
    assignment = np.empty(len(strata), dtype=np.int64)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about rare classes, which `fold check` reports
        for fold, (_, valid) in enumerate(folds.split(strata, strata)):
            assignment[valid] = fold
    return assignment
