"""Reliability, infit, marks and grades: on published studies, and on simulated scripts."""

import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks.common import arguments, repeat
from benchmarks.judges import halves_of
from benchmarks.leaderboards import board, quietly
from benchmarks.results import write_table
from pairlearn import PairlearnWarning, plan
from tests.leaderboard.scripts import GRADES, Cohort, judged

N_HALVES = 10


def study(path):
    """A half's figures are medians over random halves, and the forecast's miss is their mean."""
    answers = pd.read_csv(path, dtype=str)
    whole, rows = board(answers, split_half=True).summary, []
    for seed in range(N_HALVES):
        half = halves_of(answers, seed)[0]
        with warnings.catch_warnings(action="ignore", category=PairlearnWarning):
            designs = plan(whole["n_items"], n_pairs=whole["n_answers"], pilot=half)
        miss = abs(designs["reliability"][0] - whole["reliability"])
        own = board(half).summary
        odds = whole["n_answers"] / own["n_answers"] * own["reliability"] / (1 - own["reliability"])
        rows.append(own | {"plan": miss, "formula": abs(odds / (1 + odds) - whole["reliability"])})
    rows = pd.DataFrame(rows)
    half = rows[["reliability", "ssr"]].median().add_prefix("half ")
    return whole | half.to_dict() | rows[["plan", "formula"]].mean().to_dict()


def of_studies(folder):
    index = pd.read_csv(folder / "index.csv").set_index("name")
    work = (delayed(study)(folder / f"{name}.csv") for name in index.index)
    found, large = pd.DataFrame(Parallel(-1)(work), index.index), index["items"] >= 15
    return found, {
        "SSR, from the published one": found["ssr"] - index["ssr"],
        "Split-half, from the published one": found["split_half"] - index["split_half"],
        "A half's reliability, from the split-half": (
            found["half reliability"] - index["split_half"]
        )[large],
        "A half's SSR, from the split-half": (found["half ssr"] - index["split_half"])[large],
        "`plan` from a half, from the whole's reliability": found["plan"],
        "Spearman-Brown from a half, from the whole's": found["formula"],
    }


def swiss(values, n_rounds, rng):
    """After two random rounds, each item meets a neighbour by the scores so far."""
    answers = judged(values, 2, rng)
    for _ in range(n_rounds - 2):
        order = board(answers.drop(columns="judge"))["name"].astype(int)
        order = order[np.argsort(np.arange(len(order)) + rng.normal(0, 2, len(order)))]
        answers = pd.concat([answers, judged(values, 1, rng, order=order)])
    return answers


def reliability(n_items, n_each, spread, design, seed):
    rng = np.random.default_rng(seed)
    values = spread * rng.normal(size=n_items)
    if design == "Adaptive":
        answers = swiss(values, n_each, rng)
    else:
        answers = judged(values, n_each, rng, taste=float(design == "Random, with tastes"))
    table = board(answers)
    truth = values[table["name"].astype(int)]
    real = np.corrcoef(truth, table["score"])[0, 1] ** 2 if spread else 0
    return {"true": real, "miss": abs(table.summary["reliability"] - real)} | table.summary


RELIABILITIES = [
    *((150, n_each, 1.5, "Random") for n_each in (4, 10, 20)),
    (150, 10, 0.7, "Random"),
    (150, 10, 3.0, "Random"),
    (150, 10, 0.0, "Random"),
    (20, 30, 1.0, "Random"),
    (30, 60, 1.0, "Random, with tastes"),
    (100, 8, 1.5, "Adaptive"),
    (100, 14, 1.5, "Adaptive"),
    (100, 14, 0.7, "Adaptive"),
]
"""Items, the answers about each, the spread of the scores, and the pairs."""


def misfits(n_each, planted, seed):
    """One middling script's answers, and one judge's, may be coin tosses."""
    rng = np.random.default_rng(seed)
    values = np.append(0, 1.5 * rng.normal(size=99))
    answers = judged(values, n_each, rng)
    tossed = (answers[["winner", "loser"]] == 0).any(axis=1) | (answers["judge"] == "j0")
    turned = planted & tossed & (rng.random(len(answers)) < 0.5)
    answers.loc[turned, ["winner", "loser"]] = answers.loc[turned, ["loser", "winner"]].to_numpy()
    table = board(answers)
    items, judges = (
        " ".join(note for note in table.notes if words in note)
        for words in ("unusually inconsistent", "unusually often")
    )
    return {
        "infit": table["infit"].mean(),
        "outfit": table["outfit"].mean(),
        "item": "'0'" in items if planted else bool(items),
        "judge": "'j0'" in judges if planted else bool(judges),
    }


def marks(setting, seed):
    cohort = Cohort.simulate(np.random.default_rng(seed), **setting)
    table = board(cohort.answers, anchors=cohort.anchors, grades=GRADES)
    rows = cohort.new_rows(table)
    gain = (rows["mark"].mean() - rows["truth"].mean()) / 10
    return {
        "hold": rows["truth"].between(rows["mark_lower"], rows["mark_upper"]).mean(),
        "width": (rows["mark_upper"] - rows["mark_lower"]).median(),
        "bias": gain,
        "miss": abs(gain),
        "stated": rows["grade_probability"].mean(),
        "right": (rows["grade"] == cohort.grade_of(rows["truth"])).mean(),
        "named": any("contradict" in note for note in table.notes),
    }


