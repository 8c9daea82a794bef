import uuid

import numpy as np
import pandas as pd
import pytest

from pairlearn import PairlearnWarning
from pairlearn._data.encoders.encoder import Encoder
from pairlearn._data.tables.frames import as_table

NUMBERS = np.random.default_rng(0).permutation(900)[:60]
KEYS = [str(uuid.uuid5(uuid.NAMESPACE_OID, str(k))) for k in NUMBERS]


def kinds(**columns):
    encoder = Encoder.fit(as_table(pd.DataFrame({"x": NUMBERS / 7, **columns}), "X"))
    return {feature.name: feature.holds for feature in encoder.features[1:]}


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        *(
            (name, NUMBERS)
            for name in ("id", "RespondentID", "hhid", "id_person", "row", "Record No")
        ),
        ("case_id", NUMBERS // 8),
        ("ResponseId", [f"R_{k}" for k in NUMBERS // 2]),
        ("token", KEYS),
        ("contact", [f"some.one{k}@example.org" for k in NUMBERS]),
    ],
)
def test_a_column_that_identifies_rows_is_no_feature(name, cells):
    with pytest.warns(PairlearnWarning, match=f"'{name}' looks like an id, so it is not used"):
        assert kinds(**{name: cells}) == {}


def test_one_that_identifies_groups_holds_categories_and_amounts_stay():
    assert kinds(school_id=NUMBERS % 5) == {"school_id": "category"}
    amounts = {"paid": NUMBERS, "price_index": NUMBERS, "row": NUMBERS % 9, "bid": NUMBERS}
    assert kinds(**amounts) == dict.fromkeys(amounts, "number")
