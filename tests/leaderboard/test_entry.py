"""What `leaderboard` takes, and the table that it gives."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from scipy.special import expit

from pairlearn import Comparisons, InputError, PairlearnWarning, leaderboard, plots, read_pairs
from pairlearn._utils import limits
from tests.leaderboard.simulated import NAMES, N, battles, board, results


def test_each_category_gets_the_table_of_its_own_answers():
    frame = battles(0, sway=1.0).assign(type=lambda x: np.where(x["p"] < 40, "code", "=1+1"))
    frame = frame[(frame["type"] == "code") | (frame[["model_a", "model_b"]] != "m0").all(axis=1)]
    table = leaderboard(frame, by="type", cluster="p", control="size")
    for name, rows in pd.DataFrame(table).groupby("group"):
        alone = board(frame[frame["type"] == name], cluster="p", control="size")
        rows = rows.drop(columns="group").set_index("name").sort_index()
        pd.testing.assert_frame_equal(rows, alone, atol=1e-6)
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
    frame = battles(0, 600).assign(gap=lambda x: x["p"].mask(x.index == 5))
    with pytest.raises(InputError, match=message):
        leaderboard(frame, **options)


def test_too_many_items_and_nothing_but_ties_are_refused():
    many = pd.DataFrame({"winner": np.arange(limits.RANKED), "loser": -1})
    with pytest.raises(InputError, match="5,001 items, past a leaderboard's limit"):
        leaderboard(many)
    with pytest.raises(InputError, match="Every answer is a tie"):
        leaderboard(results(("a", "b", 0, 0, 5)))


def test_a_path_gives_what_its_frame_does(tmp_path):
    frame, options = battles(0, 600, sway=1.0), {"control": "size", "cluster": "p"}
    frame.rename(columns={"winner": "pick"}).to_csv(path := tmp_path / "a.csv", index=False)
    expected = board(frame, **options)
    for source in (path, str(path), [path]):
        table = board(source, winner="pick", encoding="utf-8", **options)
        pd.testing.assert_frame_equal(table, expected)
    with pytest.raises(InputError, match="nowhere"):
        leaderboard(tmp_path / "nowhere.csv")
    with pytest.raises(InputError, match="'controls'"):
        leaderboard(path, controls="size")


def test_each_of_several_files_is_a_judge(tmp_path):
    for k, name in enumerate(("ann", "bo")):
        battles(k, 300).to_csv(tmp_path / f"{name}.csv", index=False)
    table = leaderboard([tmp_path / "ann.csv", str(tmp_path / "bo.csv")])
    assert table.judges["judge"].tolist() == ["ann", "bo"]


def test_comparisons_give_what_their_table_does(tmp_path):
    frame = battles(0, 600, sway=1.0, side=0.8, ties=0.1).drop(columns="p")
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    expected = board(frame, control="size")
    pd.testing.assert_frame_equal(board(read_pairs(path, control="size")), expected)
    by_row = Comparisons.from_frame(frame, NAMES, control="size")
    pd.testing.assert_frame_equal(board(by_row).set_axis(expected.index), expected)
    lists = Comparisons.from_frame(pd.DataFrame({f"rank{k}": [NAMES[k]] for k in (1, 2, 3)}), NAMES)
    for pairs, options in ((by_row, {"cluster": "p"}), (by_row, {"reverse": True}), (lists, {})):
        with pytest.raises(InputError, match="Give the table or the file"):
            leaderboard(pairs, **options)
