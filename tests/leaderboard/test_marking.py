"""Marks and grades from anchors."""

import itertools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

from pairlearn import Comparisons, InputError, PairlearnWarning, PairRegressor, leaderboard
from pairlearn._judges.bradley_terry import fit_with_predictor
from pairlearn._judges.regression import PairedRegression
from pairlearn._leaderboard import ordered_probit
from pairlearn._leaderboard.equating import MISFITS, Line
from tests.leaderboard.scripts import GRADES, Cohort, judged
from tests.study.test_commands import run

# Luck names an anchor in about one study of thirty.
pytestmark = pytest.mark.filterwarnings("ignore:The answers and the other anchors contradict")

MARKS = np.linspace(20, 80, 25)
ANCHORS = {k: MARKS[k] for k in range(0, 25, 2)}


@pytest.fixture
def answers(seed):
    """So many that each of 25 scripts is placed to within about a mark."""
    rng, (first, second) = np.random.default_rng(seed), np.triu_indices(25, 1)
    wins = rng.binomial(40, stats.logistic.cdf(0.1 * (MARKS[first] - MARKS[second])))
    return pd.DataFrame({"player1": first, "player2": second, "win1": wins, "win2": 40 - wins})


def by_item(table):
    return pd.DataFrame(table).astype({"name": int}).set_index("name").sort_index()


def test_marks_and_grades_are_those_of_the_scripts(answers):
    table = leaderboard(answers, anchors=ANCHORS, grades=GRADES)
    rows = by_item(table)
    assert rows["mark"].to_numpy() == pytest.approx(MARKS, abs=5)
    assert rows["mark"].corr(rows["score"]) == pytest.approx(1)
    assert np.mean((rows["mark_lower"] < MARKS) & (rows["mark_upper"] > MARKS)) >= 0.8
    assert (rows["mark_upper"] - rows["mark_lower"]).max() < 15
    assert rows["anchor"].dropna().to_dict() == ANCHORS
    assert rows["grade"].tolist() == Cohort.grade_of(rows["mark"]).tolist()
    assert rows["grade_probability"][[0, 24]].min() > 0.99
    unsure = rows[rows["anchor"].isna() & (rows["grade_probability"] < 0.6)]
    listed = " ".join(note for note in table.notes if note.startswith("Borderline"))
    assert [k for k in rows.index if f"'{k}'" in listed] == unsure.index.tolist()


def test_a_mark_on_a_boundary_is_borderline_and_one_under_all_is_below(answers):
    mark = by_item(leaderboard(answers, anchors=ANCHORS))["mark"][13]
    table = leaderboard(answers, anchors=ANCHORS, grades={"pass": mark})
    assert by_item(table)["grade"].tolist()[13::-13] == ["pass", "below pass"]
    assert by_item(table)["grade_probability"][13] == pytest.approx(0.5, abs=0.05)
    assert any(note.startswith("Borderline") and "first: '13'" in note for note in table.notes)


def test_a_cohorts_gain_is_not_shrunk_away(seed):
    cohort = Cohort.simulate(np.random.default_rng(seed), 100, 100, n_each=8, gain=10)
    rows = cohort.new_rows(
        leaderboard(cohort.answers.drop(columns="judge"), anchors=cohort.anchors)
    )
    assert rows["mark"].mean() == pytest.approx(rows["truth"].mean(), abs=3.5)
    assert rows["truth"].between(rows["mark_lower"], rows["mark_upper"]).mean() > 0.85


def test_anchors_have_a_mean_of_their_own_in_the_prior():
    """Each of 30 pairs is won 3 to 1 by its anchor, and a chain of even pairs links the anchors."""
    first, second = np.r_[0:30, 0:29], np.r_[30:60, 1:30]
    votes = np.array([[3.0] * 30 + [1.0] * 29, [1.0] * 59])
    regression = PairedRegression(first, second, 60, np.empty((59, 0)))
    scores = fit_with_predictor(regression, votes, 1.0 * (np.arange(60) < 30), spread=0.1).scores
    assert scores[:30].mean() - scores[30:].mean() == pytest.approx(np.log(3), abs=0.01)


