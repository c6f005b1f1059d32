"""LightGBM's and XGBoost's saved models as `Trees`, and their predictions through those.

Each function gives None for a kind of model that is left to its library.
"""

import json
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from foldstack.arrays import Array, sigmoid, softmax
from foldstack.models.bitset_trees import Trees

_LINKS: dict[str, Callable[[Array], Array]] = {
    **dict.fromkeys(["regression", "regression_l1", "huber", "reg:squarederror", "reg:absoluteerror"], np.ravel),
    **dict.fromkeys(["binary sigmoid:1", "binary:logistic"], lambda sums: sigmoid(sums[:, 0])),
    **dict.fromkeys(["multiclass", "multi:softprob"], softmax),
}
_CATEGORICAL, _DEFAULT_LEFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 4, 8


def _below(values: Array) -> Array:
    return np.asarray(np.nextafter(values, np.float32(-np.inf)))


def predict_lightgbm(model: str, X: Array) -> Array | None:
    header, *texts = model.partition("\nend of trees")[0].split("\nTree=")
    facts = dict(line.partition("=")[::2] for line in header.splitlines())
    objective = facts.get("objective", "").partition(" num_class")[0]
    if objective not in _LINKS or "average_output" in facts or "is_linear=1" in texts[0]:
        return None
    trees = [dict(re.findall(r"\n(\w+)=(.*)", text)) for text in texts]

    def joined(field: str, kind: type) -> Array:
        text = " ".join(tree.get(field, "") for tree in trees).strip()
        return np.fromstring(text, kind, sep=" ") if text else np.empty(0, kind)

    leaves, kinds, exact = joined("num_leaves", int), joined("decision_type", int), joined("threshold", float)
    if (kinds & _ZERO_IS_MISSING).any():
        return None
    with np.errstate(over="ignore"):
        rounded = exact.astype(np.float32)
    bits = np.unpackbits(joined("cat_threshold", int).astype("<u4").view(np.uint8), bitorder="little").view(bool)
    words = np.diff(joined("cat_boundaries", int))  # each tree's list starts again at 0
    ends = 32 * np.cumsum(words[words > 0])
    sets = [bits[start:end].nonzero()[0] for start, end in zip([0, *ends], ends)]
    sums = Trees(
        outputs=int(facts["num_tree_per_iteration"]),
        leaves=leaves,
        values=joined("leaf_value", float),
        features=joined("split_feature", int),
        thresholds=np.where(rounded > exact, _below(rounded), rounded),
        nan_left=np.where(kinds & _NAN_IS_MISSING, (kinds & _DEFAULT_LEFT) > 0, exact >= 0),
        left=joined("left_child", int),
        right=joined("right_child", int),
        sets=dict(zip(np.flatnonzero(kinds & _CATEGORICAL).tolist(), sets)),
    ).sums(X)
    return None if sums is None else np.asarray(_LINKS[objective](sums))


def predict_xgboost(booster: Any, X: Array) -> Array | None:
    learner = json.loads(booster.save_raw("json"))["learner"]
    objective, grown = learner["objective"]["name"], learner["gradient_booster"]
    if objective not in _LINKS or grown["name"] != "gbtree" or "weight_drop" in grown:
        return None
    trees, turns = grown["model"]["trees"], grown["model"]["tree_info"]
    outputs, plain = max(turns) + 1, {"num_deleted": "0", "size_leaf_vector": "1"}.items()
    if turns != [n % outputs for n in range(len(turns))] or not all(plain <= t["tree_param"].items() for t in trees):
        return None

    def joined(field: str, kind: type = int) -> Array:
        return np.array([value for tree in trees for value in tree[field]], dtype=kind)

    # XGBoost numbers leaves and splits together.
    sizes, left, right = (
        [len(tree["left_children"]) for tree in trees],
        joined("left_children"),
        joined("right_children"),
    )
    first, is_leaf = np.repeat(np.cumsum(sizes) - sizes, sizes), left < 0
    leaves_before: Array = np.cumsum(is_leaf) - is_leaf
    own_leaves = leaves_before - leaves_before[first]
    number = np.where(is_leaf, ~own_leaves, np.arange(len(left)) - first - own_leaves)
    left, right, on_categories = number[first + left], number[first + right], joined("split_type") == 1
    features, conditions = joined("split_indices"), joined("split_conditions", np.float32)
    if np.isnan(X[:, np.unique(features[on_categories])]).any():
        return None
    members = np.split(joined("categories"), np.cumsum(joined("categories_sizes")))
    sums = Trees(
        outputs=outputs,
        leaves=(np.array(sizes) + 1) // 2,
        values=conditions[is_leaf],
        features=features[~is_leaf],
        thresholds=_below(conditions[~is_leaf]),
        nan_left=joined("default_left", bool)[~is_leaf],
        left=np.where(on_categories, right, left)[~is_leaf],  # its sets name the categories that go right
        right=np.where(on_categories, left, right)[~is_leaf],
        sets=dict(zip(np.flatnonzero(on_categories[~is_leaf]).tolist(), members)),
    ).sums(X)
    if sums is None:
        return None
    start = booster.inplace_predict(np.ascontiguousarray(X[:1]), predict_type="margin") - sums[0]
    return np.asarray(_LINKS[objective](sums + start))
