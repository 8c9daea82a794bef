"""Listening on a port, and serving the pages there."""

import errno
import logging
import select
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from ipaddress import ip_address
from threading import Thread
from typing import Any

from waitress import create_server, wasyncore
from waitress.channel import HTTPChannel

from pairlearn._collect import joining
from pairlearn._collect.items import ShownItems
from pairlearn._collect.web import site
from pairlearn._collect.web.app import application
from pairlearn._files.formats.output import check_writable
from pairlearn._files.formats.study import Study
from pairlearn._utils import limits
from pairlearn._utils.errors import InputError, quote
from pairlearn._utils.warnings import warn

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
