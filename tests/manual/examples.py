"""Running a page's examples as its reader would, with simulated people and a simulated model."""

import io
import os
import re
import shlex
import warnings
from contextlib import chdir, closing, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import matplotlib.pyplot as plt
import pandas as pd
from click.testing import CliRunner

from pairlearn import PairlearnWarning
from pairlearn._cli.main import main
from tests.chat_server import ChatServer, completion, text_of
from tests.visitors import Visitor, collecting

ROOT = Path(__file__).parents[2]
PAGES = sorted(
    page.relative_to(ROOT).as_posix()
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
    if page.parent.name != "results"
)
_BLOCK = re.compile(r"^```(sh|python|csv)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.M | re.S)
_NUMBER = r"-?\d[\d,]*(?:\.\d+)?"


@dataclass
class Output:
    shown: str
    printed: str
    span: tuple[int, int]
    """Where the page has what it shows."""

    def passages(self):
        """Yield each passage between the dots, and the printed lines with its words, if any."""
        start = 0
        for passage in filter(str.strip, self.shown.split("...\n")):
            words = (_NUMBER.join(map(re.escape, re.split(_NUMBER, x))) for x in passage.split())
            found = re.compile(r"^ *" + r"\s+".join(words) + r" *\n", re.M).search(
                self.printed, start
            )
            start = found.end() if found else start
            yield passage, found and found[0]


def numbers(text):
    """Return each number in the text, with the size of its last digit."""
    found = re.findall(_NUMBER, text)
    return [(float(x.replace(",", "")), 10.0 ** -len(x.partition(".")[2])) for x in found]


def text_of_page(page):
    return (ROOT / page).read_text("utf-8")


def has_examples(page):
    return bool(_BLOCK.search(text_of_page(page)))


def run(page, folder):
    """Run every block in a folder that holds the demo. Return the variables and the outputs."""
    text, names, outputs = text_of_page(page), {}, []
    with chdir(folder), plt.rc_context({"backend": "agg"}):
        for block in _BLOCK.finditer(text):
            language, code, shown = block.groups()
            if language == "csv":
                name = re.findall(r"`(\w+\.csv)`", text[: block.start()])[-1]
                Path(name).write_text(code, "utf-8")
                continue
            printed = shell(code) if language == "sh" else _python(code, names)
            if shown:
                outputs.append(Output(shown, printed, block.span(3)))
    plt.close("all")
    return names, outputs


def _python(code, names):
    with redirect_stdout(io.StringIO()) as printed, warnings.catch_warnings():
        warnings.simplefilter("error", PairlearnWarning)
        exec(code, names)
    return printed.getvalue()


def shell(script):
    """Run the lines in this process, and return what they print."""
    printed, script = "", script.replace("\\\n", "")
    for program, *words in filter(
        None, (shlex.split(x, comments=True) for x in script.splitlines())
    ):
        if program == "cd":
            os.chdir(*words)
        elif program in ("make", "pip"):
            _check_setup(program, words)
        elif [program, *words] == ["pairlearn", "demo"]:
            assert Path("pairlearn-demo").is_dir()  # It is slow, so all pages share one run.
        elif words[0] == "collect":
            _collect(words[1:])
        elif words[0] == "ask":
            with ChatServer(_verdict) as server, patch.dict(os.environ, OPENAI_BASE_URL=server.url):
                printed += _command(program, words)
        else:
            printed += _command(program, words)
            if words[0] == "suggest" and Path("truth.csv").exists():
                _fill_in(words)
    return printed


def _command(program, words):
    result = CliRunner().invoke({"pairlearn": main}[program], words)
    assert result.exit_code == 0, result.output
    return result.output


def _check_setup(program, words):
    """CI itself installs the package and runs make. Here their targets and extras must exist."""
    if program == "make":
        assert f"\n{words[0]}: " in (ROOT / "Makefile").read_text("utf-8")
    for extras in re.findall(r"\[(.*)]", words[-1]):
        for extra in extras.split(","):
            assert f"\n{extra} = [" in (ROOT / "pyproject.toml").read_text("utf-8")


def _worth(item):
    """The simulated judges like a right sum, a large flat, and else a long text."""
    if found := re.search(r"(\d+) ([+*]) (\d+) is (\d+)", item):
        a, b, result = map(int, found.group(1, 3, 4))
        return result == (a + b if found[2] == "+" else a * b)
    found = re.search(r"square metres\W*(\d+)", item)
    return int(found[1]) if found else len(item)


def _verdict(body):
    a, b = map(_worth, re.split(r"(?m)^Item [AB]:", text_of(body))[1:])
    return completion("A" if a > b else "B")


def _collect(words):
    """One judge answers all of their pairs."""
    with collecting(".", *words) as (_, link, _):
        if "--links" in words:
            link = pd.read_csv(words[words.index("--links") + 1])["link"][0]
        with closing(Visitor(link)) as judge:
            judge.go("" if "--links" in words else "?judge=Ann")
            for _ in range(5 if "--links" in words else 140):
                cards = re.findall(
                    r'(?s)data-mark="[AB]">(.*?)</section>', judge.page.body.decode()
                )
                if not cards:
                    break
                left, right = (_worth(re.sub("<[^>]*>", " ", card)) for card in cards)
                judge.press("equal" if left == right else "left" if left > right else "right")


def _fill_in(words):
    """Complete the form that `suggest` wrote, from the demo's truth."""
    path = words[words.index("--to-label" if "--to-label" in words else "-o") + 1]
    form, truth = pd.read_csv(path), pd.read_csv("truth.csv", index_col="id").iloc[:, 0]
    if "label" in form:
        form["label"] = form["id"].map(truth)
    else:
        won = form["first"].map(truth) > form["second"].map(truth)
        form["winner"] = won.map({True: "first", False: "second"})
    form.to_csv(path, index=False)