def test_a_few_anchors_from_the_middle_give_wide_bounds_and_a_note(answers):
    few = leaderboard(answers, anchors={k: MARKS[k] for k in (11, 12, 13)})
    many = leaderboard(answers, anchors=ANCHORS)
    assert np.ptp([few["mark_lower"][0], few["mark_upper"][0]]) > 3 * np.ptp(
        [many["mark_lower"][0], many["mark_upper"][0]]
    )
    assert "only 3 anchors. The anchors span only a part" in " ".join(few.notes)
    assert "Add anchors" not in " ".join(many.notes)


@pytest.mark.parametrize("slips", [{4: 70.0}, {24: 800.0}, {10: 450.0, 12: 500.0}])
def test_an_anchor_that_contradicts_the_rest_is_named_and_left_out(answers, slips):
    with pytest.warns(PairlearnWarning, match="contradict") as caught:
        rows = by_item(leaderboard(answers, anchors=ANCHORS | slips))
    assert all(f"'{k}' ({mark:g})" in str(caught[0].message) for k, mark in slips.items())
    assert rows["mark"].to_numpy() == pytest.approx(MARKS, abs=5)


def test_the_line_is_generalised_least_squares_and_leaves_each_anchor_out(seed):
    rng = np.random.default_rng(seed)
    root, marks = rng.normal(size=(6, 6)), rng.normal(size=6)
    line = Line(marks, rng.normal(size=6), root @ root.T, 2.0)
    covariance, fit = line.noise + (2 * MISFITS[5]) ** 2 * np.eye(6), line._fits[5]
    X = np.column_stack([np.ones(6), stats.zscore(marks)])
    white = np.linalg.inv(np.linalg.cholesky(covariance))
    assert fit.coefficients == pytest.approx(np.linalg.lstsq(white @ X, white @ line.scores)[0])
    joint = covariance + 1e7 * X @ X.T
    slopes = np.linalg.solve(joint[1:, 1:], joint[1:, 0])
    assert fit.residuals[0] == pytest.approx(line.scores[0] - slopes @ line.scores[1:], abs=1e-3)
    assert fit.variances[0] == pytest.approx(joint[0, 0] - slopes @ joint[1:, 0], rel=1e-3)


def test_the_cuts_posterior_is_the_sum_over_all_ordered_cuts(seed):
    rng, grid = np.random.default_rng(seed), np.linspace(-2, 2, 8)
    under = [stats.norm.cdf(grid - rng.normal(size=(n, 1))) for n in (2, 0, 3, 1)]
    prior, expected = rng.random(8), np.zeros((3, 8))
    for cuts in itertools.combinations(range(8), 3):
        chances = [np.diff(own[:, cuts], prepend=0, append=1)[:, g] for g, own in enumerate(under)]
        expected[range(3), cuts] += np.concatenate(chances).prod() * prior[list(cuts)].prod()
    found, log_evidence = ordered_probit._chain(under, prior)
    assert found == pytest.approx(expected / expected[0].sum())
    assert log_evidence == pytest.approx(np.log(expected[0].sum()))


