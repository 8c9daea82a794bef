"""The direction of a text, and the glimpse that tells an item from the others."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairlearn._study.inputs import prepare
from pairlearn._study.web.cards import card, direction, glimpses, runs

ARABIC = "iPhone هو هاتف ذكي من إنتاج شركة Apple."


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (ARABIC, "rtl"),
        ("«WhatsApp» היא אפליקציה", "rtl"),
        ("سلام means peace in Arabic.", "ltr"),
        ("Zoë", "ltr"),
        ("漢字", "ltr"),
        ("12.5 €", "none"),
        ("", "none"),
    ],
)
def test_most_words_decide_the_direction(text, expected):
    assert direction(text, "none") == expected


def test_each_paragraph_and_the_labels_have_their_own_direction():
    text = f"{ARABIC}\n\n2007\nIt sold well.\n{ARABIC}"
    assert [way for way, _ in runs(text, direction(text))] == ["rtl", "ltr", "rtl"]
    items, _ = prepare({"title": [ARABIC, "A phone"], "السعر": [1, 2]}, "all")
    assert [card(items, row, items.columns).direction for row in (0, 1)] == ["rtl", "ltr"]
    assert card(items, 1, ["السعر"]).direction == "rtl"


@given(st.text("aب \n\r\u2028."))
def test_the_runs_are_the_whole_text(text):
    assert "".join(lines for _, lines in runs(text, direction(text))) == text


def test_a_glimpse_begins_where_the_items_differ():
    title = "Should plastic water bottles be banned? An essay for Year 9, autumn term. " * 3
    texts = [f"{title}Yes, as they pollute.", f"{title}No, as they help.", "Tap water is fine."]
    columns = {"topic": ["Bottles"] * 3, "side": ["for", "against", "for"], "text": texts}
    items, _ = prepare(columns | {"words": [9, 9, 4]}, "all")
    assert glimpses(items, [2, 0, 1]) == [
        "Tap water is fine. · for · words: 4",
        "Should plastic … Yes, as they pollute. · for · words: 9",
        "Should plastic … No, as they help. · against · words: 9",
    ]
    assert glimpses(items, [0, 1])[0] == "for · … Yes, as they pollute."
