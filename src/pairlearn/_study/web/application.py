"""The web application: its routes, and the guards that every request passes."""

from functools import partial
from hmac import compare_digest
from pathlib import Path
from typing import Any

from flask import Flask, Response, abort, request, send_from_directory
from werkzeug.exceptions import HTTPException
from werkzeug.wsgi import wrap_file

from pairlearn._study.web.gallery import SIZES
from pairlearn._study.web.judge_pages import JudgePages
from pairlearn._study.web.organiser_pages import OrganiserPages
from pairlearn._study.web.rates import Rate
from pairlearn._study.web.site import Site, see
from pairlearn._study.web.writer import NotSavedError
from pairlearn._utils import limits
from pairlearn._utils.errors import InputError

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; "
    "img-src 'self' data:; connect-src 'self'; form-action 'self'; base-uri 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}
_TYPES = {".css": "text/css", ".js": "text/javascript"}
"""Python would ask the system, and Windows may call a script plain text, which browsers block."""


def application(site: Site) -> Flask:
    app = Flask(__name__, static_folder=None)
    judge, organiser = JudgePages(site), OrganiserPages(site)
    routes: dict[str, tuple[Any, str]] = {
        "/page/<name>": (_static, "GET"),
        "/judge/<key>/": (judge.enter, "GET POST"),
        "/judge/<key>/<string(length=32):token>": (judge.go_on, "GET POST"),
        "/judge/<key>/declined": (judge.decline, "GET"),
        "/organiser/<key>/": (organiser.overview, "GET"),
        "/organiser/<key>/item-<int:row>": (organiser.item, "GET"),
        "/organiser/<key>/<name>.csv": (organiser.table, "GET"),
        "/organiser/<key>/results.xlsx": (organiser.workbook, "GET"),
        "/organiser/<key>/qr.png": (organiser.qr_code, "GET"),
    }
    for link in ("/judge/<key>", "/organiser/<key>"):
        routes[link] = _add_slash, "GET"
        routes[f"{link}/<any({', '.join(SIZES)}):size>/<name>"] = partial(_picture, site), "GET"
    for rule, (view, methods) in routes.items():
        app.add_url_rule(rule, rule, view, methods=methods.split())
    app.url_map.merge_slashes = False  # Flask's redirects lose a proxy's prefix.
    app.before_request(_Gate(site).admit)
    app.after_request(_add_headers)
    for kind in (HTTPException, NotSavedError, InputError):
        app.register_error_handler(kind, partial(_explain, site))
    return app


class _Gate:
    """Lets a request pass only with its link's key, and within its rate."""

    def __init__(self, site: Site) -> None:
        self._keys = {"judge": site.links.judges, "organiser": site.links.organiser}
        self._turns = site.sessions.turns
        self._of_judge, self._of_address = Rate(*limits.JUDGE_RATE), Rate(*limits.ADDRESS_RATE)
        self._astray = Rate(*limits.WRONG_LINK_RATE)

    def admit(self) -> None:
        parts, whose = request.view_args or {}, (request.endpoint or "/").split("/")[1]
        if whose == "page":
            return
        if not (whose and compare_digest(parts.pop("key").encode(), self._keys[whose].encode())):
            self._astray.enforce(request.remote_addr)
            if request.routing_exception is None:
                abort(404)
        elif parts.get("token") in self._turns:
            self._of_judge.enforce(parts["token"])
        else:
            self._of_address.enforce((whose, request.remote_addr))


def _static(name: str) -> Response:
    folder = Path(__file__).with_name("static")
    return send_from_directory(folder, name, mimetype=_TYPES.get(Path(name).suffix))


def _add_slash() -> Response:
    query = f"?{request.query_string.decode('latin-1')}" if request.query_string else ""
    return see(f"{request.path.rpartition('/')[2]}/{query}", 308)


def _picture(site: Site, size: str, name: str) -> Response:
    kept = {"Cache-Control": "private, max-age=86400, immutable"}
    file: Any = site.gallery.jpeg(size, name) or abort(404)
    content = wrap_file(request.environ, file)
    return Response(content, mimetype="image/jpeg", headers=kept, direct_passthrough=True)


def _add_headers(response: Response) -> Response:
    response.headers.extend(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    if response.status_code in (429, 503):
        response.headers["Retry-After"] = "2"
    return response


def _explain(site: Site, error: Exception) -> Response:
    code = getattr(error, "code", 503)
    # Only the organiser's pages read the study, and so raise an InputError.
    cause = str(error) if isinstance(error, InputError) else None
    return site.page("trouble", code, code=code, cause=cause)
