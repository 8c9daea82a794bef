"""What a fitted model says of itself: one verdict, shown as a page and as text.

Every command lays out its text with `titled`, so this file imports nothing heavy.
"""

import textwrap
from collections.abc import Mapping

_WIDTH, _INDENT = 88, 12


def titled(paragraphs: Mapping[str, str]) -> str:
    """Lay out paragraphs for a terminal, each with its title in the margin."""
    filled = (
        textwrap.fill(
            text,
            _WIDTH,
            initial_indent=title.ljust(_INDENT),
            subsequent_indent=" " * _INDENT,
            break_on_hyphens=False,
            break_long_words=False,
        )
        for title, text in paragraphs.items()
    )
    # A no-break space keeps a class and its share on one line.
    return "\n".join(filled).replace("\xa0", " ")
