"""`suggest`: the pairs most worth asking about.

Pairs that have not been answered yet.

Pairs that join groups which earlier pairs have hardly linked.
"""

from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.answers.pair_counts import PairCounts, pair_keys
from pairlearn._data.answers.pairs import Pairs
from pairlearn._data.answers.similarities import Similarities
from pairlearn._data.dask_collections import as_rows
from pairlearn._data.tables.frames import as_column_table
from pairlearn._data.tables.rows import NO_ROWS, Rows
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
from pairlearn._planning.targeting import Likeness, fill_by_gain
from pairlearn._score.fit_data import Sample
from pairlearn._utils import checks, limits
from pairlearn._utils.distinct import distinct
from pairlearn._utils.errors import InputError, count
from pairlearn._utils.forks import fork_safe
from pairlearn._utils.types import Bools, Ints, Seed
from pairlearn._utils.warnings import warn
from pairlearn._values.groups import find_groups


@dataclass(frozen=True, eq=False)
class Questions:
    """What `suggest` returns.

    Attributes
    ----------
    first, second : array of int
        Row positions in `X`.
    targeted : array of bool
        Whether the model chose the pair. The others are random.
    n_items : int
    question : {"larger", "same"}
    to_label : dict
        For a classifier: each class, and a few rows whose labels would name it.
    to_check : array of int
        The `n_labels` rows whose labels would check the model. The first few are fair too.
    n_links : int
        How many of the random pairs were drawn to join weakly linked groups.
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

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"to_check": NO_ROWS} | state)  # Release ed34fe9 had none.

    def __repr__(self) -> str:
        sizes = f"n_pairs={self.n_pairs}, n_items={self.n_items}, n_targeted={self.targeted.sum()}"
        return f"Questions(question={self.question!r}, {sizes})"

    @property
    def n_pairs(self) -> int:
        return len(self.first)

    @fork_safe
    def answered(self, answers: ArrayLike, judge: ArrayLike | None = None) -> Any:
        """Return `Comparisons` or `Similarities`. An answer of NaN leaves its pair out."""
        given = as_column_table(answers, "answers").numbers("answers")
        if len(given) != self.n_pairs:
            raise InputError(f"answers has {len(given):,} entries, but it needs {self.n_pairs:,}.")
        if not (known := ~np.isnan(given)).any():
            raise InputError("Every one of the answers is NaN. Give 1 or 0 for some pairs.")
        kind = Similarities if self.question == "same" else Comparisons
        pairs = kind(
            self.first,
            self.second,
            np.where(known, given, 0),
            n_items=self.n_items,
            judge=judge,
            targeted=self.targeted,
        )
        return pairs._where(known)


_LINKS = 30
"""So many pairs with other groups fix a group's level about as well as any item's value."""


def fill_with_links(
    ledger: PairConstraints, total: int, asked: Ints, rng: np.random.Generator
) -> None:
    """Add pairs across the groups of `asked`, until each has enough or there are `total`.

    A sweep sets the groups in a ring, so that one connects them all. Its items are random, and so
    these pairs are no closer than random ones.
    """
    if not asked.size:
        return
    ones = np.ones(asked.shape[1])
    rows, counts = PairCounts.merge(
        asked[0], asked[1], ones, ones, len(ledger.appearances)
    ).compact()
    if not (group := find_groups(counts)).any():
        return
    across = group[counts.first] != group[counts.second]
    links = np.bincount(group, counts.per_item(across, across))
    for _ in range(2 * _LINKS):
        items = rng.permutation(np.flatnonzero(ledger.open()[rows]))
        items = items[np.argsort(group[items], kind="stable")]
        groups, starts, sizes = np.unique(group[items], return_index=True, return_counts=True)
        needy = links[groups] < _LINKS
        if ledger.n_added >= total or not needy[1:].any():
            return
        needy[0] = True  # The largest, so that no set of groups is linked only within itself.
        ring = rng.permutation(np.flatnonzero(needy))
        first, second = items[starts[ring]], np.roll(items[(starts + sizes - 1)[ring]], -1)
        added = ledger.add(rows[first], rows[second], total - ledger.n_added)
        np.add.at(links, group[np.append(first[added], second[added])], 1)


_FEWEST_ROWS, _MOST_ROWS = 20_000, 200_000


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
        that stay within groups, the first new pairs link those.
    within : str or array, optional
        A column of `X`, or a value for each row. Only rows that share a value are paired, and no
        groups are linked.
    max_appearances : int, optional
        The most distinct pairs that any row may be in.
    random_share : float
        The share of the pairs that the model doesn't choose. A fit judges itself on these.
    question : {"larger", "same"}, optional
        By default that of `model` or `asked`, or else "larger".
    n_labels : int
        Also draw so many rows whose labels would check the model. `n_pairs` may then be 0.
    random_state : int, RandomState or Generator, optional
    """
    if isinstance(X, Integral):
        X = SourceTable({}, checks.whole_number(X, "X", 2), "X")
    elif usable := _usable(model):
        X = usable._result.as_given(X)
    source, n_labels = as_rows(X, "X"), checks.whole_number(n_labels, "n_labels", 0)
    n_pairs = checks.whole_number(n_pairs, "n_pairs", 0 if n_labels else 1)
    if max_appearances is not None:
        max_appearances = checks.whole_number(max_appearances, "max_appearances", 1)
    groups = None if within is None else group_codes(source, within)
    sizes = np.array([source.n_rows]) if groups is None else np.bincount(groups)
    n_wanted, n_pairs = n_pairs, _within_limit(n_pairs, sizes, max_appearances)
    n_random = int(np.ceil(n_pairs * checks.number(random_share, "random_share", 0, 1)))
    parts = _parts(asked, source)
    question = _question(question, _usable(model), parts)
    ends = np.hstack([np.empty((2, 0), np.intp), *([part.first, part.second] for part in parts)])
    # One seed must not draw the same rows in every round.
    rng = np.random.default_rng([checks.generator(random_state).integers(2**63), ends.shape[1]])
    wanted = 2 * n_pairs if model is None or max_appearances else min(2 * n_pairs, _MOST_ROWS)
    size = max(_FEWEST_ROWS, wanted + _FEWEST_ROWS // 2, n_labels)
    sample, pairable = _pool(source, ends.ravel(), size, groups, rng)
    n_rows, ends = len(sample.rows), np.searchsorted(sample.rows, ends)
    ends = np.array(np.divmod(distinct(pair_keys(ends[0], ends[1], n_rows))[0], n_rows))
    own_groups = None if groups is None else groups[sample.rows]
    ledger, to_label = PairConstraints(n_rows, ends[0], ends[1], max_appearances, own_groups), {}
    n_targeted, even = 0, not any(part.targeted.any() for part in parts)
    if question == "larger" and groups is None:
        fill_with_links(ledger, n_pairs, ends, rng)
    n_links = ledger.n_added
    if model is not None and n_pairs:
        answered = [part for part in parts if isinstance(part, Pairs)]
        with model._threads():
            if model._result.encoder.features:
                belief, uncertainty = targeting.from_features(model._ready, sample.table(), rng)
            elif answered:
                answers = sample.narrowed(type(answered[0]).concatenate(answered))
                belief, uncertainty = targeting.from_answers(model, answers), None
            else:
                raise InputError(
                    "The model has no features, so all that is known of the items is in the "
                    "answers. Give them too, as the pairs that were asked."
                )
            ledger.fill_at_random(n_random, pairable, rng, even=False)
            n_random = ledger.n_added
            fill_by_gain(ledger, n_pairs, belief, uncertainty, ends, rng)
        n_targeted, even = ledger.n_added - n_random, False
        if isinstance(belief, Likeness):
            to_label = targeting.to_name(model._result, belief, sample.rows, rng)
    for among in (pairable, np.ones(n_rows, bool)):
        ledger.fill_at_random(n_pairs, among, rng, even)
    if ledger.n_added < n_wanted:
        _warn_of_too_few(ledger.n_added, n_wanted, max_appearances, groups is not None)
    order = rng.permutation(ledger.n_added)
    first, second = rng.permuted(sample.rows[np.hstack(ledger.added)][:, order], axis=0)
    targeted = (n_random <= order) & (order < n_random + n_targeted)
    to_check = (
        targeting.to_check(n_labels, model and model._ready, sample, rng) if n_labels else NO_ROWS
    )
    return Questions(first, second, targeted, source.n_rows, question, to_label, to_check, n_links)


def _within_limit(n_pairs: int, sizes: Ints, cap: int | None) -> int:
    """To ask for more pairs than there are is to ask for all, which may be few."""
    if n_pairs <= limits.SUGGESTED:
        return n_pairs
    if sizes @ np.minimum(sizes - 1.0, cap or np.inf) // 2 > limits.SUGGESTED:
        raise InputError(
            f"{n_pairs:,} pairs are past the limit of {limits.SUGGESTED:,} at a time. Ask for "
            "fewer, and for more in another round."
        )
    return limits.SUGGESTED


def _usable(model: Any) -> PairRegressor | PairClassifier | None:
    if not isinstance(model, PairRegressor | PairClassifier | None):
        raise InputError(
            f"A {type(model).__name__} can't say which answers are in doubt. Give a model of the "
            "default method: a PairRegressor or a PairClassifier."
        )
    if model is not None:
        check_is_fitted(model)
    return model


def _parts(asked: Any, source: Rows) -> list[Pairs | Questions]:
    if source.n_rows < 2:
        raise InputError(
            f"{source.source} has {count(source.n_rows, 'row')}, but a pair needs two."
        )
    parts = [] if asked is None else list(asked) if isinstance(asked, list | tuple) else [asked]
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


def _question(given: str | None, model: Any, parts: list[Pairs | Questions]) -> str:
    words = "larger", "same"
    asked = (each.question if isinstance(each, Questions) else words[each._alike] for each in parts)
    owners = dict.fromkeys(asked, "some of the asked pairs")
    if model is not None:
        owners[words[isinstance(model, PairClassifier)]] = "the model"
    if given is not None:
        owners[checks.choice(given, "question", words)] = "the option question"
    if len(owners) > 1:
        raise InputError(
            f"Which is larger is the question of {owners['larger']}, and whether two are the same "
            f"that of {owners['same']}. Give them for one question."
        )
    return next(iter(owners), "larger")


def _pool(
    source: Rows, needed: Ints, size: int, groups: Ints | None, rng: np.random.Generator
) -> tuple[Sample, Bools]:
    """Return the rows that were asked about and a random `size` of all, with one of its group each.

    The marks are for the last two kinds, among which pairs are random.
    """
    drawn = rng.choice(source.n_rows, min(size, source.n_rows), replace=False)
    paired = drawn if groups is None else np.append(drawn, neighbours(groups, rng)[drawn])
    rows, place = distinct(np.append(paired, needed))
    fair, pairable = (np.bincount(place[: len(x)], None, len(rows)) > 0 for x in (drawn, paired))
    return Sample(source, rows, fair), pairable


def _warn_of_too_few(n_found: int, n_wanted: int, cap: int | None, grouped: bool) -> None:
    if not n_found:
        raise InputError(f"There is no pair left to suggest: {why_no_more(cap, grouped)}")
    warn(
        "few_pairs_left",
        f"Only {n_found:,} of the {n_wanted:,} pairs are suggested: after them, "
        + why_no_more(cap, grouped),
    )
