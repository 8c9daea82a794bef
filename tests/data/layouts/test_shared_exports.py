"""The generated exports in ../shared/layouts/exports, each against its expected answers."""

import pandas as pd
import pytest

from tests.reading import read, tally


def expected(path):
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    table = table.loc[table.index.repeat(table["count"].astype(int))] if "count" in table else table
    if "first" not in table:
        for side, end in (("first", "_a"), ("second", "_b")):
            table[side] = table.filter(regex=f"{end}$").agg("|".join, axis=1)
    if alike := "same" in table:
        outcome = table["same"].astype(int)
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
