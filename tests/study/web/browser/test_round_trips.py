"""Whole visits: from Prolific, from a roster, through a proxy, and the organiser's own."""

import http.client
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import pandas as pd

from pairlearn import read_study
from tests.study.web.browser.conftest import MARKS, PHONE, at, expect, stand_in

pytestmark = MARKS
PID = "5f3a0c9e1b2d4a6c8e0f1a2b"


def test_a_judge_comes_from_prolific_and_goes_back_with_the_code(serve, tab):
    completions = []

    def prolific(request):
        if request.path.startswith("/submissions/complete"):
            completions.append((request.path, request.headers["Referer"]))
        link = f"{site.link}?PROLIFIC_PID={PID}&STUDY_ID=study77&SESSION_ID=session77"
        page = f'<link rel="icon" href="data:,"><a href="{link}">Open study</a>'
        return 200, [("Content-Type", "text/html")], page.encode()

    Path("consent.txt").write_text("We keep your answers.")
    Path("checks.csv").write_text("winner,loser\nt0,t1\n")
    with stand_in(prolific) as platform:
        done = f"{platform}/submissions/complete?cc=C0DE"
        site = serve(
            f"--per-judge 2 --instructions consent.txt --checks checks.csv --completion-url {done}"
        )
        tab.goto(platform)
        tab.get_by_text("Open study").click()
        tab.get_by_role("button", name="I agree").click()
        for place, key in (("Pair 1", "a"), ("Pair 2", "x")):
            at(tab, place)
            assert ("Not you?" in tab.content(), "C0DE" in tab.content()) == (False, False)
            with tab.expect_response("**/judge/**"):
                tab.keyboard.press(key)
        tab.goto(platform)  # They closed the tab, and open the study again.
        tab.get_by_text("Open study").click()
        at(tab, "Pair 2")
        tab.keyboard.press("b")
        expect(tab.get_by_text("C0DE")).to_be_visible()
        tab.get_by_role("link", name="Complete the study").click()
        tab.wait_for_url(done)
    assert completions == [("/submissions/complete?cc=C0DE", None)]
    (judge,) = read_study("s.db")["judges"]
    assert (judge["judge"], judge["n_replies"], judge["n_checks"]) == (PID, 3, 1)
    assert b"session77" not in Path("s.db").read_bytes()


def test_an_invited_judge_answers_and_withdraws(serve, tab):
    Path("roster.csv").write_text("name\nZoë\n", "utf-8")
    site = serve("--roster roster.csv --links links.csv")
    tab.goto(pd.read_csv("links.csv")["link"][0])
    tab.get_by_role("button", name="Left").click()
    at(tab, "Pair 2")
    assert site.answers()["judge"].tolist() == ["Zoë"]
    tab.get_by_role("link", name="Withdraw").click()
    tab.get_by_role("button", name="Delete my answers").click()
    expect(tab.get_by_text("have been deleted")).to_be_visible()
    tab.goto(site.link)
    expect(tab.get_by_text("by invitation")).to_be_visible()
    assert site.progress()["n_answers"] == 0


def test_both_links_work_under_a_proxys_prefix_without_their_last_slash(serve, tab, scripts):
    site, strays = serve(), []
    inner = urlsplit(site.link).netloc

    def proxy(request):
        strays.extend([request.path] * (not request.path.startswith("/a/b/")))
        body = request.rfile.read(int(request.headers["Content-Length"] or 0))
        with closing(http.client.HTTPConnection(inner)) as behind:
            behind.request(request.command, request.path[4:], body, dict(request.headers))
            response = behind.getresponse()
            return response.status, response.getheaders(), response.read()

    with stand_in(proxy) as outer:
        link, secret = (
            url.replace(f"http://{inner}", f"{outer}/a/b") for url in (site.link, site.secret)
        )
        tab.goto(f"{link[:-1]}?judge=Ann")
        tab.get_by_role("button", name="Left").click()
        expect(tab.get_by_role("button", name="Undo")).to_be_enabled()
        tab.goto(secret[:-1])
        expect(tab.get_by_role("link", name="their own link")).to_have_attribute("href", link)
        tab.goto("about:blank")
    assert strays == []


def test_the_organisers_page_goes_on_after_a_download_and_says_when_it_is_stale(serve, tab):
    ann = (site := serve(fits=True)).visitor("Ann")
    for _ in range(10):
        ann.press()
    site.organiser("estimates.csv")
    tab.set_viewport_size(PHONE)
    tab.clock.install()
    with tab.expect_response("**/?at=*"):
        tab.goto(site.secret)

    def refreshed(locator):
        for _ in range(300):
            tab.clock.fast_forward(5_000)
            if locator.count():
                return locator
            tab.wait_for_timeout(100)
        raise AssertionError(tab.inner_text("main"))

    (download := tab.get_by_role("link", name="Download the workbook")).focus()
    with tab.expect_download() as saved:
        tab.keyboard.press("Enter")
    assert saved.value.suggested_filename == "results.xlsx"
    ann.press()
    refreshed(tab.locator("#progress").get_by_text("11", exact=True))
    expect(download).to_be_focused()
    tab.locator(".entry").last.click()
    expect(tab.get_by_role("rowheader").first).to_be_visible()
    tab.go_back()
    tab.locator(".entry").last.scroll_into_view_if_needed()
    site.close()
    expect(refreshed(tab.get_by_text("out of date"))).to_be_in_viewport(ratio=1)
