"""A judge's way through the pages, with no JavaScript."""

import io
import mimetypes
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from urllib.parse import quote, urljoin

import pandas as pd
import pytest
from PIL import Image

from pairlearn._utils import limits

MARKUP = "</title></div><script>alert(1)</script><b onclick=\"x\" a='{{ 7 * 7 }}'>"


def test_the_first_button_leads_from_consent_to_the_completion_link(serve, texts):
    Path("consent.txt").write_text("We keep your answers.")
    url = "https://example.org/complete?cc=C0DE&x=1"
    site = serve(f"--per-judge 6 --instructions consent.txt --completion-url {url}")
    page, seen = (ann := site.visitor()).page, []
    assert "We keep your answers." in page.text
    page = ann.press(name="Ann")
    for k in range(6):
        assert f"Pair {k + 1} of 6" in page.text
        assert b"C0DE" not in page.body
        seen.append(site.worths(page))
        page = ann.press()
    assert (page.forms, page.links["Complete the study"]) == ([], url)
    assert "Your completion code is C0DE" in page.text
    answers, worth = site.answers(), texts.set_index("id")["worth"]
    assert list(zip(worth[answers["first"]], worth[answers["second"]], strict=True)) == seen
    assert set(zip(answers["outcome"], answers["judge"], strict=True)) == {(1, "Ann")}


@pytest.mark.parametrize(
    ("line", "column", "meanings"),
    [
        ("", "outcome", {"left": 1, "equal": 0.5, "right": 0}),
        ("--same", "same", {"same": 1, "different": 0}),
    ],
)
def test_each_button_means_what_it_says(serve, line, column, meanings):
    ann = (site := serve(line)).visitor("Ann")
    assert ann.page.forms[0]["buttons"] == [*meanings, "skip"]
    for button in ("skip", *meanings):
        ann.press(button)
    assert site.answers()[column].tolist() == list(meanings.values())
    assert site.progress()["n_skipped"] == 1


def test_an_answer_counts_once_and_only_for_the_judges_own_open_pair(serve):
    site = serve()
    ann, bob = site.visitor("Ann"), site.visitor("Bob")
    first, second = ann.page, ann.press("left")
    assert (ann.press("left", first).status, ann.page.text) == (200, second.text)
    for fields in (
        first.forms[0]["fields"],
        bob.page.forms[0]["fields"],
        {"pair": 4},
        {"pair": 10**30},
    ):
        page = ann.press("right", second, **fields)
        assert (page.status, site.worths(page)) == (409, site.worths(second))
        assert "nothing was changed" in page.text
    for fields in ({"pair": "x"}, {"answer": "same"}, {"answer": "0.7"}):
        assert ann.press("right", second, **fields).status == 400
    assert site.answers()[["outcome", "judge"]].to_numpy().tolist() == [[1, "Ann"]]


def test_undo_takes_back_up_to_three_answers_and_shows_their_pairs_again(serve):
    ann = (site := serve()).visitor("Ann")
    pages = [ann.page, *(ann.press("left") for _ in range(5))]
    for k in (4, 3, 2):
        assert site.worths(ann.press("undo")) == site.worths(pages[k])
    assert (len(ann.page.forms), ann.press("undo", pages[2]).status) == (1, 409)
    assert ann.press("undo", pages[5]).status == 409
    assert len(site.answers()) == 2
    again = [site.worths(ann.press("right")) for _ in range(3)]
    assert again == [site.worths(page) for page in pages[3:]]
    assert site.answers()["outcome"].tolist() == [1, 1, 0, 0, 0]


def test_the_last_answer_can_be_changed_from_the_end(serve):
    ann = (site := serve("--per-judge 2")).visitor("Ann")
    last, end = ann.press("left"), ann.press("left")
    assert site.worths(ann.go(end.links["Change my last answer"])) == site.worths(last)
    assert ann.press("equal").text == end.text
    assert site.answers()["outcome"].tolist() == [1, 0.5]


def as_ann(site, way):
    """Return another browser, on Ann's page."""
    other = site.visitor("Ann" if way == "link" else None)
    if way == "name":
        other.press(name="Ann")
        other.press()
    return other


