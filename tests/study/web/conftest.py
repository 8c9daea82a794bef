import json
import re
import shlex
from contextlib import ExitStack, closing

import pandas as pd
import pytest
from click.testing import CliRunner

from pairlearn import collect
from pairlearn._cli import collect as command
from pairlearn._cli.main import main
from pairlearn._study.web import gallery, refits, writer
from tests.study.conftest import SameProcess
from tests.visitors import Visitor

KEYWORDS = (
    *("same", "within", "max_appearances", "per_judge", "instructions", "completion_url"),
    *("roster", "links", "avoid", "comments", "checks", "language"),
)


class Served(ExitStack):
    """The pages of items.csv and s.db, in this process. `line` has the command's options."""

    def __init__(self, line, told):
        super().__init__()
        usual = ["items.csv", "--question", "Which is worth more?", "--study", "s.db"]
        given = command.collect.make_context("", usual + shlex.split(line)).params
        options = {name: given[name] for name in KEYWORDS} | {"pairs": given["pairs_path"]}
        show = "all" if given["show_all"] else given["show"] or None
        server = collect(
            "items.csv", given["question"], "s.db", show=show, random_state=0, **options
        )
        self.enter_context(server)
        self.links = server.links
        self.link, self.secret, self.told = server.judges_url, server.organiser_url, told

    def visitor(self, name=None):
        visitor = self.enter_context(closing(Visitor(self.link)))
        visitor.go(self.links.get(name) or (f"?judge={name}" if name else ""))
        return visitor

    def organiser(self, name=""):
        return self.enter_context(closing(Visitor(self.secret))).go(name)

    @staticmethod
    def progress():
        return json.loads(CliRunner().invoke(main, "study s.db --json -o pairs.csv").stdout)

    def answers(self):
        self.progress()
        return pd.read_csv("pairs.csv", keep_default_na=False)

    @staticmethod
    def worths(page):
        return tuple(map(int, re.findall(r"is worth (\d+)", page.text)))

    def better(self, page):
        left, right = self.worths(page)
        return "left" if left > right else "right"


@pytest.fixture
def serve(texts, monkeypatch):
    for module in (gallery, refits):
        monkeypatch.setattr(module, "Interpreter", SameProcess)
    monkeypatch.setattr(refits, "_SHORTEST_REST", 0.05)
    told, watch = [], refits._Refitter._watch
    for module in (gallery, refits, writer):
        monkeypatch.setattr(module, "say", told.append)
    with ExitStack() as stack:

        def start(line="", fits=False):
            monkeypatch.setattr(refits._Refitter, "_watch", watch if fits else lambda self: None)
            return stack.enter_context(Served(line, told))

        yield start
