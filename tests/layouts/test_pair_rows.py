"""One small survey in many layouts. Each must give the same answers, or a refusal."""

import re
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest

from pairlearn import Comparisons, InputError, PairlearnWarning, Similarities
from pairlearn._io.files import Inputs

IDS = [f"{k:03d}" for k in range(1, 13)]
RNG = np.random.default_rng(0)
PAIRS = [RNG.choice(12, 2, replace=False) for _ in range(10)]
ONE, OTHER = np.array(IDS)[np.repeat(PAIRS, 3, axis=0).T]
JUDGE = ["ann", "bo", "cy"] * 10
SHARE = RNG.choice([0, 0.5, 1], 30)
YES = SHARE == 1


def said(first, second, tie="tie"):
    return np.select([SHARE == 1, SHARE == 0], [first, second], tie)


def answers(pairs, ids=IDS, judged=True):
    shares = pairs.outcome if isinstance(pairs, Comparisons) else pairs.same
    judges = pairs.judge if judged else [None] * pairs.n_pairs
    ends = np.array(ids)[[pairs.first, pairs.second]]
    return Counter(zip(*ends, shares.round(9), pairs.weight, judges, strict=True))


def expected(shares=SHARE, judged=True):
    judges = JUDGE if judged else [None] * 30
    return Counter(zip(ONE, OTHER, shares * 1.0, [1] * 30, judges, strict=True))


def long(**columns):
    """Two rows for each answer. A column gives the first's cells and the second's."""
    columns = {"Task": (np.arange(30) // 3,) * 2, "Respondent": (JUDGE, JUDGE), **columns}
    return pd.DataFrame({name: np.stack(two, axis=1).ravel() for name, two in columns.items()})


def judges(cells):
    judges = {name: cells[k::3] for k, name in enumerate(JUDGE[:3])}
    return pd.DataFrame({"item_a": ONE[::3], "item_b": OTHER[::3], **judges})


@pytest.mark.parametrize(("frame", "order"), [(pd.DataFrame, 1), (pl.DataFrame, -1)])
@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("left right label worker", said(ONE, OTHER)),
        ("model_a model_b winner judge", said("model_a", "model_b", "tie (bothbad)")),
        ("ModelA ModelB Preference AnnotatorID", said("Model A", "Model B", "Both")),
        ("ITEM1 ITEM2 CHOICE RATER", said("1", "2", "=")),
        ("id_i id_j result worker_id", said(">", "<", "=")),
        ("a b verdict judge", said("[[A>B]]", "[[B>A]]", "[[A=B]]")),
        ("image_left image_right answer WorkerId", said("L", "R", "equal")),
        ("wine_1 wine_2 nicer participant", said("wine_1", "wine_2", "no preference")),
        ("home_team away_team result judge", said("H", "A", "D")),
        ("white black result judge", said("1-0", "0-1", "1/2-1/2")),
        ("option_0 option_1 answer judge", said("option 0", "option 1")),
        ("a b a_wins judge", said("TRUE", "FALSE", "0.5")),
        ("left right right_chosen judge", said("0", "1", "0,5")),
    ],
)
def test_a_row_for_each_answer(frame, order, header, cells):
    columns = list(zip(header.split(), (ONE, OTHER, cells, JUDGE), strict=True))[::order]
    assert answers(Comparisons.from_frame(frame(dict(columns)), IDS)) == expected()


@pytest.mark.parametrize(
    ("name", "yes", "no"),
    [
        ("is_duplicate", 1, 0),
        ("Match", "Y", "N"),
        ("constraint", "ML", "CL"),
        ("constraint", 1, -1),
        ("type", "must-link", "cannot-link"),
        ("label", "match", "non-match"),
        ("label", "Same", "Different"),
        ("answer", "duplicate", "not duplicate"),
        ("different", False, True),
    ],
)
def test_the_words_for_alike(name, yes, no, tmp_path):
    frame = pd.DataFrame({"qid1": ONE, "qid2": OTHER, name: np.where(YES, yes, no), "rater": JUDGE})
    frame.to_csv(tmp_path / "p", index=False)
    pairs, items = Inputs().pairs_with_items(tmp_path / "p", None)
    assert isinstance(pairs, Similarities)
    assert answers(pairs, items.ids.text.to_list()) == expected(YES)
    assert answers(Similarities.from_frame(frame, IDS)) == expected(YES)


