"""What an object says of itself through its public interface, as JSON values."""

import numpy as np

METHODS = ("predict", "decision_function", "predict_proba", "predict_interval")
ATTRIBUTES = [
    "summary_",
    "judges_",
    "item_estimates_",
    "classes_",
    "class_shares_",
    "n_features_in_",
    "feature_names_in_",
    "first",
    "second",
    "outcome",
    "same",
    "weight",
    "judge",
    "targeted",
    "reading",
    "rows",
    "n_items",
    "n_pairs",
    "question",
    "measure",
    "with_answers",
    "max_appearances",
    "items",
    "value",
    "lower",
    "upper",
    "model",
    "batch_size",
    "n_splits",
    "notes",
    "effects",
]


def results(value, X):
    if hasattr(value, "steps"):
        return results(value[-1], X) | {"pipeline": plain(value.predict(X))}
    said = {name: getattr(value, name) for name in ATTRIBUTES if hasattr(value, name)}
    if isinstance(value, dict):
        said["items"] = dict(value)
    if hasattr(value, "summary_"):
        said |= {name: getattr(value, name)(X) for name in METHODS if hasattr(value, name)}
    if hasattr(target := getattr(value, "target", value), "ppf"):
        said["quantiles"] = target.ppf([0.1, 0.5, 0.9])
    if hasattr(value, "forward"):
        import torch

        scores = torch.linspace(-1, 2, 4, dtype=torch.float64)
        if hasattr(value, "predict"):
            said |= {"loss": value(scores[:2], scores[2:]), "values": value.predict(scores)}
        else:
            said["loss"] = value(scores[:2], scores[2:], [1.0, 0.0]).detach()
    elif hasattr(value, "pairs"):
        said["first_pairs"] = value.pairs.first
    return plain(said)


def plain(value):
    """Keep the first entries of a long array."""
    if isinstance(value, dict):
        return {key: plain(entry) for key, entry in value.items()}
    array = np.asarray(value)
    return (array[:12] if array.ndim else array).tolist()
