"""Pairs with a known answer."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairlearn import read_pairs, read_study
from pairlearn._study.check_pairs import CheckPairs
from tests.study.test_commands import run
from tests.study.web.test_sessions import to_the_end, unordered


@pytest.fixture
def checks(texts):
    ids = texts.sort_values("worth")["id"].to_numpy()
    checks = pd.DataFrame({"winner": ids[-3:], "loser": ids[:3]})
    checks.to_csv("checks.csv", index=False)
    return set(map(frozenset, checks.to_numpy()))


def test_checks_are_scored_for_each_judge_and_are_in_no_fit(serve, checks):
    site = serve("--checks checks.csv --per-judge 12 --completion-url https://example.org/?cc=C0")
    for name in ("sound", "contrary"):
        judge = site.visitor(name)
        while judge.page.forms:
            assert b"check" not in judge.page.body
            is_left = (site.better(judge.page) == "left") == (name == "sound")
            judge.press("left" if is_left else "right")
        assert "completion code is C0" in judge.page.text
    study, page = read_study("s.db"), site.organiser().text
    assert [
        study.judges[name].tolist() for name in ("n_checks", "n_checks_right", "n_answers")
    ] == [
        [3, 3],
        [3, 0],
        [9, 9],
    ]
    assert ("3 of 3" in page, "0 of 3" in page, "no ground to reject" in page) == (True,) * 3
    assert "Checks: 0 of 3 right" in " ".join(run("study s.db").stdout.split())
    assert set(unordered(pd.DataFrame(study.checks))) == checks
    for table in (study.answers, study.replies):
        assert checks.isdisjoint(unordered(pd.DataFrame(table)))
    assert read_pairs("s.db").n_pairs == 18


def test_a_check_is_never_an_ordinary_pair_even_once_the_option_is_dropped(serve, texts):
    texts[:4][["id", "text"]].to_csv("items.csv", index=False)
    Path("checks.csv").write_text("first,second,same\nt1,t0,0\n")
    with serve("--same --checks checks.csv --per-judge 4") as site:
        to_the_end(site.visitor("Ann"))
    assert pd.DataFrame(read_study("s.db").checks)[["expected", "given"]].values.tolist() == [
        [0, 1]
    ]
    site = serve("--same")
    for name in ("Ann", "Bo"):
        to_the_end(site.visitor(name))
    pairs = unordered(site.answers())
    assert (len(pairs), frozenset({"t0", "t1"}) in pairs) == (10, False)


@given(st.integers(1, 30), st.none() | st.integers(4, 60), st.integers(0, 99))
def test_checks_are_spread_out_and_are_at_most_a_quarter(n_checks, quota, judge):
    checks, had, places = CheckPairs({(k, k + 1): 1 for k in range(n_checks)}), set(), []
    for place in range(n_pairs := quota or 60):
        pair = checks.draw(had, frozenset(), quota, [judge])
        had.add(pair.key if pair else (-1, place))
        places += [place] * bool(pair)
    assert len(had) == n_pairs
    assert min(n_checks, n_pairs // (4 if quota else 10)) <= len(places) <= -(-n_pairs // 4)
    assert not (np.diff(places, n=1)[1:] + np.diff(places)[:-1] < 5).any()


def test_a_check_is_at_another_place_for_another_judge_and_holds_no_barred_item():
    checks = CheckPairs({(0, 1): 1})
    due = [checks.draw(set(), frozenset(), 4, [judge]) for judge in range(200)]
    assert 20 < sum(map(bool, due)) < 80
    assert not any(checks.draw(set(), frozenset({1}), 4, [judge]) for judge in range(20))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("winner,loser\nt0,t99\n", "'t99' is unknown"),
        ("winner,loser\nt0,t1\nt1,t0\n", "'t1', 't0' has two different answers"),
        ("first,second,outcome\nt0,t1,0.8\n", "has a share as its answer"),
        ("first,second\nt0,t1\n", "checks.csv"),
        ("first,second,same\nt0,t1,1\n", "checks.csv"),
    ],
)
def test_bad_checks_are_refused(texts, table, message):
    Path("checks.csv").write_text(table)
    result = run("collect items.csv --question Q --study s.db --checks checks.csv", 2)
    assert (message in " ".join(result.stderr.split()), Path("s.db").exists()) == (True, False)
