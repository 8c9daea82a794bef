"""The manual agrees with the code and with the benchmarks' tables, and its links lead somewhere."""

import re
import sqlite3
from contextlib import closing
from importlib import import_module

import click
import pytest

import pairlearn
from pairlearn._cli.main import JOBS, main
from pairlearn._estimators.model_file.manifest import _SUMMARIES
from tests.manual.examples import PAGES, ROOT, Output, shell, text_of_page

LINK = re.compile(r"\]\(([\w/.-]*)#?([\w-]*)\)")
COMMANDS = {name: main.get_command(click.Context(main), name) for name in main.list_commands(None)}


def linked_files():
    for page in PAGES:
        for target, _ in LINK.findall(text_of_page(page)):
            yield (ROOT / page).parent.joinpath(target).resolve()


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in LINK.findall(text_of_page(page)):
        path = (ROOT / page).parent / target if target else ROOT / page
        assert path.is_file()
        if anchor:
            titles = re.findall("(?m)^#+ (.*)", path.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w-]", "", t.lower().replace(" ", "-")) for t in titles]


def test_every_table_and_picture_is_on_a_page():
    files = {*ROOT.glob("docs/evidence/results/*"), *ROOT.glob("docs/figures/*")}
    assert {path.resolve() for path in files} - set(linked_files()) == set()


def test_the_readmes_figures_are_those_of_the_tables_that_it_links_to():
    section = text_of_page("README.md").split("## How well it works")[1].split("\n## ")[0]
    rows = [row for row in section.splitlines() if row.startswith("| [")]
    assert rows
    for row in rows:
        page, anchor = LINK.search(row)[1], LINK.search(row)[2].replace("-", ".")
        text = re.search(rf"(?ims)^#+ {anchor}$(.*?)(^#|\Z)", text_of_page(page))[1]
        paths = [ROOT / "docs/evidence" / x for x in re.findall(r"results/[\w-]+\.md", text)]
        table = " ".join(path.read_text("utf-8") for path in paths)
        for figure in re.findall(r"\*\*(.+?)\*\*", row):
            assert re.search(rf"(?<![\d.]){re.escape(figure)}(?!\d)", table), row


@pytest.mark.parametrize("page", PAGES)
def test_the_options_that_a_page_names_exist(page):
    every = (p for command in (main, *COMMANDS.values()) for p in command.params)
    options = {"--help", "--from", "--to"}  # The last two are Caddy's.
    options |= {name for p in every for name in (*p.opts, *p.secondary_opts)}
    assert set(re.findall(r"(?<![\w-])--[a-z][\w-]*", text_of_page(page))) <= options


def test_the_reference_lists_every_public_name():
    listed = set(re.findall(r"(?m)^   ([\w.]+)$", text_of_page("docs/reference/python.md")))
    public = set(pairlearn.__all__) - {"__version__"}
    for module in ("metrics", "model_selection", "plots"):
        public ^= {module, *(f"{module}.{x}" for x in import_module(f"pairlearn.{module}").__all__)}
    of_torch = (ROOT / "src/pairlearn/torch/__init__.py").read_text("utf-8")
    assert listed == public | set(re.findall(r'(?m)^    "(\w+)",$', of_torch))


def test_the_reference_has_every_key_of_a_summary():
    keys = {key for both in _SUMMARIES.values() for key in " ".join(both).split()}
    assert keys <= set(re.findall(r"`(\w+)`", text_of_page("docs/reference/summaries.md")))


def test_the_reference_has_every_table_and_column_of_a_study():
    rows = re.findall(r"(?m)^\| `(\w+)` \|(.*)", text_of_page("docs/reference/formats.md"))
    with closing(sqlite3.connect(":memory:")) as study:
        study.deserialize(next(ROOT.glob("tests/released/study2/**/*.db")).read_bytes())
        query = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c"
        columns = study.execute(query).fetchall()
    assert columns
    assert [each for each in columns if f"`{each[1]}`" not in dict(rows).get(each[0], "")] == []


def test_help_groups_the_commands_by_job():
    sections = re.findall(r"(?m)^(\S.*):\n((?:  .*\n)+)", shell("pairlearn --help"))
    shown = {job: tuple(re.findall(r"(?m)^  (\w+)", lines)) for job, lines in sections[1:]}
    assert shown == JOBS


def test_an_output_is_matched_in_order_and_by_its_words():
    printed = "Read 1,200 rows.\nSlips 3%\nError  -0.25\n"
    output = Output("Read 1,199 rows.\n...\nError 0.2\n...\nSlips 3%\n", printed, (0, 0))
    assert [found for _, found in output.passages()] == [
        "Read 1,200 rows.\n",
        "Error  -0.25\n",
        None,
    ]
