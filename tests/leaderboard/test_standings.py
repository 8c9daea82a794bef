"""One table of scores, against other libraries and at the edges."""

import choix
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.special import expit

from pairlearn import InputError, PairlearnWarning, leaderboard
from pairlearn._judges.segments import Segmentation
from pairlearn._leaderboard import standings
from tests.leaderboard.simulated import NAMES, QUALITY, N, Z, battles, board, places, results


def test_with_no_prior_scores_are_those_of_choix(seed):
    (a, b), table = places(frame := battles(seed)), leaderboard(frame)
    wins = np.where(frame["winner"] == "model_a", (a, b), (b, a)).T.tolist()
    theirs = choix.ilsr_pairwise(N, wins)
    np.testing.assert_allclose(board(frame, prior=None)["score"], theirs, atol=1e-6)
    np.testing.assert_allclose(board(frame)["score"], theirs, atol=0.02)  # Each has 500 answers.
    assert list(table) == [
        *("name", "rank", "rank_lower", "rank_upper", "score", "se", "lower", "upper"),
        *("win_rate", "answers", "infit", "outfit"),
    ]
    assert (np.diff(table["score"]) < 0).all()
    assert table["rank"].tolist() == list(range(1, N + 1))
    np.testing.assert_allclose(table["win_rate"], expit(table["score"]))
    assert board(frame)["answers"].tolist() == np.bincount(np.append(a, b)).tolist()


@pytest.mark.parametrize("cluster", [None, "p"])
def test_effects_and_errors_are_those_of_statsmodels(seed, cluster):
    frame = battles(seed, 12_000, by_prompt=0.8, sway=0.7, side=0.5, ties=0.2)
    (a, b), basis = places(frame), np.eye(N)[:, 1:] - 1 / N
    ratio = np.log(frame["size_a"] / frame["size_b"])
    design = np.column_stack([basis[a] - basis[b], ratio / np.sqrt(np.mean(ratio**2)), 0 * a + 1])
    outcome = frame["winner"].map({"model_a": 1, "model_b": 0, "tie": 0.5})
    kind = {"cov_type": "cluster", "cov_kwds": {"groups": frame["p"]}}
    logit = sm.GLM(outcome, design, sm.families.Binomial())
    fitted = logit.fit(**(kind if cluster else {"cov_type": "HC0"}))
    table = leaderboard(frame, control="size", cluster=cluster, prior=None)
    rows, covariance = pd.DataFrame(table).sort_values("name"), fitted.cov_params().to_numpy()
    np.testing.assert_allclose(rows["score"], basis @ fitted.params[:-2], atol=1e-3)
    se = np.sqrt(np.diag(basis @ covariance[:-2, :-2] @ basis.T))
    np.testing.assert_allclose(rows["se"], se, rtol=0.04)
    np.testing.assert_allclose(rows["upper"] - rows["score"], Z * rows["se"], rtol=0.01)
    assert table.effects["term"].tolist() == ["size", "side"]
    np.testing.assert_allclose(table.effects["estimate"], fitted.params[-2:], atol=1e-3)
    np.testing.assert_allclose(table.effects["se"], fitted.bse[-2:], rtol=0.02)


def test_ranges_of_rank_are_those_of_a_bootstrap():
    wins = np.array([700, 655, 640, 500, 420])
    table = board(results(*((f"m{k}", "z", n, 1_000 - n, 0) for k, n in enumerate(wins))))
    again = np.random.default_rng(0).binomial(1_000, wins / 1_000, (20_000, 5))
    ranks = stats.rankdata(-np.column_stack([again, np.full(len(again), 500.5)]), "ordinal", axis=1)
    best, worst = np.quantile(ranks, [0.025, 0.975], axis=0, method="nearest")
    assert table["rank_lower"].tolist() == best.tolist()
    assert table["rank_upper"].tolist() == worst.tolist()


def test_a_control_has_no_unit(seed):
    frame = battles(seed, sway=1.5)
    for shift in (0, -400):  # Numbers under 0 give a difference.
        cents = frame.assign(size_a=frame["size_a"] + shift, size_b=frame["size_b"] + shift)
        dollars = cents.assign(size_a=cents["size_a"] / 1e5, size_b=cents["size_b"] / 1e5)
        pd.testing.assert_frame_equal(*(board(each, control="size") for each in (cents, dollars)))
    gaps = (frame.assign(gap=unit * (frame["size_a"] - frame["size_b"])) for unit in (1e-9, 1e9))
    pd.testing.assert_frame_equal(*(board(each, control="gap") for each in gaps), atol=1e-6)


