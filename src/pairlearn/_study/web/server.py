"""What runs while a study takes answers from people: its port, its threads, and their end."""

import errno
import logging
import select
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from ipaddress import ip_address
from typing import Any

from waitress import create_server, wasyncore
from waitress.channel import HTTPChannel
from waitress.task import ThreadedTaskDispatcher

from pairlearn._io.formats.study_database import PAGE, Judge, Links, Study, new_token
from pairlearn._io.output import check_writable
from pairlearn._study import joining
from pairlearn._study.items import ShownItems
from pairlearn._study.roster import Roster
from pairlearn._study.scheduler import Scheduler
from pairlearn._study.web.application import application
from pairlearn._study.web.gallery import Gallery
from pairlearn._study.web.refits import Refits
from pairlearn._study.web.sessions import Rules, Sessions
from pairlearn._study.web.site import Settings, Site
from pairlearn._study.web.writer import Writer
from pairlearn._utils import limits
from pairlearn._utils.arrays import Ints
from pairlearn._utils.errors import InputError, quote
from pairlearn._utils.warnings import warn

_THREADS = 16
"""So many answers can wait for one commit."""
_CONNECTIONS = 2_000 if hasattr(select, "poll") else 500
"""Windows can watch only 512 sockets."""
HOLDER = Judge("", PAGE, 1)
"""It keeps another run from beginning the study anew before the first person has come."""


@contextmanager
def serving(settings: Settings, items: ShownItems, host: str, port: int) -> Iterator[Site]:
    """Yield the site, once its links work.

    Port 0 is the study's last, or else any free one. At the end the requests stop first, and the
    study closes last, so that no answer is lost.
    """
    path, earlier = settings.path, None
    check_writable(path)
    with ExitStack() as stack:
        stack.enter_context(joining.only_run(path, HOLDER.name, "people"))
        if path.exists():
            with Study.at(path) as study:
                earlier = study.links()
        listener = stack.enter_context(_listener(host, port, earlier.port if earlier else 0))
        address, port = listener.getsockname()[:2]
        if not ip_address(address).is_loopback:
            warn(
                "plain_http",
                "Other machines can reach the pages, and nothing sent is encrypted. Beyond a "
                "network that you trust, put them behind HTTPS.",
            )
        links = (earlier or Links(new_token(), new_token(), 0))._replace(port=port)
        site = _open_site(stack, settings, items, links, origin(host, address, port))
        stack.enter_context(_running(site, listener))
        yield site


def origin(host: str, address: str, port: int) -> str:
    """Return the start of a link. Nobody can visit 0.0.0.0, so the machine's name stands in."""
    name = socket.gethostname() if ip_address(address).is_unspecified else host
    return f"http://[{name}]:{port}" if ":" in name else f"http://{name}:{port}"


def _listener(host: str, port: int, earlier_port: int) -> socket.socket:
    if port or not earlier_port:
        return _listen(host, port)
    with suppress(InputError):
        return _listen(host, earlier_port)
    listener = _listen(host, 0)
    warn(
        "new_port",
        "Port {port} is in use, so the links have changed. Those sent before will not work.",
        port=earlier_port,
    )
    return listener


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise InputError(
                f"Port {port} is already in use. End the program that has it, or give another port."
            ) from None
        cause = getattr(error, "strerror", str(error)).partition(" (while")[0]
        place = f"{quote(host)} on port {port}" if port else quote(host)
        raise InputError(
            f"Can't listen at {place}: {cause}. The host must be an address of this machine, and "
            "the port a number from 1024."
        ) from None


