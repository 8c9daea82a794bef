"""What a judge sees: the way in, a pair, the end, and the way out."""

import re
from hashlib import sha256
from typing import Any, NamedTuple
from urllib.parse import parse_qs, urlencode, urlsplit

from flask import Response, abort, request

from pairlearn._io.formats.study_database import new_token
from pairlearn._study.roster import fits_as_name, plain_name
from pairlearn._study.web.cards import card, pictures_of
from pairlearn._study.web.rates import Rate
from pairlearn._study.web.sessions import Given, Served, Turn
from pairlearn._study.web.site import Site, see
from pairlearn._utils import limits

_ANSWERS = {
    "larger": {"left": 1.0, "right": 0.0, "equal": 0.5, "skip": None},
    "same": {"same": 1.0, "different": 0.0, "skip": None},
}
_IN_LINK = ("PROLIFIC_PID", "judge", "name")
_PLACEHOLDER = re.compile(r"\{\{.*\}\}|\$\{.*\}")
"""As in a link that its platform has not filled in. All who came by it would be one judge."""
_COOKIE, _COOKIE_SECONDS = "judge", 90 * 86_400


class _Cookie(NamedTuple):
    """What a browser keeps."""

    token: str
    """That of the judge who last entered. A name leads anyone to it."""
    code: str
    """It is random, is on no page, and stays the same for every judge who uses this browser."""
    is_linked: bool
    """Whether a link named that judge, who then is offered no other name."""

    @classmethod
    def sent(cls) -> "_Cookie":
        token, code, way = [*request.cookies.get(_COOKIE, "").split("."), "", ""][:3]
        return cls(token, code if re.fullmatch("[0-9a-f]+", code) else "", way == "linked")

    @property
    def browser(self) -> str | None:
        """The name that the study has for this browser, if that sent its code."""
        return sha256(self.code.encode()).hexdigest()[:32] if self.code else None

    def set_for(self, token: str, is_linked: bool, response: Response) -> Response:
        content = f"{token}.{self.code or new_token()}{'.linked' * is_linked}"
        # With no path, the cookie is for this study's link alone, wherever a proxy has put that.
        response.set_cookie(
            _COOKIE, content, _COOKIE_SECONDS, path=None, httponly=True, samesite="Lax"
        )
        return response


