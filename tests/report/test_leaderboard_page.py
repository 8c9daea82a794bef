"""The report on a leaderboard."""

import pickle
import re
from html import unescape

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from pairlearn import InputError, Table, leaderboard, plots, report
from tests.leaderboard.scripts import GRADES, Cohort, judged
from tests.leaderboard.simulated import battles

pytestmark = pytest.mark.filterwarnings("ignore::pairlearn.PairlearnWarning")


def section(page, name):
    return re.search(f'<section id="{name}".*?</section>', page, re.DOTALL)[0]


def cells(html):
    rows = (re.findall("<td.*?</td>", row) for row in re.findall("<tr>.*?</tr>", html, re.DOTALL))
    return [[unescape(re.sub("<.*?>", "", cell)) for cell in row] for row in rows if row]


def test_the_page_has_the_tables_figures_and_says_what_to_do(seed, tmp_path):
    cohort = Cohort.simulate(np.random.default_rng(seed), 50, 5, n_each=8, chosen="evenly")
    table = leaderboard(cohort.answers, anchors=cohort.anchors, grades=GRADES)
    page = report(pickle.loads(pickle.dumps(table)), tmp_path / "marks.html", title="Year 9")
    assert page == (tmp_path / "marks.html").read_text("utf-8")
    assert f"Its reliability is {table.summary['reliability']:.2f}" in page
    rows = cells(section(page, "order"))
    assert [row[1].split()[0] for row in rows] == table["name"].tolist()
    assert [row[4].split()[0] for row in rows] == table["grade"].tolist()
    assert rows[0][3] == "{mark:.1f} ({mark_lower:.1f} to {mark_upper:.1f})".format(
        **table._rows()[0]
    )
    new = pd.DataFrame(table).query("anchor != anchor")
    tallies = {row[0]: int(row[2]) for row in cells(section(page, "marks"))}
    assert tallies == new["grade"].value_counts().reindex([*"ABCD"], fill_value=0).to_dict()
    assert page.count('<td class="unsure"') == (new["grade_probability"] < 0.6).sum()
    assert re.search(r"Add anchors.*About [\d,]+ more answers", section(page, "next"), re.DOTALL)
    known = plots.anchors(table, Figure().add_subplot()).lines[-1].get_ydata()
    assert sorted(known) == sorted(cohort.anchors.values())


@pytest.mark.usefixtures("no_pictures")
def test_a_judge_who_stands_out_is_listed_first_and_an_address_is_hidden(seed):
    answers = judged(np.linspace(-3, 3, 20), 100, np.random.default_rng(seed))
    turned = answers["judge"] == "j4"
    answers.loc[turned] = answers.loc[turned, ["judge", "loser", "winner"]].to_numpy()
    page = report(leaderboard(answers.replace("j4", "ann@school.example")))
    assert "ann@" not in page
    name, verdict, *_ = cells(section(page, "judges"))[0]
    assert verdict in ("reversed", "differs")
    assert f"By their infit, '{name}'" in unescape(page)
    assert "Ask the judges" in section(page, "next")


@pytest.mark.usefixtures("no_pictures")
def test_groups_segments_and_a_baseline_each_get_their_part(seed):
    frame = battles(seed, 800).assign(judge=np.arange(800) % 8, topic=["a", "b"] * 400)
    page = report(leaderboard(frame, by="topic", baseline="m3", control="size"))
    assert re.findall("The order: <bdi>(.*?)<", page) == ["a", "b"]
    assert "Win rate" in page
    assert [row[0] for row in cells(section(page, "notes"))][:2] == ["a: size", "a: side"]
    turned = frame["winner"].map({"model_a": "model_b", "model_b": "model_a"})
    page = report(
        leaderboard(
            frame.assign(winner=turned.mask(frame["judge"] < 5, frame["winner"])), segments=2
        )
    )
    assert [row[::2] for row in cells(section(page, "segments"))] == [
        ["Segment 1", "5"],
        ["Segment 2", "3"],
    ]


def test_another_table_is_refused():
    with pytest.raises(InputError, match="the Table that leaderboard returned"):
        report(Table(name=["a"], score=[1.0]))
