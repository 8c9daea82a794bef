"""Headless Chromium, and servers on 127.0.0.1 that stand in for a proxy or a platform."""

import re
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pandas as pd
import pytest

from pairlearn._study.web import gallery
from tests.chromium import BROWSER, FLAGS
from tests.scans import scan, write_pdf

playwright = pytest.importorskip("playwright.sync_api", reason="needs Playwright")
expect = playwright.expect
MARKS = [
    pytest.mark.slow,
    pytest.mark.skipif(not BROWSER, reason="needs Chromium"),
    pytest.mark.xdist_group("web"),
]
DESKTOP, PHONE = {"width": 1_280, "height": 800}, {"width": 340, "height": 640}
OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=30_000)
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


@pytest.fixture
def scripts(texts, monkeypatch):
    """A PDF of two pages, and two scans."""
    monkeypatch.setitem(gallery._AHEAD, "large", 0)
    write_pdf("0.pdf", [scan(k, 50) for k in range(2)], 50)
    for k in (1, 2):
        scan(k, 200).save(f"{k}.jpg")
    pd.DataFrame({"work": ["0.pdf", "1.jpg", "2.jpg"]}).to_csv("items.csv", index_label="id")


def at(page, place):
    """Wait for a pair, and until it takes answers."""
    expect(page).to_have_title(re.compile(rf"{place}\b"))
    page.wait_for_load_state()
    expect(page.locator("[aria-disabled=true]")).to_have_count(0)


@contextmanager
def stand_in(respond):
    """Yield the address of a server. `respond` gives a request's status, headers and body."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = respond(self)
            self.send_response_only(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