@pytest.mark.parametrize("way", ["link", "name", "address"])
def test_only_the_browser_that_gave_an_answer_takes_it_back_also_after_a_restart(serve, way):
    with serve("--per-judge 3") as site:
        ann = site.visitor("Ann")
        ann.press("left")
        third = ann.press("left")
    other = as_ann(site := serve("--per-judge 3"), way)
    for page in (other.go(third.url), other.go(f"{third.url}?view=last")):
        assert (site.worths(page), len(page.forms)) == (site.worths(third), 1)
    undo = third.forms[1]["fields"]
    for page in (other.press("undo", third), other.press("right", third, change=1, **undo)):
        assert (page.status, "only in the browser that gave them" in page.text) == (409, True)
    site.callback(ann.close)  # It connects anew.
    assert "Change my last answer" in other.press("equal").links
    assert "Change my last answer" not in ann.go(third.url).links
    assert ann.press("undo", third, **third.forms[0]["fields"]).status == 409
    assert site.answers()["outcome"].tolist() == [1, 1, 0.5]
    assert other.press("undo", third, **third.forms[0]["fields"]).status == 200
    assert other.press("undo", third).status == 409
    ann.go("?judge=Bob")  # A browser keeps its code under any name.
    assert [ann.press("undo", third).status, site.answers()["outcome"].tolist()] == [200, [1]]


def test_a_browser_that_keeps_no_cookie_answers_and_takes_nothing_back(serve):
    page = (ann := (site := serve()).visitor("Ann")).page
    form = page.forms[0]["fields"]
    for answer, status in (("left", 200), ("undo", 409)):
        del ann.headers["Cookie"]
        assert ann.go(page.url, form | {"answer": answer}).status == status
    assert site.answers()["outcome"].tolist() == [1]


def test_only_a_judge_with_no_quota_can_finish_at_will(serve):
    with serve("--completion-url https://example.org/done") as site:
        ann = site.visitor("Ann")
        second = ann.press()
        end = ann.go(second.links["Finish"])
        assert "Complete the study" in end.links
        assert ann.go(end.links["Answer some more"]).text == second.text
    ann = serve("--completion-url https://example.org/done --per-judge 3").visitor()
    assert b"example.org" not in ann.go(second.links["Finish"]).body


def test_skips_earn_no_completion_code(serve, texts):
    texts[:4][["id", "text"]].to_csv("items.csv", index=False)
    with serve("--completion-url https://example.org/?cc=C0DE --per-judge 3") as site:
        idle, ann = site.visitor("idle"), site.visitor("Ann")
        pages = [idle.press("skip") for _ in range(6)]
        assert ("Pair 1 of 3" in pages[4].text, "not complete" in pages[5].text) == (True, True)
        pages += [ann.press(button) for button in ("skip", "left", "skip", "equal")]
        assert "C0DE" in ann.press("right").text
    bo = serve("--completion-url https://example.org/?cc=C0DE").visitor("Bo")
    for button in ("skip", "skip", "left", "left"):
        pages.append(bo.go(f"{(own := bo.page).url}?view=end"))
        bo.press(button, own)
    assert not any(b"C0DE" in page.body for page in pages)
    assert "C0DE" in bo.go(bo.page.links["Finish"]).text


def test_with_no_completion_code_a_skip_counts_as_a_pair(serve):
    assert "you have finished" in serve("--per-judge 1").visitor("Ann").press("skip").text


@pytest.mark.parametrize("is_paid", [True, False])
def test_a_judge_who_is_named_by_the_link_is_offered_no_other_name(serve, is_paid):
    site = serve("--per-judge 1" + " --completion-url https://example.org/" * is_paid)
    pages = [(judge := site.visitor()).go("?PROLIFIC_PID=5f3a"), judge.press()]
    assert not any("Not you?" in page.text for page in pages)
    # In a classroom, the bare link is the next pupil's way in.
    assert ("Not you?" in judge.go().text, bool(judge.go("?new").forms)) == (not is_paid,) * 2


def test_a_first_form_that_is_sent_twice_makes_one_judge(serve):
    welcome = (site := serve()).visitor().page
    with ThreadPoolExecutor(4) as pool:
        twins = [site.visitor() for _ in range(4)]
        pages = list(pool.map(lambda twin: twin.press(page=welcome, name="Ann"), twins))
    assert len({(page.status, page.url, page.text) for page in pages}) == 1
    assert "Answering as Bo" in twins[0].press(page=welcome, name="Bo").text
    assert "Is that you?" in site.visitor().press(name="Ann").text


