"""PDFs as items: what a judge gets of them, and which are refused."""

import io
import json
from base64 import b64decode
from pathlib import Path

import pytest
from PIL import Image

from pairlearn import LLMJudge, PairlearnWarning, ask, read_items
from pairlearn._data.encoders.image_files import ImageError, for_reading, for_screen, read_image
from pairlearn._study.pdf_pages import read_page
from pairlearn._study.photos import Photo
from pairlearn._study.web import gallery
from pairlearn._utils import limits
from tests.chat_server import completion
from tests.scans import write_pdf
from tests.study.conftest import SameProcess
from tests.study.test_commands import run

COLOURS = [(200, 0, 0), (0, 200, 0), (0, 0, 200)]
LOCK = b"/Encrypt <</Filter/Standard /V 1 /R 2 /P -4 /O (%s) /U (%s)>>" % (b"o" * 32, b"u" * 32)


def pages(colours, size=(85, 120)):
    return [Image.new("RGB", size, colour) for colour in colours]


def typed_pdf(path, page=b"/MediaBox [0 0 595 842]", trailer=b""):
    """A page that is drawn, not scanned, with its lower left corner black. It has no index."""
    Path(path).write_bytes(
        b"%%PDF-1.4\n1 0 obj <</Type/Catalog /Pages 2 0 R>> endobj\n"
        b"2 0 obj <</Type/Pages /Kids [3 0 R] /Count 1>> endobj\n"
        b"3 0 obj <</Type/Page /Parent 2 0 R /Contents 4 0 R %s>> endobj\n"
        b"4 0 obj <</Length 16>> stream\n0 0 200 200 re f\nendstream endobj\n"
        b"trailer <</Root 1 0 R /ID [(a) (a)] %s>>\n%%%%EOF\n" % (page, trailer)
    )


@pytest.fixture
def scripts(texts, monkeypatch):
    monkeypatch.setattr(gallery, "Interpreter", SameProcess)
    Path("scripts").mkdir()
    write_pdf("scripts/ann.PDF", pages(COLOURS), 10, author="Ann Lee", title="Ann's essay")
    pages(["white"])[0].save("scripts/bo.jpg")


def test_a_model_gets_every_page_in_order_and_nothing_else_of_the_file(scripts, server):
    server.respond = lambda request: completion("A")
    line = "ask scripts --question Which? --study s.db --llm small -n 1"
    assert "[page 3 of ann.PDF]" in run(f"{line} --dry-run").stdout
    run(line)
    assert len(server.requests) == 2
    for request in server.requests:
        parts = [part for part in request["messages"][-1]["content"] if "image_url" in part]
        files = [b64decode(part["image_url"]["url"].partition(",")[2]) for part in parts]
        pictures = [Image.open(io.BytesIO(file)) for file in files]
        of_pdf = [picture.getpixel((9, 9)) for picture in pictures if picture.width > 900]
        assert (len(pictures), of_pdf) == (4, [pytest.approx(c, abs=5) for c in COLOURS])
        assert b"Ann" not in b"".join(files)
        assert "ann.PDF" not in json.dumps(request)


def test_a_page_is_upright_and_of_a_bounded_size_however_large_its_paper(texts):
    typed_pdf("a4.pdf")
    page = read_page(Path("a4.pdf"), 0, for_reading)
    assert page.size == pytest.approx((2_480, 3_508), abs=2)
    assert [page.getpixel((9, y)) for y in (9, 3_500)] == [(255,) * 3, (0,) * 3]
    typed_pdf("turned.pdf", b"/MediaBox [0 0 595 842] /Rotate 90")
    page = read_page(Path("turned.pdf"), 0, for_screen)
    assert (page.width > page.height, page.getpixel((9, 9))) == (True, (0, 0, 0))
    typed_pdf("poster.pdf", b"/MediaBox [0 0 90000 90000]")
    assert read_page(Path("poster.pdf"), 0, for_screen).size == pytest.approx((1_109,) * 2, abs=2)


def test_every_page_of_a_tiff_file_is_shown(texts):
    first, *rest = pages(COLOURS)
    first.save("ann.tif", save_all=True, append_images=rest)
    first.save("bo.tif")
    read = [picture.read(for_screen) for picture in Photo.at(Path("ann.tif"), True).pictures]
    assert [picture.getpixel((9, 9)) for picture in read] == COLOURS
    assert Photo.at(Path("bo.tif"), True).n_pages is None


def without_scan(path):
    content = Path("scripts/ann.PDF").read_bytes()
    start = content.rindex(b"\xff\xd8\xff")
    path.write_bytes(content[:start] + bytes(400) + content[start + 400 :])


@pytest.mark.parametrize("command", ["collect", "ask --llm small -n 1"])
@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: path.write_text("Sorry, it's late."), "is damaged, or is no PDF"),
        (lambda path: path.write_bytes(b""), "is damaged, or is no PDF"),
        (lambda path: path.write_bytes(Path("scripts/ann.PDF").read_bytes()[:2_000]), "is "),
        (without_scan, "is damaged"),
        (lambda path: typed_pdf(path, trailer=LOCK), "is locked"),
        (lambda path: write_pdf(path, pages(["red"] * 4)), "has more than the limit of 3 pages"),
        (lambda path: write_pdf(path, pages(["red"], (200, 200))), "has a picture past the limit"),
    ],
)
def test_a_bad_pdf_is_named_before_any_link_or_call(
    scripts, server, monkeypatch, command, make, message
):
    monkeypatch.setattr(limits, "PAGES", 3)
    monkeypatch.setattr(limits, "IMAGE_PIXELS", 20_000)
    make(Path("scripts/cy.pdf"))
    result = run(f"{command} scripts --question Which? --study s.db", 2)
    assert f"cy.pdf' {message}" in " ".join(result.stderr.split())
    assert (result.stdout, server.requests) == ("", [])


def test_python_goes_on_with_the_commands_study_of_a_folder(scripts, server):
    pages(["black"])[0].save("scripts/cy.jpg")
    server.respond = lambda request: completion("A")
    run("ask scripts --question Which? --study s.db --llm small -n 1")
    assert ask("scripts", LLMJudge("small", "Which?"), 2, study="s.db").n_pairs == 2


def test_missing_pdfs_are_refused_and_their_names_are_not_shown_as_text(texts):
    Path("items.csv").write_text("id,script\na,ann.pdf\nb,bo.pdf\n")
    assert "ann.pdf' is missing" in run("collect items.csv --question Q --study s.db", 2).stderr


def test_for_a_fit_pdfs_are_items_only_where_a_folder_has_nothing_else(scripts):
    with pytest.warns(PairlearnWarning, match="left out"):
        assert list(read_items("scripts").ids) == ["bo.jpg"]
    Path("scripts/bo.jpg").unlink()
    assert list(read_items("scripts").ids) == ["ann.PDF"]
    with pytest.raises(ImageError, match="no vision model reads a PDF"):
        read_image(Path("scripts/ann.PDF"))
