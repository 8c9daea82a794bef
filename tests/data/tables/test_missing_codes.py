from pathlib import Path

import numpy as np
import pytest

from pairlearn import Comparisons, InputError, PairlearnWarning, PairRegressor, Target
from pairlearn._data.tables.missing_codes import class_codes, missing_codes
from pairlearn._io.files import Inputs
from tests.reading import FRUIT, write

AGES, RATINGS, WAGES = np.arange(18, 91), np.arange(1, 8), np.geomspace(8e3, 4e5, 50).round()


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (AGES, [-99, 999]),
        (AGES, [997, 998, 999]),
        (RATINGS, [97, 98, 99, -9, -9]),
        (WAGES, [-1, -8, 9_999_999]),
        (np.linspace(-3, 3, 40), [-99, -999.9]),
        ([*AGES, 97, 99], []),
        ([*WAGES, 9_999, 99_999], []),
        (np.arange(-3, 4), []),
        (np.arange(101), []),
        ([-1, 0, 4, 12, 25], []),
        ([199, 299, 499, 999], []),
    ],
)
def test_a_code_is_told_from_a_value_by_where_it_lies(values, codes):
    cells = np.array([*values, np.nan, *codes], float)
    assert cells[missing_codes(cells)].tolist() == codes


def test_codes_among_classes():
    assert class_codes(np.array([-1, 1, 9, -99, 99, np.nan])).tolist() == [0, 0, 0, 1, 1, 0]
    assert not class_codes(np.arange(120.0)).any()


@pytest.mark.parametrize("weights", [{}, {"weight": 2}])
def test_a_target_loses_only_the_codes_that_the_user_names(fruit, weights):
    path = Path(write("t.csv", {"value": [*AGES, -99, 999, 999], **weights}))
    with pytest.raises(InputError, match=r"3 rows.*--missing -99 --missing 999.*--missing none"):
        Inputs().target(path)
    with pytest.warns(PairlearnWarning, match="left out 3 rows with '-99', '999'"):
        assert Inputs(missing=["-99", "999"]).target(path).mean() == pytest.approx(AGES.mean())
    assert Inputs(missing=["none"]).target(path).ppf([0.001, 1]).tolist() == [-99, 999]
    with (
        pytest.warns(PairlearnWarning, match="2 rows with '-99', '18'"),
        pytest.warns(PairlearnWarning, match="'999' is in 2 rows.*used as it is"),
    ):
        assert Inputs(missing=["-99", "18"]).target(path).ppf([0.001, 1]).tolist() == [19, 999]


@pytest.mark.parametrize("by", [None, "shop"])
def test_real_prices_of_999_are_kept(fruit, by):
    prices = np.append(np.geomspace(20, 400, 280).round(), [999] * 20)
    path = Path(write("t.csv", {"price": prices, **({by: "a"} if by else {})}))
    with pytest.raises(InputError, match=r"20 rows.*--missing 999.*--missing none"):
        Inputs().target(path, by)
    target = Inputs(missing=["none"]).target(path, by)
    assert (target["a"] if by else target).mean() == pytest.approx(prices.mean())


@pytest.mark.parametrize("cells", [[3, -99, 4, 5, 2.5, 999], ["a", "-99", "b", "a", "b", "999"]])
def test_labels_lose_only_the_codes_that_the_user_names(fruit, cells):
    path = Path(write("l.csv", {"id": FRUIT, "label": cells}))

    def labelled_rows(*missing):
        files = Inputs(missing=missing)
        return files.labels(path, files.items(Path("items.csv")), cells[0] == 3).rows.tolist()

    with pytest.raises(InputError, match=r"--missing -99 --missing 999.*--missing none"):
        labelled_rows()
    assert len(labelled_rows("none")) == len(cells)
    with pytest.warns(PairlearnWarning, match="left out 2 rows with '-99', '999'"):
        assert labelled_rows("-99", "999") == [0, 2, 3, 4]


def test_an_array_is_kept_with_a_warning():
    with pytest.warns(PairlearnWarning, match="target: '999' is in 1 row"):
        assert Target.from_sample([*AGES, 999]).ppf(1) == 999
    pairs = Comparisons.simulate(AGES, 300, random_state=0)
    with pytest.warns(PairlearnWarning) as warned:
        PairRegressor().fit(None, pairs, {0: 18, 5: 23, 9: -99, 30: 48})
    assert any("labels: '-99' is in 1 row" in str(each.message) for each in warned)
