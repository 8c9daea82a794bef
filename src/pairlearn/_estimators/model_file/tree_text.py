"""LightGBM's text format, checked and written anew.

LightGBM trusts its text: a wrong index reads outside an array, a cycle never ends, and some faults
abort the process. So it is given only what this module wrote, which is all that predicting needs.
"""

import re

import numpy as np

from pairlearn._utils.checks import require

_CATEGORICAL = 1
_LAST_DECISION = 11
"""A bit for categories, one for the default side, and two for three kinds of missing value."""


def checked_trees(text: str, n_features: int, n_outputs: int) -> str:
    """Return the trees' text, written anew from its numbers once they are found sound."""
    body, ending, _ = text.partition("\nend of trees")
    require(ending, "its trees are cut short")
    head, *trees = (_entries(block) for block in re.split(r"\nTree=\d+(?=\n)", body))
    shape = head.get("max_feature_idx"), head.get("num_tree_per_iteration")
    fits = shape == (str(n_features - 1), str(n_outputs)) and len(trees) % n_outputs == 0
    require(fits, "its trees have the wrong shape")
    lines = [
        "tree\nversion=v4",
        f"num_class={n_outputs}\nnum_tree_per_iteration={n_outputs}",
        f"label_index=0\nmax_feature_idx={n_features - 1}",
        "feature_names=" + " ".join(f"Column_{j}" for j in range(n_features)),
        "feature_infos=" + " ".join(["none"] * n_features),
    ]
    lines += (f"\nTree={k}\n{_tree(tree, n_features)}\n" for k, tree in enumerate(trees))
    return "\n".join([*lines, "\nend of trees\n"])


def _entries(block: str) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition("=") for line in block.split("\n"))}


def _tree(entries: dict[str, str], n_features: int) -> str:
    lines = []

    def numbers(key: str, length: int, low: float, high: float, kind: type = int) -> list[float]:
        require(key in entries, f"a tree has no {key}")
        values = [kind(word) for word in entries[key].split()]
        sound = len(values) == length and all(low <= value <= high for value in values)
        require(sound, f"a tree's {key} is impossible")
        lines.append(f"{key}={' '.join(map(repr, values))}")
        return values

    n_leaves = int(numbers("num_leaves", 1, 1, 2**17)[0])
    n_nodes = n_leaves - 1
    n_sets = int(numbers("num_cat", 1, 0, n_nodes)[0])
    require(entries.get("is_linear", "0") == "0", "a tree is of an unknown kind")
    numbers("leaf_value", n_leaves, -1e30, 1e30, float)
    numbers("split_feature", n_nodes, 0, n_features - 1)
    thresholds = numbers("threshold", n_nodes, -np.inf, np.inf, float)
    decisions = numbers("decision_type", n_nodes, 0, _LAST_DECISION)
    left, right = (
        numbers(f"{side}_child", n_nodes, -n_leaves, n_nodes - 1) for side in ("left", "right")
    )
    # Every leaf and node but the root has one parent, which comes before it.
    whole = sorted(left + right) == [*range(-n_leaves, 0), *range(1, n_nodes)] or not n_nodes
    forward = all(not 0 <= child <= k for side in (left, right) for k, child in enumerate(side))
    require(whole and forward, "a tree's nodes don't form a tree")
    sets = [at for at, kind in zip(thresholds, decisions, strict=True) if int(kind) & _CATEGORICAL]
    require(
        all(0 <= at < n_sets and at % 1 == 0 for at in sets), "a tree's categories are impossible"
    )
    if n_sets:
        bounds = numbers("cat_boundaries", n_sets + 1, 0, 2**24)
        require(bounds[0] == 0 and bounds == sorted(bounds), "a tree's categories are impossible")
        numbers("cat_threshold", int(bounds[-1]), 0, 2**32 - 1)
    return "\n".join(lines)
