"""An item as the pages show it: whole, on its card, or as a glimpse in a list."""

import re
from collections.abc import Sequence
from itertools import groupby, pairwise
from os.path import commonprefix
from typing import NamedTuple
from unicodedata import bidirectional

from pairlearn._study.items import ShownItems
from pairlearn._study.web.gallery import name_of

_WORD_START = re.compile(r"(?:^|\s)[\W\d_]{0,5}([^\W\d_])")


class Field(NamedTuple):
    """One column of an item."""

    label: str | None
    text: str | None
    pictures: list[str]
    """The ends of their addresses. A PDF has one for each page."""


class Card(NamedTuple):
    """Some columns of an item, and the direction in which their labels run."""

    fields: list[Field]
    direction: str
    has_pages: bool
    """Whether any is a file of pages, as a PDF is."""


def card(items: ShownItems, row: int, columns: Sequence[str]) -> Card:
    fields, has_pages = [], False
    for name in columns:
        if photo := items.photos.get(name, {}).get(row):
            fields.append(Field(None, None, list(map(name_of, photo.pictures))))
            has_pages |= photo.n_pages is not None
        else:
            label = name if items.needs_name(name, row) else None
            fields.append(Field(label, items.text(name, row), []))
    texts = " ".join(field.text or "" for field in fields)
    labels = " ".join(field.label or "" for field in fields)
    return Card(fields, direction(texts, direction(labels)), has_pages)


def pictures_of(items: ShownItems, row: int) -> list[str]:
    """Return the ends of the addresses of all an item's pictures."""
    photos = (by_row[row] for by_row in items.photos.values() if row in by_row)
    return [name_of(picture) for photo in photos for picture in photo.pictures]


def direction(text: str, otherwise: str = "ltr", least: float = 0.4) -> str:
    """Return "rtl" if that is so of the `least` share of the words.

    A browser goes by the first letter alone, which may be that of a brand. Latin words in Arabic or
    Hebrew are commoner than the reverse, so the share is under a half.
    """
    if text.isascii():
        return "ltr" if any(map(str.isalpha, text)) else otherwise
    leftwards = [bidirectional(letter) in ("R", "AL") for letter in _WORD_START.findall(text)]
    if not leftwards:
        return otherwise
    return "rtl" if sum(leftwards) >= least * len(leftwards) else "ltr"


def runs(text: str, usual: str) -> list[tuple[str, str]]:
    """Split a text between the paragraphs where its direction changes. `usual` is its own."""
    paragraphs = groupby(text.splitlines(keepends=True), lambda line: direction(line, usual))
    return [(way, "".join(lines)) for way, lines in paragraphs]


def glimpses(items: ShownItems, rows: Sequence[int], length: int = 160) -> list[str]:
    """Return a line for each of these items that tells it from the others.

    The columns with the most different values come first, and one with a single value is left out.
    """
    ids, columns = [items.ids[row] for row in rows], []
    for name in items.columns:
        cells = [" ".join((items.text(name, row) or "").split()) for row in rows]
        if name not in items.photos and cells != ids and len(set(cells)) > (len(rows) > 1):
            labels = [f"{name}: " * (not any(map(str.isalpha, cell))) for cell in cells]
            parts = zip(labels, _from_difference(cells), strict=True)
            columns.append([text and label + text[: length + 1] for label, text in parts])
    columns.sort(key=lambda cells: -len(set(cells)))
    lines = (" · ".join(filter(None, (own[k] for own in columns))) for k in range(len(rows)))
    return [line if len(line) <= length else f"{line[:length]}…" for line in lines]


def _from_difference(texts: list[str], short: int = 20) -> list[str]:
    """Cut a long start that another text has too, such as a title.

    A `short` part of it stays, unless all texts have that.
    """
    shared = dict.fromkeys(texts, 0)
    for neighbours in pairwise(sorted(shared)):
        n_same = len(commonprefix(neighbours))  # noqa: RUF071
        shared |= {text: max(shared[text], n_same) for text in neighbours}

    starts_differ = len({text[:short] for text in texts}) > 1

    def cut(text: str) -> str:
        if (n_same := shared[text]) <= 2 * short:
            return text
        word = text.rfind(" ", n_same - short, n_same) + 1
        start = f"{text[:short].rsplit(' ', 1)[0]} " if starts_differ else ""
        return f"{start}… {text[word or n_same - 1 :]}"

    return list(map(cut, texts))
