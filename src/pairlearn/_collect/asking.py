"""One run of `ask`: a model or a function answers the pairs that a study still lacks."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pairlearn._collect import joining, planning
from pairlearn._collect.dispatch import Dispatcher
from pairlearn._collect.functions import Function, Identity
from pairlearn._collect.items import ShownItems
from pairlearn._collect.llm.judge import LLMJudge
from pairlearn._collect.llm.prompt import BYTES_A_TOKEN, Prompt, prompt_for
from pairlearn._collect.no_answer import no_answer
from pairlearn._collect.photos import Photo
from pairlearn._collect.rounds import Call, Design, Reply, Rounds
from pairlearn._collect.status import status, warn_of_judge
from pairlearn._files.formats.output import check_writable
from pairlearn._files.formats.study import Study
from pairlearn._planning.ledger import why_no_more
from pairlearn._utils.errors import InputError, count, listing, quote
from pairlearn._utils.extras import require_llm
from pairlearn._utils.forks import Interpreter
from pairlearn._utils.progress import Progress, progress_display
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
            plan: Any = planning.plan
            if rounds.will_learn():  # A fit in this process would hold up every call.
                planner = Interpreter(planning.__name__, "pairlearn._planning.suggest")
                plan = partial(stack.enter_context(closing(planner)).run, plan)
            from pairlearn._collect.llm.client import Client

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
