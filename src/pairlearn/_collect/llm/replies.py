"""From a chat completion to an answer, or to the reason why it holds none."""

import math
import re
from bisect import bisect_right
from collections.abc import Mapping
from itertools import accumulate
from typing import Any, NamedTuple

_LEAD = r"(?:(?:the|my)\s+)?(?:final\s+)?(?:answer|choice|winner|verdict)(?:\s+is)?\W*+"
_NOUN = r"(?:item|option|text|response|photo|image)\s+"
_BOTH = r"(?:they|these|the\s+(?:two|items|two\s+items))\s+are\s+"
_WORD = re.compile(r"[^\W_]+")
_FILLERS = {"the", "one", "item", "answer"}


class Reading(NamedTuple):
    answer: float | None
    reason: str | None
    text: str
    needs_room: bool = False
    """Whether thinking took up all the tokens that the reply was allowed."""


class Reader:
    def __init__(self, question: str, kind: str) -> None:
        self._question = set(_WORD.findall(question.casefold()))
        self._letters = kind == "larger"
        self._meanings = {"a": 1, "b": 0} if self._letters else {"same": 1, "different": 0}
        if not self._letters and "differ" not in question.casefold():
            self._meanings |= {"yes": 1, "no": 0}
        before = _NOUN if self._letters else rf"(?:{_BOTH})?(?:the\s+)?"
        self._line = re.compile(
            rf"[\W_]*+(?:{_LEAD})?(?:{before})?[\W_]*+({'|'.join(self._meanings)})(?![^\W_])(.*)",
            re.I,
        )

    def read(self, choice: Mapping[str, Any]) -> Reading:
        message, ending = choice["message"], choice.get("finish_reason")
        content = message.get("content") or ""
        if isinstance(content, list):
            content = "".join(part.get("text") or "" for part in content)
        text = content.rpartition("</think>")[2].partition("<think>")[0].strip()
        if message.get("refusal"):
            return Reading(None, "refused", str(message["refusal"]))
        if ending == "content_filter":
            return Reading(None, "stopped by a content filter", text)
        if not text:
            cut = ending == "length"
            return Reading(
                None, "out of tokens before any reply" if cut else "empty reply", "", cut
            )
        if not (found := self._verdict(text, ending == "length")):
            return Reading(None, "unreadable reply", text)
        word, at = found
        tokens = (choice.get("logprobs") or {}).get("content") or []
        chance = self._chance(tokens, text[at:], word)
        return Reading(self._meanings[word.lower()] if chance is None else chance, None, text)

    def _verdict(self, text: str, cut: bool) -> tuple[str, int] | None:
        """Return the word that answers, and its place.

        It must make up the first or the last line, and no line may give the other answer. A last
        line that was `cut` off might have gone on, and "Item B" above more text is a heading.
        """
        lines = [(m.start(), m[0]) for m in re.finditer(".+", text) if _WORD.search(m[0])]
        found = {
            k: (match[1], start + match.start(1))
            for k, (start, line) in enumerate(lines)
            if (match := self._line.fullmatch(line)) and self._is_plain(match[1], match[2])
        }
        if len({self._meanings[word.lower()] for word, _ in found.values()}) != 1:
            return None
        if lines[1:] and re.match(rf"[\W_]*+{_NOUN}\w[\W_]*$", lines[0][1], re.I):
            found.pop(0, None)
        return found.get(0) or (None if cut else found.get(len(lines) - 1))

    def _is_plain(self, word: str, rest: str) -> bool:
        """Whether the rest of the line leaves no doubt, unlike "A good text" or "A or B"."""
        words = _WORD.findall(rest)
        if not words or "?" in rest:
            return not {"?", ":"} & set(rest)
        if words[0] == "is" and word.isupper():
            return {each.casefold() for each in words[1:]} <= self._question | _FILLERS
        named = {self._meaning_of(each, "A") for each in words if each.lower() in self._meanings}
        own = self._meanings[word.lower()]
        if word.lower() in ("yes", "no") and own not in named:  # "No, I can't say."
            return False
        return bool(re.match(r"[*_\"')\]]*[.,)]\s", rest)) and 1 - own not in named

    def _chance(self, tokens: list[Any], tail: str, word: str) -> float | None:
        """Return the first answer's share of the two, at the token where the `word` begins.

        The tokens may span the thinking too, so the reply's `tail` is looked for from the end.
        """
        texts = [token["token"].replace("Ġ", " ").replace("▁", " ") for token in tokens]
        whole = "".join(texts)
        if (at := whole.rfind(tail) if texts[1:] else whole.find(word)) < 0:
            return None
        token = tokens[bisect_right(list(accumulate(map(len, texts))), at)]
        rivals = list(token.get("top_logprobs") or [])
        if all(rival["token"] != token["token"] for rival in rivals):
            rivals.append(token)
        masses = [0.0, 0.0]
        for rival in rivals:
            own = rival["token"] == token["token"]
            meaning = (
                self._meanings[word.lower()] if own else self._meaning_of(rival["token"], word)
            )
            if meaning is not None and isinstance(logprob := rival.get("logprob"), int | float):
                masses[meaning] += math.exp(min(logprob, 0))
        return masses[1] / sum(masses) if masses[self._meanings[word.lower()]] > 0 else None

    def _meaning_of(self, token: str, word: str) -> int | None:
        bare = re.sub(r"[\W_Ġ]", "", token)
        if self._letters:  # A small a is the article, unless the model writes its answers so.
            return self._meanings.get(bare.lower()) if bare.isupper() or word.islower() else None
        begun = (
            m for k, m in self._meanings.items() if len(bare) > 2 and k.startswith(bare.lower())
        )
        return self._meanings.get(bare.lower(), next(begun, None))
