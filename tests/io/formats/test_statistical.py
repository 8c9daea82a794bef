"""A label that means no answer empties its cells, and a real answer never does."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from pairlearn import PairlearnWarning
from pairlearn._io.formats.statistical import no_answer_codes
from pairlearn._io.formats.tables import read_table

pytestmark = pytest.mark.usefixtures("one_native_reader")

NO_ANSWERS = """\
Don't know/Not sure|Don\u00b4t know/Not Sure Or Refused/Missing|Not asked or Missing|DK/NA|DK,NA,IAP
DK|NA|N/A|n.a.|D/K|IAP|CANT CHOOSE|Refusal|Refused to answer|No answer|Not available|Not applicable
Don't know/Haven't heard enough|Do not know / Did not understand question|Not asked in this country
dk/not sure/depends|inconsistent|flagged cases|-8. Don't know|[9] Refused|(VOL.) Don\u2019t know/Ref
DK (SPONT.)|Inap. (not 1 in q3)|Missing; Unknown|Prefer not to say|I'd rather not say|I don't know
Declined to answer|Not sure|No opinion|NIU (not in universe)|Valid skip|Not applicable, never worked
Weiß nicht|k. A.|NS/NC|No sabe / No contesta|Ne sait pas|Não sabe|skipped on web|DK-NA|dont_know"""
ANSWERS = """\
None|Neutral|Never|No|Other|Neither agree nor disagree|Not at all|No religion|No difference|Nothing
Not very sure|Know a lot|Missing teeth|No knowledge|Not working|No, never|It depends|Trifft nicht zu
Refuse collector|No answering machine|Non social|No database"""
SCALES = [
    {"1": "Low", "7": "High"},
    {str(code): f"Step {code}" for code in range(1, 6)},
]


def emptied(labels, values=()):
    labels = {str(code): label for code, label in labels.items()}
    return [labels[code] for code in no_answer_codes(labels, {*labels, *map(str, values)})]


def listed(text):
    return text.replace("\n", "|").split("|")


@pytest.mark.parametrize("code", [8, 9, 98, -1])
@pytest.mark.parametrize("scale", SCALES)
def test_the_words_of_real_surveys(scale, code):
    values = range(1, int(max(scale)) + 1)
    for labels, expected in ((NO_ANSWERS, listed(NO_ANSWERS)), (ANSWERS, [])):
        found = [
            name for label in listed(labels) for name in emptied(scale | {code: label}, values)
        ]
        assert found == expected


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ("Yes|No|Don't know|Refused", "Don't know|Refused"),
        ("Yes|No|Refused", "Refused"),
        ("Yes|No|Not sure", ""),
        ("Agree|Undecided|Disagree|DK", "DK"),
        ("Approved|Refused", ""),
        ("Improved|Same|Declined", ""),
        ("DK|FI|NO|SE", ""),
        ("AF|EU|NA|SA", ""),
        ("Yes|No/Don't know", ""),
        ("Too far|Too dear|Don't know where to go", ""),
        ("Hate|Dislike|Neutral|Like|Love|No opinion", "No opinion"),
    ],
)
def test_words_that_can_be_answers_go_by_the_place_of_their_code(labels, expected):
    assert "|".join(emptied(dict(enumerate(listed(labels), 1)))) == expected


def test_codes_among_numbers():
    assert emptied({1: "Low", 3: "Not sure", 5: "High"}, [2, 4]) == []
    assert emptied({98: "DK"}, range(18, 100)) == ["DK"]
    assert emptied({0: "NA", 98: "Don't know amount"}, range(1, 30)) == ["NA", "Don't know amount"]


@pytest.mark.parametrize("write", [pyreadstat.write_sav, pyreadstat.write_dta])
def test_a_file_keeps_its_answers_and_names_a_code_that_stays_a_number(tmp_path, write):
    frame = pd.DataFrame({"trust": [1, 2, 7, 8, 9], "days": [1, 5, 30, 88, 77]})
    labels = {
        "trust": {1: "None", 7: "Full", 8: "Don't know/Not sure", 9: "DK/NA"},
        "days": {77: "Don't know/Not sure", 88: "None"},
    }
    write(frame, tmp_path / "survey", variable_value_labels=labels)
    with pytest.warns(PairlearnWarning) as warned:
        table = read_table(tmp_path / "survey")
    np.testing.assert_array_equal(table.numbers("trust"), [1, 2, 7, np.nan, np.nan])
    np.testing.assert_array_equal(table.numbers("days"), [1, 5, 30, 88, np.nan])
    assert "'88' has the label 'None'" in str(warned[-1].message)
