"""The judges' pages in other languages."""

import re
from pathlib import Path

import pytest
from babel.messages.extract import extract_from_dir
from babel.messages.pofile import read_po

from pairlearn import InputError
from pairlearn._study.web.languages import CATALOGUES, read_language

CODES = sorted(path.stem for path in CATALOGUES.glob("*.po"))
DUTCH = 'msgid ""\nmsgstr "Language: nl\\n"\n\nmsgid "Pair %(number)s"\nmsgstr "{}"\n'


@pytest.fixture(scope="module")
def english():
    found = extract_from_dir(CATALOGUES.parent, [("templates/*.html", "jinja2")])
    return {message for _, _, message, _, _ in found}


def placeholders(text):
    return set(re.findall(r"%\(\w+\)s", text)) - {"%(num)s"}  # Arabic has a word for two pairs.


@pytest.mark.parametrize("code", ["ar", "de", "es", "fr", "pt", "zh"])
def test_a_catalogue_has_every_message_with_its_placeholders_and_says_who_made_it(code, english):
    with (CATALOGUES / f"{code}.po").open("rb") as file:
        catalogue = read_po(file)
    messages = [message for message in catalogue if message.id]
    assert {message.id for message in messages} == english
    assert "Model-translated" in catalogue.header_comment
    for message in messages:
        texts = message.string if message.pluralizable else [message.string]
        source = message.id[0] if message.pluralizable else message.id
        assert len(texts) == (catalogue.num_plurals if message.pluralizable else 1)
        assert all(text and placeholders(text) == placeholders(source) for text in texts)


def test_no_page_of_a_judge_keeps_an_english_word(serve):
    """Chinese has no Latin letters, so any that are left are the study's own, or were missed."""
    Path("items.csv").write_text("id,名,数\na,甲,\nb,乙,\n", "utf-8")
    Path("consent.txt").write_text("同意", "utf-8")
    options = "--show-all --comments --instructions consent.txt --completion-url https://a.b/?cc=1"
    judge = (site := serve(f"--language zh-CN --question 哪个 {options}")).visitor()
    pages = [judge.page, judge.go("declined"), judge.go("/wrong"), judge.go("", {"name": ""})]
    pages += [judge.go("", {"name": "芳"}), site.visitor().press(name="芳"), judge.press("skip")]
    pages += [judge.go(pages[-1].url + "?view=last"), judge.press(), judge.press("right", pages[4])]
    pages += [judge.go(pages[-1].url + "?view=withdraw"), judge.press()]
    for page in pages:
        spoken = [page.text]
        for _, attributes in page.tags:
            spoken += (v for k, v in attributes.items() if re.match("aria-l|alt|place|data-", k))
        assert set(re.findall("[A-Za-z]{2,}", " ".join(spoken))) <= {"Prolific"}
        assert page.find("html", "lang") == ["zh"]
    assert "Progress" in site.organiser().text


def test_plurals_and_the_direction_are_the_languages_own():
    message = "You have done %(num)s pair, and all is saved."
    arabic = read_language("ar")
    assert len({re.sub(r"\d", "", arabic.ngettext(message, "", n)) for n in (1, 2, 3, 11)}) == 4
    assert [read_language(code).direction for code in CODES].count("rtl") == 1
    assert "1 Paar " in read_language("DE_at").ngettext(message, "", 1)


def test_a_users_own_catalogue_is_text_and_falls_back_to_english(serve):
    Path("nl.po").write_text(DUTCH.format("<b>Paar</b> %(number)s"), "utf-8-sig")
    page = serve("--language nl.po").visitor("Ann").page
    assert ("<b>Paar</b> 1" in page.text, "Skip" in page.text) == (True, True)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("xx", "", "Give one of 'en', 'ar', 'de'"),
        ("../de", "", "Give one of"),
        ("none.po", "", "can't be read"),
        ("nl.po", "Paar", "is no .po file"),
        ("nl.po", 'msgid "Skip"\nmsgstr "Sla over"', "names no language"),
        ("nl.po", DUTCH.format("Paar %(nummer)s"), "line 4"),
        ("nl.po", DUTCH.format("100%"), "has a % that the English lacks"),
    ],
)
def test_a_language_that_would_fail_on_a_page_is_refused_at_once(texts, name, content, message):
    Path("nl.po").write_text(content)
    with pytest.raises(InputError, match=message):
        read_language(name)
