"""A study while it takes answers from people: what is set up for that, and put away after."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pairlearn._data.encoders.image_files import for_screen
from pairlearn._io.formats.study import Study
from pairlearn._study import joining
from pairlearn._study.items import N_CACHED, ShownItems
from pairlearn._study.rounds import Design
from pairlearn._study.web.refits import Refits
from pairlearn._study.web.sessions import PERSON, Sessions, Writer, new_token
from pairlearn._utils.errors import InputError
from pairlearn._utils.progress import progress_display
from pairlearn._utils.types import Ints

_HOLDER = joining.Judge("", "page", 1)
"""It keeps another command from beginning the study anew before the first person has come."""


@dataclass(frozen=True)
class Settings:
    """What the organiser chose."""

    path: Path
    question: str
    kind: str
    design: Design
    """Its `n_pairs` is each judge's quota."""
    instructions: str | None = None
    completion_url: str | None = None


class Links(NamedTuple):
    """The study keeps these, so that the links outlast a restart."""

    judges: str
    organiser: str
    port: int


@dataclass(frozen=True)
class Site:
    settings: Settings
    items: ShownItems
    links: Links
    desk: Sessions
    writer: Writer
    refits: Refits
    tell: Callable[[str], None]
    """Says something on the organiser's terminal."""


def stored_links(study: Study) -> Links | None:
    if not study.rows("SELECT 1 FROM sqlite_master WHERE name = 'site'"):
        return None
    study.heading()
    return next(map(Links._make, study.rows("SELECT judges, organiser, port FROM site")), None)


@contextmanager
def opened(
    settings: Settings, items: ShownItems, port: int, tell: Callable[[str], None]
) -> Iterator[Site]:
    path, design = settings.path, settings.design
    with ExitStack() as stack:
        study = stack.enter_context(Study.at(path, create=True))
        if items.photos:
            with progress_display(True) as progress:
                items.check_photos(joining.unknown_rows(study, items), progress)
        items, numbers = _join(stack, study, items, settings)
        with study.transaction():
            study.add_pages()
            links = (stored_links(study) or Links(new_token(), new_token(), 0))._replace(port=port)
            study.rows("DELETE FROM site")
            study.rows("INSERT INTO site VALUES (?, ?, ?)", *links)
        desk = Sessions(items, numbers, design)
        writer = stack.enter_context(closing(Writer(path, desk, tell)))
        refits = Refits(path, items, numbers, design, desk, writer, tell)
        stack.callback(refits.close)
        _scale_ahead(stack, items)
        yield Site(settings, items, links, desk, writer, refits, tell)


def _scale_ahead(stack: ExitStack, items: ShownItems) -> None:
    """A class that begins all at once should not wait for its photos. Errors come when asked."""
    pool = ThreadPoolExecutor(1, "photos")
    stack.callback(pool.shutdown, cancel_futures=True)
    for photo in islice(items.every_photo(), N_CACHED):
        pool.submit(photo.jpeg, for_screen)


def _join(
    stack: ExitStack, study: Study, items: ShownItems, settings: Settings
) -> tuple[ShownItems, Ints]:
    """An organiser who has only looked at the page may still change the question or the items."""
    given = study, items, settings.question, settings.kind, _HOLDER
    with suppress(InputError):
        return stack.enter_context(joining.joined(*given))[:2]
    with study.transaction():
        if stored_links(study) and not study.rows("SELECT 1 FROM replies LIMIT 1"):
            study.rows("DELETE FROM pairs WHERE judge IN (SELECT judge FROM people)")
            study.rows("DELETE FROM people")
            study.rows("DELETE FROM judges WHERE kind IN (?, ?)", PERSON, _HOLDER.kind)
    return stack.enter_context(joining.joined(*given))[:2]
