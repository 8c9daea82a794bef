"""The organiser's page, and the fits behind it."""

import io
import re
import time
import warnings
from urllib.parse import quote

import pandas as pd
import pytest

from pairlearn import PairlearnWarning, leaderboard
from pairlearn._study.web import organiser_pages, refits


def once(site, words):
    for _ in range(1_200):
        if words in (page := site.organiser()).text:
            return page
        time.sleep(0.3)
    raise AssertionError(page.text)


def table(page):
    return pd.read_csv(io.BytesIO(page.body))


@pytest.mark.slow
def test_the_page_ranks_the_items_flags_a_judge_and_the_fit_chooses_pairs(
    serve, texts, monkeypatch
):
    monkeypatch.setattr(organiser_pages, "_MOST_ITEMS", 30)
    with serve("--per-judge 40") as site:
        assert "Nobody has answered yet" in site.organiser().text
        assert (len(table(site.organiser("answers.csv"))), site.progress()["n_judges"]) == (0, 0)
        for name in ("a", "b", "c", "d", "e", "=1+1"):
            judge = site.visitor(quote(name))
            while judge.page.forms:
                judge.press(
                    "left" if (site.better(judge.page) == "left") == name.isalpha() else "right"
                )
    texts[["id", "text"]][::-1].to_csv("items.csv", index=False)
    page = once(site := serve(fits=True), "From 240 answers")
    assert "240 answers 0 skipped 6 people have begun 40 of 40 items judged" in page.text
    assert re.search(r"=1\+1 40 0 [\d.]+ s \d+% reversed -(0\.[89]|1\.0)", page.text)
    assert "The answers of 1 judge run against the others', and are turned round" in page.text
    assert page.text.count("reversed") == 1
    assert "Twice the answers would help" in page.text
    with warnings.catch_warnings(action="ignore", category=PairlearnWarning):
        board = leaderboard(site.answers())
    assert f"reliability is {board.summary['reliability']:.2f}" in page.text
    assert any(note in page.text for note in board.notes if "would reach" in note)
    assert "The other 10 are in the download" in page.text
    ranking = table(site.organiser(page.links["The ranking"])).merge(texts)
    assert ranking["worth"].corr(ranking["estimate"]) > 0.93
    assert (ranking["worth"] / 39).between(
        ranking["lower"] - 0.02, ranking["upper"] + 0.02
    ).mean() > 0.8
    assert re.findall(r"\bt\d+", page.text) == ranking["id"][:30].tolist()
    answers = table(site.organiser(page.links["Download the answers"]))
    pd.testing.assert_frame_equal(answers, site.answers())
    assert answers["judge"].iloc[-1] == "'=1+1"
    assert len(table(site.organiser(page.links["With skips and times"]))) == 240
    judge = site.visitor("f")
    for _ in range(60):
        judge.press(site.better(judge.page))
    answers, worth = site.answers(), texts.set_index("id")["worth"]
    gaps = abs(answers["first"].map(worth) - answers["second"].map(worth))
    by_sampling = gaps.groupby(answers["sampling"]).mean()
    assert by_sampling["targeted"] < 0.7 * by_sampling["random"]


@pytest.mark.parametrize(("n_items", "are_chosen"), [(400, True), (40, False)])
def test_pairs_are_chosen_from_the_answers_alone_unless_enough_of_them_show_nothing(
    serve, monkeypatch, n_items, are_chosen
):
    pd.DataFrame({"text": [f"Text {k}" for k in range(n_items)]}).to_csv(
        "items.csv", index_label="id"
    )
    seen, review = [], refits.review_and_plan
    monkeypatch.setattr(refits, "beats_chance", lambda model: False)
    monkeypatch.setattr(
        refits, "review_and_plan", lambda *given: seen.append(given) or review(*given)
    )
    with serve() as site:
        judge = site.visitor("a")
        for k in range(101):
            judge.press(("left", "right")[k % 2])
    (site := serve(fits=True)).organiser("estimates.csv")
    judge = site.visitor("a")
    for _ in range(20):
        judge.press()
    assert site.answers()["sampling"].eq("targeted").any() == are_chosen
    assert not seen[0][0].features.columns


@pytest.mark.slow
def test_the_page_advises_on_a_model_of_the_shown_columns(serve, texts):
    texts.to_csv("items.csv", index=False)
    with serve("--show-all --per-judge 80") as site:
        judge = site.visitor("a")
        while judge.page.forms:
            judge.press(site.better(judge.page))
    page = once(serve("--show-all", fits=True), "For a model that predicts new items")
    assert "From 80 answers." in page.text  # The ranking itself still rests on them alone.


def test_the_page_has_the_classes(serve, texts):
    texts[texts["worth"] < 8][["id"]].assign(text=texts["text"]).to_csv("items.csv", index=False)
    with serve("--same") as site:
        judge = site.visitor("a")
        while judge.page.forms:
            judge.press("different" if sum(site.worths(judge.page)) % 2 else "same")
    page = once(site := serve("--same", fits=True), "From 28 answers")
    assert re.findall(r"Class \d · (\d+) items", page.text) == ["4", "4"]
    assert len(table(site.organiser(page.links["The classes"]))) == 8


def test_one_answer_is_called_luck_and_a_failed_fit_stops_no_judge(serve, monkeypatch):
    def fails(*given):
        raise MemoryError("no room")

    review = refits.review_and_plan
    monkeypatch.setattr(refits, "review_and_plan", fails)
    judge = (site := serve(fits=True)).visitor("a")
    judge.press("skip")
    once(site, "could not be fitted (MemoryError: no room)")
    monkeypatch.setattr(refits, "review_and_plan", review)
    assert judge.press().status == 200
    text = once(site, "From 1 answer.").text
    assert "So far this could be luck" in text
    assert ("could not be fitted" in text, len(site.told)) == (False, 1)
