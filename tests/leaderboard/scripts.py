"""Simulated scripts and their judges, for the tests, the claims and the benchmarks."""

from typing import NamedTuple

import numpy as np
import pandas as pd

GRADES = {"D": 0, "C": 42, "B": 50, "A": 58}


def judged(values, n_each, rng, taste=0.0, order=None, n_judges=10):
    """Answer rounds in which every item meets one other. Items go by their numbers."""
    n = len(values) // 2 * 2
    rounds = [rng.permutation(len(values)) if order is None else order for _ in range(n_each)]
    a, b = np.concatenate([items[:n] for items in rounds]).reshape(-1, 2).T
    judge = rng.integers(n_judges, size=len(a))
    seen = values + taste * rng.normal(size=(n_judges, len(values)))
    won = seen[judge, a] - seen[judge, b] > rng.logistic(size=len(a))
    ends = {"winner": np.where(won, a, b), "loser": np.where(won, b, a)}
    return pd.DataFrame({"judge": [f"j{k}" for k in judge], **ends})


class Cohort(NamedTuple):
    """New scripts, judged among anchors from a year whose marks were 50 ± 10."""

    answers: pd.DataFrame
    marks: np.ndarray
    anchors: dict

    @classmethod
    def simulate(
        cls,
        rng,
        n_new=100,
        n_anchors=20,
        n_each=16,
        gain=0,
        chosen="at random",
        marker_error=0,
        other=0,
        slip=0,
    ):
        """Ten marks are a lead of 1.5 in log-odds. The anchors are the first items."""
        quality = np.append(rng.normal(50, 10, 200), rng.normal(50 + gain, 10, n_new))
        marks = quality + rng.normal(0, marker_error, len(quality))
        old = {
            "at random": np.arange(n_anchors),
            "evenly": marks[:200].argsort()[np.linspace(2, 197, n_anchors).astype(int)],
            "middle": rng.permutation(marks[:200].argsort()[70:130])[:n_anchors],
            "median": marks[:200].argsort()[100 - n_anchors // 2 :][:n_anchors],
        }[chosen]
        kept = np.append(old, np.arange(200, 200 + n_new))
        seen = quality[kept] + rng.normal(0, other, len(kept))
        anchors = dict(enumerate(marks[old].tolist()))
        anchors[0] += slip
        return cls(judged(0.15 * seen, n_each, rng), marks[kept], anchors)

    def new_rows(self, table):
        """Return the table's rows for the new scripts, with the mark that each would get."""
        rows = pd.DataFrame(table).astype({"name": int})
        return rows.assign(truth=self.marks[rows["name"]])[rows["name"] >= len(self.anchors)]

    @staticmethod
    def grade_of(marks):
        return np.array([*GRADES])[np.searchsorted([*GRADES.values()][1:], marks, "right")]
