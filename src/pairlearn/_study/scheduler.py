"""The next round of pairs, from what a study holds so far.

A plan has three rows: the first items, the second items, and 1 for a pair that a model chose.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from contextvars import Context
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.answers.pair_counts import pair_keys
from pairlearn._data.answers.similarities import Similarities
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._planning.pair_constraints import PairConstraints
from pairlearn._planning.suggestions import Questions
from pairlearn._utils.errors import InputError
from pairlearn._utils.forks import fork_safe
from pairlearn._utils.types import Bools, Floats, Ints
from pairlearn._utils.warnings import collecting

SHARED = 0.2
"""The part of a round that other judges got too, so that a fit can compare the judges."""


@dataclass(frozen=True)
class RoundRequest:
    n_pairs: int
    kind: str
    features: SourceTable
    groups: Ints | None
    cap: int | None
    seed: int
    listed: Ints | None
    """The pairs to take, if they are not to be chosen."""
    known: Ints
    """The pairs of all judges, in the form of a plan."""
    own: Bools
    judges: Ints
    answers: Floats
    """NaN where there is none to learn from."""

    @property
    def usable(self) -> Bools:
        return ~np.isnan(self.answers)

    @property
    def needs_fit(self) -> bool:
        return self.listed is None and bool(self.usable.any())

    def answered(self) -> Comparisons | Similarities:
        first, second, targeted = self.known[:, self.usable]
        return (Similarities if self.kind == "same" else Comparisons)(
            first,
            second,
            self.answers[self.usable],
            n_items=self.features.n_rows,
            judge=self.judges[self.usable],
            targeted=targeted,
        )


@fork_safe
def plan(request: RoundRequest) -> Ints:
    """There are fewer pairs than were requested only if no more are allowed. A list comes whole."""
    if request.listed is not None:
        return request.listed
    # A context of its own keeps these fits out of the progress bar.
    return Context().run(_plan, request)


def _plan(request: RoundRequest) -> Ints:
    rng = np.random.default_rng([request.seed, int(request.own.sum())])
    of_others = rng.permutation(_of_others(request), axis=1)
    n_shared = min(int(SHARED * request.n_pairs), of_others.shape[1])
    n_new, n_items = request.n_pairs - n_shared, request.features.n_rows
    with collecting():  # The warnings are for the fit that the user makes.
        new = suggested(request, n_new, quick_models(request)) if request.needs_fit else None
    if new is None:
        new = at_random(request.known, n_items, request.cap, request.groups, n_new, rng)
    shared = of_others[:, : request.n_pairs - new.shape[1]]
    return rng.permutation(np.hstack([new, shared]), axis=1)


def _of_others(request: RoundRequest) -> Ints:
    known = request.known
    keys = pair_keys(known[0], known[1], request.features.n_rows)
    once = np.unique(keys, return_index=True)[1]
    pairs = known[:, once[~np.isin(keys[once], keys[request.own])]]
    if request.groups is None:
        return pairs
    return pairs[:, request.groups[pairs[0]] == request.groups[pairs[1]]]


def at_random(
    known: Ints, n_items: int, cap: int | None, groups: Ints | None, n_pairs: int, rng: Generator
) -> Ints:
    """These are what `suggest` draws with no model. The first call need not wait for it to load."""
    ledger = PairConstraints(n_items, known[0], known[1], cap, groups)
    ledger.fill_at_random(n_pairs, np.ones(n_items, bool), rng, even=not known[2].any())
    ends = rng.permuted(np.hstack(ledger.added), axis=0)
    return np.vstack([ends, np.zeros(ledger.n_added, np.intp)])


def quick_models(request: RoundRequest) -> Iterator[Any]:
    """Fit a linear model to the features, and then one to the answers alone."""
    from pairlearn._estimators.classifier import PairClassifier
    from pairlearn._estimators.regressor import PairRegressor

    quick: dict[str, Any] = {"model": "linear", "n_jobs": 1, "random_state": request.seed}
    same = request.kind == "same"
    for X in [request.features, None] if request.features.columns else [None]:
        model: Any = PairClassifier("auto", **quick) if same else PairRegressor(**quick)
        # All answers so far may be ties, or the columns may be of no use.
        with suppress(InputError):
            yield model.fit(X, request.answered())


def suggested(request: RoundRequest, n_pairs: int, models: Iterable[Any]) -> Ints | None:
    """Use the first of the models that beats chance."""
    from pairlearn._planning.suggestions import suggest

    (first, second, targeted), n_items = request.known, request.features.n_rows
    asked = Questions(first, second, targeted > 0, n_items, request.kind)
    for model in filter(beats_chance, models):
        with suppress(InputError):  # No pair may be left.
            found = suggest(
                request.features if has_features(model) else n_items,
                n_pairs,
                model=model,
                asked=[asked, request.answered()],
                within=request.groups,
                max_appearances=request.cap,
                random_state=request.seed,
            )
            return np.stack([found.first, found.second, found.targeted])
    return None


def beats_chance(model: Any) -> bool:
    return bool(model.summary_["better_than_chance"])


def has_features(model: Any) -> bool:
    return bool(model._result.encoder.features)
