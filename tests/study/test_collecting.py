"""`collect` from Python."""

import gc
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPException
from pathlib import Path
from urllib.parse import urlsplit

import pandas as pd
import polars as pl
import pytest

from pairlearn import InputError, collect, read_items, read_study
from pairlearn._study.web import refits
from tests.visitors import Visitor


@pytest.fixture(autouse=True)
def no_fits(monkeypatch):
    monkeypatch.setattr(refits._Refitter, "_watch", lambda self: None)


def answer(link, n_pairs, name="Ann"):
    with closing(Visitor(link)) as judge:
        pages = [judge.go(f"?judge={name}")]
        return pages + [judge.press() for _ in range(n_pairs)]


def test_every_form_of_the_items_goes_on_with_one_study_and_one_link(texts):
    frame, links = texts[["id", "text"]], set()
    forms = frame, frame.set_index("id"), pl.read_csv("items.csv"), "items.csv", Path("items.csv")
    for items in (*forms, read_items("items.csv")):
        with collect(items, "Which?", "s.db") as server:
            assert "A thing that is worth" in answer(server.judges_url, 1)[0].text
            links.add((server.judges_url, server.organiser_url))
    ((judges, organiser),) = links
    assert urlsplit(judges).hostname == urlsplit(organiser).hostname == "127.0.0.1"
    assert organiser not in repr(server)
    assert read_study("s.db")["n_answers"] == 6


def test_options_and_the_dialect_reach_the_pages(texts):
    texts.rename(columns={"id": "key"}).assign(text="Grüße").to_csv(
        "items.csv", index=False, encoding="cp850"
    )
    listed = pd.DataFrame({"first": ["t0", "t2"], "second": ["t1", "t3"]})
    options = {"show": "all", "pairs": listed, "same": True, "per_judge": 2}
    options |= {"instructions": "Be fair.", "completion_url": "https://example.org/?cc=C0DE"}
    with (
        collect("items.csv", "Alike?", "s.db", id="key", encoding="cp850", **options) as server,
        closing(Visitor(server.judges_url)) as ann,
    ):
        assert "Be fair." in ann.go("?judge=Ann").text
        assert "Grüße" in ann.press().text
        ann.press("same")
        assert "C0DE" in ann.press("different").text
    answers = pd.DataFrame(read_study("s.db").answers)
    assert list(map(sorted, answers[["first", "second"]].to_numpy())) == listed.to_numpy().tolist()
    assert answers["same"].tolist() == [1, 0]


def test_leaving_amid_answers_and_an_error_loses_none_and_leaves_nothing_running(texts):
    def work(name):
        with closing(Visitor(server.judges_url)) as judge, suppress(OSError, HTTPException):
            judge.go(f"?judge={name}")
            while judge.press().status == 200:
                told.append(name)
                if len(told) > 30:
                    enough.set()

    before, told, enough = set(threading.enumerate()), [], threading.Event()
    with ThreadPoolExecutor(4, "judge") as pool:
        with suppress(ZeroDivisionError), collect("items.csv", "Which?", "s.db") as server:
            runs = [pool.submit(work, name) for name in "abcd"]
            assert enough.wait(60)
            raise ZeroDivisionError
        left = [thread.name for thread in set(threading.enumerate()) - before]
    assert [run.result() for run in runs] == [None] * 4
    assert [name for name in left if not name.startswith("judge")] == []
    assert len(told) <= read_study("s.db")["n_answers"] <= len(told) + 4
    assert sorted(path.name for path in Path().iterdir()) == ["items.csv", "s.db"]
    socket.create_server(("127.0.0.1", urlsplit(server.judges_url).port)).close()


def test_it_runs_from_the_call_in_any_thread_until_any_closes_it_and_only_once(texts):
    with ThreadPoolExecutor(1) as pool:
        server = pool.submit(collect, "items.csv", "Which?", "s.db").result()
    link, close = server.judges_url, server.close
    gc.collect()
    answer(link, 2)
    assert read_study("s.db")["n_answers"] == 2
    for _ in range(2):  # A refusal must leave the lock with its holder.
        with pytest.raises(InputError, match="Another run is asking people"):
            collect("items.csv", "Which?", "s.db")
    close()
    close()
    collect("items.csv", "Which?", "s.db").close()


@pytest.mark.slow
def test_a_script_needs_no_guard_and_its_fits_end_with_the_block(texts):
    Path("script.py").write_text("""
import os, time
from pairlearn import collect
from tests.visitors import Visitor
print("started")
with collect("items.csv", "Which?", "s.db") as server:
    (ann := Visitor(server.judges_url)).go("?judge=Ann")
    ann.press()
    while "From 1 answer" not in Visitor(server.organiser_url).go().text:
        time.sleep(0.3)
try:
    os.waitpid(-1, os.WNOHANG)
except ChildProcessError:
    print("alone")
collect("items.csv", "Which?", "s.db")  # This one is never closed.
""")
    root = Path(__file__).parents[2]
    program = f"import runpy, sys; sys.path.append({str(root)!r}); "
    program += "runpy.run_path('script.py', run_name='__main__')"
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=200)
    assert (ended.returncode, ended.stdout.split(), ended.stderr) == (
        0,
        [b"started", b"alone"],
        b"",
    )
    assert sorted(path.name for path in Path().iterdir()) == ["items.csv", "s.db", "script.py"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"show": None}, r"with show=\[...\]"),
        ({"show": []}, "show is empty"),
        ({"per_judge": 0}, "per_judge must be a whole number"),
        ({"max_appearances": 1.5}, "max_appearances must be a whole number"),
        ({"port": 70_000}, "65,535 or less"),
        ({"same": "no"}, "True or False"),
        ({"study": None}, "name of a file"),
        ({"instructions": "consent.txt"}, "consent.txt can't be read"),
        ({"instructions": "word " * 50_000}, "past the limit"),
        ({"pairs": pd.DataFrame({"first": ["t0"], "second": ["t0"]})}, "paired with itself"),
        ({"per_juge": 3}, "no keyword 'per_juge'"),
    ],
)
def test_a_bad_argument_is_refused_before_anything_is_written(texts, options, message):
    with pytest.raises(InputError, match=message):
        collect(texts, "Which?", **{"study": "s.db", "show": "text"} | options)
    assert [path.name for path in Path().iterdir()] == ["items.csv"]
