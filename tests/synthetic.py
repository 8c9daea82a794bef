"""Generated data for the tests."""

import numpy as np
import pandas as pd

from pairlearn import Comparisons
from pairlearn._data.answers.pair_counts import PairCounts
from tests.designs import draw


def make_people(n, seed):
    """Return a table with numbers, a category and empty cells, and a salary for each row."""
    rng = np.random.default_rng(seed)
    age, hours = rng.uniform(20, 65, n), rng.normal(38, 6, n)
    city = rng.choice(["Oslo", "Zürich", "NA"], n)
    level = -(((age - 50) / 25) ** 2) + 0.04 * hours + 0.5 * (city == "Zürich")
    salary = 12_000 * np.exp(level + 0.15 * rng.standard_normal(n))
    hours[rng.random(n) < 0.05] = np.nan
    index = pd.Index([f"{seed}{row:04d}" for row in range(n)], name="id")
    return pd.DataFrame({"age": age, "hours": hours, "city": city}, index), salary


def bands(salary):
    return np.array(["low", "middle", "top"])[np.digitize(salary, [45_000, 75_000])]


def make_linear(n, seed, noise=0.7):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, 4))
    return X, X @ [1.0, -0.5, 0.5, 0.0] + noise * rng.standard_normal(n)


def make_counts(n_items, n_pairs, seed):
    """Return wins, losses, ties and shares, with uneven weights."""
    rng = np.random.default_rng(seed)
    first = rng.integers(n_items, size=n_pairs)
    second = (first + rng.integers(1, n_items, size=n_pairs)) % n_items
    share = rng.choice([0, 1, 0.5, 0.2], n_pairs)
    return PairCounts.merge(first, second, share, rng.uniform(0.2, 3, n_pairs), n_items)


ODD_NAMES = ["<script>a()</script>", "$x^$ & _<i>y", '"><img src=x>', "{{ 1 }} 東京"]


def make_judged(n, seed, validity):
    """Return features, a standard normal truth, and what judges of that validity agree on.

    Half of their mistake is the last feature, which the truth does not depend on.
    """
    rng = np.random.default_rng([seed, 7])
    X, (own, mistake) = rng.standard_normal((n, 4)), rng.standard_normal((2, n))
    y, mistake = (X[:, :2].sum(axis=1) + 2**0.5 * own) / 2, (X[:, 3] + mistake) / 2**0.5
    return X, y, validity * y + np.sqrt(1 - validity**2) * mistake


def make_grouped_pairs(n_groups, size, n_links, rng, degree=10):
    """Return random pairs within runs of rows, and one more between each of the first runs."""
    first = rng.integers(n_groups * size, size=n_groups * size * degree // 2)
    second = first // size * size + (first + rng.integers(1, size, len(first))) % size
    groups = (np.arange(n_links) + np.arange(2)[:, None]) % n_groups
    return np.hstack([[first, second], size * groups + rng.integers(size, size=(2, n_links))])


def covered(truth, lower, upper):
    return np.mean((lower <= truth) & (truth <= upper))


def make_regions(n, seed):
    """Return a table and an income, whose level and spread differ by region."""
    rng = np.random.default_rng([seed, 9])
    school, age = rng.integers(6, 19, n), rng.uniform(20, 60, n)
    region = rng.integers(3, size=n)
    level = 0.08 * school + 0.01 * age + 0.4 * rng.standard_normal(n)
    income = 100 * np.exp(np.array([0, 0.8, -0.3])[region] + np.array([1, 0.8, 1])[region] * level)
    names = np.array(["north", "south", "west"])[region]
    return pd.DataFrame({"school": school, "age": age, "region": names}), income


def stratified(favoured, n, seed):
    """Return about n rows, with five times the chance for the favoured ones, and their weights."""
    chances = np.where(favoured, 5.0, 1.0)
    chances *= n / chances.sum()
    rows = np.flatnonzero(np.random.default_rng([seed, 8]).random(len(chances)) < chances)
    return rows, 1 / chances[rows]


def within(pairs, groups):
    kept = groups[pairs.first] == groups[pairs.second]
    sides = pairs.first[kept], pairs.second[kept]
    return type(pairs)(*sides, pairs.outcome[kept], n_items=pairs.n_items)


def crowd(seed, n_judges=20, n_others=8, per_judge=60, n_items=10, mirrored=False):
    """Return answers, the two camps' values, and the items' names. The others come first."""
    rng, names = np.random.default_rng(seed), np.array([f"i{k:02}" for k in range(n_items)])
    usual = np.linspace(2, -2, n_items)
    values = np.array([usual, -usual if mirrored else 2 - 2 * np.abs(usual)])
    judge = np.arange(n_judges * per_judge) % n_judges
    (a, b), camp = draw(n_items, len(judge), rng), 1 * (judge < n_others)
    won = rng.logistic(size=len(a)) < values[camp, a] - values[camp, b]
    winner, loser = names[np.where(won, (a, b), (b, a))]
    answers = pd.DataFrame({"judge": [f"j{k:03}" for k in judge], "winner": winner, "loser": loser})
    return answers, values - values.mean(axis=1, keepdims=True), names


def make_villages(n_villages=150, size=10):
    """Judges rank the households of a village, so only labels show the villages' levels."""
    rng, village = np.random.default_rng(0), np.repeat(np.arange(n_villages), size)
    own = rng.standard_normal(len(village))
    values = own + 1.5 * rng.standard_normal(n_villages)[village]
    first, second = (
        (size * np.arange(n_villages)[:, None] + side).ravel() for side in np.triu_indices(size, 1)
    )
    pairs = Comparisons(first, second, 1.0 * (own[first] > own[second]), n_items=len(own))
    return pd.DataFrame({"x": own + rng.standard_normal(len(own))}), pairs, values
