"""Reliability, SSR, the split-half correlation, infit and outfit."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from pairlearn import leaderboard
from pairlearn._leaderboard.reliability import more_answers
from tests.leaderboard.scripts import judged
from tests.leaderboard.simulated import battles


@pytest.fixture
def study(seed):
    values = 1.3 * np.random.default_rng(seed).normal(size=100)
    return values, judged(values, 16, np.random.default_rng([seed, 1]))


def naive_classical(answers):
    """Move each item by its own Newton step until its expected wins are its adjusted ones."""
    items, ends = np.unique(answers[["winner", "loser"]], return_inverse=True)
    won, lost = ends.reshape(-1, 2).T
    n, scores = np.bincount(ends.ravel()), np.zeros(len(items))
    wins = 0.3 + (n - 0.6) * np.bincount(won, minlength=len(n)) / n
    for _ in range(300):
        p = expit(scores[won] - scores[lost])
        expected, information = (
            np.bincount(np.append(won, lost), np.append(*x)) for x in ((p, 1 - p), [p - p * p] * 2)
        )
        scores += 0.5 * (wins - expected) / information
        scores -= scores.mean()
    return pd.Series(scores, items), 1 - np.mean(1 / information) / scores.var(ddof=1)


def test_the_reliability_is_the_squared_correlation_with_the_truth(study):
    values, answers = study
    table = leaderboard(answers.drop(columns="judge"))
    stated, variance = table.summary["reliability"], table["score"].var(ddof=1)
    assert stated == pytest.approx(variance / (variance + np.mean(table["se"] ** 2)), abs=0.015)
    truth = values[table["name"].astype(int)]
    assert stated == pytest.approx(np.corrcoef(truth, table["score"])[0, 1] ** 2, abs=0.15)
    assert table.summary == {
        "reliability": stated,
        "ssr": pytest.approx(naive_classical(answers)[1], abs=0.002),
        "split_half": None,
        "n_items": 100,
        "n_judges": 1,
        "n_answers": 800,
    }
    assert f"The reliability is {stated:.2f}" in " ".join(table.notes)


@pytest.mark.filterwarnings("ignore::pairlearn.PairlearnWarning")
def test_the_way_of_showing_the_scores_changes_no_reliability(study):
    answers = study[1].query("winner < 40 and loser < 40")
    plain = leaderboard(answers).summary
    other = leaderboard(answers, prior=None, elo=True, baseline=answers["winner"].iloc[0]).summary
    assert other == pytest.approx(plain, abs=1e-3)


def test_a_few_equal_items_are_not_reliable_though_the_prior_keeps_them_apart():
    first, second = np.triu_indices(6, 1)
    votes = pd.DataFrame({"first": first, "second": second, "weight": 100})
    table = leaderboard(votes.assign(outcome=0.5 + 0.03 * (-1.0) ** np.arange(15)))
    assert table.summary["reliability"] == 0
    assert "too low to say" in " ".join(table.notes)


@pytest.mark.filterwarnings("ignore::pairlearn.PairlearnWarning")
def test_judges_tastes_lower_the_reliability_and_not_the_ssr(seed):
    rng = np.random.default_rng(seed)
    answers = judged(0.5 * np.linspace(-1, 1, 20), 200, rng, taste=2, n_judges=4)
    named, unnamed = (leaderboard(x).summary for x in (answers, answers.drop(columns="judge")))
    assert named["ssr"] == pytest.approx(unnamed["ssr"])
    assert named["reliability"] < unnamed["reliability"] - 0.2


@pytest.mark.filterwarnings("ignore::pairlearn.PairlearnWarning")
def test_the_split_half_of_two_judges_is_the_correlation_of_their_own_scores(seed):
    answers = judged(np.linspace(-1.5, 1.5, 12), 60, np.random.default_rng(seed), n_judges=2)
    one, other = (naive_classical(own)[0] for _, own in answers.groupby("judge"))
    found = leaderboard(answers, split_half=True).summary["split_half"]
    assert found == pytest.approx(one.corr(other), abs=0.005)
    assert leaderboard(answers[:1], split_half=True).summary["split_half"] is None


@pytest.mark.filterwarnings("ignore::pairlearn.PairlearnWarning")
def test_each_group_has_its_own_summary(seed):
    frame = battles(seed, 600).assign(topic=["code"] * 500 + ["maths"] * 100)
    summary = leaderboard(frame, by="topic").summary
    alone = [leaderboard(own).summary for _, own in frame.groupby("topic")]
    assert [own.pop("group") for own in summary["tables"]] == ["code", "maths"]
    assert summary["tables"] == [pytest.approx(own, abs=1e-3) for own in alone]
    assert summary["reliability"] == min(own["reliability"] for own in summary["tables"])
    assert (summary["n_answers"], summary["n_items"]) == (600, 8)


def test_more_answers_follow_spearman_and_brown():
    connected = np.zeros(20, int)
    assert re.findall(r"[\d,]{3,}", more_answers(0.5, 100, connected)) == ["300", "800"]
    assert more_answers(0.8, 400, connected) == "About 500 more answers would reach 0.9."
    assert more_answers(0.93, 400, connected) == ""
    assert "across the sets" in more_answers(0.4, 400, np.arange(20) // 2)


def test_with_many_answers_mean_squares_are_the_textbooks(seed):
    frame = battles(seed, 6_000).assign(judge=np.arange(6_000) % 5)
    table = leaderboard(frame)
    score = dict(zip(table["name"], table["score"], strict=True))
    p = expit(frame["model_a"].map(score) - frame["model_b"].map(score))
    frame = frame.assign(square=((frame["winner"] == "model_a") - p) ** 2, variance=p * (1 - p))
    frame["z"] = frame["square"] / frame["variance"]
    both = pd.concat(frame.assign(name=frame[side]) for side in ("model_a", "model_b"))
    for found, key, rows in ((table, "name", both), (table.judges, "judge", frame)):
        means = rows.groupby(rows[key].astype(str)).mean(numeric_only=True).loc[found[key]]
        assert found["infit"] == pytest.approx(means["square"] / means["variance"], abs=0.02)
        assert found["outfit"] == pytest.approx(means["z"], abs=0.02)


@pytest.mark.filterwarnings("ignore::pairlearn.PairlearnWarning")
def test_an_item_and_a_judge_that_go_against_the_rest_are_named(seed):
    values = np.append(0, np.linspace(-3, 3, 49))
    answers = judged(values, 40, np.random.default_rng(seed))
    assert leaderboard(answers)["infit"].mean() == pytest.approx(1, abs=0.06)
    turned = (answers[["winner", "loser"]] == 0).any(axis=1) | (answers["judge"] == "j3")
    answers.loc[turned, ["winner", "loser"]] = answers.loc[turned, ["loser", "winner"]].to_numpy()
    table = leaderboard(answers)
    notes = " ".join(table.notes)
    assert re.search("The answers about [^.]*'0'[^.]* are unusually inconsistent", notes)
    assert "By their infit, 'j3'" in notes
    assert table.judges["judge"][table.judges["outfit"].argmax()] == "j3"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::pairlearn.PairlearnWarning")
def test_bramleys_adaptive_study_has_its_published_figures_and_a_lower_reliability(shared):
    found = leaderboard(shared / "data/people/judging/Bramley2018_1a.csv", split_half=True).summary
    assert found["ssr"] == pytest.approx(0.968, abs=0.003)
    assert found["split_half"] == pytest.approx(0.88, abs=0.02)
    assert found["reliability"] < 0.8
