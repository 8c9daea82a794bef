"""Who may delete a judge's answers, and what is left of them."""

from pathlib import Path

import pytest

from pairlearn import read_study

NAME = "Annabelle"


def withdraw(judge):
    judge.go(judge.page.links["Withdraw"])
    return judge.press()


def test_nothing_of_a_judge_who_withdraws_is_left_in_the_file(serve):
    site = serve("--comments")
    ann, bob = site.visitor(NAME), site.visitor("Bob")
    for judge in [ann, bob] * 30:
        judge.press("left", comment_A="Quite muddled. " * 40 if judge is ann else "Fine")
    last = ann.page
    assert "have been deleted" in withdraw(ann).text
    assert [word in Path("s.db").read_bytes() for word in (NAME.encode(), b"muddled")] == [
        False
    ] * 2
    assert (ann.press("left", last).status, ann.go(last.url).forms[0]["fields"]["name"]) == (
        404,
        "",
    )
    assert "Pair 32" in bob.press().text
    study = read_study("s.db")
    assert (study["n_answers"], study["n_comments"], study["n_pending"]) == (31, 30, 1)
    assert "1 person has begun" in site.organiser().text
    assert "Pair 1" in site.visitor(NAME).page.text


@pytest.mark.parametrize("has_cookie", [True, False])
def test_someone_who_knows_the_name_can_delete_only_what_they_gave(serve, has_cookie):
    ann = (site := serve()).visitor(NAME)
    ann.press("left")
    page = (eve := site.visitor(NAME)).go(ann.page.links["Withdraw"])
    assert ("only those that it gave: 0" in page.text, page.forms[0]["buttons"]) == (True, [])
    if not has_cookie:
        del eve.headers["Cookie"]
    assert eve.go(page.url, {"withdraw": 1}).status == 403
    eve.go(f"?judge={NAME}")
    eve.press("right")
    assert "Deleted: 1. Still stored: 1." in withdraw(eve).text
    assert site.answers()["outcome"].tolist() == [1]
    eve.go(f"?judge={NAME}")
    eve.press("right")
    withdraw(ann)
    assert site.progress()["n_answers"] == 0


def test_a_roster_link_withdraws_from_any_browser_and_may_begin_again(serve):
    Path("roster.csv").write_text("name\nAnn\n")
    site = serve("--roster roster.csv --per-judge 1")
    first = (ann := site.visitor("Ann")).page
    ann.press("left")
    assert "have been deleted" in withdraw(site.visitor("Ann")).text
    assert (ann.press("left", first).status, site.progress()["n_answers"]) == (404, 0)
    assert "Pair 1 of 1" in site.visitor("Ann").page.text


@pytest.mark.parametrize("linked", [NAME, None])
def test_to_decline_after_answering_does_not_say_that_nothing_was_stored(serve, linked):
    Path("consent.txt").write_text("We keep your answers.")
    welcome = (ann := (site := serve("--instructions consent.txt")).visitor(linked)).page
    ann.press(name=NAME)
    ann.press("left")
    page = ann.go(welcome.links["No, thank you"])
    assert ("Nothing about" in page.text, f"name {NAME}: 1" in page.text) == (False, True)
    assert site.progress()["n_answers"] == 1
    ann.press()
    assert site.progress()["n_answers"] == 0


def test_the_next_person_at_a_browser_who_declines_is_not_led_to_delete_anothers_answers(serve):
    Path("consent.txt").write_text("We keep your answers.")
    shared = serve("--instructions consent.txt").visitor()
    shared.press(name=NAME)
    welcome = shared.go(shared.press("left").links["Not you?"])
    assert "Nothing about you" in shared.go(welcome.links["No, thank you"]).text
    shared.press(page=welcome, name="Bo")
    assert "under the name Bo" in shared.go(welcome.links["No, thank you"]).text
