import pickle

import choix
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from matplotlib.figure import Figure
from scipy import stats
from scipy.special import expit

from pairlearn import InputError, PairlearnWarning, leaderboard, plots
from pairlearn._leaderboard import standings
from pairlearn._utils import limits

N = 8
NAMES = np.array([f"m{k}" for k in range(N)])
QUALITY = np.linspace(1, -1, N)
Z = stats.norm.ppf(0.975)


def battles(seed, n=2_000, by_prompt=0.0, sway=0.0, side=0.0, ties=0.0):
    """The worse models are the wordier."""
    rng = np.random.default_rng(seed)
    a, prompt = rng.integers(N, size=n), rng.integers(100, size=n)
    b = (a + rng.integers(1, N, n)) % N
    values = QUALITY + by_prompt * rng.normal(size=(100, N))
    lengths = np.exp(6 - 0.5 * QUALITY[[a, b]] + rng.uniform(-0.6, 0.6, (2, n))).round()
    lead = values[prompt, a] - values[prompt, b] + sway * np.log(lengths[0] / lengths[1]) + side
    winner = np.where(rng.random(n) < expit(lead), "model_a", "model_b")
    frame = pd.DataFrame({"model_a": NAMES[a], "model_b": NAMES[b], "winner": winner, "p": prompt})
    frame.loc[rng.random(n) < ties, "winner"] = "tie"
    return frame.assign(size_a=lengths[0], size_b=lengths[1])


def board(frame, **options):
    return pd.DataFrame(leaderboard(frame, **options)).set_index("name").sort_index()


def results(*rows):
    """Each row has two items, and the wins of the first, those of the second, and the ties."""
    return pd.DataFrame(rows, columns=["player1", "player2", "win1", "win2", "ties"])


def places(frame):
    return [NAMES.searchsorted(frame[side]) for side in ("model_a", "model_b")]


def test_with_no_prior_scores_are_those_of_choix():
    (a, b), table = places(frame := battles(0)), leaderboard(frame)
    wins = np.where(frame["winner"] == "model_a", (a, b), (b, a)).T.tolist()
    theirs = choix.ilsr_pairwise(N, wins)
    np.testing.assert_allclose(board(frame, prior=None)["score"], theirs, atol=1e-6)
    np.testing.assert_allclose(board(frame)["score"], theirs, atol=0.02)  # Each has 500 answers.
    assert list(table) == [
        *("name", "rank", "rank_lower", "rank_upper", "score", "se", "lower", "upper"),
        *("win_rate", "answers"),
    ]
    assert (np.diff(table["score"]) < 0).all()
    assert table["rank"].tolist() == list(range(1, N + 1))
    np.testing.assert_allclose(table["win_rate"], expit(table["score"]))
    assert board(frame)["answers"].tolist() == np.bincount(np.append(a, b)).tolist()


@pytest.mark.parametrize("cluster", [None, "p"])
def test_effects_and_errors_are_those_of_statsmodels(cluster):
    frame = battles(1, by_prompt=0.8, sway=0.7, side=0.5, ties=0.2)
    (a, b), basis = places(frame), np.eye(N)[:, 1:] - 1 / N
    ratio = np.log(frame["size_a"] / frame["size_b"])
    design = np.column_stack([basis[a] - basis[b], ratio / np.sqrt(np.mean(ratio**2)), 0 * a + 1])
    outcome = frame["winner"].map({"model_a": 1, "model_b": 0, "tie": 0.5})
    kind = {"cov_type": "cluster", "cov_kwds": {"groups": frame["p"]}}
    logit = sm.GLM(outcome, design, sm.families.Binomial())
    fitted = logit.fit(**(kind if cluster else {"cov_type": "HC0"}))
    table = leaderboard(frame, control="size", cluster=cluster, prior=None)
    own, covariance = pd.DataFrame(table).sort_values("name"), fitted.cov_params().to_numpy()
    np.testing.assert_allclose(own["score"], basis @ fitted.params[:-2], atol=1e-3)
    se = np.sqrt(np.diag(basis @ covariance[:-2, :-2] @ basis.T))
    np.testing.assert_allclose(own["se"], se, rtol=0.04)
    np.testing.assert_allclose(own["upper"] - own["score"], Z * own["se"], rtol=0.01)
    assert table.effects["term"].tolist() == ["size", "side"]
    np.testing.assert_allclose(table.effects["estimate"], fitted.params[-2:], atol=1e-3)
    np.testing.assert_allclose(table.effects["se"], fitted.bse[-2:], rtol=0.02)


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


