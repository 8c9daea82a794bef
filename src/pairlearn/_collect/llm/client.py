"""One pair put to a chat-completions server, and what is done about each way of failing."""

import re
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import openai

from pairlearn._collect.dispatch import Failure
from pairlearn._collect.llm.connection import Connection
from pairlearn._collect.llm.judge import LLMJudge
from pairlearn._collect.llm.prompt import Prompt
from pairlearn._collect.llm.refusals import Cause, Refusal
from pairlearn._collect.llm.replies import CUT_SHORT, FILTERED, OUT_OF_TOKENS, Reader
from pairlearn._collect.rounds import Reply
from pairlearn._utils.errors import InputError, quote

_SHORT, _ROOM_TO_THINK = 16, 8_192
_UNREACHED, _OUTAGE, _RATE_LIMIT = 2.0, 30.0, 300.0
"""The seconds of patience. The first is for a server that has not yet given any reply."""
_TIMEOUT, _TIMEOUT_TO_THINK, _LONGEST_TIMEOUT = 120.0, 300.0, 600.0
_REJECTIONS, _TESTS = 4, 3
"""After so many errors of unknown cause in a row, so many tests show if a pair is to blame."""
_KEPT = 500
"""The characters of a reply, or of a server's message."""
_ACCESS = "region|country|permission|access|forbidden|authori|not allowed|key|account"


@dataclass(frozen=True)
class _Settings:
    """Servers differ in what they take. Each that is refused gives way to the next best."""

    top_logprobs: int = 20
    temperature: bool = True
    cap_name: str | None = "max_tokens"
    cap: int = _SHORT
    system: bool = True

    def body(self, model: str, prompt: Prompt) -> dict[str, Any]:
        body: dict[str, Any] = {"model": model, "messages": prompt.messages(self.system)}
        if self.top_logprobs:
            body |= {"logprobs": True, "top_logprobs": self.top_logprobs}
        if self.temperature:
            body["temperature"] = 0
        return body | ({self.cap_name: self.cap} if self.cap_name else {})

    def without(self, refusal: str) -> "_Settings | None":
        if self.top_logprobs and "logprob" in refusal:
            fewer = self.top_logprobs > 5 and re.search(r"\b(5|10|20)\b", refusal)
            return replace(self, top_logprobs=5 if fewer else 0)
        if self.temperature and "temperature" in refusal:
            return replace(self, temperature=False)
        if self.cap_name and self.cap_name in refusal:
            renamed = self.cap_name == "max_tokens"
            return replace(self, cap_name="max_completion_tokens" if renamed else None)
        if self.system and re.search(r"\bsystem\b|developer instruction|roles must", refusal):
            return replace(self, system=False)
        return None


