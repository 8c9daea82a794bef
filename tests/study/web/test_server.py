"""`pairlearn collect` as a process: its start, its restart, and its ends."""

import http.client
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from click.testing import CliRunner

from pairlearn import PairlearnWarning
from pairlearn._cli.main import main
from pairlearn._study.web.server import origin
from pairlearn._utils.errors import InputError
from tests.study.web.conftest import Served
from tests.visitors import Visitor, collecting

USUAL = "items.csv", "--question", "Which is worth more?", "--study", "s.db"


def refused(*more):
    result = CliRunner().invoke(main, ["collect", *USUAL, *more], catch_exceptions=False)
    assert (result.exit_code, result.stdout) == (2, "")
    return result.stderr


@pytest.mark.slow
def test_after_a_kill_the_same_links_work_and_every_acknowledged_answer_is_there(serve, texts):
    told = []

    def work(name):
        with closing(Visitor(link)) as judge, suppress(OSError, http.client.HTTPException):
            page = judge.go(f"?judge={name}")
            while judge.press("left").status == 200:
                told.append((name, *Served.worths(page)))
                page = judge.page
        return page

    with collecting(".", *USUAL) as (run, link, secret), ThreadPoolExecutor(8) as pool:
        running = [pool.submit(work, name) for name in "abcdefgh"]
        while len({name for name, *_ in told}) < 8 or len(told) < 60:
            assert not any(each.done() for each in running)
            time.sleep(0.01)
        run.kill()
    site, worth = serve(), texts.set_index("id")["worth"]
    assert (site.link, site.secret) == (link, secret)

    def held():
        answers = site.answers()
        ends = (answers[side].map(worth) for side in ("first", "second"))
        return sorted(zip(answers["judge"], *ends, strict=True))

    assert set(held()) >= set(told)
    for name, each in zip("abcdefgh", running, strict=True):
        assert site.visitor().press("left", each.result()).status == 200
        told.append((name, *site.worths(each.result())))
    assert held() == sorted(told)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="limits the files of another process")
def test_a_full_disk_is_explained_and_then_ctrl_c_ends_with_a_summary(texts):
    import resource

    Path("consent.txt").write_bytes("Grüße\r\n".encode("utf-16"))
    more = "--instructions", "consent.txt"
    with (
        collecting(".", *USUAL, *more, stderr=subprocess.PIPE) as (run, link, _),
        closing(Visitor(link)) as ann,
    ):
        assert "Grüße" in ann.go().text
        ann.press(name="Ann")
        second = ann.press("left")
        usual = resource.prlimit(run.pid, resource.RLIMIT_FSIZE, (100, resource.RLIM_INFINITY))
        assert (ann.press("left").status, "could not be saved" in ann.page.text) == (503, True)
        resource.prlimit(run.pid, resource.RLIMIT_FSIZE, usual)
        assert "Pair 3" in ann.press("right", second).text
        assert "Another run is asking people" in refused()
        run.send_signal(signal.SIGINT)
        rest, told = run.communicate(timeout=60)
    assert (run.returncode, rest, told.count("Check the free space")) == (0, "", 1)
    assert "Ann: 2 answers, 1 to come. Side bias: 50%" in told
    assert "Traceback" not in told
    assert sorted(path.name for path in Path().iterdir()) == ["consent.txt", "items.csv", "s.db"]


@pytest.mark.skipif(sys.platform == "win32", reason="moves an open file")
def test_a_study_that_is_moved_away_takes_no_answer_until_it_is_back(serve):
    first = (ann := (site := serve()).visitor("Ann")).page
    Path("s.db").rename("moved.db")
    assert (ann.press().status, "s.db does not exist" in site.organiser().text) == (503, True)
    Path("moved.db").rename("s.db")
    assert (ann.press(page=first).status, site.progress()["n_answers"]) == (200, 1)


def test_a_busy_port_is_refused_if_it_was_named_and_else_replaced(serve):
    with serve() as site:
        port = urlsplit(site.link).port
    with socket.create_server(("127.0.0.1", port)):
        assert f"Port {port} is already in use" in refused("--port", str(port), "--study", "new.db")
        assert not Path("new.db").exists()
        with pytest.warns(PairlearnWarning, match="the links have changed"):
            moved = serve()
    assert moved.visitor("Ann").page.status == 200


def test_the_question_can_change_until_the_first_answer(serve):
    with serve() as site:
        old = site.visitor("Ann").page
    with serve("--question Better?") as site:
        ann = site.visitor()
        assert ann.press(page=old).status == 404
        assert "Better?" in ann.go(old.url).text
        ann.press(name="Ann")
        ann.press()
    with pytest.raises(InputError, match="holds answers to another question"):
        serve()
    assert site.progress()["n_answers"] == 1


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--completion-url", "javascript:alert(1)"], "must begin with https://"),
        (["--completion-url", "example.org/done"], "must begin with https://"),
        (["--question", " "], "question must be some text"),
        (["--host", ""], "host must be some text"),
        (["--study", "-"], "must be a file"),
        (["--study", "items.csv"], "is not a study, and is left as it is"),
        (["--study", "nowhere/s.db"], "nowhere"),
        (["--instructions", "none.txt"], "can't be read"),
        (["--instructions", "consent.pdf"], "is a PDF. Save it as plain text"),
        (["--instructions", "long.txt"], "longer than the limit"),
        (["--instructions", "blank.txt"], "is empty"),
        (["--within", "id"], "group"),
    ],
)
def test_a_bad_option_is_refused_before_anything_is_written(texts, more, message):
    for name, text in (
        ("consent.pdf", "%PDF-1.7"),
        ("long.txt", "x" * 10**6),
        ("blank.txt", " \n"),
    ):
        Path(name).write_text(text)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in refused(*more)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_link_has_an_address_that_a_browser_can_visit():
    assert origin("0.0.0.0", "0.0.0.0", 80) == f"http://{socket.gethostname()}:80"
    assert origin("::1", "::1", 80) == "http://[::1]:80"