def test_ranges_of_rank_are_those_of_a_bootstrap():
    wins = np.array([700, 655, 640, 500, 420])
    table = board(results(*((f"m{k}", "z", n, 1_000 - n, 0) for k, n in enumerate(wins))))
    again = np.random.default_rng(0).binomial(1_000, wins / 1_000, (20_000, 5))
    ranks = stats.rankdata(-np.column_stack([again, np.full(len(again), 500.5)]), "ordinal", axis=1)
    best, worst = np.quantile(ranks, [0.025, 0.975], axis=0, method="nearest")
    assert table["rank_lower"].tolist() == best.tolist()
    assert table["rank_upper"].tolist() == worst.tolist()


def test_a_control_has_no_unit():
    frame = battles(0, sway=1.5)
    for shift in (0, -400):  # Numbers under 0 give a difference.
        cents = frame.assign(size_a=frame["size_a"] + shift, size_b=frame["size_b"] + shift)
        dollars = cents.assign(size_a=cents["size_a"] / 1e5, size_b=cents["size_b"] / 1e5)
        pd.testing.assert_frame_equal(*(board(each, control="size") for each in (cents, dollars)))
    gaps = (frame.assign(gap=unit * (frame["size_a"] - frame["size_b"])) for unit in (1e-9, 1e9))
    pd.testing.assert_frame_equal(*(board(each, control="gap") for each in gaps), atol=1e-6)


def test_one_baseline_on_one_side_is_ranked_with_a_note():
    frame = battles(0).query("model_b == 'm3'")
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


def test_an_item_in_one_cluster_keeps_an_error():
    frame = battles(0)
    frame.loc[(frame[["model_a", "model_b"]] == "m0").any(axis=1), "p"] = -1
    table, loose = leaderboard(frame, cluster="p"), board(frame)
    own = pd.DataFrame(table).set_index("name")
    assert own["upper"]["m0"] - own["score"]["m0"] > loose["upper"]["m0"] - loose["score"]["m0"]
    assert "'m0' come mostly from fewer than 5 clusters" in " ".join(table.notes)


def test_weights_counts_and_shares_give_what_their_copies_do():
    frame = battles(0, ties=0.2)[["model_a", "model_b", "winner"]]
    counted = frame.value_counts().reset_index(name="weight")
    pd.testing.assert_frame_equal(board(counted), board(frame), atol=1e-6)
    decided = frame.query("winner != 'tie'")
    votes = (decided["winner"] == "model_a").groupby([decided["model_a"], decided["model_b"]])
    shares = votes.agg(outcome="mean", weight="size").reset_index(names=["first", "second"])
    pd.testing.assert_frame_equal(board(shares), board(decided), atol=4e-3)
    pd.testing.assert_frame_equal(board(frame.assign(weight=0.37)), board(frame), atol=1e-6)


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
    monkeypatch.setattr(standings, "MOST_WEIGHED", most_judges)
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


def test_judges_who_agree_change_no_score_and_hardly_any_bound():
    frame = battles(0, side=0.6)
    named, plain = board(frame.assign(judge=frame["p"] % 7)), board(frame)
    pd.testing.assert_series_equal(named["score"], plain["score"])
    assert 1 <= (named["se"] / plain["se"]).mean() < 1.15


@pytest.mark.filterwarnings("ignore:The judges fall into camps")
def test_clusters_in_two_columns_have_the_errors_of_statsmodels():
    rng = np.random.default_rng(0)
    frame = battles(0, 12_000).assign(q=rng.integers(150, size=12_000))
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


def test_the_side_counts_where_the_answers_show_it_or_the_user_asks():
    frame = battles(0, 6_000, side=1.0)
    frame = frame[(frame["model_a"] > frame["model_b"]) | (frame["p"] < 20)]
    assert np.abs(board(frame)["score"] - QUALITY).max() < 0.25
    plain = frame.assign(won=frame["winner"] == "model_a")
    plain = pd.DataFrame({"winner": plain["model_a"].where(plain["won"], plain["model_b"])})
    plain["loser"] = frame["model_b"].where(frame["winner"] == "model_a", frame["model_a"])
    assert np.abs(board(plain)["score"] - QUALITY).max() > 0.4
    with pytest.raises(InputError, match="every winner on one side"):
        leaderboard(plain, control="side")
    fair = battles(0)
    assert "leave the side out" in " ".join(leaderboard(fair).notes)
    assert not np.allclose(board(fair, control="side")["score"], board(fair)["score"], atol=1e-6)


def test_each_category_gets_the_table_of_its_own_answers():
    frame = battles(0, sway=1.0).assign(type=lambda x: np.where(x["p"] < 40, "code", "=1+1"))
    frame = frame[(frame["type"] == "code") | (frame[["model_a", "model_b"]] != "m0").all(axis=1)]
    table = leaderboard(frame, by="type", cluster="p", control="size")
    for name, own in pd.DataFrame(table).groupby("group"):
        alone = board(frame[frame["type"] == name], cluster="p", control="size")
        own = own.drop(columns="group").set_index("name").sort_index()
        pd.testing.assert_frame_equal(own, alone, atol=1e-6)
    assert len(table["group"]) == 2 * N - 1
    assert list(table.effects) == ["group", "term", "estimate", "se", "lower", "upper"]
    with pytest.warns(PairlearnWarning, match="in one cluster"):
        leaderboard(frame, by="type", cluster="type")


