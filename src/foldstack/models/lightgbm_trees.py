"""A saved LightGBM model as `Trees`, and its predictions through those."""

import re
from collections.abc import Callable

import numpy as np

from foldstack.arrays import Array, sigmoid, softmax
from foldstack.models.bitset_trees import Trees

_LINKS: dict[str, Callable[[Array], Array]] = {
    **dict.fromkeys(["regression", "regression_l1", "huber"], np.ravel),
    "binary sigmoid:1": lambda sums: sigmoid(sums[:, 0]),
    "multiclass": softmax,
}
_CATEGORICAL, _DEFAULT_LEFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 4, 8


def predict_lightgbm(model: str, X: Array) -> Array | None:
    """None for a kind of model that is left to the library."""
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
        thresholds=np.where(rounded > exact, np.nextafter(rounded, np.float32(-np.inf)), rounded),
        nan_left=np.where(kinds & _NAN_IS_MISSING, (kinds & _DEFAULT_LEFT) > 0, exact >= 0),
        left=joined("left_child", int),
        right=joined("right_child", int),
        sets=dict(zip(np.flatnonzero(kinds & _CATEGORICAL).tolist(), sets)),
    ).sums(X)
    return None if sums is None else np.asarray(_LINKS[objective](sums))
