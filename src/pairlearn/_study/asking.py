"""One run of `ask`: a model or a function answers the pairs that a study still lacks.

`ask`: have a language model, or any function, answer pairs.
"""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.answers.similarities import Similarities
from pairlearn._io.formats.study import Study
from pairlearn._io.output import check_writable
from pairlearn._planning.pair_constraints import why_no_more
from pairlearn._study import joining, scheduler
from pairlearn._study.dispatch import Dispatcher, no_answer
from pairlearn._study.functions import Function, Identity
from pairlearn._study.items import Photo, ShownItems
from pairlearn._study.llm.judge import BYTES_A_TOKEN, LLMJudge, Prompt, prompt_for
from pairlearn._study.python_items import row_getter, shown_items
from pairlearn._study.rounds import Call, Design, Reply, Rounds
from pairlearn._study.shown_columns import ALL
from pairlearn._study.status import describe_judge, status, warn_of_judge
from pairlearn._utils import checks
from pairlearn._utils.errors import InputError, count, listing, quote
from pairlearn._utils.extras import require_llm
from pairlearn._utils.forks import Interpreter
from pairlearn._utils.progress import Progress, progress_display
from pairlearn._utils.types import Seed
from pairlearn._utils.warnings import Private, warn

_MOST_MEASURED = 2_000
_FEWEST_TO_FAIL = 10
"""A run that adds only a few pairs to a study may have them all skipped by chance."""


class Forecast(NamedTuple):
    prompt: Prompt | None
    n_calls: int
    n_tokens: int
    n_photos: int