def test_elo_is_the_same_table_on_another_scale():
    frame = pl.DataFrame(battles(0, sway=1.0).to_dict("list"))
    plain, elo = (leaderboard(frame, control="size", elo=each) for each in (False, True))
    np.testing.assert_allclose(elo["se"], plain["se"] * 400 / np.log(10))
    assert elo["score"].mean() == pytest.approx(1_000)
    np.testing.assert_allclose(
        1 / (1 + 10 ** ((1_000 - elo["upper"]) / 400)), expit(plain["upper"])
    )
    assert 10 ** (elo.effects["estimate"][0] / 400) == pytest.approx(
        np.exp(plain.effects["estimate"][0])
    )
    assert "size" in repr(pickle.loads(pickle.dumps(elo)))
    ax = plots.leaderboard(elo, Figure().add_subplot())
    assert [each.get_text() for each in ax.get_yticklabels()] == elo["name"].tolist()
    np.testing.assert_array_equal(ax.lines[0].get_xdata(), elo["score"])


def test_a_column_that_plays_a_role_can_be_the_clusters_too():
    frame = battles(0).rename(columns={"p": "judge"})
    for name in ("judge", "model_a"):
        table = leaderboard(frame, cluster=name)
        np.testing.assert_allclose(table["score"], leaderboard(frame)["score"])
        assert f"{frame[name].nunique()} clusters" in table.notes[1]


def test_a_control_that_the_items_fix_is_left_out_with_a_warning():
    frame = battles(0)
    frame["price_a"], frame["price_b"] = (3 + each for each in places(frame))
    with pytest.warns(PairlearnWarning, match="not controlled for 'price'"):
        pd.testing.assert_frame_equal(board(frame, control="price"), board(frame))


def test_unused_prompts_and_lengths_get_a_hint():
    names = {"p": "question_id", "size_a": "tokens_a", "size_b": "tokens_b"}
    frame = battles(0).rename(columns=names)
    with pytest.warns(PairlearnWarning, match="with cluster='question_id'"):
        leaderboard(frame, control="tokens")
    with pytest.warns(PairlearnWarning, match="with control='tokens'"):
        leaderboard(frame, cluster="question_id")
    leaderboard(frame.assign(question_id=frame.index), control="tokens")  # No prompt recurs.


def test_a_name_that_is_spelled_in_two_ways_gets_a_warning():
    frame = results(("GPT-4", "b", 5, 4, 0), ("gpt-4", "b", 5, 4, 0))
    with pytest.warns(PairlearnWarning, match="items 'GPT-4' and 'gpt-4' differ only by case"):
        assert len(leaderboard(frame)["name"]) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cluster": "topic"}, "no column 'topic'.*name of the clusters"),
        ({"by": "gap"}, "row position 5, column 'gap': the value is missing"),
        ({"by": "p"}, "100 values, past the limit of 50"),
        ({"by": ["p"]}, "Give one column's name"),
        ({"cluster": ["p", "gap", "size_a", "size_b"]}, "4 columns of clusters, past the limit"),
        ({"prior": 1.0}, "prior must be one of 'auto' or None"),
        ({"weigh_judges": "auto"}, "weigh_judges must be True or False"),
        ({"segments": 0}, "segments must be a whole number"),
        ({"segments": "many"}, "segments must be one of 'auto' or a number"),
        ({"segments": 11}, "past the limit of 10"),
        ({"segments": 2}, "name only 1 judge"),
        ({"segments": 2, "weigh_judges": True}, "Ask for one of the two"),
        ({"control": 3}, "Give a name, or a list of names"),
        ({"level": 95}, "level"),
        ({"controls": "size"}, "no role of a column"),
    ],
)
def test_bad_arguments_are_refused(options, message, monkeypatch):
    monkeypatch.setattr(limits, "LEADERBOARDS", 50)
    frame = battles(0).assign(gap=lambda x: x["p"].mask(x.index == 5))
    with pytest.raises(InputError, match=message):
        leaderboard(frame, **options)


def test_too_many_items_and_nothing_but_ties_are_refused():
    many = pd.DataFrame({"winner": np.arange(limits.RANKED), "loser": -1})
    with pytest.raises(InputError, match="5,001 items, past a leaderboard's limit"):
        leaderboard(many)
    with pytest.raises(InputError, match="Every answer is a tie"):
        leaderboard(results(("a", "b", 0, 0, 5)))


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
