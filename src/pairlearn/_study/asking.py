"""`ask`: a language model or a function answers the pairs that a study still lacks."""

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

from pairlearn._data.encoders.image_files import for_list
from pairlearn._data.tables.ids import Ids
from pairlearn._io.formats.study_database import Briefing, Judge, Reply, Study
from pairlearn._io.item_table import ItemTable
from pairlearn._io.output import check_writable
from pairlearn._layouts.inline import Items
from pairlearn._planning.pair_constraints import why_no_more
from pairlearn._study import functions, joining
from pairlearn._study.inputs import (
    design_for,
    needs_number,
    prepare,
    read_instructions,
    read_shown,
    row_getter,
)
from pairlearn._study.items import ShownItems
from pairlearn._study.llm.dispatch import Dispatcher, no_answer
from pairlearn._study.llm.judge import BYTES_A_TOKEN, LLMJudge, Prompt, prompt_for
from pairlearn._study.photos import Picture
from pairlearn._study.rounds import Call, Rounds
from pairlearn._study.scheduler import Design, Scheduler, fit_and_plan
from pairlearn._study.shown_columns import ALL, as_choice
from pairlearn._study.status import describe_judge, say, status, warn_of_judge
from pairlearn._utils import checks
from pairlearn._utils.arrays import Seed
from pairlearn._utils.errors import InputError, count, listing, quote
from pairlearn._utils.extras import require_llm
from pairlearn._utils.forks import Interpreter, fork_safe
from pairlearn._utils.progress import progress_display
from pairlearn._utils.warnings import Private, warn

_FEWEST_TO_FAIL = 10
"""A run that adds only a few pairs to a study may have them all skipped by chance."""


