"""What the pages draw on, and how one is rendered.

All links are relative, so that a proxy may put the pages under any name and path. The templates
escape every value.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from flask import Response, request
from jinja2 import Environment, PackageLoader, StrictUndefined

from pairlearn._io.formats.study_database import Links
from pairlearn._study.check_pairs import CheckPairs
from pairlearn._study.items import ShownItems
from pairlearn._study.roster import Invitation, Roster
from pairlearn._study.scheduler import Design, Scheduler
from pairlearn._study.web.cards import direction, runs
from pairlearn._study.web.gallery import Gallery
from pairlearn._study.web.languages import ENGLISH, Language
from pairlearn._study.web.refits import Refits
from pairlearn._study.web.sessions import Sessions
from pairlearn._study.web.writer import Writer
from pairlearn._utils.errors import count

_TEMPLATES = Environment(
    loader=PackageLoader("pairlearn._study.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters |= {"count": count, "number": "{:,.0f}".format, "percent": "{:.0%}".format}
_TEMPLATES.filters |= {"direction": direction, "runs": runs}


@dataclass(frozen=True)
class Settings:
    """What the organiser chose."""

    path: Path
    question: str
    kind: str
    design: Design
    instructions: str | None = None
    completion_url: str | None = None
    invited: list[Invitation] | None = None
    checks: CheckPairs = field(default_factory=CheckPairs)
    comments: bool = False
    language: Language = ENGLISH


@dataclass(frozen=True)
class Site:
    """A study that is being served."""

    settings: Settings
    items: ShownItems
    scheduler: Scheduler
    links: Links
    origin: str
    """The start of the links, as it is known on this machine."""
    roster: Roster | None
    sessions: Sessions
    writer: Writer
    refits: Refits
    gallery: Gallery

    @property
    def judges_url(self) -> str:
        return f"{self.origin}/judge/{self.links.judges}/"

    @property
    def organiser_url(self) -> str:
        return f"{self.origin}/organiser/{self.links.organiser}/"

    def page(self, name: str, code: int = 200, /, **values: Any) -> Response:
        """Render a template. The organiser's pages are in English."""
        language = ENGLISH if request.path.startswith("/organiser/") else self.settings.language
        text = _TEMPLATES.get_template(f"{name}.html").render(
            values,
            settings=self.settings,
            root="../" * (request.path.count("/") - 1),
            language=language,
            _=language.gettext,
            ngettext=language.ngettext,
        )
        return Response(text, code)


def see(address: str, code: int = 303) -> Response:
    return Response(status=code, headers={"Location": address})
