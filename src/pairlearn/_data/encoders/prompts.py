"""The columns that hold a prompt: the text that both items of a comparison reply to."""

from typing import NamedTuple

import numpy as np
import polars as pl

from pairlearn._data.encoders.text import free_text, tidy
from pairlearn._data.layouts.names import is_prompt
from pairlearn._data.tables.cells import factorised, is_wordy
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils.types import Ints

_LEAST_KAPPA = 0.8
"""Some pairs may cross between prompts, as those do that `suggest` adds to link them."""
_GLANCE = 1_000


class Prompts(NamedTuple):
    columns: tuple[str, ...] = ()
    codes: tuple[Ints, ...] = ()
    """For each column, a number for each row's prompt. A row with none has a number of its own."""


def find_prompts(table: SourceTable, first: Ints, second: Ints) -> Prompts:
    """A prompt is text that the two rows of a pair share, beside free text that they don't."""
    texts = [name for name, column in table.columns.items() if isinstance(column, pl.Series)]
    found, step = {}, 1 + table.n_rows // _GLANCE
    for name in texts if texts[1:] and len(first) else ():
        if is_prompt(name) or is_wordy(table.columns[name][::step]):
            text = tidy(table, name)
            codes = np.where(text == "", len(text) + np.arange(len(text)), factorised(text)[1])
            if _kappa(codes[first], codes[second]) >= _LEAST_KAPPA:
                found[name] = codes
    if not found or all(name in found or free_text(table, name) is None for name in texts):
        return Prompts()
    return Prompts(tuple(found), tuple(found.values()))


def _kappa(one: Ints, other: Ints) -> float:
    """Return how often the two agree, from 0 for chance to 1 for always."""
    shares = np.bincount(np.append(one, other)) / (2 * len(one))
    chance = shares @ shares
    return float((np.mean(one == other) - chance) / max(1 - chance, 1e-9))
