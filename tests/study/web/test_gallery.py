"""The pictures that the pages send."""

import io
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import pandas as pd
import pytest
from PIL import Image

from pairlearn import InputError
from pairlearn._study.photos import Picture
from pairlearn._study.web import gallery
from pairlearn._utils.forks import Interpreter
from tests.scans import write_pdf


@pytest.fixture
def scripts(texts):
    pages = [Image.new("RGB", (83, 117), (100 * k, 0, 0)) for k in range(3)]
    write_pdf("ann.pdf", pages, 10, author="Ann Lee")
    Image.new("L", (1_000, 4_200)).save("bo.png")
    pd.DataFrame({"id": ["a", "b"], "work": ["ann.pdf", "bo.png"]}).to_csv("items.csv", index=False)


@pytest.fixture
def on_demand(monkeypatch):
    monkeypatch.setitem(gallery._AHEAD, "large", 0)


def test_every_page_is_a_picture_that_leads_to_a_large_copy(serve, scripts, on_demand):
    page = (judge := serve().visitor("Cy")).page
    assert (b"ann" in page.body, b".pdf" in page.body, b"Lee" in page.body) == (False,) * 3
    shown = [Image.open(io.BytesIO(judge.go(url).body)) for url in page.find("img", "src")]
    of_pdf = [picture.getpixel((9, 9))[0] for picture in shown if picture.height < 2_000]
    assert (len(shown), of_pdf) == (4, pytest.approx([0, 100, 200], abs=3))
    large = sorted((url for url in page.find("a", "href") if "large/" in url), key=len)
    assert Image.open(io.BytesIO(judge.go(large[0]).body)).size == (1_000, 4_200)
    assert Image.open(io.BytesIO(judge.go(large[1]).body)).width >= 2_480
    assert b"Lee" not in judge.page.body
    for wrong in ("-0.jpg", "-4.jpg", ".jpg", "-1.pdf"):
        assert judge.go(large[1].replace("-1.jpg", wrong)).status == 404


def test_answers_go_on_while_more_pictures_wait_than_there_are_threads(
    serve, scripts, on_demand, monkeypatch
):
    monkeypatch.setattr("pairlearn._study.web.server._THREADS", 1)
    judge, begun, go_on = (site := serve()).visitor("Cy"), Event(), Event()
    monkeypatch.setattr(Picture, "jpeg", lambda *_: begun.set() or (go_on.wait(60) and b"late"))
    large = [url for url in judge.page.find("a", "href") if "large/" in url]
    with ThreadPoolExecutor(4) as pool:
        others = [site.visitor() for _ in large]
        waiting = [pool.submit(other.go, url) for other, url in zip(others, large, strict=True)]
        assert begun.wait(60)
        assert judge.go(large[0].replace("large", "photo")).status == 200
        assert judge.go("?judge=Cy").status == judge.press().status == 200
        assert not any(each.done() for each in waiting)
        go_on.set()
    assert [each.result().body for each in waiting] == [b"late"] * 4


def test_pictures_past_the_room_for_copies_are_sent_all_the_same(
    serve, scripts, on_demand, monkeypatch
):
    monkeypatch.setattr(gallery._Copies.__init__, "__defaults__", (1,))
    page = (judge := serve().visitor("Cy")).page
    for url in page.find("img", "src") * 2:
        assert Image.open(io.BytesIO(judge.go(url).body)).convert("L").width > 500


@pytest.mark.slow
def test_a_file_that_crashes_its_decoder_is_named(serve, scripts, monkeypatch):
    class Crashing(Interpreter):
        def run(self, jpeg, *given):
            is_bad = jpeg.__self__.photo.path == Path("ann.pdf").absolute()
            return super().run(*((os._exit, 9) if is_bad else (jpeg, *given)))

    monkeypatch.setattr(gallery, "Interpreter", Crashing)
    with pytest.raises(InputError, match=r"ann.pdf' crashed its decoder. Save it again, or \w+.$"):
        serve()