class JudgePages:
    """The views under the judges' link."""

    def __init__(self, site: Site) -> None:
        self._site, self._settings, self._page = site, site.settings, site.page
        self._sessions, self._write = site.sessions, site.writer.run
        self._newcomers = Rate(*limits.NEWCOMER_RATE)

    # The way in

    def enter(self) -> Response:
        """Ask for a name and consent. Nothing is stored about a judge who has not agreed."""
        if self._site.roster:
            abort(403)
        if request.method == "POST":
            return self._join(plain_name(request.form.get("name", "")), "linked" in request.form)
        if not (linked := _name_in_link()):
            return self._come_back()
        name = plain_name(linked)
        if self._settings.instructions and fits_as_name(name) and not self._sessions.called(name):
            return self._welcome(name=name, is_linked=True)
        return self._join(name, is_linked=True)

    def _come_back(self) -> Response:
        """The bare link may be another's turn at this browser, unless a panel sent its owner."""
        cookie = _Cookie.sent()
        is_bound = cookie.is_linked and bool(self._settings.completion_url)
        if cookie.token in self._sessions.turns and (is_bound or "new" not in request.args):
            return cookie.set_for(cookie.token, is_bound, see(cookie.token))
        return self._welcome()

    def _join(self, name: str, is_linked: bool) -> Response:
        """Lead to the judge's own page. A typed name may be a namesake's, so its owner is asked."""
        if not fits_as_name(name):
            return self._welcome(400, name[: limits.JUDGE_NAME], problem="unfit")
        # A form that is sent twice, as by a double click, leads to one page.
        ticket = request.form.get("ticket") or new_token()
        proposed = sha256(f"{ticket} {name}".encode()).hexdigest()[:32]
        if known := self._sessions.called(name):
            if not (is_linked or "sure" in request.form or known.token == proposed):
                return self._page("namesake", twin=known)
            return _Cookie.sent().set_for(known.token, is_linked, see(known.token))
        self._newcomers.enforce(request.remote_addr)
        if token := self._write(self._sessions.join, name, proposed, is_linked):
            return _Cookie.sent().set_for(token, is_linked, see(token))
        return self._welcome(409, name, problem="taken")

    def _accept_invitation(self, name: str, token: str) -> Response:
        if self._settings.instructions and request.method != "POST":
            return self._welcome(name=name, is_linked=True, token=token)
        if "pair" in request.form or "withdraw" in request.form:  # They have withdrawn since.
            abort(404)
        if self._write(self._sessions.join, name, token, False) is None:
            abort(403)
        return _Cookie.sent().set_for(token, True, see(token))

    def _welcome(
        self,
        code: int = 200,
        name: str = "",
        is_linked: bool = False,
        token: str = "",
        problem: str | None = None,
    ) -> Response:
        values = {"name": name, "is_linked": is_linked, "token": token, "problem": problem}
        who = {"judge": name} if is_linked else {"before": _Cookie.sent().token}
        values["declining"] = urlencode({"token": token} if token else who)
        return self._page("welcome", code, ticket=new_token(), longest=limits.JUDGE_NAME, **values)

    # A judge's own page

    def go_on(self, token: str) -> Response:
        roster, cookie = self._site.roster, _Cookie.sent()
        if roster and token not in roster.by_token:
            abort(403)
        if roster and token not in self._sessions.turns:
            return self._accept_invitation(roster.by_token[token].name, token)
        turn = self._turn(token)
        if "withdraw" in request.form:
            return self._withdraw(turn)
        response = self._after_form(token) if request.method == "POST" else self._view(turn)
        return response if cookie.code else cookie.set_for(token, True, response)

    def _turn(self, token: str) -> Turn:
        """Return where a judge is now. They may have withdrawn at any moment."""
        turn = self._sessions.turns.get(token)
        return turn or abort(404 if request.method == "POST" else see("./"))

    def _after_form(self, token: str) -> Response:
        problem = None if "ticket" in request.form else self._act(token)
        # A script takes the next page at once. A browser must not send the form again.
        if problem or "X-Script" in request.headers:
            turn = self._turn(token)
            return self._show(turn, turn.current, problem)
        return see(token)

    def _act(self, token: str) -> str | None:
        """Do what the form asks, or else return the kind of problem."""
        form, answers, sessions = request.form, _ANSWERS[self._settings.kind], self._sessions
        number, button = form.get("pair", type=int), form.get("answer")
        if number is None or button not in (*answers, "undo"):
            abort(400)
        browser = _Cookie.sent().browser
        if button == "undo":
            return None if self._write(sessions.undo, token, number, browser) else "not_undone"
        comments = (_comment("A"), _comment("B")) if self._settings.comments else ("", "")
        reply = token, number, Given(answers[button], browser, comments)
        if "change" in form:
            return None if self._write(sessions.change, *reply) else "not_undone"
        return None if self._write(sessions.answer, *reply) else "stale"

    def _view(self, turn: Turn) -> Response:
        view, browser = request.args.get("view"), _Cookie.sent().browser
        if view == "withdraw":
            n_own = len(turn.withdrawable(browser, bool(self._site.roster)))
            return self._page("withdraw", turn=turn, n_own=n_own)
        if view == "last" and (last := turn.undoable(browser)):
            return self._show(turn, last)
        if view == "end" and not self._settings.design.n_pairs:
            return self._show(turn, None)
        if self._sessions.wants_pair(turn):
            self._write(self._sessions.serve, turn.token)
            turn = self._turn(turn.token)
        return self._show(turn, turn.current)

    def _show(self, turn: Turn, served: Served | None, problem: str | None = None) -> Response:
        """Return the page of a pair or, with none, the last page."""
        code, cookie = 409 if problem else 200, _Cookie.sent()
        may_rename = cookie.token == turn.token and not (cookie.is_linked or self._site.roster)
        undoable = turn.undoable(cookie.browser)
        values = {"problem": problem, "turn": turn, "undoable": undoable, "may_rename": may_rename}
        if not served:  # Prolific asks that the code in its link be shown too.
            query = parse_qs(urlsplit(self._settings.completion_url or "").query)
            has_earned = turn.has_earned(self._settings.design.n_pairs)
            return self._page(
                "end", code, code=query.get("cc", [None])[0], has_earned=has_earned, **values
            )
        self._sessions.start_clock(turn.token)
        changing = served is not turn.current
        earlier = turn.given[-1] if changing else turn.taken_back
        if earlier and earlier.browser != cookie.browser:
            earlier = None
        return self._page(
            "pair",
            code,
            number=served.number,
            changing=changing,
            **self._of_earlier(earlier),
            **self._of_items(served, turn),
            **values,
        )

    def _of_earlier(self, given: Given | None) -> dict[str, Any]:
        """Return the button and the comments that this browser had given for a pair."""
        buttons = {answer: button for button, answer in _ANSWERS[self._settings.kind].items()}
        return {
            "pressed": given and buttons[given.answer],
            "comments": given.comments if given else ("", ""),
            "longest": limits.COMMENT,
        }

    def _of_items(self, served: Served, turn: Turn) -> dict[str, Any]:
        items, upcoming = self._site.items, turn.upcoming.key if turn.upcoming else ()
        return {
            "common": card(items, served.pair.first, items.shared),
            "cards": [card(items, row, items.unshared) for row in served.pair[:2]],
            "coming": [name for row in upcoming for name in pictures_of(items, row)],
        }

    # The way out

    def decline(self) -> Response:
        """Someone may have agreed since the first page was sent, and have gone back to it.

        A judge whom the browser knew `before` that is another person, whose answers must stay.
        """
        token = request.args.get("token") or _Cookie.sent().token
        if name := plain_name(_name_in_link()):
            known = self._sessions.called(name)
        else:
            known = None if token == request.args.get("before") else self._sessions.turns.get(token)
        if known and (known.token == request.args.get("token") or not self._site.roster):
            return see(f"{known.token}?view=withdraw")
        return self._page("gone", n_deleted=None, n_kept=0)

    def _withdraw(self, turn: Turn) -> Response:
        terms = turn.token, _Cookie.sent().browser, bool(self._site.roster)
        n_deleted, n_kept = self._write(self._sessions.withdraw, *terms)
        code = 403 if n_kept and not n_deleted else 200
        return self._page("gone", code, n_deleted=n_deleted, n_kept=n_kept)


def _name_in_link() -> str:
    name = next(filter(str.strip, (request.args.get(key, "") for key in _IN_LINK)), "")
    return "" if _PLACEHOLDER.fullmatch(name) else name


def _comment(letter: str) -> str:
    lines = request.form.get(f"comment_{letter}", "").replace("\0", "").strip().splitlines()
    return text if len(text := "\n".join(lines)) <= limits.COMMENT else abort(413)
