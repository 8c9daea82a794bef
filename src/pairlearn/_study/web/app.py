"""The web application: its routes, and what holds for every request and response.

All links are relative, so that a proxy may put the pages under any name and path.

Listening on a port, and serving the pages there.
"""

import errno
import logging
import select
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from hmac import compare_digest
from ipaddress import ip_address
from pathlib import Path
from threading import Thread
from typing import Any

from flask import Flask, Response, abort, request
from waitress import create_server, wasyncore
from waitress.channel import HTTPChannel
from werkzeug.exceptions import HTTPException

from pairlearn._io.formats.study import Study
from pairlearn._io.output import check_writable
from pairlearn._study import joining
from pairlearn._study.items import ShownItems
from pairlearn._study.web import site
from pairlearn._study.web.judge_pages import JudgePages, Rate
from pairlearn._study.web.organiser_pages import OrganiserPages
from pairlearn._study.web.rendering import Cards, message
from pairlearn._study.web.sessions import NotSavedError
from pairlearn._study.web.site import Site
from pairlearn._utils import limits
from pairlearn._utils.errors import InputError, quote
from pairlearn._utils.warnings import warn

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


_THREADS = 16
"""So many answers can wait for one commit."""
_CONNECTIONS = 2_000 if hasattr(select, "poll") else 500
"""Windows can watch only 512 sockets."""


class _Channel(HTTPChannel):
    def writable(self) -> bool:
        """While a thread sends its response, waitress's loop would spin and hold the GIL."""
        sending = self.requests and self.total_outbufs_len < self.adj.outbuf_high_watermark
        return not sending and super().writable()


@contextmanager
def serving(
    settings: site.Settings, items: ShownItems, host: str, port: int, tell: Callable[[str], None]
) -> Iterator[tuple[str, str]]:
    """Yield the judges' link and the organiser's, once they work. Port 0 is any free one."""
    check_writable(settings.path)
    with ExitStack() as stack:
        stack.enter_context(joining.only_run(settings.path, "", "people"))
        before = None
        if settings.path.exists():
            with Study.at(settings.path) as study:
                before = site.stored_links(study)
        listener = stack.enter_context(_listener(host, port, before.port if before else 0))
        address, port = listener.getsockname()[:2]
        if not ip_address(address).is_loopback:
            warn(
                "plain_http",
                "Other machines can reach the pages, and nothing sent is encrypted. Beyond a "
                "network that you trust, put them behind HTTPS.",
            )
        opened = stack.enter_context(site.opened(settings, items, port, tell))
        stack.enter_context(_running(application(opened), listener))
        start, links = origin(host, address, port), opened.links
        yield f"{start}/judge/{links.judges}/", f"{start}/organiser/{links.organiser}/"


def origin(host: str, address: str, port: int) -> str:
    """Nobody can visit 0.0.0.0, so the machine's name stands in for it."""
    name = socket.gethostname() if ip_address(address).is_unspecified else host
    return f"http://[{name}]:{port}" if ":" in name else f"http://{name}:{port}"


def _listener(host: str, port: int, earlier: int) -> socket.socket:
    if earlier and not port:
        with suppress(InputError):
            return _listener(host, earlier, 0)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise InputError(
                f"Port {port} is already in use. End the program that has it, or give another "
                "--port."
            ) from None
        cause = getattr(error, "strerror", str(error)).partition(" (while")[0]
        raise InputError(
            f"Can't listen at {quote(host)}{f' on port {port}' * bool(port)}: {cause}. Give --host "
            "an address of this machine, and --port a number from 1024."
        ) from None
    if earlier and not port:
        warn(
            "new_port",
            "Port {port} is in use, so the links have changed. Those sent before will not work.",
            port=earlier,
        )
    return listener


@contextmanager
def _running(app: Any, listener: socket.socket) -> Iterator[None]:
    """The server has a thread of its own, since its loop would swallow a signal's exception."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # A short queue is normal.
    sockets: dict[int, Any] = {}
    server = create_server(
        app,
        sockets,
        sockets=[listener],
        threads=_THREADS,
        connection_limit=_most_connections(),
        asyncore_use_poll=True,
        max_request_body_size=limits.REQUEST_BODY,
        max_request_header_size=limits.REQUEST_HEAD,
        ident=None,
    )
    server.channel_class = _Channel
    (thread := Thread(target=server.run, name="server", daemon=True)).start()
    try:
        yield
    finally:
        server.task_dispatcher.shutdown()
        server.trigger.pull_trigger(lambda: wasyncore.close_all(sockets))
        thread.join()


def _most_connections() -> int:
    """Each is an open file, and the study must still be able to open its journal."""
    if sys.platform == "win32":
        return _CONNECTIONS
    import resource

    (soft, hard), spare = resource.getrlimit(resource.RLIMIT_NOFILE), 100
    if 0 < soft < _CONNECTIONS + spare:
        soft = min(_CONNECTIONS + spare, hard) if hard > 0 else _CONNECTIONS + spare
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
        return soft - spare
    return _CONNECTIONS