def test_one_baseline_on_one_side_is_ranked_with_a_note(seed):
    frame = battles(seed).query("model_b == 'm3'")
    table = leaderboard(frame)
    assert len(table["name"]) == N
    assert np.isfinite(table["upper"]).all()
    assert not len(table.effects["term"])
    assert "mostly shown on one side" in " ".join(table.notes)


def test_an_unbeaten_item_rests_on_the_prior():
    table = leaderboard(results(("a", "b", 10, 0, 0)))
    assert 0.85 < expit(table["score"][0] - table["score"][1]) < 0.99
    assert 0 < table["lower"][0] < table["upper"][0] < 4
    assert "'a' never lost; 'b' never won" in " ".join(table.notes)


def test_with_no_prior_an_unbeaten_item_gets_one_tie():
    with pytest.warns(PairlearnWarning, match="'a' never lost; 'b' never won"):
        table = leaderboard(results(("a", "b", 10, 0, 0)), prior=None)
    assert table["score"][0] - table["score"][1] == pytest.approx(np.log(10.5 / 0.5))
    assert table["upper"][0] - table["score"][0] == pytest.approx(
        Z / 2 * np.sqrt(1 / 10.5 + 2), rel=1e-4
    )
    with pytest.warns(PairlearnWarning, match="Some items never lost to the others"):
        table = leaderboard(
            results(("a", "b", 3, 2, 0), ("b", "c", 9, 0, 0), ("c", "d", 3, 2, 0)), prior=None
        )
    assert table["name"].tolist() == ["a", "b", "c", "d"]
    assert table["score"][0] - table["score"][1] == pytest.approx(np.log(1.5))


def test_groups_that_no_answer_connects_are_not_ranked_against_each_other():
    with pytest.warns(PairlearnWarning, match="2 groups that no answer connects"):
        table = board(results(("a", "b", 900, 100, 0), ("c", "d", 400, 600, 0)))
    assert table["component"].tolist() == [1, 1, 2, 2]
    assert table["rank_lower"].tolist() == [1, 2, 2, 1]
    assert table["rank_upper"].tolist() == [3, 4, 4, 3]
    np.testing.assert_allclose(table["score"], np.log([9, 1 / 9, 2 / 3, 3 / 2]) / 2, atol=0.005)


def test_an_item_in_one_cluster_keeps_an_error(seed):
    frame = battles(seed, by_prompt=0.8)
    frame.loc[(frame[["model_a", "model_b"]] == "m0").any(axis=1), "p"] = -1
    table, loose = leaderboard(frame, cluster="p"), board(frame)
    rows = pd.DataFrame(table).set_index("name")
    assert rows["upper"]["m0"] - rows["score"]["m0"] > loose["upper"]["m0"] - loose["score"]["m0"]
    assert "'m0' come mostly from fewer than 5 clusters" in " ".join(table.notes)


def test_weights_counts_and_shares_give_what_their_copies_do(seed):
    frame = battles(seed, ties=0.2)[["model_a", "model_b", "winner"]]
    counted = frame.value_counts().reset_index(name="weight")
    pd.testing.assert_frame_equal(board(counted), board(frame), atol=1e-6)
    decided = frame.query("winner != 'tie'")
    votes = (decided["winner"] == "model_a").groupby([decided["model_a"], decided["model_b"]])
    shares = votes.agg(outcome="mean", weight="size").reset_index(names=["first", "second"])
    pd.testing.assert_frame_equal(board(shares), board(decided), atol=4e-3)
    pd.testing.assert_frame_equal(board(frame.assign(weight=0.37)), board(frame), atol=1e-6)


def test_the_pairs_of_a_ranked_list_are_one_cluster(seed):
    order = np.argsort(-QUALITY - np.random.default_rng(seed).gumbel(size=(60, N)), axis=1)
    lists = pd.DataFrame(NAMES[order], columns=[f"rank{k + 1}" for k in range(N)])
    counted, copies = board(lists.assign(count=3)), board(pd.concat([lists] * 3))
    pd.testing.assert_frame_equal(counted, copies, atol=2e-3)
    above, below = np.triu_indices(N, 1)
    winners, losers = NAMES[order[:, above]].ravel(), NAMES[order[:, below]].ravel()
    as_if_apart = board(pd.DataFrame({"winner": winners, "loser": losers}))
    assert board(lists)["se"].mean() > 1.3 * as_if_apart["se"].mean()


@pytest.mark.filterwarnings("ignore:The judges fall into camps")
def test_bad_judges_are_weighed_on_request(seed, monkeypatch):
    monkeypatch.setattr(standings, "_MOST_WEIGHED", 4)
    frame = battles(seed, 1_600)
    frame["judge"] = judge = np.where(frame.index < 1_400, frame.index % 4, 4 + frame.index % 2)
    turned = frame["winner"].map({"model_a": "model_b", "model_b": "model_a"})
    frame["winner"] = frame["winner"].mask(judge == 0, turned)
    with pytest.warns(PairlearnWarning, match="turned round: '0'.*weigh_judges"):
        table = leaderboard(frame, weigh_judges=True)
    assert "Reversed: '0'." in " ".join(table.notes)
    assert table["score"].std() > 0.8 * QUALITY.std()  # As given, they would be half as wide.


