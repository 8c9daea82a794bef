"""`suggest`: the pairs most worth asking about next.

A round is filled in four steps: links between sets of items that earlier pairs have left apart, a
random share, the pairs that `targeting` expects most from, and random ones for any that are left.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.answers.pair_counts import PairCounts, pair_keys
from pairlearn._data.answers.pairs import Pairs
from pairlearn._data.answers.similarities import Similarities
from pairlearn._data.dask_collections import as_rows
from pairlearn._data.tables.frames import as_column_table
from pairlearn._data.tables.rows import NO_ROWS, InMemory, Rows
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._estimators.classifier import PairClassifier
from pairlearn._estimators.regressor import PairRegressor
from pairlearn._planning import targeting
from pairlearn._planning.pair_constraints import (
    PairConstraints,
    group_codes,
    neighbours,
    why_no_more,
)
from pairlearn._score.design_warnings import identifies_prompt
from pairlearn._score.fit_data import Sample
from pairlearn._utils import checks, limits
from pairlearn._utils.arrays import Bools, Ints, Seed, distinct
from pairlearn._utils.errors import InputError, count, quote
from pairlearn._utils.forks import fork_safe
from pairlearn._utils.significance import PLAIN
from pairlearn._utils.warnings import collecting, warn
from pairlearn._values.communities import find_communities

_FEWEST_ROWS, _MOST_ROWS = 20_000, 200_000
"""Pairs are chosen among a sample of so many rows, which bounds the time on a large table."""


@dataclass(frozen=True, eq=False)
class Questions:
    """Pairs that are still to be answered, as `suggest` returns them.

    Attributes
    ----------
    first, second : array of int
        Row positions in `X`.
    targeted : array of bool
        Whether the model chose the pair. The others are random.
    n_pairs, n_items : int
        The number of pairs, and that of the rows of `X`.
    question : {"larger", "same"}
        Whether to ask which is larger, or whether the two are the same.
    to_label : dict
        For a classifier: each class, and a few rows whose labels would name it.
    to_check : array of int
        The `n_labels` rows whose labels would check the model. The first few are fair too.
    n_links : int
        How many of the random pairs were drawn to join weakly linked sets of items.

    Examples
    --------
    >>> import numpy as np
    >>> from pairlearn import suggest
    >>> questions = suggest(10, 15, random_state=0)
    >>> heights = np.linspace(150, 195, 10)
    >>> questions.answered(heights[questions.first] > heights[questions.second]).n_pairs
    15
    """

    __module__ = "pairlearn"

    first: Ints
    second: Ints
    targeted: Bools
    n_items: int
    question: str
    to_label: dict[Any, Ints] = field(default_factory=dict)
    to_check: Ints = field(default_factory=NO_ROWS.copy)
    n_links: int = 0

    def __repr__(self) -> str:
        sizes = f"n_pairs={self.n_pairs}, n_items={self.n_items}, n_targeted={self.targeted.sum()}"
        return f"Questions(question={self.question!r}, {sizes})"

    @property
    def n_pairs(self) -> int:
        """The number of pairs."""
        return len(self.first)

    @fork_safe
    def answered(self, answers: ArrayLike, judge: ArrayLike | None = None) -> Any:
        """Return the pairs with their answers, for a fit.

        Parameters
        ----------
        answers : array
            For each pair: 1 if the first is larger or the two are the same, 0 if not, or a share
            between. NaN leaves the pair out.
        judge : array, optional
            Who gave each answer.

        Returns
        -------
        Comparisons or Similarities
            They keep `targeted`, so that a fit judges itself on the random pairs.
        """
        values = as_column_table(answers, "answers").numbers("answers")
        if len(values) != self.n_pairs:
            raise InputError(f"answers has {len(values):,} entries, but it needs {self.n_pairs:,}.")
        if not (known := ~np.isnan(values)).any():
            raise InputError("Every one of the answers is NaN. Give 1 or 0 for some pairs.")
        kind = Similarities if self.question == "same" else Comparisons
        about: dict[str, Any] = {"n_items": self.n_items, "judge": judge, "targeted": self.targeted}
        return kind(self.first, self.second, np.where(known, values, 0), **about)._where(known)


@fork_safe
def suggest(
    X: Any,
    n_pairs: int,
    *,
    model: PairRegressor | PairClassifier | None = None,
    asked: Any = None,
    within: Any = None,
    max_appearances: int | None = None,
    random_share: float = 0.25,
    question: str | None = None,
    n_labels: int = 0,
    random_state: Seed = None,
) -> Questions:
    """Choose new pairs of rows to ask about, with their sides and their order shuffled.

    Parameters
    ----------
    X : table or int
        All the rows, with those that were already asked about. With no features, their number.
    n_pairs : int
        There are fewer, with a warning, only if no more are allowed.
    model : PairRegressor or PairClassifier, optional
        Without one, pairs are random, and spread evenly over the rows.
    asked : Comparisons, Similarities, Questions or a list of them, optional
        These pairs are not repeated, and count towards `max_appearances`. If they are comparisons
        that fall into separate sets of items, the first new pairs link those. But if they stay
        within the values of a column of prompts, that column is the default of `within`.
    within : str or array, optional
        A column of `X`, or a value for each row. Only rows that share a value are paired, and no
        sets are linked.
    max_appearances : int, optional
        The most distinct pairs that any row may be in.
    random_share : float
        The share of the pairs that the model doesn't choose. A fit judges itself on these.
    question : {"larger", "same"}, optional
        By default that of `model` or `asked`, or else "larger".
    n_labels : int
        Also draw so many rows whose labels would check the model. `n_pairs` may then be 0.
    random_state : int, RandomState or Generator, optional
        Seeds the choice. The same seed gives other pairs once more have been asked.

    Returns
    -------
    Questions
        The pairs, by row position in `X`, and any rows to label.

    Examples
    --------
    >>> import numpy as np
    >>> from pairlearn import PairRegressor, suggest
    >>> X = np.random.default_rng(0).normal(size=(100, 2))
    >>> y = X[:, 0] + X[:, 1]
    >>> at_random = suggest(X, 150, random_state=0)
    >>> pairs = at_random.answered(y[at_random.first] > y[at_random.second])
    >>> model = PairRegressor(y, model="linear", random_state=0).fit(X, pairs)
    >>> suggest(X, 40, model=model, asked=pairs, random_state=0)
    Questions(question='larger', n_pairs=40, n_items=100, n_targeted=30)
    """
    source, n_labels = _source(X, model), checks.whole_number(n_labels, "n_labels", 0)
    n_wanted = checks.whole_number(n_pairs, "n_pairs", 0 if n_labels else 1)
    random_share, cap = checks.number(random_share, "random_share", 0, 1), max_appearances
    if cap is not None:
        cap = checks.whole_number(cap, "max_appearances", 1)
    parts = _parts(asked, source)
    question = _question(question, model, parts)
    ends = np.hstack([np.empty((2, 0), np.intp), *([part.first, part.second] for part in parts)])
    groups = _prompts_kept(source, ends) if within is None else group_codes(source, within)
    total = _within_limit(n_wanted, source.n_rows, groups, cap)
    # One seed must not draw the same rows in every round.
    rng = np.random.default_rng([checks.generator(random_state).integers(2**63), ends.shape[1]])
    n_paired = 2 * total if model is None or cap else min(2 * total, _MOST_ROWS)
    size = max(_FEWEST_ROWS, n_paired + _FEWEST_ROWS // 2, n_labels)
    sample, pairable, taken, constraints = pool = _Pool.draw(source, ends, size, groups, cap, rng)

    if question == "larger" and groups is None and taken.size:
        _fill_with_links(constraints, total, taken, rng)
    n_links, targeted, to_label = constraints.n_added, np.zeros(total, bool), {}
    even = not any(part.targeted.any() for part in parts)
    if model is not None and total:
        n_random, even = int(np.ceil(total * random_share)), False
        to_label = _fill_by_model(pool, model, parts, n_random, targeted, rng)
    for among in (pairable, np.ones_like(pairable)):
        constraints.fill_at_random(total, among, rng, even)
    if constraints.n_added < n_wanted:
        _warn_of_too_few(constraints.n_added, n_wanted, cap, groups is not None)

    order = rng.permutation(constraints.n_added)
    first, second = rng.permuted(sample.rows[np.hstack(constraints.added)][:, order], axis=0)
    result = None if model is None else model._ready
    to_check = targeting.to_check(n_labels, result, sample, rng) if n_labels else NO_ROWS
    return Questions(
        first, second, targeted[order], source.n_rows, question, to_label, to_check, n_links
    )


def _source(X: Any, model: Any) -> Rows:
    """Return the rows, after a check of them and of the model."""
    if not isinstance(model, PairRegressor | PairClassifier | None):
        raise InputError(
            f"A {type(model).__name__} can't say which answers are in doubt. Give a model of the "
            "default method: a PairRegressor or a PairClassifier."
        )
    if model is not None:
        check_is_fitted(model)
    if isinstance(X, Integral):
        X = SourceTable({}, checks.whole_number(X, "X", 2), "X")
    elif model is not None:
        X = model._result.as_given(X)
    source = as_rows(X, "X")
    if source.n_rows < 2:
        rows = count(source.n_rows, "row")
        raise InputError(f"{source.source} has {rows}, but a pair needs two.")
    return source


def _parts(asked: Any, source: Rows) -> list[Pairs | Questions]:
    """Return the argument `asked` as a list."""
    if asked is None:
        return []
    parts = list(asked) if isinstance(asked, list | tuple) else [asked]
    for part in parts:
        if not isinstance(part, Pairs | Questions):
            raise InputError(
                "The pairs that were asked need both of their items. Give Comparisons, "
                f"Similarities or Questions, not {type(part).__name__}."
            )
        if part.n_items != source.n_rows:
            raise InputError(
                f"X has {source.n_rows:,} rows, but the asked pairs are about {part.n_items:,} "
                "items. Give the table that they point into."
            )
    return parts


def _question(option: str | None, model: Any, parts: list[Pairs | Questions]) -> str:
    """Return the one question of the option, the model and the asked pairs."""
    words = "larger", "same"
    asked = (part.question if isinstance(part, Questions) else words[part._alike] for part in parts)
    owners = dict.fromkeys(asked, "some of the asked pairs")
    if model is not None:
        owners[words[isinstance(model, PairClassifier)]] = "the model"
    if option is not None:
        owners[checks.choice(option, "question", words)] = "the option question"
    if len(owners) > 1:
        raise InputError(
            f"Which is larger is the question of {owners['larger']}, and whether two are the same "
            f"that of {owners['same']}. Give them for one question."
        )
    return next(iter(owners), "larger")


def _prompts_kept(source: Rows, asked: Ints) -> Ints | None:
    """Number the rows by their prompt, if the asked pairs plainly stay within prompts."""
    table = source.table if isinstance(source, InMemory) else getattr(source, "like", None)
    if table is None or not asked.size:
        return None
    for name in filter(identifies_prompt, table.columns):
        with suppress(InputError):  # Some rows may have no prompt, or each its own.
            with collecting():
                prompts = group_codes(source, name)
            by_luck = np.sum((np.bincount(prompts) / len(prompts)) ** 2) ** asked.shape[1]
            if (prompts[asked[0]] == prompts[asked[1]]).all() and by_luck < PLAIN.chance:
                message = "All the asked pairs share their {column}, so the new ones do too."
                warn("within_prompts", message, column=quote(name))
                return prompts
    return None


def _within_limit(n_pairs: int, n_rows: int, groups: Ints | None, cap: int | None) -> int:
    """Refuse too many pairs. To ask for more than there are is to ask for all, which may be few."""
    sizes = np.array([n_rows]) if groups is None else np.bincount(groups)
    if min(n_pairs, sizes @ np.minimum(sizes - 1.0, cap or np.inf) // 2) > limits.SUGGESTED:
        raise InputError(
            f"{n_pairs:,} pairs are past the limit of {limits.SUGGESTED:,} at a time. Ask for "
            "fewer, and for more in another round."
        )
    return min(n_pairs, limits.SUGGESTED)


class _Pool(NamedTuple):
    """The rows among which pairs are chosen. All else here is by position in the `sample`."""

    sample: Sample
    pairable: Bools
    """The rows among which pairs are random."""
    taken: Ints
    """The distinct pairs that were asked."""
    constraints: PairConstraints

    @classmethod
    def draw(
        cls,
        source: Rows,
        asked: Ints,
        size: int,
        groups: Ints | None,
        cap: int | None,
        rng: np.random.Generator,
    ) -> "_Pool":
        """Take the rows that were asked about, and a random `size` with one of its group each."""
        drawn = rng.choice(source.n_rows, min(size, source.n_rows), replace=False)
        paired = drawn if groups is None else np.append(drawn, neighbours(groups, rng)[drawn])
        rows, place = distinct(np.append(paired, asked))
        fair = np.bincount(place[: len(drawn)], None, len(rows)) > 0
        pairable = np.bincount(place[: len(paired)], None, len(rows)) > 0
        first, second = np.searchsorted(rows, asked)
        taken = np.array(np.divmod(distinct(pair_keys(first, second, len(rows)))[0], len(rows)))
        in_groups = None if groups is None else groups[rows]
        constraints = PairConstraints(len(rows), taken[0], taken[1], cap, in_groups)
        return cls(Sample(source, rows, fair), pairable, taken, constraints)


def _fill_with_links(
    constraints: PairConstraints,
    total: int,
    asked: Ints,
    rng: np.random.Generator,
    enough: int = 30,
) -> None:
    """Add pairs across the clusters of `asked`, until each has `enough` or there are `total`.

    So many fix a cluster's level about as well as any item's value. A sweep sets the clusters in a
    ring, so that one connects them all. Its items are random, so these pairs count as random.
    """
    ones, n_items = np.ones(asked.shape[1]), len(constraints.appearances)
    rows, counts = PairCounts.merge(asked[0], asked[1], ones, ones, n_items).compact()
    if not (cluster := find_communities(counts)).any():
        return
    across = cluster[counts.first] != cluster[counts.second]
    links = np.bincount(cluster, counts.per_item(across, across))
    for _ in range(2 * enough):
        items = rng.permutation(np.flatnonzero(constraints.open()[rows]))
        items = items[np.argsort(cluster[items], kind="stable")]
        clusters, starts, sizes = np.unique(cluster[items], return_index=True, return_counts=True)
        needy = links[clusters] < enough
        if constraints.n_added >= total or not needy[1:].any():
            return
        needy[0] = True  # The largest, so that no set of clusters is linked only within itself.
        ring = rng.permutation(np.flatnonzero(needy))
        first, second = items[starts[ring]], np.roll(items[(starts + sizes - 1)[ring]], -1)
        added = constraints.add(rows[first], rows[second], total - constraints.n_added)
        np.add.at(links, cluster[np.append(first[added], second[added])], 1)


def _fill_by_model(
    pool: _Pool,
    model: PairRegressor | PairClassifier,
    asked: list[Pairs | Questions],
    n_random: int,
    targeted: Bools,
    rng: np.random.Generator,
) -> dict[Any, Ints]:
    """Add the random share and then the model's pairs, which are marked in `targeted`.

    Return the rows whose labels would name any classes.
    """
    sample, pairable, taken, constraints = pool
    with model._threads():
        if model._result.encoder.features:
            belief, uncertainty = targeting.from_features(model._ready, sample.table(), rng)
        elif answered := [part for part in asked if isinstance(part, Pairs)]:
            answers = sample.narrowed(type(answered[0]).concatenate(answered))
            belief, uncertainty = targeting.from_answers(model, answers), None
        else:
            raise InputError(
                "The model has no features, so all that is known of the items is in the answers. "
                "Give them too, as the pairs that were asked."
            )
        constraints.fill_at_random(n_random, pairable, rng, even=False)
        start = constraints.n_added
        targeting.fill_by_gain(constraints, len(targeted), belief, uncertainty, taken, rng)
    targeted[start : constraints.n_added] = True
    if isinstance(belief, targeting.Likeness):
        return targeting.to_name(model._result, belief, sample.rows, rng)
    return {}


def _warn_of_too_few(n_left: int, n_wanted: int, cap: int | None, grouped: bool) -> None:
    if not n_left:
        raise InputError(f"There is no pair left to suggest: {why_no_more(cap, grouped)}")
    warn(
        "few_pairs_left",
        f"Only {n_left:,} of the {n_wanted:,} pairs are suggested: after them, "
        + why_no_more(cap, grouped),
    )
