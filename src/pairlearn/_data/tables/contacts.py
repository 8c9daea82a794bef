"""E-mail addresses, phone numbers and the private parts of links, which no model file may hold.

In a text, each becomes one word for its kind. A name that holds one, such as a category's, becomes
an alias, by which the same cell is recognised later.
"""

import re
from collections.abc import Sequence
from hashlib import sha256

import polars as pl

ALIAS = "contact-"
"""Every alias begins so."""
_ALIAS_DIGITS = 12

# The patterns are Polars', which run in linear time. Han and kana have no spaces, so an address
# must end where they begin.
_LETTER = r"[\w--[\p{Han}\p{Hiragana}\p{Katakana}]]"
_LABEL = rf"[{_LETTER}\-]+"
_DOT = r"(?:\.|\s?[\[({<]\s?(?:dot|\.)\s?[\])}>]\s?|\sdot\s)"
_AT = (
    r"(?:[@\uff20]|\s@\s|%40|&#0*64;|&#x0*40;|&commat;|\\u0040|\s?[\[({<]\s?(?:at|@)\s?[\])}>]\s?)"
)
_LOCAL = rf"""(?:"[^"\n]+"|[{_LETTER}.+'%=/&~\-]+(?:{_DOT}{_LABEL})*)"""
_EMAIL = (
    rf"(?i){_LOCAL}{_AT}(?:{_LABEL}{_DOT})+[{_LETTER}--\d]{{2,}}{_LETTER}*"
    rf"|{_LOCAL}\sat\s(?:{_LABEL}\sdot\s)+\p{{L}}+|{_LABEL}(?:\.{_LABEL})+\sat\s(?:{_LABEL}\.)+\p{{L}}+"
)
_CUT_EMAIL = rf"{_LOCAL}?{_LETTER}@{_LABEL}(?:\.{_LABEL})*"
"""One that was cut short, or that is local to a firm."""
_EDGE = r"(?-u:\b)"
"""The edge of an ASCII word. That of any word is twenty times slower to find."""
_PHONE = "|".join(
    [
        r"\+\d(?:[ ().\-/]{0,2}\d){7,}",
        rf"\(?{_EDGE}\d{{3}}(?:\) ?|[ .\-])\d{{3}}[ .\-]\d{{4}}{_EDGE}",
        rf"\(?{_EDGE}0\d{{1,4}}(?:\) ?|[ /\-])\d{{3,4}}[ \-]?\d{{3,4}}{_EDGE}",
        rf"{_EDGE}0\d(?:[ .]\d\d){{4}}{_EDGE}",
    ]
)
_LONG_NUMBER = rf"\d(?:[ \-]?\d){{8,}}|\d{{7,}}|{_EDGE}\d{{3}}-\d{{4}}{_EDGE}"
"""A phone number in any other form, or that of a card or an account."""
_SITE = r"(?i)([a-z]+://[\w.:\-]+|(?:[\w\-]+\.)+[a-z]{2,6})"
_PATH, _QUERY = r"""/[[:graph:]--["<>)\]]]+""", r"(?:/[^\s?#]*)?[?#][\w\-]+=\S*"
_LOGIN = r"://[^\s/@]+@"
_KINDS = {_EMAIL: "email", _CUT_EMAIL: "email", _PHONE: "phone", _LONG_NUMBER: "number"}
_WORD = re.compile(r"[^\W_]+")


def masked(text: pl.Series) -> pl.Series:
    """Put a word such as `_email_` in place of each contact. A link keeps its site."""
    link = pl.first().str.replace_all(_LOGIN, "://").str.replace_all(_SITE + _QUERY, "${1} _link_")
    site = link.str.replace_all(_SITE + _PATH, "${1} _link_ ")
    # A cell that is only a link is there to be read, and its path is what it says.
    cell = pl.when(pl.first().str.contains(r"\s")).then(site).otherwise(link)
    for pattern, word in _KINDS.items():
        cell = cell.str.replace_all(pattern, f" _{word}_ ")
    return text.to_frame().select(cell).to_series()


def masked_with_owners(text: pl.Series) -> pl.Series:
    """Mask the contacts, and also an address's words elsewhere, as in "Ann Lee <ann.lee@…>"."""
    addresses = text.str.extract_all(f"{_EMAIL}|{_CUT_EMAIL}").list.join(" ")
    rows, text = (addresses != "").arg_true(), masked(text)
    cleaned = map(_without_words_of, addresses.gather(rows), text.gather(rows))
    return text.scatter(rows, pl.Series(list(cleaned), dtype=pl.String))


def _without_words_of(addresses: str, text: str) -> str:
    private = set(_WORD.findall(addresses.lower()))
    return re.sub(r"\w+", lambda word: "" if word[0].lower() in private else word[0], text)


def aliased(names: Sequence[str]) -> tuple[str, ...]:
    """Put an alias in place of each name that holds a contact."""
    pattern = "|".join([_EMAIL, _PHONE, _LOGIN, _SITE + _QUERY])
    text = pl.Series(names, dtype=pl.String)
    private = set(text.filter(text.str.contains(pattern)))
    return tuple(alias_of(name) if name in private else name for name in names)


def alias_of(name: str) -> str:
    # The prefix keeps it out of the published tables of addresses' digests.
    return ALIAS + sha256(f"pairlearn {name}".encode()).hexdigest()[:_ALIAS_DIGITS]
