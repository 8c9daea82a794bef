import re

import numpy as np
import pytest

from pairlearn import Comparisons, PairClassifier, PairRegressor, Similarities, load, report, save
from tests.media import BAD, GOOD, reviews

pytestmark = pytest.mark.usefixtures("no_pictures")

X, y = reviews(300, 0)
X = X.rename(columns={"review": "<b>review</b>"})


def listed(model):
    """Return each table's title, and its words with their changes."""
    section = re.search(r'(?s)<section id="words">.*?</section>', str(report(model)))[0]
    assert "&lt;b&gt;review" in section
    assert "<b>" not in section
    row = r"“<bdi>(\w+)</bdi>”</td><td>\D([\d.]+)"
    return {
        re.search("<bdi>(.*?)<", table)[1]: {word: float(x) for word, x in re.findall(row, table)}
        for table in section.split("<table")[1:]
    }


def test_the_words_that_raise_and_lower_a_value(tmp_path):
    texts = X.copy()
    texts.iloc[np.argsort(y)[-3:], 0] += " Zanzibar"
    pairs = Comparisons.simulate(y, 1_500, random_state=0)
    save(
        model := PairRegressor(y, model="linear", random_state=0).fit(texts, pairs), tmp_path / "m"
    )
    up, down = (found := listed(model)).values()
    assert ({*[*up][:2]}, {*[*down][:2]}) == ({*GOOD}, {*BAD})
    assert "zanzibar" not in up
    assert listed(load(tmp_path / "m")) == found
    having = X[X.iloc[:, 0].str.contains("superb")]
    without = having.replace("superb", "unseen", regex=True)
    change = np.mean(model.predict(having) - model.predict(without))
    assert up["superb"] == pytest.approx(change, rel=0.4)


def test_the_words_that_speak_for_each_class():
    kind = np.where(y > 2.5, "liked", "disliked")
    pairs = Similarities.simulate(kind, 1_200, random_state=0)
    model = PairClassifier(model="linear", random_state=0).fit(X, pairs)
    found = listed(model.name_classes(X[:20], kind[:20]))
    assert {title: {*[*words][:2]} for title, words in found.items()} == {
        "Class liked": {*GOOD},
        "Class disliked": {*BAD},
    }
