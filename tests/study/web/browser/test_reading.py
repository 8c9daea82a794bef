"""Scans, long texts and other scripts, on a desktop and on a phone."""

from pathlib import Path

import pandas as pd
import pytest

from tests.study.web.browser.conftest import MARKS, OVERFLOW, PHONE, at, expect

pytestmark = MARKS
LANDSCAPE = {"width": 640, "height": 320}
PLACE = "pane => [pane.scrollLeft, pane.scrollTop]"


def width(picture):
    return picture.bounding_box()["width"]


def test_a_tap_opens_a_page_to_pinch_and_pan_and_the_other_is_one_tap_away(serve, browser, scripts):
    Path("pairs.csv").write_text("first,second\n0,1\n")
    with browser.new_page(viewport=PHONE, has_touch=True, is_mobile=True) as phone:
        phone.goto(f"{serve('--pairs pairs.csv').link}?judge=Ann")
        at(phone, "Pair 1")
        assert min(map(width, phone.locator("main img").all())) > 250
        phone.get_by_alt_text("(2/2)").tap()
        viewer, pane = phone.get_by_role("dialog"), phone.locator(".pane")
        page = viewer.get_by_alt_text("(2/2)")
        expect(page).to_have_js_property("naturalWidth", 2_485)
        expect(page).to_be_in_viewport(ratio=0.9)
        device = phone.context.new_cdp_session(phone)
        for kind, reach in [("Start", 20), *(("Move", k) for k in range(30, 130, 10))]:
            fingers = [{"x": 170 + reach * side, "y": 300, "id": side + 1} for side in (-1, 1)]
            device.send(
                "Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": fingers}
            )
        device.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        zoomed, place = width(page), pane.evaluate(PLACE)
        assert (zoomed > 2.5 * PHONE["width"], place[0] > 200) == (True, True)
        viewer.locator("[aria-pressed=false]").tap()
        expect(viewer.get_by_role("img")).to_have_js_property("naturalWidth", 1_654)
        viewer.locator("[aria-pressed=false]").tap()
        assert (width(page), pane.evaluate(PLACE)) == (zoomed, place)
        viewer.get_by_label("Close").tap()
        expect(viewer).to_be_hidden()


def test_a_mouse_and_keys_zoom_and_pan_and_the_browsers_zoom_enlarges(serve, tab, scripts):
    Path("pairs.csv").write_text("first,second\n1,2\n")
    tab.goto(f"{serve('--pairs pairs.csv').link}?judge=Ann")
    at(tab, "Pair 1")
    small, large = tab.locator("main img").first, tab.locator(".sheet img")
    small.click()
    expect(large).to_have_js_property("naturalWidth", 1_654)
    plain = width(large)
    # A zoom of 200% is a window of half as many CSS pixels, each twice as large.
    tab.set_viewport_size({"width": 640, "height": 400})
    assert width(large) == plain
    tab.keyboard.press("+")
    assert width(large) == pytest.approx(1.5 * plain)
    before = tab.locator(".pane").evaluate(PLACE)
    tab.mouse.move(300, 300)
    tab.mouse.down()
    tab.mouse.move(200, 250, steps=3)
    tab.mouse.up()
    assert tab.locator(".pane").evaluate(PLACE) == pytest.approx(
        [before[0] + 100, before[1] + 50], abs=2
    )
    tab.keyboard.press("f")
    expect(tab.get_by_role("dialog", name="Item B")).to_be_visible()


def test_without_javascript_a_picture_leads_to_its_large_copy(serve, browser, scripts):
    with browser.new_page(java_script_enabled=False) as page:
        page.goto(f"{serve().link}?judge=Ann")
        page.get_by_role("img").first.click()
        assert "/large/" in page.url


@pytest.mark.parametrize(("size", "least"), [(PHONE, 150), (LANDSCAPE, 140)])
def test_at_the_end_of_two_long_texts_all_else_is_still_in_sight(serve, tab, size, least):
    texts = [f"{k} " + "many words " * 750 for k in range(3)]
    pd.DataFrame({"text": texts}).to_csv("items.csv", index_label="id")
    tab.set_viewport_size(size)
    tab.goto(f"{serve('--language de').link}?judge=Ann")
    for place, key in (("Paar 1", "a"), ("Paar 2", "a"), ("Paar 3", "u")):
        at(tab, place)
        tab.keyboard.press(key)
    at(tab, "Paar 2")
    tab.evaluate("document.querySelectorAll('*').forEach(part => part.scrollTop = 1e6)")
    parts = tab.locator("h1, h2, #notice, main button, footer a").all()
    assert len(parts) == 10
    for part in parts:
        expect(part).to_be_in_viewport(ratio=0.99)
    assert min(part.bounding_box()["height"] for part in tab.locator(".content").all()) > least
    assert tab.evaluate(OVERFLOW) == 0
    tab.get_by_label("Vergrößern B").click()
    assert tab.locator(".pane").bounding_box()["height"] > size["height"] - 60


def test_right_to_left_text_begins_on_the_right_and_a_stays_on_the_left(serve, tab):
    rows = {"title": [f"iPhone هاتف جديد {k}" for k in range(2)], "price": [1, 2]}
    pd.DataFrame(rows).to_csv("items.csv", index_label="id")
    tab.goto(f"{serve('--show-all --language ar').link}?judge=Ann")
    first_letter = """text => {
        const range = new Range();
        range.setStart(text.firstChild, 0), range.setEnd(text.firstChild, 1);
        return text.getBoundingClientRect().right - range.getBoundingClientRect().left;
    }"""
    assert tab.locator(".text div").first.evaluate(first_letter) < 80
    for left, right in [
        (tab.locator(".text").first, tab.locator(".column").first),
        tab.locator(".cards .item").all(),
        (tab.locator("[value=left]"), tab.locator("[value=right]")),
    ]:
        assert left.bounding_box()["x"] < right.bounding_box()["x"]
    assert tab.locator("html").get_attribute("dir") == "rtl"