def _open_site(
    stack: ExitStack, settings: Settings, items: ShownItems, links: Links, origin: str
) -> Site:
    """Join the study, and start the threads that write, fit, and scale the photos."""
    study = stack.enter_context(Study.at(settings.path, create=True))
    gallery = stack.enter_context(Gallery(items))
    joining.check_new_photos(study, items, gallery.check, verbose=True)
    items, numbers, _ = _join(stack, study, items, settings)
    with study.transaction():
        study.keep_links(links)
        roster = _enrol(study, settings)
    scheduler = Scheduler(settings.kind, items.features, items.groups, numbers, settings.design)
    # A judge who is paid for a number of pairs must answer that many.
    rules = Rules(roster, settings.checks, not settings.completion_url, bool(items.photos))
    sessions = Sessions(study, scheduler, rules)
    writer = stack.enter_context(closing(Writer(sessions)))
    refits = stack.enter_context(Refits(settings.path, scheduler, sessions, writer))
    gallery.scale_ahead()
    return Site(
        settings, items, scheduler, links, origin, roster, sessions, writer, refits, gallery
    )


def _enrol(study: Study, settings: Settings) -> Roster | None:
    if settings.invited:
        return Roster.enrol(study, settings.invited)
    if study.roster():
        raise InputError(
            f"{study.source} has a roster. Without it, anyone with a link could answer under any "
            "name. Give it again, or give another file for a new study."
        )
    return None


def _join(
    stack: ExitStack, study: Study, items: ShownItems, settings: Settings
) -> tuple[ShownItems, Ints, int]:
    """Join the study. Until the first reply, the question and the items may still change."""
    terms = study, items, settings.question, settings.kind, HOLDER
    with suppress(InputError):
        return stack.enter_context(joining.joined(*terms))
    with study.transaction():
        if study.links() and not study.has_replies():
            study.remove_people()
    return stack.enter_context(joining.joined(*terms))


@contextmanager
def _running(site: Site, listener: socket.socket) -> Iterator[None]:
    """Serve in a thread. In the main one, waitress would swallow a signal's exception."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # A short queue is normal.
    sockets: dict[int, Any] = {}
    other_threads = set(threading.enumerate())
    server = create_server(
        application(site),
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
    dispatchers = [server.task_dispatcher, *_divert_pictures(server, site.gallery)]
    workers = [t for t in set(threading.enumerate()) - other_threads if "waitress" in t.name]
    loop = threading.Thread(target=server.run, name="server", daemon=True)
    pulled = threading.Event()

    def close_sockets() -> None:
        pulled.wait()
        wasyncore.close_all(sockets)

    loop.start()
    try:
        yield
    finally:
        for dispatcher in dispatchers:
            dispatcher.shutdown()
        # An earlier pull may wake the loop, which must not close the trigger amid this one.
        server.trigger.pull_trigger(close_sockets)
        pulled.set()
        loop.join()
        for worker in workers:  # waitress waits for their requests, but not for their end.
            worker.join(0.1)


def _divert_pictures(server: Any, gallery: Gallery) -> list[Any]:
    """Give the pictures that are not yet made a thread for each size, and return those queues.

    In the usual threads, a class that opens its scans at once would hold up every answer.
    """
    queues = {size: ThreadedTaskDispatcher() for size in gallery.sizes}
    for queue in queues.values():
        queue.set_thread_count(1)

    def add_task(channel: Any) -> None:
        size, name = ["", "", *getattr(channel.requests[0], "path", "").split("/")][-2:]
        (queues[size] if gallery.must_make(size, name) else server.task_dispatcher).add_task(
            channel
        )

    server.add_task = add_task
    return list(queues.values())


class _Channel(HTTPChannel):
    def writable(self) -> bool:
        """Say no while a thread sends its response, or the loop would spin and hold the GIL."""
        sending = self.requests and self.total_outbufs_len < self.adj.outbuf_high_watermark
        return not sending and super().writable()


def _most_connections() -> int:
    """Raise the limit on open files if need be, and keep some of them for the study's journal."""
    if sys.platform == "win32":
        return _CONNECTIONS
    import resource

    (soft, hard), spare = resource.getrlimit(resource.RLIMIT_NOFILE), 100
    if 0 < soft < _CONNECTIONS + spare:
        soft = min(_CONNECTIONS + spare, hard) if hard > 0 else _CONNECTIONS + spare
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
        return soft - spare
    return _CONNECTIONS
