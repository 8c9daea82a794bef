"""Templates to responses. Every value is escaped."""

from typing import Any

from flask import Response, request
from jinja2 import Environment, PackageLoader, StrictUndefined

from pairlearn._utils.errors import count

_TEMPLATES = Environment(
    loader=PackageLoader("pairlearn._collect.web"),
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
