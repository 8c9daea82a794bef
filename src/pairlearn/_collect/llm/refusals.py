"""What a server's error says: of the pair, of the settings, or only of the call."""

import re
from contextlib import suppress
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from time import time
from typing import Any, NamedTuple


class Cause(Enum):
    QUOTA = auto()
    KEY = auto()
    MODEL = auto()
    OUTAGE = auto()
    CAP = auto()
    """The reply was not allowed enough tokens."""
    FILTER = auto()
    TOO_LONG = auto()
    UNKNOWN = auto()


_FILTER = (
    r"content[ _](filter|policy|management)|responsibleaipolicy|prohibited_content|"
    r"data_inspection_failed|(input|prompt|content|message)s? (\w+ ){0,2}flagged|flagged_input"
)
_NO_CREDIT = "insufficient[ _](quota|credit|balance|funds)|credit balance|billing_hard_limit"
_SPENT = r"(usage|spend\w*|monthly|key) (limit|cap)|budget (\w+ ){0,2}exceeded|out of credit"
_KEY = r"api[ _]key.{0,20}(not valid|invalid|expired)|(invalid|incorrect).{0,3}api[ _-]key"
_MODEL = r"model_not_found|(unknown|invalid) model|model.{0,100}(not found|does not exist)"
_CAP = r"could not finish the message|(max_\w*tokens|output limit) (was|is|has been) reached"
_TOO_LONG = (
    r"context[ _](length|size|window)|too many (input )?tokens|maximum (prompt|input) length|"
    r"(is|are|input|prompt)[ _]too[ _]long|exceeds the maximum (\w+ ){0,3}(tokens|length)"
)
_UNAVAILABLE = (
    r"unloaded|not loaded|no models? loaded|\bloading|overloaded|crashed|unavailable|timed out|"
    r"rate[ _]limit"
)
_FAILED_ENDINGS = "error|abort|cancel|timeout|insufficient"
_ECHOES = ("input", "flagged_input")
"""These fields quote the items, whose words say nothing of the error."""


class Refusal(NamedTuple):
    """A server's error."""

    status: int
    body: object
    wait: float | None = None
    """The seconds for which the server asks to be left alone."""

    @classmethod
    def inside(cls, completion: Any) -> "Refusal | None":
        """Find an error that came with status 200. Its code is then the status."""
        if not isinstance(completion, dict):
            return None
        choices = completion.get("choices")
        choice = next(iter(choices), None) if isinstance(choices, list) else None
        choice = choice if isinstance(choice, dict) else {}
        error, ending = completion.get("error") or choice.get("error"), choice.get("finish_reason")
        if not (error or re.search(_FAILED_ENDINGS, str(ending).lower())):
            return None
        code = str(error.get("code")) if isinstance(error, dict) else ""
        if re.fullmatch(r"[45]\d\d", code):
            return cls(int(code), error)
        refusal = cls(400, error or f"the reply ended with {ending!r}")
        return refusal._replace(status=502) if refusal.cause is Cause.UNKNOWN else refusal

    @property
    def message(self) -> str:
        return _message(self.body)

    @property
    def words(self) -> str:
        """All that the error says, with its codes, in small letters."""
        return _words(self.body).lower()

    @property
    def cause(self) -> Cause:
        status, words = self.status, self.words

        def says(pattern: str) -> bool:
            return bool(re.search(pattern, words))

        is_passing = status in (408, 409, 425, 429) or status >= 500
        if status == 402 or says(_NO_CREDIT) or (says(_SPENT) and self.wait is None):
            return Cause.QUOTA
        if is_passing:
            return Cause.OUTAGE
        signs = (
            (Cause.KEY, status == 401 or says(_KEY)),
            (Cause.MODEL, status == 404 or says(_MODEL)),
            (Cause.FILTER, says(_FILTER) and not says(r"\b(account|organi[sz]ation)\b")),
            (Cause.CAP, says(_CAP)),
            (Cause.TOO_LONG, status == 413 or says(_TOO_LONG)),
            (Cause.OUTAGE, says(_UNAVAILABLE) and not says("logprob|temperature")),
        )
        return next((cause for cause, is_seen in signs if is_seen), Cause.UNKNOWN)


def _words(body: object) -> str:
    if isinstance(body, dict):
        kept = (value for key, value in body.items() if key not in _ECHOES)
        return " ".join([*map(_words, kept), *(key for key in _ECHOES if key in body)])
    return " ".join(map(_words, body)) if isinstance(body, list) else str(body)


def _message(body: object) -> str:
    """Gemini wraps its error in a list."""
    if isinstance(body, list) and body:
        return _message(body[0])
    if isinstance(body, dict):
        return _message(body.get("message") or body.get("error") or body.get("detail"))
    return " ".join(str(body or "").split())


def retry_after(headers: Any) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(TypeError, ValueError):
            return max(0.0, unit * float(headers.get(name)))
    with suppress(TypeError, ValueError):
        return max(0.0, parsedate_to_datetime(headers.get("retry-after")).timestamp() - time())
    return None
