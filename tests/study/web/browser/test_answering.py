"""A judge's answers in a browser: those that count, and those that were not meant."""

from pathlib import Path

import pandas as pd
from PIL import Image

from pairlearn import read_study
from tests.study.web.browser.conftest import DESKTOP, MARKS, OVERFLOW, PHONE, at, expect
from tests.visitors import collecting

pytestmark = MARKS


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


def test_keys_that_select_pan_or_type_and_a_second_press_give_no_answer(serve, tab):
    tab.goto(f"{serve('--comments').link}?judge=Ann")
    at(tab, "Pair 1")
    sent, device = [], tab.context.new_cdp_session(tab)
    tab.on("request", lambda request: sent.append(request.post_data))
    tab.locator(".text").first.dblclick()
    tab.keyboard.press("Shift+ArrowRight")
    device.send("Emulation.setPageScaleFactor", {"pageScaleFactor": 3})
    tab.keyboard.press("ArrowRight")
    device.send("Emulation.setPageScaleFactor", {"pageScaleFactor": 1})
    tab.get_by_label("Comment on B").press_sequentially("a bex\nu")
    tab.keyboard.press("ArrowLeft")
    tab.get_by_label("Enlarge A").click()
    for key in ("ArrowRight", "a", "x", "Escape"):
        tab.keyboard.press(key)
    tab.clock.install()
    tab.clock.pause_at(tab.evaluate("Date.now() / 1000 + 1"))
    tab.keyboard.press("ArrowLeft")
    expect(tab).to_have_title("Pair 2")
    tab.clock.run_for(120)
    for key in ("ArrowLeft", "x", "u"):
        tab.keyboard.press(key)
    tab.clock.resume()
    at(tab, "Pair 2")
    assert (len(sent), read_study("s.db").comments["comment"].tolist()) == (1, ["a bex\nu"])

    tab.get_by_label("Comment on A").fill("Half a thought")
    tab.get_by_role("button", name="Undo").click()
    at(tab, "Pair 1")
    expect(tab.get_by_role("alert")).to_have_text("You had answered: A")
    expect(tab.locator(".given")).to_have_attribute("value", "left")
    expect(tab.get_by_label("Comment on B")).to_have_value("a bex\nu")
    tab.keyboard.press("b")
    expect(tab.get_by_label("Comment on A")).to_have_value("Half a thought")


def test_a_pair_is_not_answered_until_its_pictures_have_come(serve, tab, scripts):
    site, held = serve(), []
    tab.route("**/photo/*", lambda route: held.append(route))
    tab.goto(f"{site.link}?judge=Ann", wait_until="domcontentloaded")
    expect(tab.get_by_role("button", name="Skip")).to_be_enabled()
    tab.keyboard.press("ArrowLeft")
    expect(tab.get_by_role("alert")).to_contain_text("still loading")
    tab.route("**/photo/*", lambda route: route.abort())
    for route in held:
        route.abort()
    expect(tab.get_by_role("alert")).to_contain_text("could not be loaded")
    tab.get_by_role("button", name="Right").click(force=True)
    tab.keyboard.press("x")
    expect(tab).to_have_title("Pair 2")
    expect(tab.get_by_role("alert")).to_contain_text("could not be loaded")
    tab.keyboard.press("e")
    tab.unroute("**/photo/*")
    at(tab, "Pair 2")
    expect(tab.get_by_role("alert")).to_be_empty()
    assert (site.progress()["n_answers"], site.progress()["n_skipped"]) == (0, 1)


def test_a_double_click_on_start_begins_once(serve, tab):
    tab.goto((site := serve()).link)
    tab.get_by_label("Your name").fill("Ann")
    # The first click reaches the server, and the second comes before its reply.
    tab.evaluate(
        "form => fetch('./', {method: 'POST', body: new FormData(form), credentials: 'omit'})",
        tab.locator("form").element_handle(),
    )
    tab.get_by_role("button", name="Start").dblclick()
    at(tab, "Pair 1")
    assert "1 person has begun" in site.organiser().text


def test_a_judge_is_told_of_a_lost_connection_and_goes_on_after_a_restart(serve, tab):
    with serve() as site:
        tab.goto(f"{site.link}?judge=Ann")
    at(tab, "Pair 1")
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
        at(tab, "Pair 1")
        tab.keyboard.press("ArrowLeft")
        at(tab, "Thank you")
        tab.goto(secret)
        expect(tab.get_by_role("link", name="<i>")).to_be_visible()
        for size in (PHONE, DESKTOP):
            tab.set_viewport_size(size)
            assert (tab.evaluate(OVERFLOW), tab.locator("i").count()) == (0, 0)
