"""Classes are found on the organiser's page, and named by the labels that `suggest` asks for."""

# ruff: noqa: F401, F811
import json
import re

import pandas as pd

from tests.cli.conftest import *  # noqa: F403
from tests.cli.test_rounds import QUICK, fill, read
from tests.study.conftest import texts
from tests.study.web.conftest import serve
from tests.study.web.test_refits import once, table
from tests.synthetic import bands


def test_the_page_has_the_classes(serve, texts):
    texts[["id"]].assign(text=texts["text"], size=texts["worth"] % 2 * 9 + texts.index % 3).to_csv(
        "items.csv", index=False
    )
    with serve("--same --show-all") as site:
        judge = site.visitor("a")
        for _ in range(120):
            judge.press("different" if sum(site.worths(judge.page)) % 2 else "same")
    page = once(site := serve("--same --show-all", fits=True), "From 120 answers")
    assert re.findall(r"Class \d · (\d+) items", page.text) == ["20", "20"]
    found = table(site.organiser(page.links["The classes"])).merge(texts)
    assert abs(found["estimate"].corr(found["worth"] % 2)) > 0.99


def test_classes_get_rows_to_label_which_then_name_them(run, people):
    run("suggest items.csv --question same -n 1200 -o 1.csv")
    fill("1.csv", people, 1_200)
    run(f"fit items.csv 1.csv --classes 3 {QUICK}")
    said = run("suggest items.csv --model m --asked 1.csv -n 50 --to-label l.csv -o 2.csv").stderr
    fill("2.csv", people, 1)
    labels = read("l.csv")
    assert all(f"'{name}'" in said for name in labels.id)
    labels["label"] = pd.Series(bands(people[1]), people[0].index)[labels.id].to_numpy()
    labels.to_csv("l.csv", index=False)
    run(f"fit items.csv 1.csv 2.csv --labels l.csv {QUICK}")
    assert json.loads(run("evaluate m new.csv --truth bands.csv --json").stdout)["accuracy"] > 0.65
