"""What is measured of a text, and of a reply beside its prompt, against counts written out."""

from math import log1p, sqrt

import numpy as np
import pandas as pd
import pytest

from pairlearn._data.encoders.encoder import Encoder
from pairlearn._data.encoders.prompts import Relevance
from pairlearn._data.encoders.text import MEASURES, Style
from pairlearn._data.tables.frames import as_table
from tests.media import reviews


def table(**columns):
    return as_table(pd.DataFrame(columns), "X")


def test_each_measure_of_style():
    text = "Buy it! Buy 2, déjà?\n- Yes"
    found, empty = Style(name="t").measure(table(t=[text, None]))
    assert dict(zip(MEASURES, found, strict=True)) == pytest.approx(
        {
            "length": log1p(26),
            "long sentences": log1p(6 / 3),
            "long words": log1p(16 / 6),
            "varied words": sqrt(5 / 6),
            "capitals": sqrt(3 / 15),
            "digits": sqrt(1 / 26),
            "punctuation": sqrt(4 / 26),
            "exclamations": log1p(1),
            "questions": log1p(1),
            "lines": log1p(1),
            "lists and emphasis": log1p(1),
        }
    )
    assert np.isnan(empty).all()


def test_the_way_that_a_text_was_saved_changes_nothing():
    encoder = Encoder.fit(table(t=reviews(50, 0)[0]["review"]))
    saved = ["the café\nwas superb", "the cafe\u0301\r\nwas superb ", "the café\rwas superb\n"]
    first, *others = encoder.encode(table(t=saved))
    np.testing.assert_array_equal(others, [first, first])


def test_shared_words_count_by_their_rarity():
    known = {"terms": ("the",), "rarities": (0.5, 2.0), "embedding": None}
    rows = table(q=["Why the rain?", "Why?", None], a=["The rain is wet", "No idea", "Yes"])
    close, far, alone = Relevance(name="q", reply="a", **known).measure(rows)
    assert close == pytest.approx([sqrt(2.5 / 4.5), sqrt(2.5 / 6.5), log1p(13)])
    assert far == pytest.approx([0, 0, log1p(4)])
    assert np.isnan(alone).all()
