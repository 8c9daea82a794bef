"""A fit's warnings, as a model file may hold them."""

import re
from collections.abc import Iterable

_QUOTED = re.compile(r"""(column )?(?<!\w)('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")""")
_ROW = re.compile(r",( from)? row (position )?\d+")
_FOLDER = re.compile(r"(?<!\S)[^\s'\"]*[/\\](?=[^\s/\\]+\.\w)")
_ABOUT_COLUMNS = ": these columns are not used: "


def redacted(messages: Iterable[str], names: Iterable[str]) -> list[str]:
    """Take out folders, the numbers of rows, and all quoted text but `names`, which are quoted."""
    harmless = {*names, '"same"', '"different"'}

    def blank(found: re.Match[str]) -> str:
        known = found[1] or found[2] in harmless or _ABOUT_COLUMNS in found.string
        return found[0] if known else "'…'"

    texts = (_FOLDER.sub("", _ROW.sub("", _QUOTED.sub(blank, text))) for text in messages)
    return list(dict.fromkeys(texts))
