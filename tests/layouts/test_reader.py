"""No table shows which way its ranks run, so real units need the user to say it."""

import numpy as np
import pandas as pd
import pytest

from pairlearn import Comparisons, InputError, PairRegressor, RankMatchRegressor
from tests.reading import in_order, random_lists, read, refusal, write

INCOME = np.random.default_rng(0).permutation(60) + 100.0
X, IDS = INCOME[:, None] / 100, np.arange(60)
POOREST_FIRST = pd.DataFrame({"group": IDS // 6, "id": IDS, "rank": INCOME})
POOREST_FIRST["rank"] = POOREST_FIRST.groupby("group")["rank"].rank()
QUESTION = "called rank 1, has the largest value or the smallest"


def ranked(**keywords):
    return Comparisons.from_frame(POOREST_FIRST, IDS, **keywords)


@pytest.mark.parametrize("estimator", [PairRegressor, RankMatchRegressor])
def test_a_target_needs_the_direction(estimator):
    joined = Comparisons.concatenate([ranked(reverse=True), ranked()])
    for pairs in (ranked(), joined):
        with pytest.raises(InputError, match=QUESTION + r".*means=\{'1': 'smallest'\}"):
            estimator(INCOME).fit(X, pairs)


@pytest.mark.parametrize(
    ("keywords", "sign"),
    [
        ({"means": {1: "smallest"}}, 1),
        ({"reverse": True}, 1),
        ({"means": {1: "largest"}}, -1),
        ({"rank": "rank"}, -1),
    ],
)
def test_what_settles_it(keywords, sign):
    predicted = RankMatchRegressor(INCOME).fit(X, ranked(**keywords)).predict(X)
    assert sign * np.corrcoef(predicted, INCOME)[0, 1] > 0.95


def test_percentiles_need_no_direction():
    assert np.corrcoef(RankMatchRegressor().fit(X, ranked()).predict(X), INCOME)[0, 1] < -0.95


@pytest.mark.filterwarnings("ignore::pairlearn.PairlearnWarning")
def test_a_few_labels_settle_it_only_by_agreeing():
    model = PairRegressor(model="linear")
    for labels in (INCOME[:12], -INCOME[:2]):
        with pytest.raises(InputError, match=QUESTION):
            model.fit(X, ranked(), dict(enumerate(labels)))
    predicted = model.fit(X, ranked(), dict(enumerate(-INCOME[:12]))).predict(X)
    assert np.corrcoef(predicted, -INCOME)[0, 1] > 0.9


LISTS = random_lists(20, 6)


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame(LISTS, columns=[f"rank{k}" for k in range(1, 7)]),
        {x: [each.index(x) + 1 for each in LISTS] for x in LISTS[0]},
        pd.DataFrame(
            [(k, x, j + 1) for k, each in enumerate(LISTS) for j, x in enumerate(each)],
            columns=["race", "driver", "position"],
        ),
    ],
)
def test_every_layout_of_ranks_takes_the_option(items, table):
    line = f"{items} {write('p.csv', table)}"
    assert "--means 1=largest or --means 1=smallest" in read(line).pairs._direction_question
    found = read(f"{line} --means 1=smallest")
    assert found.answers() == in_order(each[::-1] for each in LISTS)
    assert "rank 1 is the smallest" in found.said
    assert not found.pairs._direction_question
    refusal(f"{line} --means 1=smallest --reverse", "given twice")


def test_a_sign_or_a_winner_needs_no_direction(items):
    signed = read(f"{items} {write('p.csv', {'ranking': map('>'.join, LISTS)})}")
    assert not signed.pairs._direction_question
    write("p.csv", {"winner": LISTS[0], "loser": np.roll(LISTS[0], 1)})
    assert "has no ranks" in read(f"{items} p.csv --means 1=smallest").said
