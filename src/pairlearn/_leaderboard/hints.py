"""What a user may have overlooked: a column that an option would use, or a name spelled twice."""

from collections.abc import Iterable

from pairlearn._data.answers.class_names import spellings
from pairlearn._data.layouts import names
from pairlearn._data.layouts.controls import is_length, lengths_among
from pairlearn._data.layouts.reader import Reading
from pairlearn._data.layouts.search import spelled
from pairlearn._utils.errors import quote
from pairlearn._utils.warnings import Private, warn


def warn_of_unused(reading: Reading, clustered: bool) -> None:
    table, unused = reading.origin.table, reading.unused
    prompts = (name for name in unused if names.may_be_prompt(name) and not is_length(name))
    sizes = {name: table.text(name).n_unique() for name in prompts}
    recurring = [name for name in sizes if 1 < sizes[name] < table.n_rows]
    if not clustered and (prompt := max(recurring, key=sizes.__getitem__, default=None)):
        table.warn(
            "unused_prompt",
            "{where}: {name} looks like a prompt. Answers to one prompt are not independent, so "
            "the bounds may be too narrow. Allow for that with {option}.",
            name=quote(prompt),
            option=spelled(table, cluster=prompt),
        )
    # A prompt's own length favours neither item.
    lone = [n for n in unused if is_length(n) and not names.may_be_prompt(n)]
    if not any(map(is_length, reading.covariates)) and (lengths := lengths_among(unused) or lone):
        table.warn(
            "unused_length",
            "{where}: {name} looks like a length, which can sway judges. Take its effect out of "
            "the scores with {option}.",
            name=quote(lengths[0]),
            option=spelled(table, control=lengths[0]),
        )


def warn_if_spelled_twice(given: Iterable[str], what: str) -> None:
    if twice := [(usual, name) for name, usual in spellings(given).items() if name != usual]:
        warn(
            "spelled_twice",
            "The {what} {one} and {other} differ only by case, spaces or Unicode form, and are "
            "kept apart. If they are one, write them alike.",
            what=what,
            one=Private.cell(twice[0][0]),
            other=Private.cell(twice[0][1]),
        )
