import ssl

import numpy as np
import pandas as pd
import pytest

from pairlearn import LLMJudge
from pairlearn._study import asking
from pairlearn._study.llm import dispatch
from tests.chat_server import ChatServer


class SameProcess:
    """It spares a test the start of another Python."""

    def __init__(self, *modules, yielding=False):
        self.kill = self.close = lambda: None

    def run(self, function, *given):
        return function(*given)


@pytest.fixture
def texts(tmp_path, monkeypatch):
    """Forty texts, each of which states its worth. They are in items.csv too."""
    monkeypatch.chdir(tmp_path)
    worths = np.random.default_rng(0).permutation(40)
    frame = pd.DataFrame({"id": [f"t{k}" for k in range(40)], "worth": worths})
    frame["text"] = [f"A thing that is worth {each}." for each in worths]
    frame[["id", "text"]].to_csv("items.csv", index=False)
    return frame


@pytest.fixture
def random_pairs(monkeypatch):
    """Spare a test that is not about the choice of pairs the fits for it."""
    monkeypatch.setattr(asking, "fit_and_plan", lambda *request: None)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setattr(dispatch, "_FIRST_WAIT", 0.002)
    monkeypatch.setattr(asking, "Interpreter", SameProcess)
    # The server speaks plain HTTP, and the certificates take longer to load than most tests run.
    monkeypatch.setattr(ssl.SSLContext, "load_verify_locations", lambda *_, **__: None)
    with ChatServer() as running:
        monkeypatch.setenv("OPENAI_BASE_URL", running.url)
        yield running


@pytest.fixture
def judge(server):
    return LLMJudge("small", "Which is worth more?", base_url=server.url, concurrency=4)