def test_judges_who_agree_change_no_score_and_hardly_any_bound(seed):
    frame = battles(seed, side=0.6)
    named, plain = board(frame.assign(judge=frame["p"] % 7)), board(frame)
    pd.testing.assert_series_equal(named["score"], plain["score"])
    assert 1 <= (named["se"] / plain["se"]).mean() < 1.15


def test_clusters_in_two_columns_have_the_errors_of_statsmodels(seed, monkeypatch):
    monkeypatch.setattr(Segmentation, "count", lambda self, most: 1)  # It changes no error.
    rng = np.random.default_rng(seed)
    frame = battles(seed, 12_000).assign(q=rng.integers(150, size=12_000))
    (a, b), basis = places(frame), np.eye(N)[:, 1:] - 1 / N
    values = QUALITY + sum(rng.normal(size=(150, N))[frame[k]] for k in "pq")
    rows = np.arange(len(a))
    won = rng.random(len(a)) < expit(values[rows, a] - values[rows, b] + 1)
    frame["winner"] = np.where(won, "model_a", "model_b")
    logit = sm.Logit(won, np.column_stack([basis[a] - basis[b], 0 * a + 1]))
    fitted = logit.fit(
        disp=False, cov_type="cluster", cov_kwds={"groups": frame[["p", "q"]].values}
    )
    se = np.sqrt(np.diag(basis @ fitted.cov_params()[:-1, :-1] @ basis.T))
    np.testing.assert_allclose(board(frame, cluster=["p", "q"], prior=None)["se"], se, rtol=0.04)
    # Judges are such a column, with no option.
    as_judges = board(frame.rename(columns={"q": "judge"}), cluster="p", prior=None)
    np.testing.assert_allclose(as_judges["se"], se, rtol=0.04)


def test_the_side_counts_where_the_answers_show_it_or_the_user_asks(seed):
    frame = battles(seed, 6_000, side=1.0)
    frame = frame[(frame["model_a"] > frame["model_b"]) | (frame["p"] < 20)]
    assert np.abs(board(frame)["score"] - QUALITY).max() < 0.25
    plain = frame.assign(won=frame["winner"] == "model_a")
    plain = pd.DataFrame({"winner": plain["model_a"].where(plain["won"], plain["model_b"])})
    plain["loser"] = frame["model_b"].where(frame["winner"] == "model_a", frame["model_a"])
    assert np.abs(board(plain)["score"] - QUALITY).max() > 0.4
    with pytest.raises(InputError, match="every winner on one side"):
        leaderboard(plain, control="side")
    fair = battles(seed)
    assert "leave the side out" in " ".join(leaderboard(fair).notes)
    assert not np.allclose(board(fair, control="side")["score"], board(fair)["score"], atol=1e-6)


def test_a_control_that_the_items_fix_is_left_out_with_a_warning():
    frame = battles(0)
    frame["price_a"], frame["price_b"] = (3 + each for each in places(frame))
    with pytest.warns(PairlearnWarning, match="not controlled for 'price'"):
        pd.testing.assert_frame_equal(board(frame, control="price"), board(frame))


def test_llmfaos_bounds_are_a_little_wider_than_a_bootstrap_over_prompts(shared):
    """benchmarks.leaderboards has how often these bounds hold."""
    frame = pd.read_csv(shared / "data/people/llmfao/battles.csv").iloc[:, :4]
    table, rng = board(frame, cluster="prompt"), np.random.default_rng(0)
    a, b = (table.index.get_indexer(frame[side]) for side in ("model_a", "model_b"))
    prompt, won = pd.factorize(frame["prompt"])[0], frame["winner"] == "model_a"
    outcome, wins = np.where(frame["winner"] == "tie", 0.5, won), np.zeros((13, 59, 59))
    np.add.at(wins, (prompt, a, b), outcome)
    np.add.at(wins, (prompt, b, a), 1 - outcome)
    draws = [choix.ilsr_pairwise_dense(wins[rng.integers(13, size=13)].sum(0)) for _ in range(200)]
    width = np.diff(np.quantile(draws, [0.025, 0.975], axis=0), axis=0).mean()
    assert width < (table["upper"] - table["lower"]).mean() < 1.25 * width
    assert (table["rank_upper"] - table["rank_lower"]).mean() < 0.6 * len(table)
