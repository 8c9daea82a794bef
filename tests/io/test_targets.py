"""A target's file, as surveys and statistics offices publish it."""

import numpy as np
import pytest

from pairlearn import InputError, Target
from pairlearn._io.files import Inputs

pytestmark = pytest.mark.filterwarnings("ignore::pairlearn.PairlearnWarning")

LEVELS = np.linspace(0.01, 0.99, 30)
BRACKETS = Target.from_brackets([0, 20_000, 40_000, 80_000, np.inf], [1, 4, 3, 2])
SMALL = Target.from_brackets([0, 10, 20, 50, np.inf], [3, 4, 2, 1])
QUARTILES = Target.from_quantiles([0.25, 0.5, 0.75], [10, 20, 40])


@pytest.fixture
def read(tmp_path):
    def read(content, **columns):
        (tmp_path / "t").write_text(content, "utf-8")
        return Inputs(columns=columns).target(tmp_path / "t").ppf(LEVELS)

    return read


@pytest.mark.parametrize(
    "labels",
    [
        "Under $20,000|$20,000 to $39,999|$40,000 to $79,999|$80,000 or more",
        "<20k|20-40k|40-80k|80k+",
        "Less than £20K|£20K \u2013 £39K|£40K \u2013 £79K|£80K and over",
        "unter 20 000 €|20 000 bis 40 000 €|40 000 bis 80 000 €|80 000 € und mehr",
        "[0, 20000)|[20000, 40000)|[40000, 80000)|>= 80000",
    ],
)
@pytest.mark.parametrize("counts", ["1 4 3 2 10", "10% 40% 30% 20% 100%"])
def test_brackets_in_words(read, labels, counts):
    rows = zip([*labels.split("|"), "Total"], counts.split(), strict=True)
    content = "Income\tHouseholds\n" + "\n".join(map("\t".join, rows))
    np.testing.assert_allclose(read(content), BRACKETS.ppf(LEVELS))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("From,To,N\n80000,inf,2\n40000,79999,3\n20000,39999,4\n0,19999,1", BRACKETS),
        ("Pay,n\n<20k,1\n20-40k,4\n40-80k,3\n80k+,2\nPrefer not to say,5", BRACKETS),
        ("Pay,n\nAll under 20k,1\n20-40k,4\nTotal pay 40-80k,3\n80k+ (amount unknown),2", BRACKETS),
        ("percentile,pay\n25,10\n50,20\n75,40", QUARTILES),
        ("Percentile,pay\n25th,10\nMedian,20\np75,40", QUARTILES),
        ("quantile,value\n25%,10\n50%,20\n75%,40", QUARTILES),
        ("value,weight\n1e+01,1\n2e+01,2\n+40,1", Target.from_sample([10, 20, 40], [1, 2, 1])),
        ("lower,upper,count\n0,10,3\n10,20,4\n20,50,2\n50,,1", SMALL),
        ("Count,Upper,Lower\n.1,inf,50\n.2,49,20\n.4,19,10\n.3,9,0", SMALL),
        ("quantile,value\n0.3,10\n0.7,20\n0.9,50", SMALL),
        ("value,weight\n1,1\n2,3", Target.from_sample([1, 2, 2, 2])),
        ("10\n20\n40", Target.from_sample([10, 20, 40])),
    ],
)
def test_other_layouts(read, content, expected):
    np.testing.assert_allclose(read(content), expected.ppf(LEVELS))


def test_of_several_columns_one_must_be_named(read):
    content = "age,pay\n30,10\n50,20\n40,40"
    with pytest.raises(InputError, match="--column value=NAME"):
        read(content)
    np.testing.assert_allclose(
        read(content, value="PAY"), Target.from_sample([10, 20, 40]).ppf(LEVELS)
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("pay,n\n<20k,1\n20-40k,4\n40-80k,3\nlots,2", "row 5.*'lots' is no bracket"),
        ("pay,n\n<20k,1\n20-40k,4\n40-80k,3\nAll others,2", "row 5.*is no bracket"),
        ("pay,n\n<20k,1\n20-40k,4\n50-80k,3", "row 4.*leave a gap"),
        ("lower,upper,count\ninf,10,1\n10,20,1\n20,30,1", "row 2.*infinite"),
        ("lower;upper;count\n0;40.000;1\n40.000;50.000;1", "--decimal"),
    ],
)
def test_what_could_be_misread_is_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_the_published_table_is_the_tidy_one(shared):
    tidy, published = (
        Inputs().target(shared / "layouts" / f"target_brackets{end}.csv")
        for end in ("", "_as_published")
    )
    np.testing.assert_allclose(published.ppf(LEVELS), tidy.ppf(LEVELS))


@pytest.mark.parametrize(
    "content",
    [
        "lower,upper,count\n0,0,3\n0,20000,1\n20000,40000,4\n40000,80000,2\n80000,80000,1",
        "income,n\nNo income,3\nUnder 20k,1\n20-40k,4\n40-80k,2\n80k (top-coded),1",
        "income,n\n$0,3\nUnder $20000,1\n$20000 to $39999,4\n$40000 to $79999,2\n$80000,1",
    ],
)
def test_brackets_of_one_value(read, content):
    expected = Target.from_brackets([0, 0, 20_000, 40_000, 80_000, 80_000], [3, 1, 4, 2, 1])
    np.testing.assert_allclose(read(content), expected.ppf(LEVELS))


def test_zero_does_not_spread_up_to_a_bracket_that_begins_at_one(read):
    found = read("income,n\n0,3\n1 to 99,3\n100 to 199,2\n200 or more,2")
    assert (found[LEVELS < 0.3] == 0).all()
    assert (found[LEVELS > 0.3] >= 1).all()


def test_each_group_has_its_own_rows_of_the_file(tmp_path):
    (tmp_path / "t").write_text("Region,value\né,1\nB,10\ne\u0301,2\nB,30\né,3\nB,20\n", "utf-8")
    targets = Inputs().target(tmp_path / "t", "region")
    assert {name: each.mean() for name, each in targets.items()} == pytest.approx({"é": 2, "B": 20})
    (tmp_path / "t").write_text("region,value\nA,1\nB,10\nA,2\n")
    with pytest.raises(InputError, match=r"group 'B'.*constant"):
        Inputs().target(tmp_path / "t", "region")
