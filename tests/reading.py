"""Read files as the commands do, and put their answers in a form that can be compared."""

import re
import shlex
import warnings
from collections import Counter
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pytest

from pairlearn import Comparisons, InputError
from pairlearn._cli import options
from pairlearn._io.pairs import items_and_pairs

FRUIT = ["Apple", "Apricot", "Blood orange", "Cherry", "Fig", "Grape"]


@dataclass
class Read:
    items: object
    pairs: object
    said: str
    """The warnings, and then the account."""

    @property
    def ids(self):
        return self.items.ids.text.to_list()

    def answers(self, judged=False, names=None):
        pairs, names = self.pairs, np.array(self.ids if names is None else names)
        alike = not isinstance(pairs, Comparisons)
        columns = names[pairs.first], names[pairs.second], pairs.same if alike else pairs.outcome
        return tally(zip(*columns, *[pairs.judge] * judged, strict=True), alike)


def tally(answers, alike=False):
    """Count (first, second, outcome, ...), with the sides either way round."""
    return Counter(
        (a, b, y, *rest) if a < b else (b, a, y if alike else 1 - y, *rest)
        for a, b, y, *rest in answers
    )


def in_order(lists):
    return tally((a, b, 1) for each in lists for a, b in combinations(each, 2))


def best_and_worst(lists):
    return tally(
        (a, b, 1)
        for each in lists
        for a, b in combinations(each, 2)
        if each[0] == a or each[-1] == b
    )


def read(line, **choices):
    """`choices` are those that a command adds, as a leaderboard adds `featureless`."""
    found = []

    @click.command()
    @options.items_and_pairs
    @options.features
    @options.reading(answers=True)
    def command(files, paths, **columns):
        files.choose(**choices)
        found.extend([*items_and_pairs(files, paths, **columns), " ".join(files.account.values())])

    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        command.main(shlex.split(line), standalone_mode=False)
    return Read(*found[:2], " ".join([*(str(each.message) for each in warned), found[2]]))


def refusal(line, match=None, **choices):
    with pytest.raises(InputError, match=match) as error:
        read(line, **choices)
    return str(error.value)


def suggestions(line, match=None, **choices):
    """Return each run of options in the message that refuses these files."""
    option = r"--(?:column|means|where|pool) (?:(?:'[^']*'|\"'\")+|\S*[^\s.,;])"
    return re.findall(rf"{option}(?: {option})*", refusal(line, match, **choices))


def write(name, table, **options):
    Path(name).parent.mkdir(exist_ok=True)
    pd.DataFrame(table).to_csv(name, **{"index": False, **options})
    return name


def random_lists(n_lists, size, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.permutation(FRUIT)[:size].tolist() for _ in range(n_lists)]
