"""The judges' page in WebKit, which is Safari's engine. It needs Debian's webkit2gtk-driver."""

import os
import shutil
from pathlib import Path

import pytest

from pairlearn import read_study

DRIVER = shutil.which("WebKitWebDriver")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not (DRIVER and os.environ.get("DISPLAY")),
        reason="needs WebKitWebDriver, and a display such as xvfb-run gives",
    ),
]
IN_SIGHT = """[...document.querySelectorAll("h1, h2, #notice, main button")].every(part => {
    const box = part.getBoundingClientRect();
    return box.top >= 0 && box.bottom <= innerHeight && box.right <= innerWidth;
})"""


def test_a_judge_reads_zooms_comments_answers_and_undoes(serve, scripts):
    from selenium import webdriver
    from selenium.webdriver import Keys
    from selenium.webdriver.support.wait import WebDriverWait

    def once(condition):
        WebDriverWait(browser, 30, 0.05).until(
            lambda _: browser.execute_script(f"return {condition}")
        )

    def at(place):
        once(
            f"document.title == '{place}' && document.querySelector('[aria-disabled=false].choice')"
        )

    def find(selector):
        return browser.find_element("css selector", selector)

    def press(key):
        webdriver.ActionChains(browser).send_keys(key).perform()

    Path("pairs.csv").write_text("first,second\n0,1\n0,2\n")
    site = serve("--comments --pairs pairs.csv")
    with webdriver.WebKitGTK(
        webdriver.WebKitGTKOptions(), webdriver.WebKitGTKService(DRIVER)
    ) as browser:
        browser.get(f"{site.link}?judge=Ann")
        at("Pair 1")
        find(".picture").click()
        once("document.querySelector('.sheet img').naturalWidth > 1600")
        plain = find(".sheet img").size["width"]
        for key in ("+", Keys.ARROW_RIGHT):
            press(key)
        assert find(".sheet img").size["width"] == pytest.approx(1.5 * plain, abs=2)
        press("f")
        once("document.querySelector('dialog').ariaLabel == 'Item B'")
        press(Keys.ESCAPE)
        find("textarea").send_keys("a clear start")
        find("[value=right]").click()
        at("Pair 2")
        press("u")
        at("Pair 1")
        assert find("#notice").text == "You had answered: B"
        for size in ((1_000, 700), (450, 750), (700, 380)):
            browser.set_window_size(*size)
            once(f"innerWidth <= {size[0]} && innerHeight <= {size[1]} && {IN_SIGHT}")
            assert find(".content").size["height"] > 100
        press(Keys.ARROW_LEFT)
        at("Pair 2")
        browser.get(site.secret)
        once("document.querySelector('#invitation img').naturalWidth")
    study = read_study("s.db")
    assert (study.answers["outcome"].tolist(), *study.comments["comment"]) == ([1], "a clear start")
