"""How far the organiser's page holds, where `collect` has chosen the pairs."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from scipy.optimize import linear_sum_assignment

from benchmarks.common import arguments, repeat
from benchmarks.leaderboards import quietly
from benchmarks.results import write_table
from pairlearn._io.formats.study_database import Links, Study
from pairlearn._study.inputs import prepare
from pairlearn._study.joining import joined
from pairlearn._study.scheduler import Design, Scheduler
from pairlearn._study.web.refits import for_review, review_and_plan
from pairlearn._study.web.server import HOLDER
from pairlearn._study.web.sessions import Given, Rules, Sessions

N_JUDGES, N_ITEMS, BETWEEN_FITS = 20, 200, 100


def collected(table, answer, sizes, kind, seed, planned=True):
    """Yield the review at each size. The judges take turns, with no server between."""
    items, _ = prepare(table.assign(id=range(len(table))), "all")
    with Study.in_memory() as study, joined(study, items, None, kind, HOLDER) as (_, numbers, _):
        study.keep_links(Links("", "", 0))
        scheduler = Scheduler(kind, items.features, None, numbers, Design(None, seed))
        sessions = Sessions(study, scheduler, Rules())
        tokens = [sessions.join(str(k), str(k), False) for k in range(N_JUDGES)]
        for n_answers in range(BETWEEN_FITS, max(sizes) + 1, BETWEEN_FITS):
            for token in tokens * (BETWEEN_FITS // N_JUDGES):
                sessions.publish()
                number, pair = sessions.turns[token].current
                sessions.answer(token, number, Given(float(answer(*pair[:2]))))
            if planned or n_answers in sizes:
                review, plan = review_and_plan(
                    for_review(scheduler), study.content(), 3 * BETWEEN_FITS
                )
            if planned and plan is not None:
                sessions.next_round(plan)
            if n_answers in sizes:
                yield review


def simulated(explained, rng, n_items=N_ITEMS):
    """Ten columns explain this much of the values. A judge errs by 0.7 of their deviation."""
    X = rng.normal(size=(n_items, 10))
    y = explained**0.5 * X.sum(axis=1) / 10**0.5 + rng.normal(0, (1 - explained) ** 0.5, n_items)
    table = pd.DataFrame(X if explained else X[:, :0]).add_prefix("x")
    return table, y, lambda a, b: y[a] - y[b] > rng.normal(0, 0.7)


def campus(data, rng):
    """Every pair has five real answers. The truth is each photo's share of wins in all of them."""
    pairs = pd.read_csv(data / "people/campus/pairs.csv", dtype=str)
    ends = pd.factorize(pairs[["first", "second"]].to_numpy().ravel())[0].reshape(-1, 2)
    outcomes = pairs["winner"].map({"first": 1.0, "second": 0.0, "tie": 0.5})
    given, wins = {}, np.zeros(ends.max() + 1)
    for k in rng.permutation(len(pairs)):
        (a, b), outcome = ends[k], outcomes[k]
        given.setdefault((min(a, b), max(a, b)), []).append(outcome if a < b else 1 - outcome)
        wins[[a, b]] += outcome, 1 - outcome

    def answer(a, b):
        own = given[min(a, b), max(a, b)]
        own.append(own.pop(0))
        return own[-1] if a < b else 1 - own[-1]

    return pd.DataFrame(index=range(len(wins))), wins, answer


def ranked(case, planned, seed):
    rng = np.random.default_rng(seed)
    table, y, answer = campus(case, rng) if isinstance(case, Path) else simulated(case, rng)
    truth, errors = (stats.rankdata(y) - 0.5) / len(y), []
    half, whole = collected(table, answer, (5 * len(y), 10 * len(y)), "larger", seed, planned)
    for review in (half, whole):
        found = pd.DataFrame(review.estimates).set_index("row").reindex(range(len(y)))
        errors.append(np.mean((found["estimate"].fillna(0.5) - truth) ** 2) ** 0.5)
    found = pd.DataFrame(half.estimates)
    foretold = re.search(r"(\d+)%", half.advice)
    return {
        "error": 100 * errors[0],
        "stated": 100 * half.summary["item_rmse"],
        "later": 100 * errors[1],
        "held": pd.Series(truth[found["row"]]).between(found["lower"], found["upper"]).mean(),
        "fewest": found["answers"].min() * (len(found) == len(y)),
        "foretold": int(foretold[1]) / 100 if foretold else 0,
        "gained": 1 - errors[1] / errors[0],
        "flagged": np.mean(
            [verdict not in ("sound", "unsure") for verdict, _ in half.judges.values()]
        ),
    }


