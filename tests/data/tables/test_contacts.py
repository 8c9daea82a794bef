"""No part of an address reaches a model file, and the model still learns from its presence."""

from zipfile import ZipFile

import numpy as np
import pandas as pd
import polars as pl
import pytest

from pairlearn import Comparisons, PairRegressor, load, report, save
from pairlearn._data.encoders.text import Tfidf
from pairlearn._data.tables.contacts import aliased, masked
from pairlearn._data.tables.frames import as_table
from tests.media import reviews

ADDRESSES = ["zebulon.quark@vexcorp.com", "Wilhelmina_Oxtoby+shop@mail.jinxly.org"]
FRAGMENTS = [b"zebulon", b"quark", b"vexcorp", b"wilhelmina", b"oxtoby", b"jinxly"]


@pytest.mark.parametrize(
    ("contact", "words"),
    [
        ("ann.o'lee+x@mail.firm.co.uk", "_email_"),
        ("jörg@bücher.de", "_email_"),
        ('"ann lee"@firm.com', "_email_"),
        ("ann [at] firm [dot] com", "_email_"),
        ("ann(at)firm.com", "_email_"),
        ("ann dot lee AT firm DOT com", "_email_"),
        ("ann.lee at firm.com", "_email_"),
        ("ann @ firm.com", "_email_"),
        ("ann%40firm.com", "_email_"),
        ("Lee/HOU/ECT@ECT", "_email_"),
        ("请写信ann@firm.cn谢谢", "请写信 _email_ 谢谢"),
        ("+44 (0)20 7946 0958", "_phone_"),
        ("(415) 555-0134", "_phone_"),
        ("06 12 34 56 78", "_phone_"),
        ("4111 1111 1111 1111", "_number_"),
        ("https://ann:secret@firm.com/u/ann?key=abc", "https://firm.com _link_"),
        ("firm.com/in/ann-lee", "firm.com _link_"),
    ],
)
def test_a_contact_becomes_a_word_for_its_kind(contact, words):
    assert masked(pl.Series([f"see {contact} now"]))[0].split() == f"see {words} now".split()


def test_other_text_and_names_are_left_alone():
    plain = [
        ".@united thanks @united, we met at noon. Look at firm.com and/or 3.5/5",
        "2019-2024, 2024-01-15, $1,250,000 or 20 @ 3.50",
        "https://news.org/sport/a-fine-win",
    ]
    assert masked(pl.Series(plain)).to_list() == plain
    names = (*plain, "2024-01-15 10:30", "01/02/2024", "123456789", "P@10", "model@v1.5")
    assert aliased(names) == names


@pytest.mark.filterwarnings("ignore::pairlearn.PairlearnWarning")
def test_a_saved_model_has_no_fragment_and_predicts_the_same(tmp_path):
    (X, tone), rows = reviews(160, 0), np.arange(160)
    signed, owner = rows % 3 == 0, np.take(ADDRESSES, rows // 2 % 2)
    signature = " Zebulon Quark <" + ADDRESSES[0] + "> " + ADDRESSES[1]
    X["review"] += np.where(signed, signature, " with all our best wishes to you all at home")
    X["prompt"] = [f"Write to {ADDRESSES[0]} about film number {k // 8}" for k in rows]
    X["seller"], X["team"] = np.take(ADDRESSES, rows % 2), owner
    values = tone + 2 * signed + 2 * (rows % 2)
    first, second = np.array([(a, b) for a in rows for b in rows if a < b and a // 8 == b // 8]).T
    judges = np.take(ADDRESSES, first % 2)
    outcome = 1.0 * (values[first] > values[second])
    pairs = Comparisons(first, second, outcome, judge=judges, n_items=len(rows))
    targets = {name: values[owner == name] for name in ADDRESSES}
    model = PairRegressor(targets, target_by="team", model="linear", random_state=0).fit(X, pairs)
    assert model._result.encoder.prompts == ("prompt",)
    save(model, tmp_path / "model")
    with ZipFile(tmp_path / "model") as file:
        content = b"".join(map(file.read, file.namelist())).lower()
    content += report(model).lower().encode()
    assert [fragment for fragment in FRAGMENTS if fragment in content] == []
    assert b"_email_" in content
    assert set(model.judges_["judge"]) == set(ADDRESSES)
    predictions = load(tmp_path / "model").predict(X)
    np.testing.assert_array_equal(predictions, model.predict(X))
    assert np.corrcoef(predictions, values)[0, 1] > 0.9
    with_strangers = X.assign(seller="new@other.org")
    assert np.isfinite(load(tmp_path / "model").predict(with_strangers)).all()


def test_an_older_model_still_reads_the_words_of_an_address():
    words = Tfidf.from_state("text", {"terms": ["ann", "firm"], "rarities": [1.0, 1.0]})
    table = as_table(pd.DataFrame({"text": ["ann@firm.com"]}), "X")
    assert Tfidf.from_state("text", words.state()).encode(table).all()
