"""The queue that both `ask` and `collect` take their pairs from."""

from collections import Counter
from itertools import combinations, compress

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pairlearn._data.tables.source_table import SourceTable
from pairlearn._study.scheduler import Design, PairQueue, Scheduler

NONE = np.empty((3, 0), np.intp)
EVERY = [(a, b, 1) for a, b in combinations(range(7), 2)]


def scheduler(n_items, cap=None, listed=None, groups=None, numbers=None):
    numbers = np.arange(n_items) if numbers is None else np.array(numbers)
    table = SourceTable({}, n_items, "items")
    return Scheduler("larger", table, groups, numbers, Design(None, 0, cap, listed))


def keys(pairs):
    return [pair.key for pair in pairs]


@given(st.permutations(EVERY), st.integers(1, 6))
def test_a_list_is_taken_in_its_order_as_far_as_the_cap_allows(listed, cap):
    expected, times = [], Counter()
    for a, b, _ in listed:
        if max(times[a], times[b]) < cap:
            expected.append((a, b))
            times.update((a, b))
    queue = PairQueue(scheduler(7, cap, np.transpose(listed)), NONE)
    assert keys(queue.take(99, set(), 1)) == expected


@given(st.permutations(EVERY), st.sampled_from([None, 1, 3]), st.integers(1, 21), st.booleans())
def test_a_stale_plan_breaks_no_rule_and_no_allowed_pair_is_left(plan, cap, n_before, grouped):
    groups = np.arange(7) % (1 + grouped)
    before = PairQueue(scheduler(7, cap, groups=groups), NONE).take(n_before, set(), 1)
    queue = PairQueue(scheduler(7, cap, groups=groups), np.transpose(before))
    queue.use(np.transpose(plan))
    taken = keys(queue.take(99, set(), 2))
    times = Counter(item for pair in taken for item in pair)
    assert len(set(taken)) == len(taken)
    assert set(taken) >= set(keys(before))
    assert max(times.values()) <= (cap or 6)
    for a, b, _ in EVERY:
        is_free = groups[a] == groups[b] and max(times[a], times[b]) < (cap or 9)
        assert (a, b) in taken or not is_free
        assert (a, b) not in taken or groups[a] == groups[b]


@given(
    st.permutations(EVERY),
    st.sampled_from([None, 2]),
    st.lists(st.frozensets(st.integers(0, 6), max_size=4), min_size=1, max_size=3),
)
def test_barred_rows_and_reserved_pairs_are_kept_out_and_all_others_come(plan, cap, barred):
    queue, had = PairQueue(scheduler(7, cap), NONE, reserved={(0, 1)}), [[] for _ in barred]
    queue.use(np.transpose(plan[:9]))
    for judge in list(range(len(barred))) * 25:
        had[judge] += keys(queue.take(1, set(had[judge]), judge, barred[judge]))
    asked = {key for own in had for key in own}
    times = Counter(item for key in asked | {(0, 1)} for item in key)
    assert max(times.values()) <= (cap or 6)
    for own, rows in zip(had, barred, strict=True):
        allowed = [key for key in combinations(range(7), 2) if rows.isdisjoint(key)]
        is_free = [key in asked or max(map(times.__getitem__, key)) < (cap or 9) for key in allowed]
        assert sorted(own) == [key for key in compress(allowed, is_free) if key != (0, 1)]


def test_one_pair_at_a_time_or_a_round_at_once_every_fifth_is_shared():
    known = PairQueue(scheduler(60), NONE).take(30, set(), 1)
    at_once = PairQueue(scheduler(60), np.transpose(known)).take(20, set(), 2)
    queue, singly = PairQueue(scheduler(60), np.transpose(known)), []
    for _ in range(20):
        singly += queue.take(1, set(keys(singly)), 2)
    for pairs in (at_once, singly):
        assert [k for k, pair in enumerate(pairs) if pair in known] == [3, 8, 13, 18]


def test_two_items_that_lag_and_have_met_catch_up():
    ring = [(k, 2 + (k - 2 + step) % 38, 0) for k in range(2, 40) for step in (1, 2)]
    queue, had = PairQueue(scheduler(40), np.transpose([(0, 1, 0), *ring])), {(0, 1)}
    had |= {tuple(sorted(pair[:2])) for pair in ring}
    for _ in range(60):
        had |= set(keys(queue.take(1, had, 1)))
    assert np.ptp(np.bincount(np.ravel(list(had)))) <= 2


def test_an_item_that_another_run_added_counts_towards_the_cap_and_is_never_shown():
    table = scheduler(3, cap=1, numbers=[2, 0, 1])
    known = np.vstack([table.rows_of(np.array([[2], [70]])), [[0]]])
    assert known[:, 0].tolist() == [0, 3, 0]
    assert keys(PairQueue(table, known).take(9, set(), 1)) == [(1, 2)]
