"""A leaderboard's bounds hold, and weighing its judges mends its scores."""

import numpy as np
import pandas as pd
import pytest

from pairlearn import PairlearnWarning, leaderboard
from pairlearn._leaderboard import standings
from tests.designs import draw
from tests.leaderboard.simulated import NAMES, QUALITY, N, Z, battles, board
from tests.synthetic import crowd


def test_bounds_and_ranks_hold_with_a_control_and_clusters():
    """Over all prompts the curve is flatter, so the truth is that of a very large study."""
    given = {"n": 4_000, "by_prompt": 1.0, "sway": 1.5}
    large = pd.concat(battles(1_000 + k, **given) for k in range(60))
    truth, held, loose, ranks = board(large, control="size")["score"], [], [], []
    for seed in range(25):
        frame = battles(seed, **given)
        own, other = board(frame, control="size", cluster="p"), board(frame, control="size")
        held.append(truth.between(own["lower"], own["upper"]))
        loose.append(truth.between(other["lower"], other["upper"]))
        ranks.append(truth.rank(ascending=False).between(own["rank_lower"], own["rank_upper"]))
    assert 0.91 < np.mean(held) < 0.99
    assert np.mean(loose) < 0.88
    assert np.mean(ranks) > 0.95
    assert np.corrcoef(truth, QUALITY)[0, 1] > 0.99
    assert board(large)["score"].std() < 0.4 * truth.std()


def test_the_pairs_of_a_ranked_list_are_one_cluster():
    rng, held = np.random.default_rng(0), []
    for _ in range(30):
        order = np.argsort(-QUALITY - rng.gumbel(size=(60, N)), axis=1)
        lists = pd.DataFrame(NAMES[order], columns=[f"rank{k + 1}" for k in range(N)])
        own = board(lists)
        held.append((own["score"] - QUALITY) / (own["upper"] - own["score"]) * Z)
    assert 0.8 < np.std(held) < 1.15
    counted, copies = board(lists.assign(count=3)), board(pd.concat([lists] * 3))
    pd.testing.assert_frame_equal(counted, copies, atol=2e-3)


@pytest.mark.filterwarnings("ignore:The judges fall into camps")
@pytest.mark.parametrize("most_judges", [100, 8])
def test_bad_judges_are_weighed_on_request(most_judges, monkeypatch):
    monkeypatch.setattr(standings, "_MOST_WEIGHED", most_judges)
    frame, rng = battles(0, 8_000), np.random.default_rng(0)
    frame["judge"] = judge = rng.choice(10, len(frame), p=[0.12] * 8 + [0.02] * 2)
    other = frame["winner"].map({"model_a": "model_b", "model_b": "model_a"})
    turned = (judge == 0) | ((judge == 1) & (rng.random(len(frame)) < 0.5))
    frame["winner"] = frame["winner"].mask(turned, other).mask(judge == 2, "model_a")
    with pytest.warns(PairlearnWarning, match="camps"):
        plain = leaderboard(frame)
    with pytest.warns(PairlearnWarning, match="turned round: '0'.*weigh_judges"):
        weighed = leaderboard(frame, weigh_judges=True)
    for table in (plain, weighed):
        assert "Careless: '1'. One-sided: '2'. Reversed: '0'." in " ".join(table.notes)
    errors = [np.abs(each["score"][each["name"].argsort()] - QUALITY) for each in (plain, weighed)]
    assert errors[1].max() < 0.25 < 0.4 < errors[0].max()


@pytest.mark.filterwarnings("ignore:The judges .* plainly disagree")
def test_bounds_hold_for_three_judges_with_tastes():
    rng, held, blind = np.random.default_rng(0), [], []
    for _ in range(30):
        tastes, judge = 0.7 * rng.normal(size=(3, 10)), np.arange(900) % 3
        a, b = draw(10, 900, rng)
        won = rng.logistic(size=900) < tastes[judge, a] - tastes[judge, b]
        answers = pd.DataFrame({"first": a, "second": b, "outcome": 1 * won})
        for found, given in ((held, answers.assign(judge=judge)), (blind, answers)):
            table = leaderboard(given)  # Over all judges, the items are equal.
            found.append((table["lower"] < 0) & (table["upper"] > 0))
    assert np.mean(held) > 0.9
    assert np.mean(blind) < 0.65


@pytest.mark.parametrize(("minority", "n_segments"), [(0, 1), (30, 2)])
def test_the_noise_of_a_ranked_list_is_no_taste(seed, minority, n_segments):
    values = np.where(np.arange(80)[:, None] < minority, -1, 1) * np.linspace(2, -2, 10)
    order = np.argsort(-values - np.random.default_rng(seed).gumbel(size=(80, 10)), axis=1)
    lists = pd.DataFrame(
        np.array(list("abcdefghij"))[order], columns=[f"rank{k}" for k in range(1, 11)]
    )
    table = leaderboard(lists.assign(judge=range(80)), segments="auto")
    assert len(table.segments["share"]) == n_segments


def test_two_judges_who_swap_two_items_disagree_and_a_noisier_one_does_not():
    one, other = (crowd(seed, 1, 0, 30_000)[0].assign(judge=f"j{seed}") for seed in (0, 1))
    with pytest.warns(PairlearnWarning, match="plainly disagree"):
        leaderboard(pd.concat([one, other.replace({"i04": "i05", "i05": "i04"})]))
    other.loc[:4_000, ["winner", "loser"]] = other.loc[:4_000, ["loser", "winner"]].to_numpy()
    assert "The order for" not in " ".join(leaderboard(pd.concat([one, other])).notes)