def test_a_judge_comes_back_by_cookie_link_or_name_and_a_namesake_is_asked(serve):
    ann = (site := serve()).visitor()
    ann.press(name="  Zoe\u0308  K ")
    place = ann.press().text
    assert [ann.go(url).text for url in (ann.page.url, site.link)] == [place] * 2
    elsewhere = place.replace(" Undo U", "")
    assert site.visitor(quote("zoë k")).page.text == elsewhere.replace(" Not you?", "") != elsewhere
    asked = (other := site.visitor()).press(name="zoë k")
    assert "Someone has already begun as Zoë K, and has done 1 pair." in asked.text
    assert other.press().text == elsewhere
    other.go(asked.links["No, I will use another name"])
    assert "Pair 1" in other.press(name="Zoë M").text
    assert "Answering as Bob" in ann.go("?judge=Bob").text


@pytest.mark.parametrize("name", ["", " \u200b", "x" * 101, "a\0b", "\x1b[2J"])
def test_a_name_that_will_not_do_is_asked_for_again(serve, name):
    page = serve().visitor().press(name=name)
    assert (page.status, "Please give a name" in page.text) == (400, True)


def test_prolifics_id_is_the_name_and_nothing_else_of_a_visitor_is_stored(serve):
    Path("consent.txt").write_text("We keep your answers.")
    ann = (site := serve("--instructions consent.txt")).visitor()
    ann.headers |= {"User-Agent": "Zeppelin", "X-Forwarded-For": "203.0.113.9"}
    link = "?PROLIFIC_PID=5f3a0c&STUDY_ID=study77&SESSION_ID=session77"
    page = ann.go(link)
    assert "text" not in page.find("input", "type")
    assert "Nothing about you was stored" in ann.go(page.links["No, thank you"]).text
    assert b"5f3a0c" not in Path("s.db").read_bytes()
    ann.press(page=page)
    assert site.worths(ann.press()) == site.worths(site.visitor().go(link))
    assert site.answers()["judge"].tolist() == ["5f3a0c"]
    for private in (b"study77", b"session77", b"Zeppelin", b"203.0.113.9", b"127.0.0.1"):
        assert private not in Path("s.db").read_bytes()
    unfilled = site.visitor().go("?PROLIFIC_PID=" + quote("{{%PROLIFIC_PID%}}"))
    assert "text" in unfilled.find("input", "type")


def test_only_the_shown_columns_are_sent_and_a_groups_prompt_comes_once(serve, texts):
    texts.assign(id=texts["id"] + "hidden", prompt=["Odd?", "Even?"] * 20, pay="private").to_csv(
        "items.csv", index=False
    )
    ann = serve("--show prompt --show text --within prompt").visitor("Ann")
    for page in (ann.press() for _ in range(8)):
        assert page.text.count("Odd?") + page.text.count("Even?") == 1
        assert b"0hidden" not in page.body
        assert b"private" not in page.body


def test_text_stays_text_on_every_page(serve):
    pd.DataFrame({"id": [MARKUP, "b"], MARKUP: MARKUP, "n": 1}).to_csv("items.csv", index=False)
    Path("consent.txt").write_text(MARKUP)
    question, url = MARKUP.replace("'", ""), 'https://example.org/?cc=<b>"onclick="x'
    site = serve(
        f"--show-all --instructions consent.txt --question '{question}' --completion-url '{url}'"
    )
    ann = site.visitor(quote(MARKUP))
    pages = [
        ann.page,
        ann.press(),
        ann.press(),
        site.visitor().press(name=MARKUP),
        site.organiser(),
    ]
    for page in pages:
        assert MARKUP in page.text
        assert not any("onclick" in attributes for _, attributes in page.tags)
        assert all("src" in attributes for tag, attributes in page.tags if tag == "script")
        assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert pages[2].links["Complete the study"] == url


