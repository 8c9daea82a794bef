"""Functions as judges, and the study and the rounds that all judges share."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit

from pairlearn import InputError, PairlearnWarning, ask, read_items
from pairlearn._io.formats.study import combined


def by_worth(a, b):
    return a["worth"] > b["worth"]


def backwards(a, b):
    return a["worth"] < b["worth"]


def unordered(pairs):
    return set(map(frozenset, zip(pairs.first, pairs.second, strict=True)))


@given(st.floats(0.001, 0.999), st.floats(-5, 5))
def test_any_lean_in_the_log_odds_cancels(chance, lean):
    one, other = expit(logit(chance) + np.array([[lean], [-lean]]))
    assert combined(one, other)[0] == pytest.approx(chance, abs=1e-6)


@pytest.mark.parametrize(
    ("form", "value"),
    [
        (lambda v: pd.DataFrame({"v": v, "w": "x"}, v[::-1]), lambda row: row["v"]),
        (lambda v: pl.LazyFrame({"v": v}), lambda row: row["v"]),
        (lambda v: {"v": v}, lambda row: row["v"]),
        (lambda v: [{"v": each} for each in v], lambda row: row["v"]),
        (lambda v: np.column_stack([v, v]), lambda row: row[1]),
        (lambda v: pd.Series(v, v[::-1]), lambda row: row),
        (lambda v: ["x" * each for each in v], len),
    ],
)
def test_a_function_gets_rows_as_the_user_has_them(form, value):
    values = np.array([3, 1, 4, 5, 9, 2])
    pairs = ask(form(values), lambda a, b: value(a) > value(b), 15)
    assert len(unordered(pairs)) == 15
    assert (pairs.outcome == (values[pairs.first] > values[pairs.second])).all()


@pytest.mark.usefixtures("random_pairs")
def test_items_may_be_a_path_or_what_was_read_from_one(texts):
    texts.to_csv("items.csv", index=False)
    for n_pairs, items in enumerate([texts, "items.csv", read_items("items.csv")], 3):
        pairs = ask(items, by_worth, n_pairs, study="s.db")
        worth = texts["worth"].to_numpy()
        assert pairs.outcome.tolist() == (worth[pairs.first] > worth[pairs.second]).tolist()


def test_a_function_gets_only_what_is_shown(texts):
    seen = set()
    ask(texts, lambda a, b: seen.update(a, b) or 0.5, 3, show="text")
    assert seen == {"text"}


def test_a_column_called_item_is_shown_alone_like_any_other(texts):
    seen = set()
    ask(
        texts.rename(columns={"text": "item"}),
        lambda a, b: seen.update(a, b) or 0.5,
        3,
        show="item",
    )
    assert seen == {"item"}


def test_none_skips_a_pair_and_a_wrong_value_is_refused(texts):
    with pytest.warns(PairlearnWarning, match="no answer for 2 pairs of 40"):
        pairs = ask(texts, lambda a, b: None if a["id"] == "t0" else by_worth(a, b), 40)
    assert pairs.n_pairs == 38
    with pytest.raises(InputError, match=r"returned 'A' for the items 't\d+', 't\d+'"):
        ask(texts, lambda a, b: "A", 3)


@pytest.mark.parametrize("same", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_later_rounds_are_chosen_by_a_model_with_a_random_share(same):
    X = np.random.default_rng(0).normal(size=(300, 2))
    X[:, 0] += 2 * np.sign(X[:, 0]) * same
    judge = (lambda a, b: a[0] * b[0] > 0) if same else (lambda a, b: a[0] > b[0])
    pairs = ask(X, judge, 100, same=same, random_state=0)
    assert len(unordered(pairs)) == 100
    assert (pairs.targeted[:50].sum(), pairs.targeted[50:].sum()) == (0, 37)
    gaps = np.abs(X[pairs.first, 0] - X[pairs.second, 0])
    assert same or gaps[pairs.targeted].mean() < gaps[~pairs.targeted].mean() / 2


def test_a_run_that_is_cut_short_ends_as_one_that_is_not(texts):
    calls = []

    def judge(a, b):
        calls.append(None)
        if len(calls) in (34, 120):
            raise KeyboardInterrupt
        return by_worth(a, b)

    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            ask(texts, judge, 70, show="worth", study="s.db", random_state=0)
    pairs = ask(texts, judge, 70, show="worth", study="s.db", random_state=0)
    assert len(calls) == 140 + 2
    np.testing.assert_equal(vars(pairs), vars(ask(texts, judge, 70, show="worth", random_state=0)))
    assert sorted(path.name for path in Path().iterdir()) == ["items.csv", "s.db"]


@pytest.mark.usefixtures("random_pairs")
def test_rows_may_move_be_added_and_be_saved_another_way(texts):
    first = ask(texts.assign(price=1.5), by_worth, 10, study="s.db")
    more = pd.concat([texts, texts[:1].assign(id="new", worth=99)])[::-1].assign(price="1,50")
    again = ask(more.iloc[:, ::-1], by_worth, 20, study="s.db")
    assert (again.first[:10] == 40 - first.first).all()
    worth = more["worth"].to_numpy()
    assert (again.outcome == (worth[again.first] > worth[again.second])).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: {"question": "Which is worse?"}, "another question: 'Which is better\\?'"),
        (lambda X: {"same": True}, "asks which is larger, and not whether"),
        (lambda X: {"show": "worth"}, "columns 'worth', 'text', and not 'worth'"),
        (lambda X: {"items": X[1:]}, r"lacks 1 item of it \('t0'\)"),
        (lambda X: {"items": X.assign(text=X["text"] + "!")}, "other content for 40 items"),
    ],
)
def test_a_study_refuses_another_question_or_changed_items(texts, change, message):
    given = {"items": texts, "judge": by_worth, "study": "s.db", "question": "Which is better?"}
    ask(n_pairs=3, **given)
    before = Path("s.db").read_bytes()
    with pytest.raises(InputError, match=message):
        ask(n_pairs=5, **given | change(texts))
    assert Path("s.db").read_bytes() == before


def test_a_try_that_got_no_reply_binds_the_study_to_nothing(texts):
    with pytest.raises(ZeroDivisionError):
        ask(texts, lambda a, b: 1 / 0, 3, study="s.db", question="A slip")
    assert ask(texts[:9], by_worth, 3, study="s.db", question="Which?").n_pairs == 3


def test_a_file_that_is_no_study_is_left_alone(texts):
    with closing(sqlite3.connect("other.db")) as other:
        other.execute("CREATE TABLE mine (x)")
    for name, message in (("items.csv", "is not a study"), ("other.db", "no study of pairlearn's")):
        before = Path(name).read_bytes()
        with pytest.raises(InputError, match=message):
            ask(texts, by_worth, 3, study=name)
        assert Path(name).read_bytes() == before


@pytest.mark.usefixtures("random_pairs")
def test_a_second_judge_shares_some_pairs_and_gets_all_if_no_other_is_left(texts):
    one, other = (ask(texts, judge, 20, study="s.db") for judge in (by_worth, backwards))
    assert (set(other.judge), len(unordered(one) & unordered(other))) == ({"backwards"}, 4)
    ask(texts[:4], by_worth, 6, study="small.db")
    with pytest.warns(PairlearnWarning, match="only 6 of the 9 pairs: every pair has been asked"):
        assert len(unordered(ask(texts[:4], backwards, 9, study="small.db"))) == 6


@pytest.mark.usefixtures("random_pairs")
def test_judges_share_a_study_at_once_but_one_judge_runs_once(texts):
    def nested(a, b):
        with pytest.raises(InputError, match="Another run is asking 'nested'"):
            ask(texts, nested, 1, study="s.db")
        return 0.5

    with ThreadPoolExecutor() as pool:
        cases = (by_worth, 10), (backwards, 10), (nested, 1)
        runs = [pool.submit(ask, texts, judge, n, study="s.db") for judge, n in cases]
    assert [len(unordered(run.result())) for run in runs] == [10, 10, 1]