@pytest.mark.parametrize(
    "frame",
    [
        long(document_id=(ONE, OTHER), result=(SHARE, 1 - SHARE)),
        long(item=(ONE, OTHER), chosen=(SHARE == 1, SHARE == 0), alt=([1] * 30, [2] * 30)),
        long(item=(ONE, OTHER), rank=(said(1, 2, 1), said(2, 1, 1))),
        long(item=(ONE, OTHER), choice=(said(ONE, OTHER),) * 2),
        long(wine=(ONE, OTHER), selected=(said("x", "", ""), said("", "x", ""))),
        judges(said("A", "B", "=")),
        judges(said(ONE, OTHER)),
    ],
)
def test_two_rows_for_each_answer_or_a_column_for_each_judge(frame):
    assert answers(Comparisons.from_frame(frame, IDS)) == expected()


def test_their_like_for_similarities():
    words = np.where(YES, "same", "different")
    for frame in (long(item=(ONE, OTHER), same=(YES, YES)), judges(words)):
        assert answers(Similarities.from_frame(frame, IDS)) == expected(YES)
    pairs = Similarities.from_frame(judges(YES * 1), IDS, means={1: "same"})
    assert answers(pairs) == expected(YES)
    n = YES.reshape(-1, 3).sum(axis=1)
    counts = pd.DataFrame({"a": ONE[::3], "b": OTHER[::3], "n_same": n, "n_different": 3 - n})
    assert answers(Similarities.from_frame(counts, IDS), judged=False) == expected(YES, False)


def test_a_judge_need_not_fill_their_column():
    frame = judges(said("A", "B")).assign(majority="A")
    frame.loc[1:, "bo"] = None
    assert Counter(Comparisons.from_frame(frame, IDS).judge) == {"ann": 10, "bo": 1, "cy": 10}
    frame.loc[4, "cy"] = "Bb"
    with pytest.raises(InputError, match="position 4, column 'cy': 'Bb' names no winner"):
        Comparisons.from_frame(frame, IDS)


@pytest.mark.parametrize(
    "header",
    ["player1 player2 win1 win2 ties", "a b votes_a votes_b draws", "i j wins losses ties"],
)
def test_counts(header):
    counts = [(share == SHARE).reshape(-1, 3).sum(axis=1) for share in (1, 0, 0.5)]
    frame = pd.DataFrame(dict(zip(header.split(), (ONE[::3], OTHER[::3], *counts), strict=True)))
    assert answers(Comparisons.from_frame(frame, IDS), judged=False) == expected(judged=False)
    frame.iloc[:, 2:] *= 10**7
    assert Comparisons.from_frame(frame, IDS).weight.sum() == 3e8


def test_indicators_scores_and_the_winner_first():
    marks = {
        f"winner_{k}": (share == SHARE) * 1
        for k, share in [("model_a", 1), ("model_b", 0), ("tie", 0.5)]
    }
    for frame in (
        {"model_a": ONE, "model_b": OTHER, **marks},
        {"team1": ONE, "team2": OTHER, "score1": 3 + 2 * SHARE, "score2": 4},
    ):
        found = Comparisons.from_frame(pd.DataFrame(frame), IDS)
        assert answers(found, judged=False) == expected(judged=False)
    for names in (("winner_id", "loser_id"), ("chosen", "rejected"), ("Better", "Worse")):
        found = Comparisons.from_frame(pd.DataFrame({names[1]: OTHER, names[0]: ONE}), IDS)
        assert answers(found, judged=False) == expected(np.ones(30), False)


def coded(cells, name="label", sides=("id_i", "id_j")):
    return pd.DataFrame({sides[0]: ONE, sides[1]: OTHER, name: cells, "judge": JUDGE})


@pytest.mark.parametrize("kind", [Comparisons, Similarities])
@pytest.mark.parametrize(
    "frame",
    [
        coded(YES * 1),
        coded(YES, "result"),
        coded(np.where(YES, "yes", "no"), "answer"),
        coded(YES + 1),
        coded(said(1, -1, 0), "y"),
        coded(YES * 1, "outcome"),
        coded(YES * 1, "judgement", ("left", "right")),
        judges(YES * 1),
    ],
)
def test_a_bare_code_is_never_guessed(kind, frame):
    with pytest.raises(InputError, match=r"ambiguous.*means=\{"):
        kind.from_frame(frame, IDS)


