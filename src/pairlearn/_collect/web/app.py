"""The web application: its routes, and what holds for every request and response.

All links are relative, so that a proxy may put the pages under any name and path.
"""

from hmac import compare_digest
from pathlib import Path
from typing import Any

from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException

from pairlearn._collect.web.cards import Cards
from pairlearn._collect.web.judge_pages import JudgePages
from pairlearn._collect.web.organiser_pages import OrganiserPages
from pairlearn._collect.web.rates import Rate
from pairlearn._collect.web.rendering import message
from pairlearn._collect.web.site import Site
from pairlearn._collect.web.writer import NotSavedError
from pairlearn._utils import limits
from pairlearn._utils.errors import InputError

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; "
    "img-src 'self' data:; connect-src 'self'; form-action 'self'; base-uri 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}
_TROUBLES = {
    404: ("This link does not lead to a study", "Check that you have all of it, or ask for it."),
    429: ("That was too fast", "Nothing was saved just now. Wait a moment, and try again."),
    500: ("Something went wrong", "Reload the page. If it stays, tell the organiser."),
    503: (
        "That could not be saved",
        "Your earlier answers are safe. The organiser's computer can't write to its disk just "
        "now. Please tell them, and try again in a moment.",
    ),
}


def application(site: Site) -> Flask:
    app = Flask(__name__, static_folder=Path(__file__).with_name("static"), static_url_path="/page")
    cards = Cards(site.items, site.tell)
    judge, organiser = JudgePages(site, cards), OrganiserPages(site, cards)
    routes: dict[str, tuple[Any, str]] = {
        "/judge/<key>/": (judge.enter, "GET POST"),
        "/judge/<key>/<string(length=32):token>": (judge.go_on, "GET POST"),
        "/judge/<key>/declined": (judge.decline, "GET"),
        "/judge/<key>/photo/<digest>.jpg": (cards.photo, "GET"),
        "/organiser/<key>/": (organiser.overview, "GET"),
        "/organiser/<key>/<name>.csv": (organiser.download, "GET"),
        "/organiser/<key>/photo/<digest>.jpg": (cards.photo, "GET"),
    }
    for rule, (view, methods) in routes.items():
        app.add_url_rule(rule, rule, view, methods=methods.split())
    keys = {"judge": site.links.judges.encode(), "organiser": site.links.organiser.encode()}
    of_judge, of_address, astray = (
        Rate(*each) for each in (limits.JUDGE_RATE, limits.ADDRESS_RATE, limits.WRONG_LINK_RATE)
    )

    @app.before_request
    def admit() -> None:
        if request.endpoint == "static":
            return
        given, whose = request.view_args or {}, (request.endpoint or "/").split("/")[1]
        if not (whose and compare_digest(given.pop("key").encode(), keys[whose])):
            if not astray.allows(request.remote_addr):
                abort(429)
            if request.routing_exception is None:
                abort(404)
        elif given.get("token") in site.desk.turns:
            if not of_judge.allows(given["token"]):
                abort(429)
        elif not of_address.allows((whose, request.remote_addr)):
            abort(429)

    @app.after_request
    def guard(response: Response) -> Response:
        response.headers.extend(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        if response.status_code in (429, 503):
            response.headers["Retry-After"] = "2"
        return response

    @app.errorhandler(NotSavedError)
    @app.errorhandler(HTTPException)
    def explain(error: Exception) -> Response:
        status = getattr(error, "code", 503)
        title, text = _TROUBLES.get(status, ("That was not understood", "Reload the page."))
        return message(title, text, status, again=status != 404)

    @app.errorhandler(InputError)
    def explain_to_organiser(error: InputError) -> Response:
        """Only the organiser's pages read the study."""
        return message("The study can't be read", str(error), 503, again=True)

    return app
