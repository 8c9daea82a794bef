"""Which pairs the judges get."""

import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairlearn import ask
from pairlearn._io.formats.study import StudyPairs
from pairlearn._io.formats.study_database import Links, Study
from pairlearn._study.inputs import prepare
from pairlearn._study.joining import joined
from pairlearn._study.scheduler import Design, Scheduler
from pairlearn._study.web.rates import Rate
from pairlearn._study.web.server import HOLDER
from pairlearn._study.web.sessions import Given, Rules, Sessions


def to_the_end(visitor):
    while visitor.page.forms:
        assert visitor.press().status == 200
    return visitor.page


def unordered(answers):
    return list(map(frozenset, answers[["first", "second"]].to_numpy()))


def test_sides_are_shuffled_items_come_evenly_and_a_fifth_of_the_pairs_are_shared(serve):
    site = serve("--per-judge 50")
    judges = [site.visitor(name) for name in "abcd"]
    for judge in judges:
        judge.headers["X-Script"] = "1"  # This spares the redirects.
    for judge in judges * 50:
        judge.press()
    answers = site.answers()
    pairs = unordered(answers)
    assert len(set(zip(pairs, answers["judge"], strict=True))) == 200
    assert len(set(pairs)) == 160
    assert set(Counter(item for pair in set(pairs) for item in pair).values()) <= {7, 8, 9}
    turned = answers.groupby(pd.Series(pairs))["first"].nunique()
    assert 5 < (turned == 2).sum() < 35