def ask(
    items: Any,
    judge: LLMJudge | Callable[[Any, Any], Any],
    n_pairs: int | None = None,
    *,
    study: str | PathLike[str] | None = None,
    question: str | None = None,
    same: bool = False,
    show: str | Sequence[str] | None = None,
    within: Any = None,
    name: str | None = None,
    ties: bool = False,
    reasons: bool = False,
    instructions: str | PathLike[str] | None = None,
    retry_skipped: bool = False,
    random_state: Seed = None,
    verbose: bool = False,
) -> Any:
    """Put pairs to a judge, in rounds and in both orders, and return its answers.

    Parameters
    ----------
    items : data frame, array, list, path, or the result of `read_items`
        A study names each row by its column `id`, or else its pandas index or its position.
        In a table of battles, such as `prompt,model_a,model_b,response_a,response_b`, each row is a
        pair. The judge gets its prompt and its two replies, and the study keeps all the rest.
    judge : LLMJudge or function
        A function takes two rows, and returns the chance that the first is larger, or that the two
        are alike; or None, to skip the pair. A table's row is a dict. The function's name is the
        judge's name in a study. Another function of that name is another judge, with a number.
    n_pairs : int, optional
        How many pairs the study should hold for this judge, with any that it skips. Of battles, it
        is all by default, and fewer are a random sample.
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
    name : str, optional
        With a row for each reply: the column of who gave it. The judge never sees it, and a
        leaderboard ranks it. Replies are then paired within their prompts.
    ties, reasons, instructions : optional
        As for `LLMJudge`, in addition to the judge's own.
    retry_skipped : bool
        Ask again about the pairs that the study holds as skipped by this judge.
    random_state : int, RandomState or Generator, optional
        Seeds the choice of pairs.
    verbose : bool
        Show the progress, and then the side bias and the agreement of the two orders.

    Returns
    -------
    Comparisons or Similarities
        One answer a pair, from both orders, by row position in `items`. The sides of the battle in
        row k are the items 2k and 2k + 1. For battles and named replies, `.items` holds what the
        judge saw, for a fit, and `leaderboard` ranks the names.

    Examples
    --------
    >>> from pairlearn import ask
    >>> def longer(first, second):
    ...     return len(first) > len(second)
    >>> words = ["fig", "pear", "apple", "cherry"]
    >>> pairs = ask(words, longer, 5, random_state=0)
    >>> pairs.n_pairs, bool((pairs.outcome == (pairs.first > pairs.second)).all())
    (5, True)
    """
    seed = int(checks.generator(random_state).integers(2**31))
    n_pairs = None if n_pairs is None else checks.whole_number(n_pairs, "n_pairs", 1)
    judge, looks = _briefed(judge, ties, reasons, instructions), isinstance(judge, LLMJudge)
    retry_skipped = checks.flag(retry_skipped, "retry_skipped")
    question = None if question is None else checks.text(question, "question")
    path, kind = None if study is None else Path(study), "same" if same else "larger"
    if isinstance(items, str | PathLike):
        items = read_shown(items, show, name, looks)
    elif isinstance(lazy := nw.from_native(items, pass_through=True), nw.LazyFrame):
        items = lazy.collect().to_native()
    shown, _ = prepare(items, show, within, name=name, looks=looks, study=path)
    if n_pairs is None and needs_number(shown, None):
        raise InputError("These items could make very many pairs. Give their number, as n_pairs.")
    design = design_for(shown, None, n_pairs, seed, None, whole=True)
    asking = Asking(shown, question, kind, design, path, retry_skipped, verbose)
    if isinstance(judge, LLMJudge):
        if question not in (None, judge.question):
            raise InputError("The judge has another question than the one given. Give it once.")
        with asking.of_model(judge) as run:
            # An address that the caller did not write down is always announced.
            ask_model(run, judge, announce=verbose or not judge._has_address)
            facts, answers = run.conclude(), run.rounds.answers()
    elif callable(judge):
        is_whole = as_choice(show) in (ALL, [])
        row = (
            shown.record
            if shown.details
            else row_getter(items, None if is_whole else shown.columns)
        )
        with asking.of_function(judge) as run:
            _ask_function(run, judge, row)
            facts, answers = run.conclude(), run.rounds.answers()
    else:
        raise InputError(f"judge is a {type(judge).__name__}. Give an LLMJudge, or a function.")
    if verbose:
        say(describe_judge(facts))
    if shown.details:
        answers._items, answers._names = _as_item_table(shown), [own.name for own in shown.details]
    return answers


def _briefed(judge: Any, ties: bool, reasons: bool, instructions: Any) -> Any:
    """Return a copy of a model as the judge, with these settings added to its own."""
    ties, reasons = checks.flag(ties, "ties"), checks.flag(reasons, "reasons")
    if not (ties or reasons or instructions):
        return judge
    if not isinstance(judge, LLMJudge):
        raise InputError(
            "Only an LLMJudge takes ties, reasons and instructions. A function may return 0.5."
        )
    briefed = object.__new__(type(judge))  # A copy would lack the key.
    vars(briefed).update(vars(judge), ties=ties or judge.ties, reasons=reasons or judge.reasons)
    briefed.instructions = read_instructions(instructions) or judge.instructions
    return briefed


@fork_safe
def _as_item_table(shown: ShownItems) -> ItemTable:
    return ItemTable(Items(Ids.of(shown.ids), replace(shown.table, id_column="id")))