def reliability(n_items, n_each, explained, planned, seed):
    """The page's reliability, and the squared correlation of the leaderboard with the truth."""
    (table, y, judge), given = simulated(explained, np.random.default_rng(seed), n_items), []

    def answer(a, b):
        given.append((a, b) if judge(a, b) else (b, a))
        return given[-1][0] == a

    (review,) = collected(table, answer, [n_items * n_each // 2], "larger", seed, planned)
    scores = quietly(pd.DataFrame(given, columns=["winner", "loser"]))["score"]
    return {"stated": review.reliability, "true": scores.corr(pd.Series(y).rename(str)) ** 2}


def classes(with_columns, seed):
    """Four classes, and one answer in ten is wrong."""
    rng = np.random.default_rng(seed)
    y = rng.integers(4, size=N_ITEMS)
    X = 2 * np.eye(4, 6)[y] + rng.normal(size=(N_ITEMS, 6))
    table = pd.DataFrame(X if with_columns else X[:, :0]).add_prefix("x")
    (review,) = collected(
        table, lambda a, b: (y[a] == y[b]) != (rng.random() < 0.1), [1_500], "same", seed
    )
    found = review.estimates
    counts = pd.crosstab(found["estimate"], y[found["row"]]).to_numpy()
    right = counts[linear_sum_assignment(-counts)].sum() / counts.sum()
    return {"four": len(counts) == 4, "stated": found["probability"].mean(), "right": right}


def main():
    given = arguments(__doc__, 10, ("ranking", "reliability", "classes"))
    parts = given.only or ("ranking", "reliability", "classes")
    cases = {"No columns": 0, "Weak columns": 0.3, "Strong columns": 0.8, "Campus": given.data}

    def of_ranking(name):
        own, blind = (repeat(ranked, given.repeats, cases[name], k).mean() for k in (True, False))
        errors = (f"{own[key]:.1f} ({blind[key]:.1f})" for key in ("error", "later", "fewest"))
        shares = (f"{own[key]:.0%}" for key in ("held", "foretold", "gained", "flagged"))
        return [name, *errors, f"{own['stated']:.1f}", *shares]

    def of_classes(with_columns):
        shares = repeat(classes, given.repeats, with_columns).mean()
        return ["Yes" if with_columns else "No", *(f"{each:.0%}" for each in shares)]

    if "ranking" in parts:
        header = "Error", "With twice the answers", "Fewest answers", "Stated error"
        shares = "Bounds hold", "Gain foretold", "Gain", "Flagged"
        write_table("organiser-ranking", ["Items", *header, *shares], map(of_ranking, cases))
    if "reliability" in parts:
        designs = [
            (100, 8, 0, True),
            (100, 8, 0.8, True),
            (100, 20, 0.8, True),
            (1_200, 10, 0, False),
        ]
        rows = (
            [
                *(f"{number:,}" for number in x[:3]),
                "Chosen" if x[3] else "Random",
                *(f"{r:.2f}" for r in repeat(reliability, given.repeats, *x).mean()),
            ]
            for x in designs
        )
        write_table(
            "organiser-reliability",
            ["Items", "Answers each", "R²", "Pairs", "Stated", "True"],
            rows,
        )
    if "classes" in parts:
        header = "Columns", "Finds four classes", "Mean probability", "Right"
        write_table("organiser-classes", header, map(of_classes, (True, False)))


if __name__ == "__main__":
    main()