@pytest.mark.parametrize("cells", [YES * 1, said(1, 2, 0), said(1, -1, 0), np.ones(30)])
def test_nor_in_a_column_called_winner(cells):
    with pytest.raises(InputError, match="ambiguous"):
        Comparisons.from_frame(coded(cells, "winner"), list(IDS))


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        (1 - SHARE, {"means": {1: "second"}}),
        (said(1, 2, 0), {"means": {1: "first", 2.0: "second", "0": "tie"}}),
        (said(-2, 2, 0), {"means": {-2: "first", 2: "second"}}),
        (said("links", "rechts", "?"), {"means": {"Links": "first", "rechts": 0, "?": "tie"}}),
        (SHARE, {"outcome": "label"}),
        (said("b", "a"), {"reverse": True}),
    ],
)
def test_the_option_settles_it(cells, options):
    assert answers(Comparisons.from_frame(coded(cells), IDS, **options)) == expected()


def test_a_code_outside_those_explained_is_refused():
    with pytest.raises(InputError, match="'0' names no winner"):
        Comparisons.from_frame(coded(said(1, 2, 0)), IDS, means={1: "first", 2: "second"})


def test_answers_are_skipped_only_on_request():
    frame = coded(said("a", "b", ""))
    with pytest.raises(InputError, match=re.escape("means={'': 'skip'}")):
        Comparisons.from_frame(frame, IDS)
    with pytest.warns(PairlearnWarning, match=f"left out {(SHARE == 0.5).sum()} answers"):
        pairs = Comparisons.from_frame(frame, IDS, means={"": "skip"})
    assert pairs.outcome.tolist() == SHARE[SHARE != 0.5].tolist()


def test_ids_that_look_like_sides_are_told_from_them():
    frame = pd.DataFrame({"left": list("BACB"), "right": list("ACBC"), "winner": list("ACBC")})
    assert Comparisons.from_frame(frame, list("ABC")).outcome.tolist() == [0, 0, 0, 0]
    frame["winner"] = list("ABAA")
    assert Comparisons.from_frame(frame, list("ABC")).outcome.tolist() == [1, 0, 1, 1]


def test_sides_of_unknown_names_are_placed_only_by_ids_or_by_the_user():
    sides = ("this", "that")
    assert answers(Comparisons.from_frame(coded(said(ONE, OTHER), sides=sides), IDS)) == expected()
    frame = coded(said("A", "B"), sides=sides)
    with pytest.raises(InputError, match="first='this', second='that'"):
        Comparisons.from_frame(frame, IDS)
    assert answers(Comparisons.from_frame(frame, IDS, first="this", second="that")) == expected()


def test_naming_the_sides_the_other_way_round_keeps_the_winners():
    frame = coded(said("left", "right"), sides=("left", "right"))
    pairs = Comparisons.from_frame(frame, IDS, first="right", second="left")
    assert pairs.outcome.tolist() == (1 - SHARE).tolist()


def test_two_columns_that_could_be_the_answer_are_refused():
    frame = coded(said("a", "b")).assign(verdict=said("b", "a"))
    with pytest.raises(InputError, match=r"each of 'label', 'verdict'.*answer='label'"):
        Comparisons.from_frame(frame, IDS)


GRADES = [
    "much less",
    "less",
    "a little less",
    "about the same",
    "slightly more",
    "More",
    "much more",
]
WORTH = [0, 0.05, 0.2, 0.5, 0.8, 0.95, 1]


def graded(cells, kind=Comparisons, **options):
    frame = pd.DataFrame({"a": ONE[: len(cells)], "b": OTHER[: len(cells)], "answer": cells})
    return kind.from_frame(frame, IDS, **options)._answer.round(9).tolist()


def test_grades():
    with pytest.warns(PairlearnWarning, match="'much more' are read as statements about the first"):
        assert graded(GRADES) == WORTH
    assert graded(GRADES, means={"much more": "first"}) == WORTH
    assert graded(GRADES, means={"much more": "second"}) == WORTH[::-1]
    assert graded(GRADES, reverse=True) == WORTH[::-1]
    assert graded(range(1, 8), means={1: "second", 7: "first"}) == WORTH
    sided = ["Strongly prefer B", "A is worse than B", "B slightly better", "tie"]
    assert graded([*sided, "slightly less than A", "A>B", "A>>B"]) == WORTH
    assert graded(["A>B", "B is better"]) == [1, 0]
    alike = ["very different", "somewhat different", "slightly similar", "very similar"]
    assert graded(alike, Similarities) == [0, 0.2, 0.8, 1]
    with pytest.raises(InputError, match="'not A' names no winner"):
        graded(["A", "B", "not A"])


