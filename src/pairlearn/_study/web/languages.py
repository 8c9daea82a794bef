"""The language of the judges' pages, from a gettext catalogue.

The catalogues are read as text, so a change to one needs no compiling. A translation is text, and
is escaped like any other.
"""

import io
from dataclasses import dataclass
from gettext import GNUTranslations, NullTranslations
from os import PathLike
from pathlib import Path
from typing import Any

from babel.messages.mofile import write_mo
from babel.messages.pofile import PoFileError, read_po
from markupsafe import Markup, escape

from pairlearn._io.formats.sources import read_span
from pairlearn._utils import checks, limits
from pairlearn._utils.errors import InputError, listing, quote

CATALOGUES = Path(__file__).with_name("locale")


@dataclass(frozen=True)
class Language:
    """A language, and what the templates' English becomes in it."""

    tag: str
    direction: str
    translations: NullTranslations

    def gettext(self, text: str, **values: Any) -> Markup:
        return escape(self.translations.gettext(text)) % values

    def ngettext(self, one: str, several: str, num: int, **values: Any) -> Markup:
        return escape(self.translations.ngettext(one, several, num)) % (values | {"num": num})


ENGLISH = Language("en", "ltr", NullTranslations())


def read_language(language: str | PathLike[str]) -> Language:
    """Take a code such as "de" or "pt-BR", or the path of a .po file."""
    if isinstance(language, PathLike) or checks.text(language, "language").endswith(".po"):
        return _from_catalogue(Path(language))
    code = language.strip().lower().replace("_", "-").partition("-")[0]
    built_in = {path.stem: path for path in sorted(CATALOGUES.glob("*.po"))}
    if code not in ("en", *built_in):
        raise InputError(
            f"The pages are not in the language {quote(language)}. Give one of "
            f"{listing(['en', *built_in], 50)}, or a .po file with your own translation."
        )
    return ENGLISH if code == "en" else _from_catalogue(built_in[code])


def _from_catalogue(path: Path) -> Language:
    if len(content := read_span(path, slice(0, limits.TRANSLATION + 1))) > limits.TRANSLATION:
        raise InputError(
            f"{path} is past the limit of {limits.TRANSLATION:,} bytes. Check the path."
        )
    try:
        catalogue = read_po(io.StringIO(content.decode("utf-8-sig")), abort_invalid=True)
        catalogue.charset = "utf-8"
        write_mo(compiled := io.BytesIO(), catalogue)
        translations = GNUTranslations(io.BytesIO(compiled.getvalue()))
    except (PoFileError, ValueError) as error:
        raise InputError(f"{path} is no .po file in UTF-8 ({error}). Correct it.") from None
    if not catalogue.locale_identifier:
        raise InputError(f'{path} names no language. Give it a header such as "Language: nl\\n".')
    for message in filter(lambda message: message.id, catalogue):
        _check_placeholders(message, path)
    direction = catalogue.locale.text_direction if catalogue.locale else "ltr"
    return Language(catalogue.locale_identifier.replace("_", "-"), direction, translations)


def _check_placeholders(message: Any, path: Path) -> None:
    """Refuse now what would fail on a judge's page."""
    english = " ".join(message.id) if message.pluralizable else message.id
    values = dict.fromkeys((part.partition(")")[0] for part in english.split("%(")[1:]), "")
    for text in message.string if message.pluralizable else [message.string]:
        try:
            text % values
        except (KeyError, ValueError, TypeError):
            raise InputError(
                f"{path}, line {message.lineno}: {quote(text)} has a % that the English lacks. "
                "Keep each placeholder as it is, and write a percent sign as %%."
            ) from None
