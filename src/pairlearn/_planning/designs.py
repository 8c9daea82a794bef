"""`plan`: how many pairs and labels to buy, before any are bought."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pairlearn._data.answers.labels import FEWEST_LABELS
from pairlearn._data.tables.table import Table
from pairlearn._leaderboard.entry import leaderboard
from pairlearn._leaderboard.reliability import GOALS, LEAST_TELLING
from pairlearn._planning.precision import Precision, accuracy_at, spread_at
from pairlearn._utils import checks, limits
from pairlearn._utils.arrays import Floats, Ints, Seed
from pairlearn._utils.errors import InputError, count
from pairlearn._utils.figures import rounded
from pairlearn._utils.forks import fork_safe

_ANSWERS_AN_ITEM = 4, 8, 12, 16, 24, 40, 60
_LABELS = FEWEST_LABELS, 50, 100, 200, 500
_NO_SIGN = (
    "No design is chosen, since the pilot's agreement could be luck. The table is a hopeful guess, "
    f"as if its reliability were {LEAST_TELLING}. Give each of its items ten answers or more. If "
    "they have those, no budget may be enough, as the judges don't agree on this question."
)


@fork_safe
def plan(
    n_items: int,
    *,
    n_pairs: int | Sequence[int] | None = None,
    n_labels: int | Sequence[int] | None = None,
    pilot: Any = None,
    judge_accuracy: float = 0.7,
    judge_validity: float = 1,
    explained: float = 0,
    reliability: float | None = None,
    budget: float | None = None,
    pair_cost: float = 1,
    label_cost: float | None = None,
    random_state: Seed = None,
) -> Table:
    """Foretell how precise a study will be, for several numbers of pairs and labels.

    It simulates random pairs that are spread evenly over the items, and takes a few seconds.

    Parameters
    ----------
    n_items : int
        The number of items in the study.
    n_pairs : int or list of int, optional
        The numbers of answers to try, with those of any pilot that will count. By default there is
        a range, with the number that reaches the goal or spends the budget.
    n_labels : int or list of int, optional
        The numbers of random items whose true value will be measured. By default there is a range
        if labels have a cost, or if the judges are not valid and there is no budget. Else it is 0.
    pilot : data frame, path, list of paths or Comparisons, optional
        Some answers from such judges, as `leaderboard` reads them. They replace `judge_accuracy`.
    judge_accuracy : float
        How often a judge picks, of two random items, the one that most judges would.
    judge_validity : float
        The correlation of what the judges agree on with the truth.
    explained : float
        The share of the true values' variance that the items' features explain.
    reliability : float, optional
        The goal. The cheapest design that reaches it is chosen. With no budget it is 0.8.
    budget : float, optional
        The most to spend. With no goal, the design with the least `item_rmse` is chosen.
    pair_cost, label_cost : float
        The cost of one answer, and of one label. With no `label_cost`, labels are not paid for.
    random_state : int, RandomState or Generator, optional
        It seeds the simulation. None is the same as 0.

    Returns
    -------
    Table
        A row for each design, with `n_pairs`, `n_labels`, `cost` and these:

        - `reliability`, as `leaderboard` would state it;
        - `item_rmse`, the error of a fit's estimates for the items with no label, in standard
          deviations of the true values;
        - `se_ratio`, a coefficient's standard error in `analyze`, over that with every label;
        - `chosen`, which is true for one design. None is chosen if none meets the goal and the
          budget, or if the pilot's judges agree no more than luck could make them.

        The first of its `notes` is the answer, in words.

    See Also
    --------
    plots.plan : The same as a picture.

    Examples
    --------
    >>> from pairlearn import plan
    >>> designs = plan(120, judge_accuracy=0.8, reliability=0.9)
    >>> int(designs["n_pairs"][designs["chosen"]][0].round(-3))
    2000
    """
    terms = Terms(
        n_items,
        judge_accuracy,
        judge_validity,
        explained,
        reliability,
        budget,
        pair_cost,
        label_cost,
    )
    return designs(
        terms, n_pairs, n_labels, None if pilot is None else leaderboard(pilot), random_state
    )


@dataclass(frozen=True)
class Terms:
    """What a plan assumes, and what it must meet."""

    n_items: int
    judge_accuracy: float
    judge_validity: float
    explained: float
    reliability: float | None
    budget: float | None
    pair_cost: float
    label_cost: float | None

    def __post_init__(self) -> None:
        if checks.whole_number(self.n_items, "n_items", 2) > limits.PLANNED:
            raise InputError(f"n_items is {self.n_items:,}, past the limit of {limits.PLANNED:,}.")
        if checks.number(self.judge_accuracy, "judge_accuracy", 0, 1) <= 0.5:
            raise InputError(
                f"judge_accuracy is {self.judge_accuracy:g}, but a coin has 0.5, and no number of "
                "its answers reaches any goal. Give more than that, such as 0.7."
            )
        checks.number(self.judge_validity, "judge_validity", 0, 1)
        if checks.number(self.explained, "explained", 0, 1) == 1:
            raise InputError("explained is 1, which leaves no error to plan for. Give less.")
        if self.reliability == 1:
            raise InputError(
                "No number of answers reaches a reliability of 1. Give less, such as 0.9."
            )
        if self.reliability is not None:
            checks.fraction(self.reliability, "reliability", "0.9")
        checks.positive(self.pair_cost, "pair_cost")
        if self.label_cost is not None:
            checks.number(self.label_cost, "label_cost", 0)
        if self.budget is not None and checks.positive(self.budget, "budget") < self.pair_cost:
            raise InputError(
                f"A budget of {self.budget:g} buys no pair at {self.pair_cost:g} each."
            )

    @property
    def goal(self) -> float | None:
        return GOALS[0] if self.reliability is None and self.budget is None else self.reliability

    def cost(self, n_pairs: int, n_labels: int) -> float:
        """Return it without the last digits, so that three pairs at 0.1 fit a budget of 0.3."""
        return float(f"{self.pair_cost * n_pairs + (self.label_cost or 0) * n_labels:.14g}")

    def affordable(self, n_labels: int) -> int:
        """Return the pairs that the budget buys beside these labels."""
        assert self.budget is not None
        n_pairs = (self.budget - self.cost(0, n_labels)) / self.pair_cost
        return int(min(np.floor(n_pairs + 1e-9), limits.PLANNED))


def _counts(given: Any, name: str, most: int) -> list[int] | None:
    if given is None:
        return None
    listed = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    counts = sorted({checks.whole_number(n, name, 0) for n in listed})
    if not counts or len(counts) > limits.DESIGNS:
        raise InputError(f"{name} has {len(counts):,} numbers. Give 1 to {limits.DESIGNS}.")
    if counts[-1] > most:
        raise InputError(f"{name} has {counts[-1]:,}, but there can be no more than {most:,}.")
    return counts


def designs(
    terms: Terms,
    n_pairs: Any,
    n_labels: Any,
    pilot: Table | None,
    seed: Seed,
) -> Table:
    """Make the plan, for the function and the command alike. `pilot` is a leaderboard."""
    n_pairs = _counts(n_pairs, "n_pairs", limits.PLANNED)
    n_labels = _counts(n_labels, "n_labels", terms.n_items)
    precision, basis = _precision(terms, pilot, checks.generator(seed or 0))
    pairs, labels = _tried(terms, precision, n_pairs, n_labels)
    table = Table(
        n_pairs=pairs,
        n_labels=labels,
        cost=list(map(terms.cost, pairs, labels)),
        reliability=precision.reliability(pairs),
        item_rmse=precision.item_rmse(pairs, labels),
        se_ratio=precision.se_ratio(pairs, labels),
    )
    if pilot and pilot.summary and pilot.summary["reliability"] < LEAST_TELLING:
        best, answer = None, _NO_SIGN
    elif (best := _best(terms, table)) is None:
        answer = _none_will_do(terms, precision)
    else:
        answer = _in_words(terms, table._rows()[best])
    table["chosen"] = np.arange(len(pairs)) == best
    table.notes = (answer, basis, *_on_labels(terms, labels))
    table._facts = {"goal": terms.goal}
    return table


def _precision(
    terms: Terms, pilot: Table | None, rng: np.random.Generator
) -> tuple[Precision, str]:
    """Simulate the study, and say what that rests on."""
    rest = terms.judge_validity, terms.explained, rng
    assumed = f"a validity of {terms.judge_validity:g}"
    assumed += f", and features that explain {terms.explained:.0%}" * bool(terms.explained)
    if pilot is None:
        return Precision.simulate(terms.n_items, spread_at(terms.judge_accuracy), *rest), (
            f"It assumes judges who pick the better of two items {terms.judge_accuracy:.0%} of the "
            f"time, with {assumed}. A pilot would measure that accuracy."
        )
    if not pilot.summary or "tables" in pilot.summary:
        raise InputError("The pilot asks several questions. Give the answers to one.")
    reached, n_answers, n = (pilot.summary[k] for k in ("reliability", "n_answers", "n_items"))
    spread = float(np.sqrt(np.mean(pilot["score"] ** 2 + pilot["se"] ** 2)))
    precision = Precision.simulate(terms.n_items, spread, *rest)
    worth = precision.alone.answers(np.clip(reached, LEAST_TELLING, 1 - 1e-9)) / (2 * n_answers / n)
    return replace(precision, worth=worth), (
        f"The pilot's {count(n_answers, 'answer')} about {count(n, 'item')} have a reliability of "
        f"{reached:.2f}, and its judges an accuracy of {accuracy_at(spread):.0%}. The plan assumes "
        f"more judges like them, with {assumed}. If the pilot is about the same items, its answers "
        "count towards these pairs."
    )


def _tried(
    terms: Terms, precision: Precision, n_pairs: list[int] | None, n_labels: list[int] | None
) -> tuple[Ints, Ints]:
    """Return each design's pairs and labels."""
    if n_labels is None:
        are_shown = terms.label_cost is not None or (terms.judge_validity < 1 and not terms.budget)
        possible = (n for n in _LABELS if terms.budget is None or terms.affordable(n) > 0)
        n_labels = [0, *(n for n in possible if are_shown and 2 * n <= terms.n_items)]
    rows = []
    for labels in n_labels:
        counts = n_pairs or _usual_pairs(terms, precision, labels, len(n_labels) > 1)
        rows += [(pairs, labels) for pairs in counts]
    pairs, labels = np.array(rows, np.int64).T
    return pairs, labels


