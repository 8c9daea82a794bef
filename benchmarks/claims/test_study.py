"""The organiser's page finds the classes, and their number."""

# ruff: noqa: F401, F811
import re

from tests.study.conftest import texts
from tests.study.web.conftest import serve
from tests.study.web.test_refits import once, table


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
