"""What the organiser sees and downloads of a small study."""

import csv
import io
import re
import shutil
import subprocess
from pathlib import Path
from threading import Event
from urllib.parse import quote

import fastexcel
import pandas as pd
import pytest
import zxingcpp
from PIL import Image

from pairlearn import read_study
from pairlearn._study.web import refits
from pairlearn._utils import limits
from tests.study.test_commands import run
from tests.study.web.test_refits import table

NAMES = "Zoë", "王芳", "=1+1"
COMMENT = '=HYPERLINK("x")\n<b>論點</b> is clear'


@pytest.fixture
def finished(serve, texts):
    """Three judges agree that t0 beats t1 and t2, which both beat t3."""
    Path("pairs.csv").write_text("first,second\nt0,t1\nt0,t2\nt1,t3\nt2,t3\n")
    items = texts[:4][["id"]].assign(text=[f"It is worth {k}." for k in (3, 1, 2, 0)])
    items.to_csv("items.csv", index=False)
    with serve("--comments --pairs pairs.csv") as site:
        for name in NAMES:
            judge = site.visitor(quote(name))
            while judge.page.forms:
                worths = site.worths(judge.page)
                notes = (
                    {f"comment_{'AB'[worths.index(3)]}": COMMENT} if set(worths) == {1, 3} else {}
                )
                judge.press(site.better(judge.page), **notes)


def test_after_a_restart_the_page_and_the_download_wait_for_the_fit(serve, finished, monkeypatch):
    review, go_on = refits.review_and_plan, Event()
    monkeypatch.setattr(refits, "review_and_plan", lambda *given: go_on.wait(60) and review(*given))
    page = (site := serve(fits=True)).organiser()
    assert ("being fitted" in page.text, "More are needed" in page.text) == (True, False)
    go_on.set()
    assert len(table(site.organiser(page.links["The ranking"]))) == 4
    assert re.findall(r"(\d) t\d It is", site.organiser().text) == ["1", "2", "2", "4"]


def test_undone_and_withdrawn_answers_leave_the_ranking(serve):
    ann = (site := serve(fits=True)).visitor("Ann")
    for button, n_answers in (("left", 1), ("left", 2), ("undo", 1), ("undo", 0), ("left", 1)):
        ann.press(button)
        ranking = table(site.organiser("estimates.csv"))
        assert sum(ranking.get("answers", [])) == 2 * n_answers
        assert ("Percentile" in site.organiser().text) == bool(n_answers)
    ann.go(ann.page.url, {"withdraw": 1})
    assert table(site.organiser("estimates.csv")).empty


def test_each_row_leads_to_the_whole_item_with_its_answers_and_comments(serve, finished):
    (site := serve(fits=True)).organiser("estimates.csv")
    links = [url for url in site.organiser().find("a", "href") if url.startswith("item-")]
    best, worst = site.organiser(links[0]), site.organiser(links[-1])
    assert re.search(r"t0 Place 1 of 4\..* It is worth 3\.", best.text)
    assert (best.text.count(" ".join(COMMENT.split())), "b" in dict(best.tags)) == (3, False)
    assert (best.text.count("Chosen t"), worst.text.count("Not chosen t")) == (6, 6)
    assert (
        "It is worth 1."
        in site.organiser(min(filter(re.compile("item-").match, best.find("a", "href")))).text
    )
    assert site.organiser("item-4").status == site.visitor().go(links[0]).status == 404


def test_comments_are_downloaded_by_item_and_stay_text(serve, finished):
    content = serve().organiser("comments.csv").body
    assert content.startswith(b"\xef\xbb\xbf")  # Excel needs the mark.
    assert pd.read_csv(io.BytesIO(content)).values.tolist() == [
        ["t0", name.replace("=", "'="), f"'{COMMENT}"] for name in NAMES
    ]
    for _ in range(2):
        run("study s.db --comments comments.csv")
    assert Path("comments.csv").read_bytes() == content[3:]


