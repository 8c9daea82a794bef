import json
import re
import shlex
from contextlib import ExitStack, closing

import pandas as pd
import pytest
from click.testing import CliRunner

from pairlearn._cli.collect import collect
from pairlearn._cli.designs import read_design
from pairlearn._cli.main import main
from pairlearn._io.files import Inputs
from pairlearn._study.web import refits
from pairlearn._study.web.app import serving
from pairlearn._study.web.site import Settings
from tests.visitors import Visitor

DESIGN = "show", "show_all", "within", "max_appearances", "pairs_path", "id_column", "seed"


class Served(ExitStack):
    """The pages of items.csv and s.db, in this process. `line` has the command's options."""

    def __init__(self, line):
        super().__init__()
        usual = ["items.csv", "--question", "Which is worth more?", "--study", "s.db"]
        given, self.told = collect.make_context("", usual + shlex.split(line)).params, []
        choices = {name: given[name] for name in DESIGN}
        items, design = read_design(Inputs(), given["items_path"], given["per_judge"], **choices)
        text = given["instructions"] and given["instructions"].read_text("utf-8")
        kind, url = "same" if given["same"] else "larger", given["completion_url"]
        settings = Settings(given["path"], given["question"], kind, design, text, url)
        self.link, self.secret = self.enter_context(
            serving(settings, items, "127.0.0.1", given["port"], self.told.append)
        )

    def visitor(self, name=None):
        visitor = self.enter_context(closing(Visitor(self.link)))
        visitor.go(f"?judge={name}" if name else "")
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


class SameProcess:
    """It spares a test the start of another Python."""

    def __init__(self, yielding):
        self.kill = self.close = lambda: None

    def run(self, function, *given):
        return function(*given)


@pytest.fixture
def serve(texts, monkeypatch):
    monkeypatch.setattr(refits, "Interpreter", SameProcess)
    with ExitStack() as stack:

        def start(line="", fits=False):
            monkeypatch.setattr(refits, "_SHORTEST_REST", 0.05 if fits else 600)
            return stack.enter_context(Served(line))

        yield start
