"""Leaderboards of judges who differ."""

import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.special import expit

from pairlearn import PairlearnWarning, leaderboard, plots
from tests.designs import draw
from tests.synthetic import crowd


def by_name(table):
    return pd.DataFrame(table).set_index("name").sort_index()


def tasters():
    """Twelve of twenty prefer cola, and each picks their favourite nine times in ten."""
    wins = np.where(np.arange(20) < 12, 9, 1)
    judge = np.repeat([f"t{k:02}" for k in range(20)], 10)
    cola = (np.arange(10) < wins[:, None]).ravel()
    ends = {"winner": np.where(cola, "cola", "tea"), "loser": np.where(cola, "tea", "cola")}
    return pd.DataFrame({"judge": judge} | ends)


@pytest.mark.parametrize("counted", [False, True])
def test_a_share_of_the_votes_reads_as_that_share(counted):
    answers = tasters().value_counts().reset_index(name="weight") if counted else tasters()
    with pytest.warns(PairlearnWarning, match="camps that disagree. The largest has 60%"):
        table = leaderboard(answers)
    assert expit(table["score"][0] - table["score"][1]) == pytest.approx(0.58, abs=0.005)
    # The tasters are the sample, and not their 200 votes.
    error = np.std([0.9] * 12 + [0.1] * 8, ddof=1) / 20**0.5 / (0.58 * 0.42)
    assert 2 * table["se"][0] == pytest.approx(error, rel=0.05)
    assert table.judges["verdict"].tolist() == ["sound"] * 12 + ["differs"] * 8
    assert table.judges["answers"].tolist() == [10] * 20
    np.testing.assert_allclose(table.judges["agreement"], [0.9] * 12 + [0.1] * 8)


def test_a_few_votes_are_not_overruled_by_many_and_each_order_is_shown(seed):
    model, people = crowd(seed, 1, 0, 1_000, 6)[0], crowd(seed + 1, 1, 1, 300, 6, mirrored=True)[0]
    answers = pd.concat([model.assign(judge="model"), people.assign(judge="people")])
    with pytest.warns(PairlearnWarning, match="'model', 'people' plainly disagree"):
        table = leaderboard(answers)
    np.testing.assert_array_equal(
        table["score"], leaderboard(answers.drop(columns="judge"))["score"]
    )
    assert "for 'model', best first: 'i00', 'i01'" in " ".join(table.notes)
    assert "for 'people', best first: 'i05', 'i04'" in " ".join(table.notes)


def test_two_judges_who_swap_two_items_disagree_and_a_noisier_one_does_not(seed):
    one, other = (crowd(seed + k, 1, 0, 12_000)[0].assign(judge=f"j{k}") for k in (0, 1))
    with pytest.warns(PairlearnWarning, match="plainly disagree"):
        leaderboard(pd.concat([one, other.replace({"i04": "i05", "i05": "i04"})]))
    other.loc[:800, ["winner", "loser"]] = other.loc[:800, ["loser", "winner"]].to_numpy()
    assert "The order for" not in " ".join(leaderboard(pd.concat([one, other])).notes)


@pytest.mark.filterwarnings("ignore:The judges .* plainly disagree")
def test_bounds_widen_for_three_judges_with_tastes(seed):
    rng, judge = np.random.default_rng(seed), np.arange(600) % 3
    tastes, (a, b) = np.eye(3, 4) * 2, draw(4, 600, rng)
    won = rng.logistic(size=600) < tastes[judge, a] - tastes[judge, b]
    answers = pd.DataFrame({"first": a, "second": b, "outcome": 1 * won})
    named, blind = leaderboard(answers.assign(judge=judge)), leaderboard(answers)
    assert named["se"].mean() > 2 * blind["se"].mean()


def eccentric(seed):
    """One judge who is as sharp as a `crowd`'s, in an unrelated order."""
    answers, _, names = crowd(seed, 1, 0, 400)
    order = names[[3, 9, 0, 6, 5, 4, 8, 1, 7, 2]]
    return answers.replace(dict(zip(names, order, strict=True))).assign(judge="lone")


@pytest.mark.filterwarnings("ignore:The judges fall into camps")
def test_a_lone_judge_with_an_order_of_their_own_is_told_from_a_coin(seed):
    answers = crowd(seed, 60, 0, 150)[0]
    tossed = (answers["judge"] == "j000") & (np.random.default_rng(seed).random(9_000) < 0.5)
    answers.loc[tossed, ["winner", "loser"]] = answers.loc[tossed, ["loser", "winner"]].to_numpy()
    verdicts = leaderboard(pd.concat([answers, eccentric(seed)])).judges["verdict"].tolist()
    assert verdicts == ["careless"] + ["sound"] * 59 + ["differs"]


