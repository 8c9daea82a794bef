"""Ids that a spreadsheet has changed."""

import pytest

from pairlearn import InputError, PairlearnWarning
from pairlearn._data.tables.frames import as_column_table
from pairlearn._data.tables.ids import Ids


def rows(wanted, ids):
    return Ids.of(ids).rows(as_column_table(wanted, "x"), "x").tolist()


@pytest.mark.parametrize(
    ("wanted", "ids"),
    [(["7", "10"], ["010", "007"]), (["7.0", "10.0"], ["010", "007"]), (["007", "010"], [10, 7])],
)
def test_a_number_matches_the_one_id_that_it_can_be_and_that_is_said(wanted, ids):
    with pytest.warns(PairlearnWarning, match=f"the id '{wanted[0]}' is read as '0*7'.*2 rows"):
        assert rows(wanted, ids) == [1, 0]


@pytest.mark.parametrize(
    ("wanted", "ids", "message"),
    [
        (["7"], ["07", "007"], "could be any of '07', '007'"),
        (["7", "8"], ["7", "007", "008"], "'7' could be any of '7', '007'"),
        (["007", "7"], ["7", "8"], "'007' is unknown"),
        (["07"], ["007", "008"], "'07' is unknown.*It has '007'"),
        (["7.5"], ["7", "75"], "unknown"),
        (["1.23E+15"], ["1234567890123456", "2"], "A spreadsheet has rounded it"),
    ],
)
def test_a_doubtful_match_is_refused(wanted, ids, message):
    with pytest.raises(InputError, match=message):
        rows(wanted, ids)


def test_equal_text_matches_in_silence():
    assert rows(["7", "007", "Zoe\u0308"], ["Zo\xeb", "007", "7"]) == [2, 1, 0]