@pytest.mark.parametrize("names", [["U", "C", "A*"], [3, 2, 1]])
def test_anchors_may_be_grades(answers, names):
    truth = np.array(names)[np.arange(25) * 3 // 25]
    rows = by_item(leaderboard(answers, anchors={k: truth[k] for k in ANCHORS}, grades=names))
    assert "mark" not in rows
    clear = [0, 1, 3, 12, 13, 21, 23]
    assert rows["grade"][clear].tolist() == truth[clear].astype(str).tolist()
    assert rows["grade_probability"][[8, 9]].min() < rows["grade_probability"][0] - 0.15
    assert rows["anchor"][:2].tolist() == [str(names[0]), ""]


def test_a_grade_with_no_anchor_gets_a_note(answers):
    anchors = {k: "pass" if k > 12 else "Fail " for k in ANCHORS}
    table = leaderboard(answers, anchors=anchors, grades=["fail", "pass", "merit"])
    assert "No anchor has the grade 'merit'" in " ".join(table.notes)


def test_items_that_no_answer_links_to_the_anchors_get_no_mark(answers):
    answers.loc[len(answers)] = 30, 31, 5, 4
    with pytest.warns(PairlearnWarning) as caught:
        rows = by_item(leaderboard(answers, anchors=ANCHORS, grades=GRADES))
    assert any("'30', '31' to two anchors" in str(warning.message) for warning in caught)
    assert (
        rows.index[rows["mark"].isna()].tolist()
        == [30, 31]
        == rows.index[rows["grade"] == ""].tolist()
    )


@pytest.mark.parametrize("options", [{"elo": True, "baseline": 3}, {"prior": None}])
def test_marks_hardly_depend_on_how_the_scores_are_shown(answers, options):
    plain, other = (by_item(leaderboard(answers, anchors=ANCHORS, **k)) for k in ({}, options))
    assert other["mark"].to_numpy() == pytest.approx(plain["mark"], abs=0.5)


def test_every_form_of_anchors_and_grades_gives_one_result(answers, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expected, series = leaderboard(answers, anchors=ANCHORS, grades=GRADES), pd.Series(ANCHORS)
    frame = pl.DataFrame({"Final mark": [*ANCHORS.values()], "Script": [*ANCHORS]})
    for anchors, grades in ((series, pd.Series(GRADES)), (frame, GRADES | {"D": None})):
        found = leaderboard(answers, anchors=anchors, grades=grades)
        assert by_item(found).equals(by_item(expected))
    answers.to_csv("pairs.csv", index=False)
    rows = "".join(f"{k};{mark:.1f}\r\n".replace(".", ",") for k, mark in ANCHORS.items())
    Path("anchors.csv").write_text(f"id;mark\r\n{rows}", "utf-8-sig")
    Path("grades.csv").write_text("min,grade\n58,A\n50,B\n42,C\n,D\n")
    line = "leaderboard pairs.csv --anchors anchors.csv --grades grades.csv --summary s.json"
    assert "grade_probability" in run(line).stdout
    found = pd.DataFrame(json.loads(run(f"{line} --json").stdout))
    assert found["mark"].to_numpy() == pytest.approx(expected["mark"])
    assert found["grade"].tolist() == expected["grade"].tolist()
    assert json.loads(Path("s.json").read_text()) == pytest.approx(expected.summary)
    assert "is also an input" in run(f"{line} -o grades.csv", 2).output


LETTERS = {0: "C", 6: "C", 12: "B", 18: "A", 24: "A"}


@pytest.mark.parametrize(
    ("anchors", "grades", "message"),
    [
        (None, GRADES, "Grades need anchors"),
        ({0: 5, 1: 5}, None, "two anchors or more that differ"),
        ({0: 5, "zed": 7}, None, "'zed' is unknown"),
        ({0: 5, 1: "absent", 2: 9}, None, "'absent' is not a number"),
        (pd.DataFrame({"name": [0, 0, 9], "mark": [1, 2, 9]}), None, "'0' has two rows"),
        ([0, 1], None, "anchors is a list"),
        ({k: -mark for k, mark in ANCHORS.items()}, None, "list the marks as grades"),
        (LETTERS, None, "give all the grades from worst to best"),
        (LETTERS, ["A", "B", "C"], "must run from worst to best"),
        (LETTERS, ["C", "A"], "'B' is none of the grades"),
        (ANCHORS, {"A": None, "B": 50, "C": 0}, "'A' has no lowest mark"),
        (ANCHORS, {"A": 50, "B": 50}, "the same lowest mark"),
        (ANCHORS, dict(enumerate(range(101))), "past the limit of 100"),
    ],
)
def test_bad_anchors_and_grades_are_refused(answers, anchors, grades, message):
    with pytest.raises(InputError, match=message):
        leaderboard(answers, anchors=anchors, grades=grades)


@pytest.mark.parametrize(
    ("name", "text"), [("grades", "U\nC\nB\nA\n"), ("anchors", "3,C\n12,B\n24,A\n")]
)
def test_a_first_row_is_not_lost_as_a_heading(answers, tmp_path, name, text):
    (path := tmp_path / "file.csv").write_text(text)
    with pytest.raises(InputError, match=r"head(ing|er)"):
        leaderboard(answers, **{"anchors": LETTERS, "grades": [*"UCBA"], name: path})


def test_a_fit_with_grades_in_letters_points_to_the_leaderboard(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    judged(np.arange(6), 5, np.random.default_rng(0)).to_csv("pairs.csv", index=False)
    Path("labels.csv").write_text("id,grade\n0,C\n3,B+\n5,A\n")
    assert "leaderboard PAIRS --anchors" in run("fit pairs.csv --labels labels.csv -o m", 2).output
    with pytest.raises(InputError, match=r"'C' is not a number.*leaderboard\(pairs, anchors="):
        PairRegressor().fit(None, Comparisons.simulate(np.arange(6), 20), {0: "C", 5: "A"})
