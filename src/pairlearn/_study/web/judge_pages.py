"""What a judge sees: the way in, a pair, and the end.

Limits on how often requests may come.
"""

import re
from hashlib import sha256
from threading import Lock
from time import monotonic
from typing import Any, NamedTuple
from unicodedata import category, normalize
from urllib.parse import parse_qs, urlsplit

from flask import Response, abort, request

from pairlearn._study.web.rendering import Cards, message, page, see
from pairlearn._study.web.sessions import Served, Turn, new_token
from pairlearn._study.web.site import Site
from pairlearn._utils import limits

_MOST_KEYS = 10_000


class Rate:
    """A token bucket for each key. The keys are kept in memory alone, and not for long."""

    def __init__(self, at_once: int, a_second: float) -> None:
        self._gap, self._slack = 1 / a_second, at_once / a_second
        self._full_at: dict[object, float] = {}
        self._lock = Lock()

    def allows(self, key: object) -> bool:
        with self._lock:
            now = monotonic()
            owed = max(self._full_at.pop(key, now) - now, 0)
            allowed = owed + self._gap <= self._slack
            self._full_at[key] = now + owed + self._gap * allowed
            if len(self._full_at) > _MOST_KEYS:  # The first has been silent for longest.
                del self._full_at[next(iter(self._full_at))]
            return allowed


_ANSWERS = {
    "larger": {"left": 1.0, "right": 0.0, "equal": 0.5, "skip": None},
    "same": {"same": 1.0, "different": 0.0, "skip": None},
}
_IN_LINK = ("PROLIFIC_PID", "judge", "name")
_PLACEHOLDER = re.compile(r"\{\{.*\}\}|\$\{.*\}")
"""As in a link that its platform has not filled in. All who came by it would be one judge."""
_COOKIE, _COOKIE_SECONDS = "judge", 90 * 86_400
_STALE = (
    "That was for a pair which is not your current one, so nothing was changed. This is where you "
    "are now."
)
_NOT_UNDONE = (
    "Only the latest answers can be taken back, and only in the browser that gave them. Nothing "
    "was changed."
)


class _Cookie(NamedTuple):
    """What a browser keeps. A name leads anyone to the `token`, but no page shows the `code`."""

    token: str
    """That of the judge who last entered in this browser."""
    code: str
    """A random one, which stays the same for every judge who uses this browser."""

    @classmethod
    def sent(cls) -> "_Cookie":
        token, _, code = request.cookies.get(_COOKIE, "").partition(".")
        return cls(token, code if re.fullmatch("[0-9a-f]+", code) else "")


def _browser() -> str | None:
    """Return the name that the study has for this request's browser, if that sent its code."""
    code = _Cookie.sent().code
    return sha256(code.encode()).hexdigest()[:32] if code else None


def _remembering(response: Response, token: str) -> Response:
    """Have the browser keep this judge's token, and a code of its own."""
    content = f"{token}.{_Cookie.sent().code or new_token()}"
    # With no path, the cookie is for this study's link alone, wherever a proxy has put that.
    response.set_cookie(_COOKIE, content, _COOKIE_SECONDS, path=None, httponly=True, samesite="Lax")
    return response


class _Name(NamedTuple):
    text: str
    problem: str | None


def _name(given: str) -> _Name:
    text = " ".join(normalize("NFC", given).split())
    kinds = set(map(category, text))
    if len(text) > limits.JUDGE_NAME:
        return _Name(text, f"Please give a name of at most {limits.JUDGE_NAME} characters.")
    if "Cc" in kinds:
        return _Name("", "Please give a name with no control characters.")
    return _Name(text, "Please give a name." if kinds <= {"Cf", "Zs"} else None)


