"""`LLMJudge`: a model, a question, and the server to put it to."""

import os
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from pairlearn._utils import checks, limits
from pairlearn._utils.errors import InputError

_OPENAI = "https://api.openai.com/v1"


class LLMJudge:
    """A language model on any server of the chat-completions protocol, as the judge for `ask`.

    Parameters
    ----------
    model : str
        The server's name for the model. It is the judge's name in a study.
    question : str
        Such as "Which review is more positive?". The item that the model names is the larger.
    base_url : str, optional
        Such as "http://127.0.0.1:8080/v1". By default `OPENAI_BASE_URL`, or else OpenAI's own.
    api_key : str, optional
        By default `OPENAI_API_KEY`, which goes to any `base_url`. A local server may need none. It
        is never printed, stored or pickled.
    concurrency : int
        The most calls that are in flight at once.
    """

    __module__ = "pairlearn"

    def __init__(
        self,
        model: str,
        question: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        concurrency: int = 8,
    ) -> None:
        self.model, self.question = checks.text(model, "model"), checks.text(question, "question")
        self.base_url = base_url or os.environ.get("OPENAI_BASE_URL") or _OPENAI
        self.concurrency = checks.whole_number(concurrency, "concurrency", 1)
        if concurrency > limits.CONCURRENCY:
            raise InputError(f"concurrency is past the limit of {limits.CONCURRENCY}. Lower it.")
        self._api_key, self._has_address = api_key, bool(base_url)
        try:
            parts = urlsplit(str(self.base_url))
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError
        except ValueError:
            raise InputError(
                "The base URL is no web address. Give one such as http://127.0.0.1:8080/v1."
            ) from None

    def __repr__(self) -> str:
        return (
            f"LLMJudge({self.model!r}, {self.question!r}, base_url={self._address!r}, "
            f"concurrency={self.concurrency})"
        )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_api_key": None}

    @property
    def _key(self) -> str:
        """Empty if there is none."""
        key = (self._api_key or os.environ.get("OPENAI_API_KEY", "")).strip()
        if not (key.isascii() and key.isprintable()):
            raise InputError("The key holds a character that no key has. Copy it again.")
        return key

    @property
    def _needs_key(self) -> bool:
        return urlsplit(self.base_url).hostname == urlsplit(_OPENAI).hostname

    @property
    def _address(self) -> str:
        """The base URL, without any password or query."""
        parts = urlsplit(self.base_url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"

    @property
    def _is_local(self) -> bool:
        host = urlsplit(self.base_url).hostname or ""
        try:
            return ip_address(host).is_loopback
        except ValueError:
            return host == "localhost"