def test_only_listed_photos_are_served_small_upright_and_without_metadata(serve):
    (exif := Image.Exif()).update({0x010F: "My camera", 0x0112: 6})
    for k in range(4):
        picture = Image.new("RGB", (1_600, 1_200), (60 * k,) * 3)
        picture.save(f"ann{k}.jpg", exif=exif, comment="My street", icc_profile=b"My screen")
    pd.DataFrame({"photo": [f"ann{k}.jpg" for k in range(3)]}).to_csv("items.csv", index_label="id")
    page = (ann := (site := serve()).visitor("Bob")).page
    urls = [urljoin(page.url, each) for each in page.find("img", "src")]
    photos = [ann.go(url).body for url in urls]
    assert [Image.open(io.BytesIO(each)).size for each in photos] == [(960, 1_280)] * 2
    assert b"My " not in b"".join(photos)
    assert b"ann" not in page.body
    coming = page.find("div", "data-coming")[0].split()
    assert set(ann.press(page=page).find("img", "src")) == set(coming)
    for name in ("ann3.jpg", "../ann3.jpg", "..%2Fs.db", f"{'0' * 64}.jpg"):
        assert ann.go(f"photo/{name}").status == 404
    for k in range(3):
        Path(f"ann{k}.jpg").write_bytes(Path("ann3.jpg").read_bytes())
    assert [ann.go(urls[0]).status for _ in range(2)] == [404, 404]
    assert ["has changed since the study began" in each for each in site.told] == [True]


def test_a_link_opens_only_its_own_pages(serve):
    ann = (site := serve()).visitor("Ann")
    key, secret = (link.split("/")[-2] for link in (site.link, site.secret))
    own, form = ann.page.url, ann.page.forms[0]["fields"] | {"answer": "left"}
    assert secret.encode() not in ann.page.body
    for url in ("/", "/judge/", f"/judge/{key[:-1]}/", "/judge/%C3%A9/", f"/organiser/{key}/"):
        assert (ann.go(url).status, "worth" in ann.page.text) == (404, False)
    assert ann.go(f"/organiser/{key}/answers.csv").status == 404
    assert ann.go(own.replace(key, secret), form).status == 404
    assert ann.go("0" * 32, form).status == 404
    assert site.progress()["n_answers"] == 0


def test_a_link_that_lost_its_last_slash_still_works(serve):
    ann = (site := serve()).visitor()
    assert "Answering as Ann" in ann.go(site.link[:-1] + "?judge=Ann").text


def test_scripts_are_scripts_whatever_the_system_calls_them(serve, monkeypatch):
    monkeypatch.setattr(mimetypes, "guess_type", lambda *_, **__: ("text/plain", None))
    visitor = serve().visitor()
    for name, kind in (
        ("judge.js", "javascript"),
        ("viewer.js", "javascript"),
        ("style.css", "css"),
    ):
        assert visitor.go(f"/page/{name}").headers["Content-Type"].startswith(f"text/{kind};")
    assert visitor.go("/page/..%2Fsite.py").status == 404


def test_a_flood_is_refused_and_the_judges_beside_it_go_on(serve, monkeypatch):
    for name in ("JUDGE_RATE", "NEWCOMER_RATE", "WRONG_LINK_RATE", "ADDRESS_RATE"):
        monkeypatch.setattr(limits, name, (9 if name == "ADDRESS_RATE" else 4, 1e-3))
    ann = (site := serve()).visitor("Ann")
    first, bob = ann.page, site.visitor("Bob")
    assert [ann.go(first.url).status for _ in range(4)] == [200, 200, 200, 429]
    assert (ann.press(page=first).status, ann.page.headers["Retry-After"]) == (429, "2")
    assert [ann.go("/judge/x/").status for _ in range(5)] == [404] * 4 + [429]
    assert [site.visitor(name).page.status for name in "cde"] == [200, 200, 429]
    assert [site.visitor().page.status for _ in range(5)] == [200] * 4 + [429]
    assert site.visitor().go("", {"name": "x" * limits.REQUEST_BODY}).status == 413
    assert bob.press().status == site.organiser().status == 200
    assert site.answers()["judge"].tolist() == ["Bob"]


def test_no_answer_is_acknowledged_while_the_study_is_locked(serve, monkeypatch):
    monkeypatch.setattr("pairlearn._study.web.writer._PATIENCE", 0)
    first = (ann := (site := serve()).visitor("Ann")).page
    with closing(sqlite3.connect("s.db", isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM pairs").fetchall()  # This lets all but the commit through.
        assert ann.press("left").status == 503
        assert ann.go(first.url).text == first.text
        assert "database is locked" in site.organiser().text
    assert "Pair 2" in ann.press("right").text
    assert site.answers()["outcome"].tolist() == [0]
    assert [each[:20] for each in site.told] == ["Answers can't be sav", "Answers are being sa"]