@dataclass(frozen=True)
class Asking:
    items: ShownItems
    judge: LLMJudge | Function
    question: str | None
    kind: str
    design: Design
    path: Path | None
    verbose: bool

    @property
    def name(self) -> str:
        return self.judge.model if isinstance(self.judge, LLMJudge) else self.judge.name

    @contextmanager
    def opened(self, dry: bool = False) -> Iterator[tuple[Study, Rounds]]:
        """A `dry` run works on a copy in memory."""
        model = self.judge if isinstance(self.judge, LLMJudge) else None
        if not dry:
            self._check_access()
        with ExitStack() as stack:
            if self.path and not dry:
                stack.enter_context(joining.only_run(self.path, self.name, quote(self.name)))
                study = stack.enter_context(Study.at(self.path, create=True))
            else:
                study = stack.enter_context(Study.in_memory(source=str(self.path or "The study")))
                if self.path and self.path.exists():
                    study.copy_of(stack.enter_context(Study.at(self.path)))
            if model and self.items.photos:
                with progress_display(self.verbose) as progress:
                    self.items.check_photos(joining.unknown_rows(study, self.items), progress)
            function = self.judge if isinstance(self.judge, Function) and self.path else None
            identity = function and Identity.of(function, study)
            name = identity.name if identity else self.name
            judge = joining.Judge(name, "model" if model else "function", 2)
            joined = joining.joined(study, self.items, self.question, self.kind, judge)
            items, numbers, number = stack.enter_context(joined)
            if function and identity:
                stack.enter_context(identity.kept(function, study))
            design = replace(self.design, retry_skipped=self._retries)
            at_once = model.concurrency if model else 0
            yield study, Rounds(study, items, numbers, number, design, at_once)

    @property
    def _retries(self) -> bool:
        by_model = isinstance(self.judge, LLMJudge) and self.judge.retry_skipped
        return by_model or self.design.retry_skipped

    def _check_access(self) -> None:
        if isinstance(self.judge, LLMJudge):
            require_llm()
            if not self.judge._key and self.judge._needs_key:
                raise InputError(
                    f"{self.judge._address} needs an API key. Set OPENAI_API_KEY, or give the base "
                    "URL of another server."
                )
        check_writable(self.path)

    def destination(self) -> str:
        """Say what leaves the machine."""
        assert isinstance(self.judge, LLMJudge)
        shown = self.items.in_words()
        key = "your API key" if self.judge._key else "no API key"
        return f"{self.judge._address} gets the question, the items' {shown}, and {key}."

    def forecast(self, rounds: Rounds) -> Forecast:
        """Say what a run would send. Random pairs stand in for those that a model would choose."""
        calls = rounds.unanswered() + ([] if rounds.is_planned else rounds.extend(whole=True))
        if not calls:
            return Forecast(None, 0, 0, 0)
        prompts = [
            self._prompt(rounds, call) for call in calls[:: 1 + len(calls) // _MOST_MEASURED]
        ]
        sizes = [len(str(prompt).encode()) / BYTES_A_TOKEN for prompt in prompts]
        photos = [sum(isinstance(part, Photo) for part in prompt.parts) for prompt in prompts]
        n_tokens, n_photos = (round(float(np.mean(each)) * len(calls)) for each in (sizes, photos))
        return Forecast(prompts[0], len(calls), n_tokens, n_photos)

    def run(self, rounds: Rounds, announce: Callable[[str], None] | None) -> None:
        calls = rounds.unanswered()
        n_before = 2 * min(rounds.n_planned, rounds.n_wanted) - len(calls)
        if rounds.is_planned and not calls:
            return
        if isinstance(self.judge, LLMJudge):
            if announce:
                announce(self.destination())
            if self.judge.base_url.startswith("http:") and not self.judge._is_local:
                warn("plain_http", "The address begins with http, so nothing sent is encrypted.")
        with progress_display(self.verbose) as progress:

            def report(trouble: str = "") -> None:
                _report(progress, rounds, n_before + rounds.n_replies, trouble)

            report()
            if isinstance(self.judge, LLMJudge):
                self._ask_model(self.judge, rounds, calls, report)
            else:
                self._ask_function(self.judge, rounds, calls, report)

    def _ask_model(
        self, judge: LLMJudge, rounds: Rounds, calls: list[Call], report: Callable[[str], None]
    ) -> None:
        with ExitStack() as stack:
            plan: Any = scheduler.plan
            if rounds.will_learn():  # A fit in this process would hold up every call.
                planner = Interpreter(scheduler.__name__, "pairlearn._planning.suggestions")
                plan = partial(stack.enter_context(closing(planner)).run, plan)
            from pairlearn._study.llm.client import Client

            answered = rounds.last_answered()
            accepted = self._prompt(rounds, answered) if answered else None
            client = stack.enter_context(closing(Client(judge, self.kind, accepted)))
            Dispatcher(
                rounds,
                lambda call: client.answer(self._prompt(rounds, call)),
                plan,
                judge.concurrency,
            ).run(calls, report)

    def _ask_function(
        self, judge: Function, rounds: Rounds, calls: list[Call], report: Callable[[], None]
    ) -> None:
        while calls or not rounds.is_planned:
            for call in calls or rounds.extend():
                started = time.monotonic()
                given = judge.call(judge.row(call.first), judge.row(call.second))
                reply = self._as_reply(given, call)._replace(seconds=time.monotonic() - started)
                rounds.record([(call, reply)])
                report()
            calls = []

    def _as_reply(self, given: Any, call: Call) -> Reply:
        value = given.item() if getattr(given, "shape", None) in ((), (1,)) else given
        if value is None or (isinstance(value, Real) and np.isnan(float(value))):
            return Reply(None, "the function gave no answer")
        if not (isinstance(value, Real) and 0 <= float(value) <= 1):
            pair = listing(self.items.ids[row] for row in (call.first, call.second))
            raise InputError(
                f"The judge returned {quote(given)} for the items {pair}. Return a chance from 0 "
                "to 1, or None to skip the pair."
            )
        return Reply(float(value))

    def _prompt(self, rounds: Rounds, call: Call) -> Prompt:
        assert self.question is not None
        return prompt_for(rounds.items, self.question, self.kind, call.first, call.second)

    def conclude(self, study: Study, rounds: Rounds) -> dict[str, Any]:
        """Warn of what the run showed, and return the judge's part of the study's status.

        A run that got no answer is an error.
        """
        if rounds.n_planned < rounds.n_wanted:
            cause = why_no_more(self.design.cap, self.items.groups is not None)
            if self.design.listed is not None and not self.design.cap:
                cause = "no more are listed."
            if not rounds.n_planned:
                raise InputError(f"There is no pair to ask about: {cause}")
            warn(
                "few_pairs_left",
                "{name} got only {n_got:,} of the {n_wanted:,} pairs: {cause}",
                name=Private.cell(rounds.name),
                n_got=rounds.n_planned,
                n_wanted=rounds.n_wanted,
                cause=cause,
            )
        (judge,) = (each for each in status(study)["judges"] if each["judge"] == rounds.name)
        in_vain = rounds.n_replies >= _FEWEST_TO_FAIL and not (rounds.n_answers or self._retries)
        if (in_vain or not judge["n_answers"]) and (last := rounds.last_skip()):
            raise no_answer(f"The judge skipped every pair{' of this run' * in_vain}", last)
        warn_of_judge(judge)
        return judge


def _report(progress: Progress, rounds: Rounds, n_replies: int, trouble: str) -> None:
    words = [f"{n_replies // 2:,} of {count(rounds.n_wanted, 'pair')}"]
    words += [count(rounds.n_tokens, "token")] * bool(rounds.n_tokens) + [trouble] * bool(trouble)
    progress(", ".join(words), n_replies / (2 * rounds.n_wanted))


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