@dataclass(frozen=True)
class Asking:
    """What is to be asked, and where the replies are kept. With no `path`, that is in memory."""

    items: ShownItems
    question: str | None
    kind: str
    design: Design
    path: Path | None
    retry_skipped: bool
    verbose: bool
    briefing: Briefing | None = None

    @contextmanager
    def of_model(self, judge: LLMJudge, dry: bool = False) -> Iterator["Run"]:
        """Join the study with a model as the judge. A `dry` run works on a copy in memory."""
        if judge.ties and self.kind == "same":
            raise InputError("Two items are the same or not, so that question has no ties.")
        if not dry:
            require_llm()
            judge._require_key()
        retry_skipped = self.retry_skipped or judge.retry_skipped
        asking = replace(
            self, question=judge.question, retry_skipped=retry_skipped, briefing=judge._briefing
        )
        with self._opened(judge.model, dry) as study:
            joining.check_new_photos(
                study, self.items, partial(Picture.read, sized=for_list), self.verbose
            )
            with asking._joined(study, Judge(judge.model, "model", 2), judge.concurrency) as run:
                yield run

    @contextmanager
    def of_function(self, function: Callable[..., Any]) -> Iterator["Run"]:
        """Join the study as the judge that this function is, or else as a new one."""
        name = functions.name_of(function)
        with self._opened(name) as study, ExitStack() as stack:
            identity = functions.Identity.of(function, study) if self.path else None
            judge = Judge(identity.name if identity else name, "function", 2)
            run = stack.enter_context(self._joined(study, judge, 0))
            if identity:
                stack.enter_context(identity.kept(function, study))
            if judge.name != name and not run.rounds.n_planned:
                say(
                    f"{self.path} has answers from another function called {quote(name)}, so this "
                    f"one begins as the judge {quote(judge.name)}."
                )
            yield run

    @contextmanager
    def _opened(self, name: str, dry: bool = False) -> Iterator[Study]:
        path = self.path
        if path and not dry:
            check_writable(path)
            with joining.only_run(path, name, quote(name)), Study.at(path, create=True) as study:
                yield study
        else:
            with Study.snapshot(path) if path and path.exists() else Study.in_memory() as study:
                yield study

    @contextmanager
    def _joined(self, study: Study, judge: Judge, concurrency: int) -> Iterator["Run"]:
        with joining.joined(
            study, self.items, self.question, self.kind, judge, self.briefing
        ) as place:
            items, numbers, number = place
            scheduler = Scheduler(self.kind, items.features, items.groups, numbers, self.design)
            rounds = Rounds(study, scheduler, number, concurrency, self.retry_skipped)
            yield Run(replace(self, items=items), study, rounds)


class Run(NamedTuple):
    """A judge in an open study. The items are as the study spells them."""

    asking: Asking
    study: Study
    rounds: Rounds

    def prompt(self, call: Call) -> Prompt:
        items, question, kind = self.asking.items, self.asking.question, self.asking.kind
        assert question is not None
        assert self.asking.briefing is not None
        return prompt_for(items, question, kind, call.first, call.second, self.asking.briefing)

    @contextmanager
    def reporting(self, n_open_calls: int) -> Iterator[Callable[[str], None]]:
        """Yield a function that shows the progress, with any trouble in words."""
        rounds = self.rounds
        n_before = 2 * min(rounds.n_planned, rounds.n_wanted) - n_open_calls

        def report(trouble: str) -> None:
            n_replies = n_before + rounds.n_replies
            words = f"{n_replies // 2:,} of {count(rounds.n_wanted, 'pair')}"
            if rounds.n_tokens:
                words += f", {count(rounds.n_tokens, 'token')}"
            progress(f"{words}, {trouble}" if trouble else words, n_replies / (2 * rounds.n_wanted))

        with progress_display(self.asking.verbose) as progress:
            report("")
            yield report

    def conclude(self) -> dict[str, Any]:
        """Warn of what the run showed, and return the judge's part of the study's status.

        A run that got no answer is an error.
        """
        rounds = self.rounds
        if rounds.n_planned < rounds.n_wanted:
            self._warn_of_too_few()
        (facts,) = (one for one in status(self.study)["judges"] if one["judge"] == rounds.name)
        if last := rounds.last_skip():
            is_long = rounds.n_replies >= _FEWEST_TO_FAIL
            if is_long and not (rounds.n_answers or self.asking.retry_skipped):
                raise no_answer("The judge skipped every pair of this run", last)
            if not facts["n_answers"]:
                raise no_answer("The judge skipped every pair", last)
        warn_of_judge(facts)
        return facts

    def _warn_of_too_few(self) -> None:
        design, rounds = self.asking.design, self.rounds
        if design.listed is not None and not design.cap:
            cause = "no more are listed."
        else:
            cause = why_no_more(design.cap, self.asking.items.groups is not None)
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