AGE = dict(zip(IDS, range(30, 42), strict=True))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(
    ("form", "one", "other"),
    [
        ("{1}_{0}", "a", "b"),
        ("{0}_{1}", "a", "b"),
        ("{1}.{0}", "1", "2"),
        ("{0} {1}", "Left", "Right"),
    ],
)
def test_features_in_the_same_table(frame, form, one, other):
    columns = {"winner": said(one, other), "judge": JUDGE}
    for marker, ids, kind in ((one, ONE, int), (other, OTHER, float)):
        columns[form.format(marker, "x1")] = [kind(AGE[each]) for each in ids]
        columns[form.format(marker, "x2")] = [f"city {each}" for each in ids]
    X, ids, pairs = Comparisons.split_frame(frame(columns))
    assert isinstance(X, frame)
    assert list(X.columns) == ["x1", "x2"]
    assert len(X) == len(ids) == len({*ONE, *OTHER})
    true_ids = [city[-3:] for city in X["x2"]]
    assert list(X["x1"]) == [AGE[each] for each in true_ids]
    assert answers(pairs, true_ids) == expected()


def test_features_beside_ids_and_in_rows_of_their_own():
    ages = [AGE[each] for each in ONE], [AGE[each] for each in OTHER]
    wide = coded(said("i", "j")).assign(age_i=ages[0], age_j=ages[1], time_i=range(30), time_j=0)
    with pytest.warns(PairlearnWarning, match="'time' can differ for one id"):
        X, ids, pairs = Comparisons.split_frame(wide)
    assert (X["age"].tolist(), answers(pairs, ids)) == ([AGE[each] for each in ids], expected())
    X, _, pairs = Comparisons.split_frame(long(age=ages, chosen=(SHARE, 1 - SHARE)))
    assert answers(pairs, [IDS[age - 30] for age in X["age"]]) == expected()


def test_two_texts_are_features_and_equal_items_are_left_out():
    texts = [f"A reply that goes on at some length about the number {k}." for k in range(9)]
    with pytest.warns(PairlearnWarning, match="1 answer about two items with equal features"):
        X, _, pairs = Comparisons.split_frame(
            pd.DataFrame({"chosen": texts[:5], "rejected": texts[4:][::-1]})
        )
    assert X["text"][pairs.first].tolist() == texts[:4]


def test_the_reading_is_told():
    pairs = Comparisons.from_frame(
        pd.DataFrame({"a": ["x"], "b": ["y"], "winner": ["b"]}), ["x", "y"]
    )
    assert pairs.reading.endswith(
        "winner: 'winner'). Row position 0 says that 'y' is larger than 'x'."
    )


@pytest.mark.parametrize(
    "name",
    ["winner_is_an_id", "arena", "two_rows_per_comparison", "one_column_per_judge", "counts"],
)
def test_the_shared_layouts(shared, name):
    folder, files = shared / "layouts", Inputs()
    items = files.items(folder / "items.csv")
    ids = items.ids
    found, tidy = (
        answers(files.pairs(folder / f"{each}.csv", items), ids.text.to_list(), name != "counts")
        for each in (name, "tidy")
    )
    assert found == tidy


def test_the_shared_features_inline_and_the_published_reviews(shared):
    files = Inputs()
    pairs, inline = files.pairs_with_items(shared / "layouts/features_inline.csv", None)
    items = files.items(shared / "layouts/items.csv")
    tidy = files.pairs(shared / "layouts/tidy.csv", items)
    rows = [
        ["|".join(row) for row in zip(*each.features.columns.values(), strict=True)]
        for each in (inline, items)
    ]
    assert answers(pairs, rows[0], False) == answers(tidy, rows[1], False)
    folder = shared / "data/people/movie_reviews"
    items = files.items(folder / "items_text.csv")
    ids = items.ids
    published, tidy = (
        files.pairs(folder / f"{each}.csv", items) for each in ("two_rows_per_comparison", "pairs")
    )
    assert answers(published, ids.text.to_list()) == answers(tidy, ids.text.to_list())
