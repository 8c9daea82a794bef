"""From a chat completion to an answer, or to the reason why it holds none."""

import math
import re
from bisect import bisect_right
from collections.abc import Mapping
from contextlib import suppress
from itertools import accumulate
from typing import Any, NamedTuple

from pairlearn._collect.llm.thinking import after_thinking
from pairlearn._collect.llm.wording import MARKUP, Letters, Sameness, Verdict

FILTERED, OUT_OF_TOKENS = "stopped by a content filter", "out of tokens before any reply"
CUT_SHORT = "prompt cut short by the server"
_FILTER_ENDINGS = "content_filter|safety|prohibited|blocklist|recitation|spii|sensitive|guardrail"


class Reading(NamedTuple):
    answer: float | None
    reason: str | None
    text: str


class Reader:
    def __init__(self, question: str, kind: str) -> None:
        self._wording = Letters(question) if kind == "larger" else Sameness(question)

    def read(self, choice: Mapping[str, Any], at_cap: bool = False) -> Reading:
        """`at_cap` says that the reply has all the tokens that it was allowed."""
        ending = str(choice.get("finish_reason")).lower()
        is_filtered = re.search(_FILTER_ENDINGS, ending)
        is_cut = at_cap or ending in ("length", "max_tokens")
        message = (choice.get("message") or {}) if is_filtered or is_cut else choice["message"]
        content = _content(message)
        if message.get("refusal") or ending == "refusal":
            return Reading(None, "refused", str(message.get("refusal") or content))
        if is_filtered:
            return Reading(None, FILTERED, content or ending)
        text = after_thinking(content)
        if text and (verdict := self._wording.verdict(text, is_cut)):
            chance = None
            with suppress(LookupError, TypeError, AttributeError):  # The words still answer.
                chance = self._chance(choice["logprobs"]["content"], text, verdict)
            return Reading(verdict.answer if chance is None else chance, None, text)
        thoughts = content or str(
            message.get("reasoning_content") or message.get("reasoning") or ""
        )
        if is_cut or text is None:
            return Reading(None, OUT_OF_TOKENS, thoughts)
        return Reading(None, "unreadable reply" if text else "empty reply", text or thoughts)

    def _chance(self, tokens: list[Any], text: str, verdict: Verdict) -> float | None:
        """Return the first answer's share of the two, at the token where the verdict begins.

        The tokens may span the thinking too, so they must end as the reply's `text` does.
        """
        texts = [
            token["token"].translate({0x120: " ", 0x2581: " ", 0x10A: "\n"}) for token in tokens
        ]
        whole, tail = "".join(texts), text[verdict.start :] if texts[1:] else verdict.word
        start = whole.rfind(tail)
        beyond = MARKUP.sub("", whole[start + len(tail) :])
        if start < 0 or not tail.startswith(verdict.word) or re.search(r"\w", beyond):
            return None
        token = tokens[bisect_right(list(accumulate(map(len, texts))), start)]
        rivals = list(token.get("top_logprobs") or [])
        if all(rival["token"] != token["token"] for rival in rivals):
            rivals.append(token)
        masses = [0.0, 0.0]
        for rival in rivals:
            meaning = self._wording.meaning(rival["token"], verdict.word)
            meaning = verdict.answer if rival["token"] == token["token"] else meaning
            if meaning is not None:
                masses[meaning] += math.exp(min(rival["logprob"], 0))
        # A NaN among the masses makes their sum NaN, which fails this test.
        return masses[1] / sum(masses) if sum(masses) >= masses[verdict.answer] > 0 else None


def _content(message: Mapping[str, Any]) -> str:
    content = message.get("content") or ""
    if isinstance(content, list):
        parts = (part for part in content if part.get("type") not in ("thinking", "reasoning"))
        content = "".join(part.get("text") or "" for part in parts)
    return str.strip(content)