def _usual_pairs(terms: Terms, precision: Precision, n_labels: int, is_brief: bool) -> list[int]:
    """Return a range around what the budget buys, or the usual one, and what the goal takes."""
    counts = {terms.n_items * k // 2 for k in _ANSWERS_AN_ITEM[:: 1 + is_brief]}
    if terms.budget is not None and (bought := terms.affordable(n_labels)) > 0:
        counts = {max(int(bought * share), 1) for share in (0.25, 0.5, 1, 2)}
    goals = [terms.goal] * bool(terms.goal) + [*GOALS] * (not is_brief)
    counts |= {precision.pairs_needed(goal) for goal in goals if goal}
    return sorted({min(n_pairs, limits.PLANNED) for n_pairs in counts})


def _best(terms: Terms, table: Table) -> int | None:
    """Return the cheapest design that meets the goal, or with no goal the most precise."""
    allowed = table["cost"] <= (np.inf if terms.budget is None else terms.budget)
    keys: list[Floats] = [table["n_labels"], table["cost"], table["item_rmse"]]
    if terms.goal is not None:
        allowed &= table["reliability"] >= terms.goal - 1e-9
        keys.pop()
    return next((int(k) for k in np.lexsort(keys) if allowed[k]), None)


def _in_words(terms: Terms, row: dict[str, Any]) -> str:
    labels = f", and get {count(row['n_labels'], 'label')}" * bool(row["n_labels"])
    each = rounded(2 * row["n_pairs"] / terms.n_items, 2)
    design = f"Ask {count(row['n_pairs'], 'pair')}, so that each item is in {each}{labels}"
    result = f"a reliability of {row['reliability']:.{2 if row['reliability'] < 0.99 else 4}f}"
    if terms.goal is None:
        result = (
            f"the least error for an item, {row['item_rmse']:.2f} standard deviations, and {result}"
        )
    return f"{design}: that costs {rounded(row['cost'], 14)}, and gives {result}."


def _none_will_do(terms: Terms, precision: Precision) -> str:
    if terms.goal is None:
        return "Every one of these designs costs more than the budget."
    needed = precision.pairs_needed(terms.goal)
    takes = f"takes {count(needed, 'pair')}, at a cost of {rounded(terms.cost(needed, 0), 14)}"
    if terms.budget is None or terms.cost(needed, 0) <= terms.budget:
        return f"None of these designs reaches a reliability of {terms.goal:g}, which {takes}."
    reached = precision.reliability(np.array([terms.affordable(0)]))[0]
    return f"The budget reaches a reliability of {reached:.2f} at most, and {terms.goal:g} {takes}."


def _on_labels(terms: Terms, n_labels: Ints) -> list[str]:
    notes = []
    if terms.judge_validity < 1:
        notes.append(
            "The reliability is about what the judges agree on, so it counts none of the mistakes "
            "that they share. item_rmse does, and no number of pairs removes those."
        )
    if terms.judge_validity <= 0.5:
        notes.append(
            f"Such judges mislead a fit that has under {FEWEST_LABELS} labels, and more pairs then "
            "don't help."
        )
    if n_labels.max() >= FEWEST_LABELS:
        notes.append(
            f"With under {FEWEST_LABELS} labels, se_ratio takes the judges to be right, and leaves "
            "out any bias of theirs. With more it needs no such trust, and so is often larger. "
            "Labels don't change the reliability."
        )
    if n_labels.any() and terms.label_cost is None:
        notes.append("The costs leave out the labels, which have no price.")
    return notes