class Client:
    """Any number of threads may call it."""

    def __init__(self, judge: LLMJudge, kind: str, accepted: Prompt | None) -> None:
        """`accepted` is a prompt that this model has answered before, if there is one."""
        self._judge, self._key, self._reader = judge, judge._key, Reader(judge.question, kind)
        self._settings = _Settings(cap=judge.max_tokens or _SHORT)
        self._accepted, self._n_rejections = accepted, 0
        self._has_replied, self._slowest = False, 0.0
        self._connection = Connection(judge)

    def close(self) -> None:
        self._connection.close()

    def answer(self, prompt: Prompt) -> Reply:
        """Raise `Failure` if it is worth another try, and `InputError` if no call can succeed."""
        started, tokens, settings = time.monotonic(), Counter[str](), self._settings
        while True:
            response = self._post(prompt, settings, tokens)
            if isinstance(response, Refusal):
                outcome = self._refused(response, prompt, settings, tokens)
            else:
                outcome = self._read(response, prompt, settings)
            if isinstance(outcome, _Settings):
                self._settings = settings = outcome
            elif outcome.reason == OUT_OF_TOKENS and self._may_grow(settings):
                self._settings = settings = replace(settings, cap=_ROOM_TO_THINK)
            else:
                return outcome._replace(
                    input_tokens=tokens["prompt_tokens"],
                    output_tokens=tokens["completion_tokens"],
                    seconds=time.monotonic() - started,
                )

    def _may_grow(self, settings: _Settings) -> bool:
        return bool(settings.cap_name) and settings.cap == _SHORT and not self._judge.max_tokens

    def _post(self, prompt: Prompt, settings: _Settings, tokens: Counter[str]) -> Any:
        """Return the completion or a `Refusal`, and add what it cost to `tokens`."""
        address, started, timeout = self._judge._address, time.monotonic(), self._timeout(settings)
        try:
            response = self._connection.post(settings.body(self._judge.model, prompt), timeout)
        except TimeoutError:
            raise Failure(
                f"{address} gives no reply in {timeout:g} seconds. Check the server. If it is only "
                "slow, raise --timeout or lower --concurrency.",
                max(self._patience, 0.9 * timeout),
                suspects_pair=True,
                is_hang=True,
            ) from None
        except openai.APIConnectionError as error:
            cause = self._cleaned(str(error.__cause__ or error)).rstrip(".")
            raise Failure(
                f"{address} can't be reached ({cause}). Check the address, and that the server is "
                "running.",
                self._patience,
            ) from None
        except ValueError:
            raise self._no_completion("broken JSON") from None
        self._slowest = max(self._slowest, time.monotonic() - started)
        tokens.update(_usage(response))
        return response

    def _timeout(self, settings: _Settings) -> float:
        """A slow server may take the calls in flight one by one."""
        least = _TIMEOUT if settings.cap == _SHORT else _TIMEOUT_TO_THINK
        queued = 2 * self._judge.concurrency * self._slowest
        return self._judge.timeout or round(min(max(least, queued), _LONGEST_TIMEOUT))

    @property
    def _patience(self) -> float:
        return _OUTAGE if self._has_replied else _UNREACHED

    def _read(self, completion: Any, prompt: Prompt, settings: _Settings) -> Reply:
        usage = _usage(completion)
        try:
            choice = completion["choices"][0]
            at_cap = usage["completion_tokens"] == settings.cap and not choice.get("finish_reason")
            reading = self._reader.read(choice, at_cap)
        except (LookupError, TypeError, ValueError, AttributeError):
            raise self._no_completion(completion) from None
        self._has_replied, self._n_rejections = True, 0
        if prompt.was_cut(n_read := usage["prompt_tokens"]):
            text = f"The server read {n_read:,} tokens of {len(str(prompt)):,} characters."
            return Reply(None, CUT_SHORT, text)
        if reading.answer is not None:
            self._accepted = prompt
        return Reply(reading.answer, reading.reason, self._cleaned(reading.text))

    def _no_completion(self, body: object) -> Failure:
        sent = quote(self._cleaned(str(body)))
        return Failure(
            f"{self._judge._address} sends no chat completion, but {sent}. Check the address, "
            "which mostly ends in /v1.",
            self._patience,
        )

    def _refused(
        self, refusal: Refusal, prompt: Prompt, settings: _Settings, tokens: Counter[str]
    ) -> Reply | _Settings:
        """Return the pair's reason for a skip, or other settings to try."""
        status, cause, said = refusal.status, refusal.cause, self._cleaned(refusal.message)
        told = f"{self._judge._address} answers {status}: {said.rstrip('.') or 'no message'}."
        self._stop_if_hopeless(cause, status, told)
        if cause is Cause.OUTAGE:
            raise Failure(told, _RATE_LIMIT if status == 429 else _OUTAGE, refusal.wait)
        if cause in (Cause.FILTER, Cause.CAP):
            return Reply(None, FILTERED if cause is Cause.FILTER else OUT_OF_TOKENS, said)
        may_drop_cap = not self._judge.max_tokens
        if cause is Cause.TOO_LONG:
            if may_drop_cap and settings.cap_name and settings.cap > _SHORT:
                return replace(settings, cap_name=None)
            return Reply(None, "too long for the model", said)
        if (fewer := settings.without(refusal.words)) and (fewer.cap_name or may_drop_cap):
            return fewer
        is_denied = status == 403 and not self._has_replied and re.search(_ACCESS, refusal.words)
        if is_denied or status not in (400, 403, 422, 451):
            raise InputError(f"{told} Check the address, and what the key may use.")
        return self._blame(prompt, settings, tokens, said, told)

    def _blame(
        self, prompt: Prompt, settings: _Settings, tokens: Counter[str], said: str, told: str
    ) -> Reply:
        """Decide whether an error of unknown cause is about the pair.

        It is if the server, time after time, accepts a prompt that it answered before and then
        rejects this one. That test is paid for, so it waits until no other call gets through.
        """
        self._n_rejections += 1
        if self._n_rejections >= _REJECTIONS and (accepted := self._accepted):
            for _ in range(_TESTS):
                if isinstance(self._post(accepted, settings, tokens), Refusal):
                    break
                if not isinstance(again := self._post(prompt, settings, tokens), Refusal):
                    return self._read(again, prompt, settings)
                if again.cause is not Cause.UNKNOWN:
                    break
            else:
                return Reply(None, "rejected by the server", said)
        raise Failure(told, self._patience, suspects_pair=True)

    def _stop_if_hopeless(self, cause: Cause, status: int, told: str) -> None:
        if cause is Cause.QUOTA:
            raise InputError(
                f"The quota is used up. {told} Add credit or raise the limit, and run this again."
            )
        if cause is Cause.KEY:  # The server's own message may quote a part of the key.
            problem = "refuses the API key" if self._key else "needs an API key"
            remedy = self._judge._key_remedy
            raise InputError(f"{self._judge._address} {problem} ({status}). {remedy}")
        if cause is Cause.MODEL:
            raise InputError(
                f"The model {quote(self._judge.model)} is not found. {told} Check its name, and "
                "the address, which mostly ends in /v1."
            )

    def _cleaned(self, text: str) -> str:
        """A server may echo the key, or send zero bytes or half of a character."""
        if self._key:
            text = re.sub(rf"(?<![^\W_]){re.escape(self._key)}(?![^\W_])", "[key]", text)
        return text[:_KEPT].replace("\0", "\ufffd").encode(errors="replace").decode()


def _usage(completion: Any) -> Counter[str]:
    """Count the tokens that a completion reports. A count that is missing or broken is 0."""
    tokens = Counter[str]()
    for name in ("prompt_tokens", "completion_tokens"):
        with suppress(LookupError, TypeError, ValueError, OverflowError):
            tokens[name] = int(completion["usage"][name])
    return tokens
