"""The way to a chat-completions server: its address, the headers that it gets, and a deadline."""

from concurrent.futures import Future
from threading import Thread
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import openai

from pairlearn._collect.llm.judge import LLMJudge
from pairlearn._collect.llm.refusals import Refusal, retry_after

_PATH = "/chat/completions"
_CONNECTING = 5.0
"""The seconds in which a server must accept a connection."""


class _WithoutEnvironment(openai.OpenAI):
    """The usual client takes headers from the environment, and sends them to any address."""

    @property
    def default_headers(self) -> dict[str, Any]:
        kind = "application/json"
        return {"Accept": kind, "Content-Type": kind, "User-Agent": self.user_agent}


class Connection:
    """Any number of threads may post at once."""

    def __init__(self, judge: LLMJudge) -> None:
        key, url = judge._key, urlsplit(judge.base_url)
        query = dict(parse_qsl(url.query, keep_blank_values=True))
        self._headers = {}
        if judge._has_own_key or not judge._is_openai_address:
            self._headers["Authorization"] = f"Bearer {key or 'none'}"
        if key and "api-version" in query:  # That is Azure, which reads the key here.
            self._headers["api-key"] = key
        path = url.path.rstrip("/").removesuffix(_PATH)
        self._client = (openai.OpenAI if judge._is_openai_address else _WithoutEnvironment)(
            api_key=key or "none",
            base_url=url._replace(path=path, query="", fragment="").geturl(),
            default_query=query,
            max_retries=0,
            # The items go where it was announced: with no redirect, and no proxy for this machine.
            http_client=openai.DefaultHttpxClient(
                follow_redirects=False, trust_env=not judge._is_local
            ),
        )

    def close(self) -> None:
        self._client.close()

    def post(self, body: dict[str, Any], seconds: float) -> Any:
        """Return the completion or a `Refusal`, or raise `TimeoutError` after so many seconds.

        The client's own timeout starts anew with every byte, and a server can send blanks for ever.
        """
        outcome = Future[Any]()

        def send() -> None:
            try:
                outcome.set_result(self._send(body, seconds))
            except Exception as error:
                outcome.set_exception(error)

        Thread(target=send, daemon=True).start()
        return outcome.result(seconds)

    def _send(self, body: dict[str, Any], seconds: float) -> Any:
        """The client's typed method would take more processor time than all the rest of a call."""
        timeout = openai.Timeout(seconds + 1, connect=_CONNECTING)
        try:
            completion = self._client.post(
                _PATH,
                cast_to=object,
                body=body,
                options={"headers": self._headers, "timeout": timeout},
            )
        except openai.APIStatusError as error:  # It may quote the key, so no traceback may hold it.
            return Refusal(error.status_code, error.body, retry_after(error.response.headers))
        return Refusal.inside(completion) or completion
