"""A call that fails is never a skip, and a run with no answer never passes for a success."""

import json
import socket
from pathlib import Path
from threading import Event, Thread

import pytest

from pairlearn import InputError, LLMJudge, PairlearnWarning, ask
from pairlearn._study.llm import client
from pairlearn._study.llm.judge import Prompt
from tests.chat_server import completion, error, honest, worths
from tests.study.llm.test_client import is_right
from tests.study.test_commands import ASK, progress, run


@pytest.mark.parametrize(
    "failure",
    [
        error(400, "You have reached your specified API usage limits."),
        error(400, "Model unloaded."),
        error(400, "Something that no one has seen before"),
        error(400, "The request took too long"),
        error(403, "Your account was flagged under our content policy"),
        completion("A", finish="error"),
        completion("", finish="insufficient_system_resource"),
        {"error": {"code": 503}},
        {"error": "Upstream is down"},
        {"choices": [completion("A")["choices"][0] | {"error": {"code": "502"}}]},
    ],
)
def test_a_server_that_begins_to_fail_leaves_the_pairs_to_come(
    texts, server, judge, monkeypatch, failure
):
    monkeypatch.setattr(client, "_OUTAGE", 0.02)
    server.respond = lambda body: honest(body) if len(server.requests) <= 2 else failure
    with pytest.raises((InputError, ConnectionError), match=r"answers \d{3}"):
        ask(texts, judge, 2, show="text", study="s.db")
    server.respond = honest
    pairs = ask(texts, judge, 2, show="text", study="s.db")
    assert (pairs.n_pairs, is_right(pairs, texts)) == (2, True)


def test_a_rate_limit_with_status_200_is_waited_out(texts, server, judge):
    server.respond = lambda b: honest(b) if len(server.requests) % 3 else {"error": {"code": 429}}
    assert ask(texts, judge, 6, show="text").n_pairs == 6


@pytest.mark.parametrize("refusal", [error(403, "Input flagged"), error(403, "Stopped by rule 7")])
def test_an_item_that_is_refused_from_the_first_call_blocks_no_other(texts, server, refusal):
    Path("p.csv").write_text("first,second\nt0,t1\nt0,t2\nt0,t3\nt4,t5\n")
    server.respond = lambda body: refusal if texts["worth"][0] in worths(body) else honest(body)
    run(f"{ASK} --pairs p.csv")
    assert progress().items() >= {"n_answers": 1, "n_skipped": 3, "n_pending": 0}.items()
    run(f"{ASK} --pairs p.csv --retry-skipped")
    assert progress()["n_skipped"] == 3


@pytest.mark.slow
def test_many_items_that_are_rejected_for_no_known_cause_are_all_skipped(texts, server):
    server.respond = lambda body: honest(body) if min(worths(body)) >= 20 else error(400, "No")
    judge = LLMJudge("small", "Which?", base_url=server.url, concurrency=1)
    with pytest.warns(PairlearnWarning, match="rejected by the server"):
        pairs = ask(texts.sort_values("worth")[16:23], judge, 21, show="text", random_state=0)
    assert pairs.n_pairs == 3


@pytest.mark.usefixtures("random_pairs")
def test_a_run_with_no_answer_fails_and_its_pairs_can_be_asked_again(texts, server):
    def respond(body):
        return honest(body) if body["max_tokens"] > 50 else completion("So the", finish="length")

    server.respond = respond
    told = " ".join(run(f"{ASK} -n 3 --max-tokens 16", 2).stderr.split())
    assert "'So the'. Raise --max-tokens, and add --retry-skipped" in told
    run(f"{ASK} -n 3 --max-tokens 99", 2)
    assert "6 calls" in run(f"{ASK} -n 3 --retry-skipped --dry-run").stdout
    run(f"{ASK} -n 3 --max-tokens 99 --retry-skipped")
    assert [body["max_tokens"] for body in server.requests] == [16] * 6 + [99] * 6
    (judge,) = progress()["judges"]
    assert (judge["n_answers"], judge["n_skipped"], judge["input_tokens"]) == (3, 0, 1_200)
    assert "every pair of this run" in run(f"{ASK} -n 9 --max-tokens 16", 2).stderr


def test_only_the_order_that_was_skipped_is_asked_again(texts, server, judge):
    server.respond = lambda body: completion("?") if len(server.requests) == 1 else honest(body)
    with pytest.warns(PairlearnWarning, match="no answer for 1 pair"):
        ask(texts, judge, 3, show="text", study="s.db")
    again = LLMJudge(judge.model, judge.question, retry_skipped=True)
    assert ask(texts, again, 3, show="text", study="s.db").n_pairs == 3
    assert server.requests[6:] == server.requests[:1]


def test_a_prompt_that_the_server_cut_short_is_a_skip(texts, server, judge):
    def respond(body):
        n_tokens = min(len(json.dumps(body["messages"])) // 4, 4_096)
        return honest(body) | {"usage": {"prompt_tokens": n_tokens}}

    server.respond = respond
    texts.loc[0, "text"] += " And so on." * 2_000
    texts.loc[1, "text"] += " And so on." * 1_000
    with pytest.warns(PairlearnWarning, match="3 pairs of 6.*prompt cut short by the server"):
        pairs = ask(texts[:4], judge, 6, show="text")
    assert 0 not in {*pairs.first, *pairs.second}


@pytest.mark.parametrize(
    ("text", "n_tokens", "was_cut"),
    [
        ("a few plain words " * 1_000, 4_000, False),
        ("a few plain words " * 1_000, 4_095, True),
        ("a few plain words " * 1_000, 3_000, True),
        ("a few plain words " * 1_000, 0, False),
        ("a few plain words " * 900, 4_096, False),
        ("评论很好" * 3_000, 4_096, True),
        ("评论很好" * 3_000, 6_000, False),
        (("    " * 9 + "-" * 80 + "\n") * 300, 900, False),
    ],
    ids=lambda value: str(value)[:8],
)
def test_a_cut_is_told_from_a_thrifty_tokenizer(text, n_tokens, was_cut):
    assert Prompt("", [text]).was_cut(n_tokens) == was_cut


def test_a_hung_server_ends_the_run_and_one_hung_call_is_repeated(texts, server, monkeypatch):
    monkeypatch.setattr(client, "_UNREACHED", 0.0)
    released = Event()
    server.respond = lambda body: released.wait() and None
    assert "no reply in 0.1 seconds" in run(f"{ASK} -n 2 --timeout 0.1", 1).stderr
    server.respond = lambda body: honest(body) if first.is_set() else first.set() or released.wait()
    first = Event()
    monkeypatch.setattr(client, "_UNREACHED", 60.0)
    run(f"{ASK} -n 2 --timeout 1")
    released.set()
    assert progress()["n_answers"] == 2


def test_a_server_that_only_sends_blanks_is_hung_too():
    ended = Event()

    def trickle(listener):
        with listener.accept()[0] as connection:
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 999999\r\n\r\n")
            while not ended.wait(0.02):
                connection.sendall(b" ")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := Thread(target=trickle, args=[listener], daemon=True)).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        connection = client.Connection(LLMJudge("small", "Which?", base_url=url))
        with pytest.raises(TimeoutError):
            connection.post({}, 0.2)
        ended.set()
        thread.join()
        connection.close()
