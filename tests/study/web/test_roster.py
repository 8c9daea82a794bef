"""Links of one's own, and the work that each judge must not see."""

import sys
from itertools import combinations
from pathlib import Path
from urllib.parse import urlsplit

import pandas as pd
import pytest

from pairlearn import InputError, PairlearnWarning, collect
from tests.study.test_commands import run
from tests.study.web.test_sessions import to_the_end, unordered

ROSTER = "--roster roster.csv"
AVOID = f"{ROSTER} --avoid class --show text"


@pytest.fixture
def school(texts):
    """Nine scripts from three classes."""
    items = texts[:9].assign(**{"class": ["7a", "7B", "8"] * 3})
    items[["id", "text", "class"]].to_csv("items.csv", index=False)
    Path("roster.csv").write_text("Name,class\nZoë,7A \n王芳,7b; 8.0\nCy,8\nHead,\n", "utf-8")
    return items.set_index("id")["class"]


def test_each_has_a_link_that_outlasts_a_restart_and_no_other_link_admits(serve, school):
    with serve(f"{AVOID} --links links.csv") as site:
        links = pd.read_csv("links.csv")
        assert dict(zip(links["name"], links["link"], strict=True)) == site.links
        assert (list(links), links["link"].nunique()) == (["name", "link", "class"], 4)
        assert sys.platform == "win32" or Path("links.csv").stat().st_mode & 0o777 == 0o600
        first = (zoe := site.visitor("Zoë")).page
        assert "Answering as Zoë. Withdraw" in zoe.press("left").text
        for url, form in [("", None), ("?judge=Zoë", None), ("?new", None), ("0" * 32, None)]:
            page = zoe.go(url.replace("ë", "%C3%AB"), form)
            assert (page.status, "by invitation" in page.text) == (403, True)
        assert first.url != zoe.go("declined?judge=ZO%C3%8B").url.partition("?")[0]
        assert zoe.go("", {"name": "Eve", "sure": 1}).status == 403
        assert "Head 0 0" in (page := site.organiser()).text
        assert site.organiser(page.links["Download the links"]).body.count(b"/judge/") == 4
    Path("roster.csv").write_text("name,class\nDee,8\nZOË,7a\nHead,\n", "utf-8")
    again = serve(f"{AVOID} --links links.csv")
    assert again.links["ZOË"] == first.url
    assert "Pair 2" in again.visitor("ZOË").page.text
    assert again.visitor().go(site.links["Cy"]).status == 403
    assert pd.read_csv("links.csv")["name"].tolist() == ["Dee", "ZOË", "Head"]


@pytest.mark.parametrize("more", ["", "--pairs all.csv"])
def test_a_judge_gets_every_pair_but_those_with_their_own_pupils(serve, school, more):
    every = pd.DataFrame(combinations(school.index, 2), columns=["first", "second"])
    every.to_csv("all.csv", index=False)
    site = serve(f"{AVOID} {more}")
    for name in site.links:
        to_the_end(site.visitor(name))
    own = {"Zoë": ["7a"], "王芳": ["7B", "8"], "Cy": ["8"], "Head": []}
    for name, answers in site.answers().groupby("judge"):
        allowed = set(school.index[~school.isin(own.pop(name))])
        assert set(unordered(answers)) == set(map(frozenset, combinations(allowed, 2)))
    assert not own


def test_a_roster_that_comes_late_keeps_the_answers_and_ends_the_open_pages(serve, school):
    with serve("--show text") as site:
        cy = site.visitor("cy")
        page = cy.press("left")
    Path("roster.csv").write_text('name,class\nCy,"7a, 7b, 8"\n')
    with pytest.warns(PairlearnWarning, match="can't be put on one scale"):
        site = serve(AVOID)
    assert site.visitor().go(page.url).status == 403
    assert "You have done 1 pair, and all is saved. There are no" in site.visitor("Cy").page.text
    site.close()
    with pytest.raises(InputError, match="has a roster"):
        serve("--show text")


def test_nothing_is_stored_of_an_invited_judge_until_they_agree(serve, school):
    Path("consent.txt").write_text("We keep your answers.")
    first = (cy := (site := serve(f"{AVOID} --instructions consent.txt")).visitor("Cy")).page
    assert "Nothing about you was stored" in cy.go(first.links["No, thank you"]).text
    cy.connection.request("HEAD", urlsplit(first.url).path)  # As a mail filter does
    cy.connection.getresponse().read()
    assert "0 people have begun" in site.organiser().text
    assert cy.press(page=first).text == cy.press(page=first).text
    cy.press("left")
    assert "stored under the name Cy: 1" in cy.go(first.links["No, thank you"]).text


@pytest.mark.parametrize(
    ("roster", "message"),
    [
        (
            "name,class\nAnn,7a\nBo,7c\nHead,\n",
            "row 3, column 'class': no item has a value in '7c'",
        ),
        ("name,class\nAnn,7a\nBo,7a\n", "no judge may compare 3 items, such as 't0'"),
    ],
)
def test_a_slip_in_the_roster_is_pointed_out(serve, school, roster, message):
    Path("roster.csv").write_text(roster)
    with pytest.warns(PairlearnWarning, match=message):
        serve(AVOID)


@pytest.mark.parametrize(
    ("roster", "more", "message"),
    [
        ("teacher\nAnn\n", ROSTER, "has no column 'name'"),
        ("name\n", ROSTER, "roster.csv has"),
        ("name,class\nAnn,7a\n,7b\n", ROSTER, "row 3, column 'name'"),
        ("name\nAnn\nann\n", ROSTER, "row 3, column 'name': the name 'ann' has a row already"),
        (f"name\n{'x' * 101}\n", ROSTER, "will not do as a name"),
        ("name\nAnn\n", AVOID, "roster.csv has no column 'class'"),
        ("name,set\nAnn,1\n", f"{ROSTER} --avoid set", "items.csv has no column 'set'"),
        ("name,class\nAnn,9z\n", AVOID, "nothing would be avoided"),
        ("name\nAnn\n", "--avoid class", "are for a roster"),
        ("name\nAnn\n", "--links links.csv", "are for a roster"),
        ("name\nAnn\n", f"{ROSTER} --links roster.csv", "is also an input"),
        ("name\nAnn\n", f"{ROSTER} --links items.csv", "is also an input"),
        ("name\nAnn\n", f"{ROSTER} --links s.db", "tables are not written as .db"),
        ("name\nAnn\n", f"{ROSTER} --links -", "a file of their own"),
    ],
)
def test_a_bad_roster_is_refused_before_anything_is_written(school, roster, more, message):
    Path("roster.csv").write_text(roster)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run(f"collect items.csv --question Q --study s.db --show text {more}", 2)
    assert message in " ".join(result.stderr.split())
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_in_python_a_roster_is_a_frame_or_a_list(serve, texts):
    serve().close()  # It stills the fits.
    for roster in (["Ann", "Bo"], pd.DataFrame({"name": ["Ann", "Bo"]}), pd.Series(["Ann", "Bo"])):
        with collect(texts["text"], "Which?", "p.db", roster=roster) as server:
            assert list(server.links) == ["Ann", "Bo"]