@pytest.mark.usefixtures("random_pairs")
def test_the_cap_holds_for_many_judges_at_once_and_beside_ask(serve, texts):
    site = serve("--max-appearances 2")
    site.visitor("early").press()
    items = texts.set_index("id")[["text"]]
    ask(items, lambda a, b: 0.5, 10, study="s.db", random_state=0)
    before = Counter(item for pair in set(unordered(site.answers())) for item in pair)
    with ThreadPoolExecutor(4) as pool:
        ends = list(pool.map(to_the_end, [site.visitor(k) for k in "abcd"]))
    assert all("There are no more pairs for you" in page.text for page in ends)
    answers = site.answers()
    times = Counter(item for pair in set(unordered(answers)) for item in pair)
    assert all(n <= max(2, before[item]) for item, n in times.items())
    assert sum(n < 2 for n in times.values()) <= 2
    assert set(answers["judge"].value_counts()[list("abcd")]) == {times.total() // 2}
    assert site.visitor("lambda").page.status == 409


def test_listed_pairs_are_all_covered_before_any_comes_again(serve):
    listed = pd.DataFrame({"first": "t0", "second": [f"t{k}" for k in range(1, 13)]})
    listed.to_csv("list.csv", index=False)
    with serve("--pairs list.csv --per-judge 4") as site:
        for name in "ab":
            to_the_end(site.visitor(name))
    site = serve("--pairs list.csv --per-judge 8")
    to_the_end(site.visitor("c"))
    assert unordered(site.answers()) == (unordered(listed) * 2)[:16]


def test_people_join_a_study_of_format_1_that_a_model_began(serve):
    released = Path(__file__).parents[2] / "released" / "study1"
    shutil.copy(released / "study.db", "s.db")
    pd.read_csv(released / "items.csv", dtype=str)[::-1].to_csv("items.csv", index=False)
    old, site = pd.read_csv(released / "pairs.csv"), serve("--per-judge 10")
    ann = site.visitor("Ann")
    while ann.page.forms:
        ann.press(site.better(ann.page))
    both = site.answers()
    pd.testing.assert_frame_equal(both[: len(old)], old)
    worth = pd.read_csv("items.csv", index_col="id")["text"].str.extract(r"(\d+)")[0].astype(int)
    new = both[len(old) :]
    assert list(new["outcome"]) == list(worth[new["first"]].array > worth[new["second"]].array)


def test_a_judge_goes_on_in_a_released_study_whose_answers_no_browser_may_undo(serve):
    shutil.copytree(
        Path(__file__).parents[2] / "released" / "study1-collect", ".", dirs_exist_ok=True
    )
    Path("study.db").rename("s.db")
    old = pd.read_csv("pairs.csv")
    with Study.at(Path("s.db")) as study:
        study._rows("UPDATE site SET port = 0")  # Another program may have that one.
        ((key,),) = study._rows("SELECT judges FROM site")
    ann = (site := serve()).visitor("Ann")
    assert (key in site.link, "Pair 7" in ann.page.text, len(ann.page.forms)) == (True, True, 1)
    ann.press("left")
    assert len(site.answers()) == len(old) + 1
    assert len(ann.press("undo").forms) == 1
    pd.testing.assert_frame_equal(site.answers(), old)


STEPS = st.tuples(
    st.sampled_from(["answer"] * 4 + ["undo", "fail", "plan", "withdraw"]), st.integers(0, 2)
)


@given(
    st.lists(STEPS, max_size=60),
    st.sampled_from([None, 1, 2]),
    st.sampled_from([None, 4]),
    st.booleans(),
)
def test_the_sessions_and_the_study_agree_after_any_steps(steps, cap, quota, look_ahead):
    """A plan here is every pair, whatever the cap, as a stale one might be."""
    items, _ = prepare(range(6), None, looks=False)
    every = np.array([(a, b, 1) for a, b in combinations(range(6), 2)]).T
    with Study.in_memory() as study, joined(study, items, None, "larger", HOLDER) as place:
        study.keep_links(Links("", "", 0))
        scheduler = Scheduler("larger", items.features, None, place[1], Design(quota, 0, cap))
        rules = Rules(look_ahead=look_ahead)
        sessions = Sessions(study, scheduler, rules)
        tokens, n_answers = [sessions.join(name, name, False) for name in "abc"], 0
        sessions.publish()
        for step, k in steps:
            turn = sessions.turns[tokens[k]]
            study._rows("BEGIN")
            if step == "plan":
                sessions.next_round(every)
            elif step == "withdraw":
                n_answers -= sessions.withdraw(turn.token, "one", False)[0]
                sessions.join(turn.name, turn.token, False)
            elif step == "undo" and turn.last:
                n_answers -= sessions.undo(turn.token, turn.last.number, "one")
            elif turn.current:
                is_held = sessions.answer(
                    turn.token, turn.current.number, Given(1, "one", ("", "x"))
                )
                n_answers += is_held - (step == "fail")
            study._rows("ROLLBACK" if step == "fail" else "COMMIT")
            if step == "fail":
                sessions.load()
            sessions.publish()
        fresh, pairs = Sessions(study, scheduler, rules), StudyPairs.of(study)
    assert fresh.turns == {
        k: turn._replace(upcoming=None, taken_back=None) for k, turn in sessions.turns.items()
    }
    assert pairs.answered.sum() == n_answers == sum(turn.n_counted for turn in fresh.turns.values())
    distinct = set(map(frozenset, zip(pairs.first, pairs.second, strict=True)))
    assert max(Counter(item for pair in distinct for item in pair).values()) <= (cap or 5)
    assert np.bincount(pairs.judge).max() <= (quota or 15)


@pytest.mark.parametrize(("a_second", "n_allowed"), [(4, 4_000), (16, 8_009)])
def test_a_rate_lets_a_burst_through_and_then_its_pace(monkeypatch, a_second, n_allowed):
    """A thousand seconds of requests, against a limit of ten at once and eight a second."""
    clock = iter(np.arange(1_000 * a_second) / a_second)
    monkeypatch.setattr("pairlearn._study.web.rates.monotonic", lambda: next(clock))
    rate = Rate(10, 8)
    assert sum(rate.allows("a") for _ in range(1_000 * a_second)) == n_allowed
