"""Another model's scores, as a table of features."""

from typing import Any

import numpy as np

from pairlearn._data.encoders.encoder import Encoder
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils.errors import InputError, quote
from pairlearn._utils.types import Singles


def as_columns(scores: Any) -> Any:
    """Make one list of scores a column, and a PyTorch tensor an array. A table stays as it is."""
    if hasattr(scores, "detach"):
        scores = scores.detach().cpu().double().numpy()
    if isinstance(scores, list | tuple):
        scores = np.array(scores, dtype=object)
    if len(getattr(scores, "shape", ())) != 1:
        return scores
    # A lazy series has to stay lazy. Any other loses its name, which new scores may not share.
    if hasattr(scores, "compute"):
        return scores.to_frame(0) if hasattr(scores, "to_frame") else scores[:, None]
    return np.asarray(scores)[:, None]


def encode_scores(encoder: Encoder, table: SourceTable, user: str) -> Singles:
    check_scores(table, encoder, features := encoder.encode_new(table, user))
    return features


def check_scores(table: SourceTable, encoder: Encoder, features: Singles) -> None:
    """Refuse encoded scores that are not all numbers."""
    for feature in encoder.features:
        if feature.holds != "number" or encoder.is_sparse:
            raise InputError(
                f"{table.source}, column {quote(feature.name)} does not hold scores. Give only the "
                "other model's outputs, as a dense table of numbers."
            )
    if (empty := np.isnan(features)).any():
        row, column = np.argwhere(empty)[0].tolist()
        place = table.place(row, encoder.features[column].name)
        raise InputError(f"{place}: the score is missing. Score that item, or leave it out.")