def ask_model(run: Run, judge: LLMJudge, announce: bool) -> None:
    """Make all the calls that the study lacks. `announce` first says where they go."""
    rounds = run.rounds
    if not (calls := rounds.unanswered()) and rounds.is_planned:
        return
    if announce:
        say(destination(judge, run.asking.items))
    if judge.base_url.startswith("http:") and not judge._is_local:
        warn("plain_http", "The address begins with http, so nothing sent is encrypted.")
    with run.reporting(len(calls)) as report, ExitStack() as stack:
        plan: Any = fit_and_plan
        if rounds.will_learn():  # A fit in this process would hold up every call.
            planner = Interpreter(fit_and_plan.__module__, "pairlearn._planning.suggestions")
            plan = partial(stack.enter_context(closing(planner)).run, fit_and_plan)
        from pairlearn._study.llm.client import Client  # It needs the extra.

        answered = rounds.last_answered()
        client = Client(judge, run.asking.kind, run.prompt(answered) if answered else None)
        stack.callback(client.close)

        def answer(call: Call) -> Reply:
            return client.answer(run.prompt(call))

        Dispatcher(rounds, answer, plan, judge.concurrency).run(calls, report)


def destination(judge: LLMJudge, items: ShownItems) -> str:
    """Say what leaves the machine."""
    key = "your API key" if judge._key else "no API key"
    rubric = " the instructions," if judge.instructions else ""
    return f"{judge._address} gets the question,{rubric} the items' {items.in_words()}, and {key}."


class Forecast(NamedTuple):
    """What a run would send."""

    example: Prompt
    n_calls: int
    n_tokens: int
    n_photos: int


def forecast(run: Run, most_measured: int = 2_000) -> Forecast | None:
    """Count what a dry run would send, if anything. Random pairs stand in for a model's choice."""
    rounds = run.rounds
    calls = rounds.unanswered()
    if not rounds.is_planned:
        calls += rounds.add(None, rounds.n_wanted - rounds.n_planned)
    if not calls:
        return None
    prompts = [run.prompt(call) for call in calls[:: 1 + len(calls) // most_measured]]
    tokens = np.mean([len(str(prompt).encode()) / BYTES_A_TOKEN for prompt in prompts])
    photos = np.mean(
        [sum(isinstance(part, Picture) for part in prompt.parts) for prompt in prompts]
    )
    return Forecast(prompts[0], len(calls), round(tokens * len(calls)), round(photos * len(calls)))


def _ask_function(run: Run, function: Callable[..., Any], row: Callable[[int], Any]) -> None:
    """Call the function once at a time, and plan each round from all its answers so far."""
    rounds = run.rounds
    calls = rounds.unanswered()
    with run.reporting(len(calls)) as report:
        while True:
            for call in calls:
                started = time.monotonic()
                reply = _as_reply(function(row(call.first), row(call.second)), call, run)
                rounds.record([(call, reply._replace(seconds=time.monotonic() - started))])
                report("")
            if rounds.is_planned:
                return
            request = rounds.request()
            calls = rounds.add(fit_and_plan(*request) if request else None)


def _as_reply(returned: Any, call: Call, run: Run) -> Reply:
    value = returned.item() if getattr(returned, "shape", None) in ((), (1,)) else returned
    if value is None or (isinstance(value, Real) and np.isnan(float(value))):
        return Reply(None, "the function gave no answer")
    if not (isinstance(value, Real) and 0 <= float(value) <= 1):
        pair = listing(run.asking.items.ids[row] for row in (call.first, call.second))
        raise InputError(
            f"The judge returned {quote(returned)} for the items {pair}. Return a chance from 0 "
            "to 1, or None to skip the pair."
        )
    return Reply(float(value))
