"""Beginning a study, or joining one that has the same question and the same items."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from hashlib import sha256
from operator import ne
from pathlib import Path
from unicodedata import normalize

import numpy as np
from filelock import FileLock, Timeout

from pairlearn._io.formats.study_database import PRIVATE, Briefing, Heading, Judge, Study
from pairlearn._study.items import ShownItems
from pairlearn._study.photos import Picture
from pairlearn._utils.arrays import Ints
from pairlearn._utils.errors import InputError, count, listing, quote
from pairlearn._utils.progress import progress_display

_ASKS = {"larger": "which is larger", "same": "whether two items are the same"}
_USUAL_QUESTIONS = {"larger": "Which is larger?", "same": "Are the two the same?"}
_ANOTHER = "or give another file for a new study"


@contextmanager
def only_run(path: Path, name: str, whom: str) -> Iterator[None]:
    """Refuse a second run for one judge, which would pay for each call twice.

    The lock is the system's, so it dies with its process.
    """
    path = path.resolve()
    file = path.with_name(f".{path.name}.{sha256(name.encode()).hexdigest()[:12]}.lock")
    lock = FileLock(file, timeout=0, mode=PRIVATE, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"Another run is asking {whom} for {path.name}. Let it finish, or end it."
        ) from None
    try:
        yield
    finally:
        # The file goes while it is held: filelock refuses a lock on one that has lost its name.
        with suppress(OSError):
            file.unlink()
        lock.release()


def check_new_photos(
    study: Study, items: ShownItems, decode: Callable[[Picture], object], verbose: bool
) -> None:
    """Refuse a damaged photo before the study holds its digest."""
    if items.photos:
        stored = set() if study.is_unused() else set(study.ids().values())
        rows = [row for row, name in enumerate(items.ids) if _plain(name) not in stored]
        with progress_display(verbose) as progress:
            items.check_photos(rows, decode, progress)


@contextmanager
def joined(
    study: Study,
    items: ShownItems,
    question: str | None,
    kind: str,
    judge: Judge,
    briefing: Briefing | None = None,
) -> Iterator[tuple[ShownItems, Ints, int]]:
    """Yield the items as the study spells them, each row's number in it, and the judge's.

    A judge who leaves with no reply, as after a wrong key, is struck out. A study with no judge
    begins anew, so a first try binds it to nothing.
    """
    with study.transaction():
        study.upgrade()
        if study.is_unused():
            study.begin(Heading(question or _USUAL_QUESTIONS[kind], kind, items.columns))
        heading = study.heading()
        items = items.renamed({items.table.find(name) or name: name for name in heading.columns})
        _check_heading(heading, Heading(question or heading.question, kind, items.columns), study)
        items, numbers = _store_items(study, items, heading.columns)
        _store_details(study, items, numbers)
        number, stored_kind = study.add_judge(judge)
        if stored_kind != judge.kind:
            name = quote(judge.name)
            raise InputError(f"In {study.source}, {name} is a {stored_kind}. Rename one.")
        if briefing:
            _store_briefing(study, number, briefing)
    try:
        yield items, numbers, number
    finally:
        with suppress(OSError):  # On a full disk it may stay.
            study.remove_if_silent(number)


def _check_heading(stored: Heading, asked: Heading, study: Study) -> None:
    if stored.kind != asked.kind:
        raise InputError(
            f"{study.source} asks {_ASKS[stored.kind]}, and not {_ASKS[asked.kind]}. Ask the same "
            f"kind of question, {_ANOTHER}."
        )
    if _plain(stored.question).split() != _plain(asked.question).split():
        raise InputError(
            f"{study.source} holds answers to another question: {stored.question!r}. Ask that one, "
            f"{_ANOTHER}."
        )
    if set(stored.columns) != set(asked.columns):
        raise InputError(
            f"{study.source} shows the items' columns {listing(stored.columns)}, and not "
            f"{listing(asked.columns)}. Show the same ones, {_ANOTHER}."
        )


def _store_items(
    study: Study, items: ShownItems, columns: tuple[str, ...]
) -> tuple[ShownItems, Ints]:
    """Match the rows with the study's items, which may have moved, and add the new ones."""
    cells = list(zip(*(items.cells[name] for name in columns), strict=True))
    ids = list(map(_plain, items.ids))
    rows = {name: row for row, name in enumerate(ids)}
    if len(rows) < len(ids):
        twin = next(name for row, name in enumerate(ids) if rows[name] != row)
        raise InputError(f"{items.table.source} has the id {quote(twin)} twice. Rename one.")
    stored = study.items()
    _refuse([name for _, name, _ in stored if name not in rows], "lacks", items, study)
    changed = [name for _, name, old in stored if not all(map(_same, old, cells[rows[name]]))]
    _refuse(changed, "has other content for", items, study)
    numbers = np.full(len(ids), -1)
    for number, name, old in stored:
        numbers[rows[name]], cells[rows[name]] = number, tuple(old)
    new = np.flatnonzero(numbers < 0)
    numbers[new] = numbers.max() + 1 + np.arange(len(new))
    study.add_items((int(numbers[row]), ids[row], cells[row]) for row in new)
    by_column = dict(zip(columns, map(list, zip(*cells, strict=True)), strict=True))
    shared = tuple(name for name in columns if name in items.shared)
    return replace(items, cells=by_column, shared=shared), numbers


def _store_details(study: Study, items: ShownItems, numbers: Ints) -> None:
    """Keep the names and the hidden columns. No judge saw them, so they may be corrected."""
    stored, changed = study.details(), {}
    if not items.details:
        if stored and len(stored) < len(numbers):
            raise InputError(f"The items of {study.source} have names. Name the new ones too.")
        return
    for number, new in zip(numbers.tolist(), items.details, strict=True):
        old = stored.get(number)
        if (merged := new._replace(cells=old.cells | new.cells) if old else new) != old:
            changed[number] = merged
    study.keep_details(changed)


def _store_briefing(study: Study, judge: int, briefing: Briefing) -> None:
    """One judge's answers must all be to one prompt."""
    stored = study.briefings().get(judge, Briefing())
    briefing = briefing._replace(rubric=briefing.rubric and _plain(briefing.rubric))
    if stored == briefing:
        return
    if study.last_reply(judge, is_answer=True):
        as_before = (
            "with ties" if stored.ties else "without ties",
            "with reasons" if stored.reasons else "without reasons",
            "under other instructions" if stored.rubric else "with no instructions",
        )
        differences = (
            how for how, *two in zip(as_before, stored, briefing, strict=True) if ne(*two)
        )
        raise InputError(
            f"In {study.source}, {quote(study.judges()[judge].name)} has answered "
            f"{', and '.join(differences)}. Ask it as before, {_ANOTHER}."
        )
    study.keep_briefing(judge, briefing)


def _refuse(ids: list[str], verb: str, items: ShownItems, study: Study) -> None:
    if ids:
        raise InputError(
            f"The items have changed since {study.source} began: {items.table.source} {verb} "
            f"{count(len(ids), 'item')} of it ({listing(ids, 3)}). Give them as they were, "
            f"{_ANOTHER}."
        )


def _plain(text: str) -> str:
    return normalize("NFC", text).replace("\r\n", "\n")


def _same(old: str | None, new: str | None) -> bool:
    """Return whether two cells differ only as saving a table may make them: 1.50 is 1.5."""
    if old == new or old is None or new is None:
        return old == new
    with suppress(ValueError):
        return math.isclose(*(float(x.replace(",", ".")) for x in (old, new)), rel_tol=1e-14)
    return _plain(old) == _plain(new) or {old.lower(), new.lower()} in ({"true"}, {"false"})