def test_undo_shows_the_answer_and_its_comments_again_and_takes_both_out(serve):
    ann = serve("--comments").visitor("Ann")
    longest = "😀\r\n" * (limits.COMMENT // 2 - 1) + "😀😀"
    assert ann.press("left", ann.page, comment_A=longest + "!").status == 413
    first = ann.go("?judge=Ann")
    ann.press("equal", comment_A=longest, comment_B=longest)
    assert read_study("s.db").comments["comment"].tolist() == [longest.replace("\r", "")] * 2
    page = ann.press("undo")
    assert ("You had answered: About equal" in page.text, read_study("s.db")["n_comments"]) == (
        True,
        0,
    )
    ann.press("skip", comment_A=" ")
    assert read_study("s.db")["n_comments"] == 1
    assert "You had answered" not in first.text + ann.page.text


def test_a_study_without_comments_takes_none(serve):
    (ann := serve().visitor("Ann")).press("left", comment_A="Hello")
    assert (b"textarea" in ann.page.body, read_study("s.db")["n_comments"]) == (False, 0)


def as_calc_shows(content):
    Path("results.xlsx").write_bytes(content)
    to_csv = "csv:Text - txt - csv (StarCalc):44,34,76,1,,0,false,true,true,false,false,-1"
    profile = f"-env:UserInstallation={Path('profile').absolute().as_uri()}"
    line = ["soffice", "--headless", profile, "--convert-to", to_csv, "results.xlsx"]
    subprocess.run(line, check=True, capture_output=True, timeout=120)
    return {
        path.stem.partition("-")[2]: list(csv.reader(io.StringIO(path.read_text("utf-8"))))
        for path in Path().glob("results-*.csv")
    }


def as_stored(content):
    book = fastexcel.read_excel(content)
    sheets = (book.load_sheet(name, header_row=None, dtypes="string") for name in book.sheet_names)
    return {sheet.name: list(map(list, sheet.to_polars().fill_null("").rows())) for sheet in sheets}


NO_CALC = pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")


@pytest.mark.parametrize(
    "opened", [as_stored, pytest.param(as_calc_shows, marks=[pytest.mark.slow, NO_CALC])]
)
def test_the_workbook_has_the_pages_figures_and_explains_each_column(serve, finished, opened):
    site = serve(fits=True)
    sheets, page = opened(site.organiser("results.xlsx").body), site.organiser().text
    about = sheets.pop("About")
    assert set(sheets) == {"Ranking", "Answers", "Judges", "Comments"}
    explained = {(sheet, column) for sheet, column, meaning in about[1:] if sheet and meaning}
    assert explained == {(name, column) for name, rows in sheets.items() for column in rows[0]}
    assert len(sheets["Ranking"]) == 5
    for name, place, percentile, lower, upper, n_answers, shown in sheets["Ranking"][1:]:
        assert (
            f"{place} {name} {shown} {float(percentile)} ({lower} to {upper}) {n_answers}" in page
        )
    assert [row[0] for row in sheets["Judges"][1:]] == list(NAMES)
    assert sheets["Comments"][1:] == [["t0", name, COMMENT] for name in NAMES]
    assert [row[3] for row in sheets["Answers"][1:]] == [name for name in NAMES for _ in range(4)]


@pytest.mark.parametrize("line", ["", "--same"])
def test_the_workbook_of_a_study_with_no_answer_opens(serve, line):
    sheets = as_stored(serve(line, fits=True).organiser("results.xlsx").body)
    assert (len(sheets), len(sheets["Answers"])) == (5, 1)


def test_the_qr_code_holds_the_judges_link_as_the_organiser_reaches_it(serve):
    def scanned(query=""):
        page = site.organiser(query)
        picture = Image.open(io.BytesIO(site.organiser(page.find("img", "src")[0]).body))
        (code,) = zxingcpp.read_barcodes(picture.convert("L"))
        assert page.links["their own link"] == code.text
        return code.text, "works only on this machine" in page.text

    site = serve()
    assert scanned() == scanned("?at=javascript:alert(1)") == (site.link, True)
    proxied = re.sub("http://[^/]+", "https://example.org/study", site.link)
    assert scanned("?at=https://example.org/study/") == (proxied, False)
