"""The generated exports in ../shared/layouts/exports, each against its expected answers."""

import pandas as pd
import pytest

from tests.reading import read, refusal, suggestions, tally


def expected(path):
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    table = table.loc[table.index.repeat(table["count"].astype(int))] if "count" in table else table
    if "first" not in table:
        for side, end in (("first", "_a"), ("second", "_b")):
            table[side] = table.filter(regex=f"{end}$").agg("|".join, axis=1)
    if alike := "same" in table:
        outcome = table["same"].astype(int)
    elif "outcome" in table:
        outcome = table["outcome"].astype(float)
    else:
        outcome = table["winner"].map({"first": 1, "second": 0, "tie": 0.5})
    judges = [table["judge"]] if "judge" in table else []
    return tally(zip(table["first"], table["second"], outcome, *judges, strict=True), alike), judges


@pytest.mark.parametrize("with_items", [True, False])
@pytest.mark.parametrize(
    ("folder", "arguments", "said"),
    [
        ("halftime_as_judge", "results.csv --column answer=FTR", "answer: 'FTR'"),
        ("chosen_and_not_chosen", "judgements.csv", "loser: 'candidate_not_chosen'"),
        ("not_chosen", "judgements.csv", "loser: 'notChosen'"),
        ("invalid_votes", "votes.csv", "left out 36 rows marked as invalid in 'Valid'"),
        ("rank_zero", "rankings.csv", "27 items with no rank ('0')"),
        ("race_dnf", "results.csv", "22 items with no rank ('DNF', 'DSQ' or empty)"),
        ("preflib", "fruit.soc", "PrefLib"),
        ("preflib", "fruit.toi", "PrefLib"),
        ("qualtrics_maxdiff", "survey.csv", "the best and the worst"),
        ("qualtrics_pairs", "survey.csv", "A column for each pair"),
        ("bws_long", "answers.csv", "group: 'block'"),
        ("rank_matrix", "ranks.csv", "rank 1 wins"),
        ("win_matrix", "wins.csv", "how often the row beat the column"),
        ("dedupe_json", "training.json", "JSON"),
        ("dedupe_json", "training_tagged.json", "JSON"),
        ("linkage", "labels.csv", "a table and an id"),
        ("scores_make_texts_ids", "preferences.csv", "prompt: 'prompt'"),
    ],
)
def test_an_export_gives_its_answers(shared, monkeypatch, folder, arguments, said, with_items):
    monkeypatch.chdir(path := shared / "layouts/exports" / folder)
    found = read("items.csv " * (with_items and (path / "items.csv").exists()) + arguments)
    answers, judges = expected(
        f"expected_{arguments[-3:]}.csv" if folder == "preflib" else "expected.csv"
    )
    cells = zip(*found.items.features.without(["prompt"]).columns.values(), strict=True)
    names = ["|".join(c or "" for c in row) for row in cells] if found.items.numbered else None
    assert found.answers(bool(judges), names) == answers
    assert said in found.said


@pytest.mark.parametrize(
    ("path", "option"),
    [
        ("questions_pooled/votes.csv", "--where category=safety"),
        ("ids_become_features/tastings.csv", ""),
        ("ids_become_features_replies/annotations.json", ""),
        (
            "tie_code_taken_for_scale/verdicts.csv",
            "--means 1=first --means 2=second --means 0=tie",
        ),
        ("both_orders/pair.jsonl", ""),
        ("bystander_taken_for_answer/results.csv", ""),
        (
            "bystander_taken_for_answer_index/labels.json",
            "--means 1=first --means 2=second --means 0=tie",
        ),
        ("wrong_advice_counts/contests.csv", ""),
        ("short_rows/batch.csv", ""),
    ],
)
def test_an_export_gives_a_leaderboard_its_answers(shared, monkeypatch, path, option):
    monkeypatch.chdir(shared / "layouts/exports")
    if option:
        assert option == suggestions(path, featureless=True)[0]
    found = read(f"{path} {option}", featureless=True)
    answers, judges = expected(f"{path.partition('/')[0]}/expected.csv")
    names = found.items.features.text("response") if found.items.numbered else None
    assert found.answers(bool(judges), names) == answers


def test_the_exports_with_no_one_right_reading(shared, monkeypatch):
    monkeypatch.chdir(shared / "layouts/exports")
    refusal("triplets/triplets.csv", "'anchor' holds a third item.*these are triplets")
    assert len(suggestions("criteria_as_judges/verdicts.csv", "'helpful', 'safe', 'concise'")) == 4
    assert "8 answers about no item ('N/A'), from row 2" in read("missing_item/judgements.csv").said
    found = read("wrong_advice_conjoint/conjoint.csv")
    assert "group: 'obsnum'; chosen: 'choice'" in found.said
    assert "11 answers about two items with equal features" in found.said
    assert found.pairs.n_pairs == 2 * 200 - 11
