"""Templates to responses. Every value is escaped.

An item as a page shows it, and its photos.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from flask import Response, abort, request
from jinja2 import Environment, PackageLoader, StrictUndefined

from pairlearn._data.encoders.image_files import for_screen
from pairlearn._study.items import ShownItems
from pairlearn._utils.errors import InputError, count

_TEMPLATES = Environment(
    loader=PackageLoader("pairlearn._study.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters |= {"count": count, "number": "{:,.0f}".format, "percent": "{:.0%}".format}


def page(name: str, status: int = 200, /, **values: Any) -> Response:
    root = "../" * (request.path.count("/") - 1)
    return Response(_TEMPLATES.get_template(f"{name}.html").render(values, root=root), status)


def message(title: str, text: str, status: int = 200, again: bool = False) -> Response:
    return page("message", status, title=title, text=text, again=again)


def see(address: str) -> Response:
    return Response(status=303, headers={"Location": address})


class Field(NamedTuple):
    column: str
    named: bool
    text: str | None
    photo: str | None
    """Its address, which says nothing of its file's name."""


class Cards:
    def __init__(self, items: ShownItems, tell: Callable[[str], None]) -> None:
        self._items, self._tell, self._lost = items, tell, set[str]()
        self._photos = {each.digest: each for each in items.every_photo()}

    def fields(self, row: int, shared: bool = False) -> list[Field]:
        """Return the item's own columns, or those that its whole group has."""
        items, found = self._items, []
        for name in (name for name in items.columns if (name in items.shared) == shared):
            photo = items.photos.get(name, {}).get(row)
            text = None if photo else items.cells[name][row]
            address = photo and f"photo/{photo.digest}.jpg"
            found.append(Field(name, items.needs_name(name, row), text, address))
        return found

    def photo(self, digest: str) -> Response:
        """No path is ever made from a request."""
        if digest not in self._photos:
            abort(404)
        try:
            content = self._photos[digest].jpeg(for_screen)
        except InputError as error:
            if digest not in self._lost:
                self._lost.add(digest)
                self._tell(f"{error} Until then, judges can't see it.")
            abort(404)
        kept = {"Cache-Control": "private, max-age=86400, immutable"}
        return Response(content, mimetype="image/jpeg", headers=kept)