def test_too_few_segments_call_no_consistent_judge_careless(seed):
    answers = pd.concat([crowd(seed, per_judge=150, mirrored=True)[0], eccentric(seed)])
    judges = leaderboard(answers, segments=2).judges
    assert judges["verdict"].tolist() == ["differs"] * 8 + ["sound"] * 12 + ["differs"]
    assert judges["agreement"][:20].min() > 0.65


def test_a_ranked_list_is_no_proof_of_a_taste(seed):
    """A list agrees with itself even if it was shuffled."""
    rng = np.random.default_rng(seed)
    shown = rng.random((600, 30)).argsort(axis=1)[:, :6]
    judge = np.arange(600) % 10
    felt = shown * (judge > 0)[:, None] + 4 * rng.normal(size=shown.shape)
    places = np.take_along_axis(shown, felt.argsort(axis=1), axis=1)
    lists = pd.DataFrame(places, columns=[f"rank_{k}" for k in range(1, 7)]).assign(judge=judge)
    assert leaderboard(lists).judges["verdict"].tolist() == ["careless"] + ["sound"] * 9


def test_segments_have_their_tables_sizes_and_judges(seed):
    answers, values, names = crowd(seed)
    with pytest.warns(PairlearnWarning, match="segments='auto'"):
        plain = leaderboard(answers)
    assert pd.DataFrame(plain.segments).to_numpy().tolist() == [[1, 1, 20]]
    assert list(plain.judges) == ["judge", "answers", "agreement", "verdict", "infit", "outfit"]
    table = pickle.loads(pickle.dumps(leaderboard(answers, segments="auto")))
    assert table.segments["n_judges"].tolist() == [12, 8]
    np.testing.assert_allclose(table.segments["share"], [0.6, 0.4], atol=0.01)
    assert table.judges["segment"].tolist() == [2] * 8 + [1] * 12
    assert table.judges["verdict"].tolist() == ["differs"] * 8 + ["sound"] * 12
    assert table.judges["probability"].min() > 0.9
    for (segment, rows), truth in zip(pd.DataFrame(table).groupby("segment"), values, strict=True):
        rows = rows.set_index("name").loc[names]
        judges = table.judges["judge"][table.judges["segment"] == segment]
        alone = by_name(leaderboard(answers[answers["judge"].isin(judges)]))
        np.testing.assert_allclose(rows["score"], alone["score"], atol=0.01)
        assert (np.abs(rows["score"] - truth) < 4 * rows["se"]).all()
    ax = plots.leaderboard(table, Figure().add_subplot())
    assert len(ax.get_yticklabels()) == 10
    assert [each.get_text() for each in ax.get_legend().get_texts()] == ["Segment 1", "Segment 2"]


def test_judges_who_guess_are_no_camp(seed):
    answers = crowd(seed, n_others=0)[0]
    turned = (answers["judge"] < "j008") & (
        np.random.default_rng(seed + 1).random(len(answers)) < 0.5
    )
    answers.loc[turned, ["winner", "loser"]] = answers.loc[turned, ["loser", "winner"]].to_numpy()
    table = leaderboard(answers, segments="auto")
    assert (table["segment"].tolist(), table.segments["n_judges"].tolist()) == ([1] * 10, [20])
    assert np.mean(table.judges["verdict"][:8] == "careless") > 0.7
    with pytest.warns(PairlearnWarning, match="these segments may be luck"):
        assert len(leaderboard(answers, segments=2).segments["share"]) == 2


def test_the_noise_of_a_ranked_list_is_no_taste(seed):
    noise = np.random.default_rng(seed).gumbel(size=(30, 8))
    order = np.argsort(np.linspace(-2, 2, 8) - noise, axis=1)
    lists = pd.DataFrame(order, columns=[f"rank{k}" for k in range(1, 9)])
    assert len(leaderboard(lists.assign(judge=range(30)), segments="auto").segments["share"]) == 1


def test_each_category_has_its_own_segments(seed):
    split = crowd(seed, 5, 2, n_items=4, mirrored=True)[0].assign(food="tea")
    alike = crowd(seed + 1, 3, 0, n_items=4)[0].assign(food="jam")
    table = leaderboard(pd.concat([split, alike]), by="food", segments="auto")
    sizes = pd.DataFrame(table.segments)[["group", "segment", "n_judges"]]
    assert sizes.to_numpy().tolist() == [["tea", 1, 3], ["tea", 2, 2], ["jam", 1, 3]]
    assert len(table.judges["group"]) == 8
