"""Scoring every row of a table, a block at a time, wherever the blocks are."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np

from pairlearn._data.encoders.encoder import Encoder
from pairlearn._data.tables.rows import NO_ROWS, Rows
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._scorers.score import Score
from pairlearn._utils.types import Floats, Ints, Singles

_T = TypeVar("_T")
Encode = Callable[[SourceTable], Singles]


def survey(
    rows: Rows, encode: Encode, score: Score, summarise: Callable[[Floats], _T], left_out: Ints
) -> _T:
    """Add up a summary of each block's scores."""
    return rows.total(partial(_visit, encode, score, summarise), left_out)


def every_score(rows: Rows, encode: Encode, score: Score) -> Floats:
    return np.concatenate(survey(rows, encode, score, lambda scores: [scores], NO_ROWS))


def check_rows(rows: Rows, encoder: Encoder, user: str) -> None:
    """Refuse a bad photo in any block, before the first block's are embedded."""
    if any(feature.holds == "photo" for feature in encoder.pretrained):
        rows.total(partial(_check, encoder, user))


def _check(encoder: Encoder, user: str, block: SourceTable, _: Ints) -> int:
    encoder.check(encoder.matched(block, user))
    return 0


def _visit(
    encode: Encode,
    score: Score,
    summarise: Callable[[Floats], _T],
    block: SourceTable,
    left_out: Ints,
) -> _T:
    scores = score(encode(block))
    return summarise(np.delete(scores, left_out, axis=0) if len(left_out) else scores)