MARKS = {
    "20 anchors": {},
    "20, and a gain of 5 marks": {"gain": 5},
    "20, and a gain of 15": {"gain": 15},
    "100, and a gain of 10": {"n_anchors": 100, "gain": 10},
    "20 chosen evenly, and a gain of 5": {"gain": 5, "chosen": "evenly"},
    "20, a gain of 5, and markers who err by 3": {"gain": 5, "marker_error": 3},
    "20, a gain of 5, and judges who see 4 of something else": {"gain": 5, "other": 4},
    "20, of which one is 25 marks off": {"slip": 25},
    "5 at random": {"n_anchors": 5},
    "5 from the middle": {"n_anchors": 5, "chosen": "middle"},
    "5 from the middle, and markers who err by 3": {
        "n_anchors": 5,
        "chosen": "middle",
        "marker_error": 3,
    },
    "The 5 nearest the median": {"n_anchors": 5, "chosen": "median"},
    "20 from the middle": {"chosen": "middle"},
}


def grades(setting, seed):
    cohort = Cohort.simulate(np.random.default_rng(seed), **setting)
    anchors = dict(zip(cohort.anchors, cohort.grade_of([*cohort.anchors.values()]), strict=True))
    if len(set(anchors.values())) < 2:
        return {}
    table = board(cohort.answers, anchors=anchors, grades=list(GRADES))
    rows = cohort.new_rows(table)
    right = rows["grade"] == cohort.grade_of(rows["truth"])
    named = any("contradict" in note for note in table.notes)
    return {"stated": rows["grade_probability"].mean(), "right": right.mean(), "named": named}


def real_marks(path, seed):
    """One half of the judges gives the marks, and 20 of those put the other's on that scale."""
    answers, rng = pd.read_csv(path, dtype=str), np.random.default_rng(seed)
    markers, judges = halves_of(answers, seed)
    truth = quietly(markers)["score"] * 10 + 50
    truth = truth[truth.index.isin(judges[["winner", "loser"]].to_numpy().ravel())]
    anchors = truth.iloc[rng.choice(len(truth), 20, replace=False)]
    lowest = dict(zip("CBA", [None, *truth.quantile([1 / 3, 2 / 3])], strict=True))
    rows = quietly(judges, anchors=anchors, grades=lowest)
    rows = rows.assign(truth=truth).loc[truth.index.difference(anchors.index)]
    grade = np.array([*lowest])[np.searchsorted([*lowest.values()][1:], rows["truth"], "right")]
    return {
        "hold": rows["truth"].between(rows["mark_lower"], rows["mark_upper"]).mean(),
        "stated": rows["grade_probability"].mean(),
        "right": (rows["grade"] == grade).mean(),
    }


def shown(found, **forms):
    means = found[list(forms)].astype(float).mean()
    return [format(means[name], form) for name, form in forms.items()]


def main():
    tables = ["studies", "reliability", "misfits", "marks", "grades", "real"]
    given = arguments(__doc__, 100, tables)
    only, folder, n = given.only or tables, given.data / "people/judging", given.repeats
    if "studies" in only:
        found, misses = of_studies(folder)
        write_table(
            "marking-studies",
            ["Distance", "Studies", "Median", "Largest"],
            (
                [name, str(len(x)), f"{x.abs().median():.3f}", f"{x.abs().max():.3f}"]
                for name, x in misses.items()
            ),
        )
        same = found.filter(like="Bramley", axis=0)[["reliability", "ssr"]]
        rows = ([name, *map("{:.2f}".format, row)] for name, row in same.iterrows())
        write_table("marking-bramley", ["Study", "Reliability", "SSR"], rows)
    if "reliability" in only:
        forms = dict.fromkeys(["true", "reliability", "miss", "ssr"], ".2f")
        write_table(
            "marking-reliability",
            ["Items", "Answers each", "Spread", "Pairs", "True", "Stated", "Mean miss", "SSR"],
            ([*map(str, x), *shown(repeat(reliability, n, *x), **forms)] for x in RELIABILITIES),
        )
    if "misfits" in only:
        forms = {"infit": ".2f", "outfit": ".2f", "item": ".0%", "judge": ".0%"}
        write_table(
            "marking-misfits",
            ["Answers each", "Coin tosses", "Infit", "Outfit", "Item named", "Judge named"],
            (
                [
                    str(k),
                    "Yes" if planted else "No",
                    *shown(repeat(misfits, n, k, planted), **forms),
                ]
                for k in (16, 40)
                for planted in (False, True)
            ),
        )
    of_grades = {"stated": ".0%", "right": ".0%"}
    if "marks" in only:
        forms = {"hold": ".1%", "width": ".0f", "bias": "+z.2f", "miss": ".2f"} | of_grades
        write_table(
            "marking-marks",
            ["Anchors", "Bounds hold", "Width", "Bias", "Miss", "Sure", "Right", "One named"],
            ([k, *shown(repeat(marks, n, x), **forms, named=".0%")] for k, x in MARKS.items()),
        )
    if "grades" in only:
        write_table(
            "marking-grades",
            ["Anchors", "Sure", "Right", "One named"],
            ([k, *shown(repeat(grades, n, x), **of_grades, named=".0%")] for k, x in MARKS.items()),
        )
    if "real" in only:
        index = pd.read_csv(folder / "index.csv").query("items >= 80 and not adaptive")
        write_table(
            "marking-real",
            ["Study", "Bounds hold", "Sure", "Right"],
            (
                [
                    k,
                    *shown(
                        repeat(real_marks, n // 5, folder / f"{k}.csv"), hold=".0%", **of_grades
                    ),
                ]
                for k in index["name"]
            ),
        )


if __name__ == "__main__":
    main()
