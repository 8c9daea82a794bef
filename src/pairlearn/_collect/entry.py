"""`ask`: have a language model, or any function, answer pairs."""

import sys
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import narwhals.stable.v2 as nw

from pairlearn._collect.asking import Asking
from pairlearn._collect.columns import ALL
from pairlearn._collect.functions import Function
from pairlearn._collect.given import row_getter, shown_items
from pairlearn._collect.llm.judge import LLMJudge
from pairlearn._collect.rounds import Design
from pairlearn._collect.status import describe_judge
from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.answers.similarities import Similarities
from pairlearn._utils import checks
from pairlearn._utils.errors import InputError, quote
from pairlearn._utils.types import Seed


def ask(
    items: Any,
    judge: LLMJudge | Callable[[Any, Any], Any],
    n_pairs: int,
    *,
    study: str | PathLike[str] | None = None,
    question: str | None = None,
    same: bool = False,
    show: str | Sequence[str] | None = None,
    within: Any = None,
    retry_skipped: bool = False,
    random_state: Seed = None,
    verbose: bool = False,
) -> Any:
    """Put pairs to a judge, in rounds and in both orders, and return its answers.

    Parameters
    ----------
    items : data frame, array or list
        A study names each row by its column `id`, or else its pandas index or its position.
    judge : LLMJudge or function
        A function takes two rows, and returns the chance that the first is larger, or that the two
        are alike; or None, to skip the pair. A frame's row is a dict. The function's name is the
        judge's name in a study. Another function of that name is another judge, with a number.
    n_pairs : int
        How many pairs the study should hold for this judge, with any that it skips.
    study : path, optional
        The file in which each reply is kept as it arrives. The same call then goes on from there.
    question : str, optional
        For a function: the question that the study holds. An `LLMJudge` has its own.
    same : bool
        Ask whether two items are the same, and not which is larger.
    show : str, list of str or "all", optional
        The only columns that the judge gets, or "all" for every one but the ids. A model needs
        it if there are several. By default a function gets whole rows.
    within : str or array, optional
        A column, or a value for each row. Only rows that share a value are paired.
    retry_skipped : bool
        Ask again about the pairs that the study holds as skipped by this judge.
    random_state : int, RandomState or Generator, optional
    verbose : bool
        Show the progress, and then the side bias and the agreement of the two orders.

    Returns
    -------
    Comparisons or Similarities
        One answer a pair, from both orders, by row position in `items`.
    """
    seed = int(checks.generator(random_state).integers(2**31))
    is_model = isinstance(judge, LLMJudge)
    retry = checks.flag(retry_skipped, "retry_skipped")
    design = Design(checks.whole_number(n_pairs, "n_pairs", 1), seed, retry_skipped=retry)
    question = None if question is None else checks.text(question, "question")
    names = [] if show is None else [show] if isinstance(show, str | int) else list(show)
    if show is not None and not names:
        raise InputError(f"show is empty. Name some columns, or give {ALL!r}.")
    is_all = isinstance(show, str) and show == ALL
    if isinstance(lazy := nw.from_native(items, pass_through=True), nw.LazyFrame):
        items = lazy.collect().to_native()
    path, kind = None if study is None else Path(study), "same" if same else "larger"
    shown = shown_items(items, ALL if is_all else names, within, is_model, path)
    who: LLMJudge | Function
    if isinstance(judge, LLMJudge):
        if question not in (None, judge.question):
            raise InputError("The judge has another question than the one given. Give it once.")
        who, question = judge, judge.question
    elif callable(judge):
        who = Function(judge, row_getter(items, shown.columns if names else None))
    else:
        raise InputError(f"judge is a {type(judge).__name__}. Give an LLMJudge, or a function.")
    asking = Asking(shown, who, question, kind, design, path, verbose)
    with asking.opened() as (opened, rounds):
        if rounds.name != asking.name and not rounds.n_planned:
            _say(
                f"{path} has answers from another function called {quote(asking.name)}, so this "
                f"one begins as the judge {quote(rounds.name)}."
            )
        # An address that the caller did not write down is always announced.
        asking.run(rounds, _say if verbose or not getattr(who, "_has_address", True) else None)
        facts = asking.conclude(opened, rounds)
        (first, second, targeted), answers = rounds.answers()
    if verbose:
        _say(describe_judge(facts))
    return (Similarities if same else Comparisons)(
        first,
        second,
        answers,
        n_items=len(shown.ids),
        judge=[rounds.name] * len(answers),
        targeted=targeted,
    )


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