class JudgePages:
    def __init__(self, site: Site, cards: Cards) -> None:
        self._settings, self._desk, self._run = site.settings, site.desk, site.writer.run
        self._cards, self._newcomers = cards, Rate(*limits.NEWCOMER_RATE)

    def enter(self) -> Response:
        """Nothing is stored about a judge who has not agreed to the instructions."""
        if request.method == "POST":
            return self._join(_name(request.form.get("name", "")), "sure" in request.form)
        linked = next(filter(str.strip, (request.args.get(key, "") for key in _IN_LINK)), "")
        if not linked or _PLACEHOLDER.fullmatch(linked):
            known = self._desk.turns.get(_Cookie.sent().token)
            return see(known.token) if known and "new" not in request.args else self._welcome()
        name = _name(linked)
        if self._settings.instructions and not (name.problem or self._called(name.text)):
            return self._welcome(name=name.text, sure=True)
        return self._join(name, True)

    def decline(self) -> Response:
        text = "Nothing about you was stored. You may close this page."
        if self._settings.completion_url:
            text += " If you came from a site such as Prolific, please return the task there."
        return message("You are not taking part", text)

    def go_on(self, token: str) -> Response:
        if token not in self._desk.turns:
            if request.method == "POST":
                abort(404)
            return see("./")
        response = self._after_form(token) if request.method == "POST" else self._view(token)
        return response if _browser() else _remembering(response, token)

    def _after_form(self, token: str) -> Response:
        notice = self._act(token)
        # A script takes the next page at once. A browser must not send the form again.
        if notice or "X-Script" in request.headers:
            return self._show(self._desk.turns[token], notice)
        return see(token)

    def _view(self, token: str) -> Response:
        turn, view = self._desk.turns[token], request.args.get("view")
        if view == "last" and (last := turn.undoable(_browser())):
            return self._pair(turn, last, None)
        if view == "end" and not self._settings.design.n_pairs:
            return self._end(turn, None)
        if self._desk.wants_pair(turn):
            self._run(self._desk.serve, token)
        return self._show(self._desk.turns[token])

    def _called(self, name: str) -> Turn | None:
        return next((turn for turn in list(self._desk.turns.values()) if turn.name == name), None)

    def _join(self, name: _Name, sure: bool) -> Response:
        """A typed name may be that of a namesake, so its owner is asked."""
        if name.problem:
            return self._welcome(400, name.text[: limits.JUDGE_NAME], problem=name.problem)
        known = self._called(name.text)
        if not sure:
            folded, turns = name.text.casefold(), list(self._desk.turns.values())
            alike = (turn for turn in turns if turn.name.casefold() == folded)
            if twin := known or next(alike, None):
                return page("namesake", twin=twin)
        if known:
            token: str | None = known.token
        elif self._newcomers.allows(request.remote_addr):
            token = self._run(self._desk.join, name.text, sure)
        else:
            abort(429)
        if token is None:
            return self._welcome(409, name.text, problem="That name is taken. Please add to it.")
        return _remembering(see(token), token)

    def _act(self, token: str) -> str | None:
        """Do what the form asks, or else return the reason why not."""
        form, answers = request.form, _ANSWERS[self._settings.kind]
        number, given = form.get("pair", type=int), form.get("answer")
        if number is None or given not in (*answers, "undo"):
            abort(400)
        if given == "undo":
            return None if self._run(self._desk.undo, token, number, _browser()) else _NOT_UNDONE
        method, refusal = (
            (self._desk.change, _NOT_UNDONE) if "change" in form else (self._desk.answer, _STALE)
        )
        return None if self._run(method, token, number, answers[given], _browser()) else refusal

    def _welcome(
        self, status: int = 200, name: str = "", sure: bool = False, problem: str | None = None
    ) -> Response:
        values: dict[str, Any] = {"name": name, "sure": sure, "longest": limits.JUDGE_NAME}
        return page("welcome", status, settings=self._settings, notice=problem, **values)

    def _show(self, turn: Turn, notice: str | None = None) -> Response:
        return self._pair(turn, turn.current, notice) if turn.current else self._end(turn, notice)

    def _pair(self, turn: Turn, served: Served, notice: str | None) -> Response:
        self._desk.showing(turn.token)
        fields, coming = self._cards.fields, turn.upcoming.key if turn.upcoming else ()
        return page(
            "pair",
            409 if notice else 200,
            settings=self._settings,
            notice=notice,
            turn=turn,
            undoable=turn.undoable(_browser()),
            number=served.number,
            changing=served is not turn.current,
            common=fields(served.pair.first, shared=True),
            cards=[fields(served.pair.first), fields(served.pair.second)],
            coming=[each.photo for row in coming for each in fields(row) if each.photo],
        )

    def _end(self, turn: Turn, notice: str | None) -> Response:
        """Prolific asks that the code in its link be shown too."""
        code = parse_qs(urlsplit(self._settings.completion_url or "").query).get("cc", [None])[0]
        status = 409 if notice else 200
        return page(
            "end",
            status,
            settings=self._settings,
            notice=notice,
            turn=turn,
            undoable=turn.undoable(_browser()),
            code=code,
        )
