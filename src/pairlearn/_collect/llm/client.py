"""One call to a chat-completions server, and what each way of failing means."""

import json
import re
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime
from typing import Any

import openai

from pairlearn._collect.dispatch import Failure
from pairlearn._collect.llm.judge import LLMJudge
from pairlearn._collect.llm.prompt import Prompt
from pairlearn._collect.llm.replies import Reader
from pairlearn._collect.rounds import Reply
from pairlearn._utils.errors import InputError, quote

_SHORT, _ROOM_TO_THINK = 16, 8_192
_UNREACHED, _OUTAGE, _RATE_LIMIT = 2.0, 30.0, 300.0
"""The seconds of patience. The first is for a server that has not yet given any reply."""
_KEPT = 500
"""The characters of a reply, or of a server's message."""
_QUOTA = "insufficient_quota|credit balance|insufficient (credit|balance|funds)|billing_hard_limit"
_KEY = r"api[ _]key.{0,20}(not valid|invalid|expired)|(invalid|incorrect).{0,3}api[ _-]key"
_MODEL = r"model_not_found|(unknown|invalid) model|model.{0,100}(not found|does not exist)"
_FILTER = "content_filter|content_policy|content management policy"
_TOO_LONG = r"context[ _](length|size|window)|too long|too many tokens|exceeds the maximum"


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

    def __init__(self, judge: LLMJudge, kind: str) -> None:
        self._judge, self._key, self._reader = judge, judge._key, Reader(judge.question, kind)
        self._settings, self._has_replied = _Settings(), False
        # The items go where it was announced: with no redirect, and no proxy for this machine.
        http = openai.DefaultHttpxClient(follow_redirects=False, trust_env=not judge._is_local)
        self._client = openai.OpenAI(
            api_key=self._key or "none", base_url=judge.base_url, max_retries=0, http_client=http
        )

    def close(self) -> None:
        self._client.close()

    def answer(self, prompt: Prompt) -> Reply:
        """Raise `Failure` if it is worth another try, and `InputError` if no call can succeed."""
        started, n_in, n_out, settings = time.monotonic(), 0, 0, self._settings
        while True:
            completion = self._post(settings.body(self._judge.model, prompt))
            if isinstance(completion, openai.APIStatusError):
                if isinstance(outcome := self._refused(completion, settings), Reply):
                    return outcome._replace(seconds=time.monotonic() - started)
                self._settings = settings = outcome
                continue
            try:
                read = self._reader.read(completion["choices"][0])
                usage = completion.get("usage") or {}
                n_in += int(usage.get("prompt_tokens") or 0)
                n_out += int(usage.get("completion_tokens") or 0)
            except (LookupError, TypeError, ValueError, AttributeError):
                raise self._no_completion(completion) from None
            self._has_replied = True
            if not (read.needs_room and settings.cap_name and settings.cap == _SHORT):
                text, seconds = self._cleaned(read.text), time.monotonic() - started
                return Reply(read.answer, read.reason, text, n_in, n_out, seconds)
            self._settings = settings = replace(settings, cap=_ROOM_TO_THINK)

    def _post(self, body: dict[str, Any]) -> Any:
        """The client's typed method would take more processor time than all the rest of a call."""
        try:
            return self._client.post("/chat/completions", cast_to=object, body=body)
        except openai.APIStatusError as error:
            return error  # It may quote the key, so it must stay out of any traceback.
        except openai.APIConnectionError as error:
            cause = self._cleaned(str(error.__cause__ or error)).rstrip(".")
            raise Failure(
                f"{self._judge._address} can't be reached ({cause}). Check the address, and that "
                "the server is running.",
                self._patience,
            ) from None
        except ValueError:
            raise self._no_completion("broken JSON") from None

    @property
    def _patience(self) -> float:
        return _OUTAGE if self._has_replied else _UNREACHED

    def _no_completion(self, body: object) -> Failure:
        sent = quote(self._cleaned(str(body)))
        return Failure(
            f"{self._judge._address} sends no chat completion, but {sent}. Check the address, "
            "which mostly ends in /v1.",
            self._patience,
        )

    def _refused(self, error: openai.APIStatusError, settings: _Settings) -> Reply | _Settings:
        status, whole = error.status_code, json.dumps(error.body, default=str).lower()
        said = self._cleaned(_message(error.body))
        told = f"{self._judge._address} answers {status}: {said.rstrip('.') or 'no message'}."
        self._stop_if_hopeless(status, whole, told)
        if status in (408, 409, 425, 429) or status >= 500:
            patience = _RATE_LIMIT if status == 429 else _OUTAGE
            raise Failure(told, patience, _retry_after(error.response.headers))
        if re.search(_FILTER, whole):
            return Reply(None, "stopped by a content filter", said)
        too_long = status == 413 or re.search(_TOO_LONG, whole)
        if too_long and settings.cap_name and settings.cap > _SHORT:
            return replace(settings, cap_name=None)
        if too_long:
            return Reply(None, "too long for the model", said)
        if fewer := settings.without(whole):
            return fewer
        if status not in (400, 422):
            raise InputError(f"{told} Check the address, and what the key may use.")
        if not self._has_replied:  # It may be the pair that is refused, or every request.
            raise Failure(told, _UNREACHED)
        return Reply(None, "rejected by the server", said)

    def _stop_if_hopeless(self, status: int, whole: str, told: str) -> None:
        if status == 402 or re.search(_QUOTA, whole):
            raise InputError(f"The quota is used up. {told} Add credit, and run this again.")
        if status == 401 or (status < 429 and re.search(_KEY, whole)):
            # The server's own message may quote a part of the key.
            problem = "refuses the API key" if self._key else "needs an API key"
            raise InputError(f"{self._judge._address} {problem} ({status}). Set OPENAI_API_KEY.")
        if status == 404 or (status < 429 and re.search(_MODEL, whole)):
            raise InputError(
                f"The model {quote(self._judge.model)} is not found. {told} Check its name, and "
                "the address, which mostly ends in /v1."
            )

    def _cleaned(self, text: str) -> str:
        """A server may echo the key, or send half of a character."""
        if self._key:
            text = re.sub(rf"(?<![^\W_]){re.escape(self._key)}(?![^\W_])", "[key]", text)
        return text[:_KEPT].encode(errors="replace").decode()


def _message(body: object) -> str:
    """Gemini wraps its error in a list."""
    if isinstance(body, list) and body:
        return _message(body[0])
    if isinstance(body, dict):
        return _message(body.get("message") or body.get("error") or body.get("detail"))
    return " ".join(str(body or "").split())


def _retry_after(headers: Any) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(TypeError, ValueError):
            return max(0.0, unit * float(headers.get(name)))
    with suppress(TypeError, ValueError):
        return max(0.0, parsedate_to_datetime(headers.get("retry-after")).timestamp() - time.time())
    return None
