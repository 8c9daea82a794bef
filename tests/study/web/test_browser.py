"""Both pages in headless Chromium."""

import re
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

from tests.chromium import BROWSER, FLAGS
from tests.visitors import collecting

playwright = pytest.importorskip("playwright.sync_api", reason="needs Playwright")
expect = playwright.expect
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not BROWSER, reason="needs Chromium"),
    pytest.mark.xdist_group("web"),
]
DESKTOP, PHONE = {"width": 1_280, "height": 800}, {"width": 340, "height": 640}
OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=60_000)
    with playwright.sync_playwright() as running:
        yield running.chromium.launch(executable_path=BROWSER, args=FLAGS)


@pytest.fixture
def tab(browser):
    """Any error in the console fails the test, and so does a request to another host."""
    page, faults = browser.new_page(viewport=DESKTOP), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda said: "Failed to load" in said.text or faults.append(said.text))
    page.on("request", lambda sent: "//127.0.0.1:" in sent.url or faults.append(sent.url))
    yield page
    page.close()
    assert faults == []


def at(page, place):
    expect(page).to_have_title(re.compile(rf"{place}\b"))


def test_keys_answer_with_no_page_load_and_enter_never_undoes_or_skips(serve, tab):
    tab.goto((site := serve("--per-judge 6")).link)
    tab.get_by_label("Your name").fill("Ann")
    tab.keyboard.press("Enter")
    at(tab, "Pair 1")
    tab.wait_for_load_state()
    tab.evaluate("window.stayed = true")
    for key, place in (("ArrowLeft", 2), ("ArrowRight", 3), ("u", 2), ("e", 3)):
        tab.keyboard.press(key)
        at(tab, f"Pair {place}")
    for button, place in (("Skip", 4), ("Undo", 3)):
        tab.get_by_role("button", name=button).click()
        at(tab, f"Pair {place}")
        tab.keyboard.press("Enter")
        expect(tab.get_by_role("heading", level=1)).to_be_focused()
    expect(tab.get_by_role("status")).to_contain_text("Pair 3 of 6")
    tab.get_by_role("button", name="Right").dblclick(delay=150)
    at(tab, "Pair 4")
    tab.dispatch_event("body", "keydown", {"key": "ArrowLeft", "repeat": True})
    tab.dispatch_event("body", "keydown", {"key": "ArrowLeft", "altKey": True})
    tab.dispatch_event("body", "keydown", {"key": "\u0443", "code": "KeyE"})
    at(tab, "Pair 5")
    assert tab.evaluate("window.stayed")
    tab.reload()
    at(tab, "Pair 5")
    for place in ("Pair 6", "Thank you"):
        tab.keyboard.press("ArrowLeft")
        at(tab, place)
    assert site.answers()["outcome"].tolist() == [1, 0.5, 0, 0.5, 1, 1]


def test_a_judge_is_told_of_a_lost_connection_and_goes_on_after_a_restart(serve, tab):
    with serve() as site:
        tab.goto(f"{site.link}?judge=Ann")
    tab.keyboard.press("ArrowLeft")
    expect(tab.get_by_role("alert")).to_contain_text("can't be reached")
    site = serve()
    tab.keyboard.press("ArrowRight")
    at(tab, "Pair 2")
    assert site.answers()["outcome"].tolist() == [0]


def test_the_forms_work_without_javascript_and_the_link_finds_the_judge_again(serve, browser):
    site, page = serve("--same"), browser.new_page(java_script_enabled=False)
    page.goto(site.link)
    page.get_by_label("Your name").fill("Ann")
    for button in ("Start", "Same", "Undo", "Different"):
        page.get_by_role("button", name=button).click()
        page.wait_for_load_state()
    at(page, "Pair 2")
    page.goto(site.link)
    at(page, "Pair 2")
    page.close()
    assert site.answers()["same"].tolist() == [0]


def test_both_pages_fit_a_desktop_and_a_phone_with_long_texts_in_any_script(texts, tab):
    """This is the whole command, with its fits in another process."""
    texts = ["مرحبا بالعالم." * 300, "漢字" * 900 + "\n<b>" + "x" * 500]
    for k, size in enumerate([(2_000, 200), (200, 2_000)]):
        Image.new("RGB", size).save(f"{k}.png")
    frame = pd.DataFrame({"id": ["y" * 200, "<i>"], "photo": ["0.png", "1.png"], "text": texts})
    frame.to_csv("items.csv", index=False)
    options = "--question", "?" * 90, "--study", "s.db", "--show-all"
    with collecting(Path(), "items.csv", *options) as (_, link, secret):
        tab.goto(f"{link}?judge={'n' * 100}")
        cards = [tab.get_by_role("region", name=f"Item {letter}") for letter in "AB"]
        assert {card.locator(".text").text_content() for card in cards} == set(texts)
        directions = "all => all.map(each => getComputedStyle(each).direction).sort()"
        assert tab.locator(".text").evaluate_all(directions) == ["ltr", "rtl"]
        assert all(tab.get_by_role("img").evaluate_all("all => all.map(i => i.naturalWidth)"))
        a, b = (card.bounding_box() for card in cards)
        assert (a["y"], a["x"] + a["width"] < b["x"], tab.evaluate(OVERFLOW)) == (b["y"], True, 0)
        expect(tab.get_by_role("button", name="A Left")).to_be_in_viewport()
        tab.set_viewport_size(PHONE)
        a, b = (card.bounding_box() for card in cards)
        assert (a["x"], a["y"] + a["height"] < b["y"], tab.evaluate(OVERFLOW)) == (b["x"], True, 0)
        assert min(each.bounding_box()["height"] for each in tab.get_by_role("button").all()) >= 44
        tab.keyboard.press("ArrowLeft")
        at(tab, "Thank you")
        tab.goto(secret)
        expect(tab.get_by_role("rowheader", name="<i>")).to_be_visible()
        for size in (PHONE, DESKTOP):
            tab.set_viewport_size(size)
            assert (tab.evaluate(OVERFLOW), tab.locator("i").count()) == (0, 0)
