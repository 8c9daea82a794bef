"""Stata and SPSS files, with their value labels and their codes for no answer.

Some labels, such as "Refused" or "Not sure", are an answer in one question and none in another.
Surveys set the codes for no answer apart from those of the answers, so the less certain a label's
words are, the further apart its code must stand.
"""

import re
import unicodedata
from collections.abc import Mapping, Set
from dataclasses import replace
from enum import IntEnum

import numpy as np
import polars as pl

from pairlearn._data.tables.cells import spell
from pairlearn._data.tables.frames import as_table
from pairlearn._data.tables.missing_codes import CODES, missing_codes
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._io.formats import native
from pairlearn._io.formats.records import check_shape, most_cells, without_long_cells
from pairlearn._layouts.search import as_number
from pairlearn._utils.errors import count, listing
from pairlearn._utils.extras import require_statistical
from pairlearn._utils.warnings import Private

_STARTS = {"SPSS": rb"\$FL[23]", "Stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01"}
_ANSWER = "(answer|say|respond|reply|tell|state|disclose|specify|report)"
_CERTAIN = (
    "(do|did|does) not (know|remember|recall|understand)( enough| answer| question)?",
    "(can not|could not|unable to) (choose|remember|recall|say|tell|answer)",
    f"(refus(e|ed|es)|declin(e|ed|es)|(do|did|does) not (want|wish)|unwilling) to {_ANSWER}",
    f"(would )?(prefers?|preferred|rather|choose|chose) (to not|not to|not) {_ANSWER}",
    "(do|did|does) not (answer|respond)|refused (answer|question)|unanswered|(item )?non ?response",
    "no (answer|response|reply|data|information)( given| provided| available)?",
    "not (applicable|asked|ascertained|ascertainable|in universe)( (in|of|to) .*)?",
    "not (answered|stated|reported|recorded|collected|imputable)|not available in .*",
    "inapplicable|inap|iap|niu|out of universe|(valid|legitimate|logical) skip|skipped on web",
    "(system |user )?missing (data|value|answer|by design)|system missing|sysmis|uncodeable",
    "dk ?(na|nr|rf|ref|ns)|no (post|pre) ?(election )?(data|interview)|interview breakoff",
    # German, French, Spanish, Portuguese, Italian and Dutch
    "weiss (ich )?nicht|keine (angabe|antwort)|(antwort |angabe )?verweigert|nicht erhoben",
    "ne (sai[st]|se prononce) pas|sans reponse|non reponse|refus de repondre|nsp",
    "no (sabe|contesta|responde|aplica|procede)( no (contesta|responde))?|ns (nc|nr)",
    "nao (sabe|respondeu?|se aplica)|non (so|sa|risponde)|weet (het )?niet|geen antwoord",
)
_LIKELY = (
    "refus(ed|al|e)?|missing|skip(ped)?|dk|na|nap|nav|nr|rf|ref|ka|does not apply|not available",
)
_POSSIBLE = (
    "not sure|unsure|uncertain|undecided|no opinion|no idea|unknown|not known|declined?|blank",
    "(hard|difficult) to (say|answer|tell)|ha(ve|s) not (heard|thought)( .*)?|ns|nc",
    "unspecified|not (specified|determined)|undetermined|invalid|inconsistent|flagged( cases?)?",
    "suppressed|restricted|technical error",
)
_WORDINGS = [re.compile(rf"({'|'.join(phrases)})\b") for phrases in (_CERTAIN, _LIKELY, _POSSIBLE)]
_FOR_INTERVIEWERS = re.compile(
    r"\b(vol|volunteered|spont|spontaneous|do not (read|show|prompt)( out)?|dnr|not read)\b"
)
_FILLER = re.compile(r"\b(i|am|it|is|the|respondent)\b")
_BETWEEN_PARTS = re.compile(r"[/,;:()\[\]|&.\u2013\u2014]|\s-|-\s|\bor\b|\band\b")
_LONGEST_LABEL, _LONGEST_LIST = 200, 5


class _Distance(IntEnum):
    """How far a code stands from those of the answers."""

    AMONG = 0
    NEXT = 1
    """It continues a short list of categories, or lies among numbers."""
    BEYOND = 2
    """It follows a scale, or leaves a gap after the categories."""
    ISOLATED = 3
    """It is far from the other values of a column that stays numbers."""


def program_of(content: bytes) -> str | None:
    return next((name for name, start in _STARTS.items() if re.match(start, content)), None)


def read_statistical(
    content: bytes, source: str, program: str, encoding: str | None
) -> SourceTable:
    """Read the file. A value that it declares to be missing is an empty cell."""
    require_statistical(source, program)
    arguments = content, most_cells(len(content)), program, encoding
    (n_rows, n_columns), contents = native.read("statistical", source, *arguments)
    check_shape(n_rows, n_columns, len(content), source)
    frame, captions, value_labels = contents
    table = as_table(frame, source)
    captions = {name: text for name, text in captions.items() if text}
    table = replace(table, lines=np.arange(1, table.n_rows + 1), captions=captions)
    for name, labels in value_labels.items():
        by_code = {str(spell(code)): label.strip() for code, label in labels.items()}
        table = _labelled(table, name, by_code)
    return without_long_cells(table)


def _labelled(table: SourceTable, name: str, labels: dict[str, str]) -> SourceTable:
    """Write the labels if every value has one. A scale that labels its ends stays numbers."""
    text = table.text(name)
    if none := no_answer_codes(labels, set(text.drop_nulls().unique())):
        table.warn(
            "labelled_as_missing",
            "{where}: {labels} is read as an empty cell, in {rows}.",
            column=name,
            labels=Private(listing(labels[code] for code in none)),
            rows=count(int(text.is_in(none).sum()), "row"),
        )
        text = text.replace(none, None)
        table = table.with_columns({name: text})
    used = {code: labels.get(code) for code in text.drop_nulls().unique().head(len(labels) + 1)}
    codes = {label: code for code, label in used.items() if label}
    if len(codes) < len(used):
        _warn_of_labelled_codes(table, name, labels)
        return table
    table = table.with_columns({name: text.replace(used)})
    return replace(
        table, categorical=table.categorical | {name}, codes={**table.codes, name: codes}
    )


def _warn_of_labelled_codes(table: SourceTable, name: str, labels: dict[str, str]) -> None:
    """Warn of an answer such as 88 for "None", whose number is no quantity."""
    text = table.text(name)
    far = missing_codes(text.cast(pl.Float64, strict=False).to_numpy())
    if (coded := far & text.is_in(list(labels)).fill_null(False).to_numpy()).any():
        row = int(coded.argmax())
        table.warn(
            "labelled_code",
            "{where}: {cell} has the label {label} and lies far from the other values, but it is "
            "read as that number. If it is a code, recode it or declare it missing.",
            row,
            name,
            label=Private.cell(labels[text[row]]),
        )


def no_answer_codes(labels: Mapping[str, str], values: Set[str]) -> list[str]:
    """Return the codes whose labels mean no answer. `values` are those that the column holds."""
    needed = {code: _distance_needed(label) for code, label in labels.items()}
    suspects = {code: least for code, least in needed.items() if least is not None}
    if not suspects.keys() & values:
        return []
    answers = {as_number(code) for code in (labels.keys() | values) - suspects.keys()}
    all_labelled = values <= labels.keys()
    return [
        code
        for code, least in suspects.items()
        if code in values and _distance(as_number(code), answers, all_labelled) >= least
    ]


def _distance_needed(label: str) -> _Distance | None:
    """Return how far apart its code must be for a label to mean no answer, if it ever does."""
    parts = _parts(label)
    if not parts:
        return None
    certain, likely, possible = (
        [bool(wording.fullmatch(part)) for part in parts] for wording in _WORDINGS
    )
    known = list(map(max, certain, likely, possible))
    if all(known) and (certain[0] or parts[1:]):
        return _Distance.AMONG
    if certain[0]:  # The rest gives a reason, as in "Not applicable, never worked".
        return _Distance.NEXT
    if known[0]:
        return _Distance.NEXT if likely[0] and not parts[1:] else _Distance.BEYOND
    # "Other/Don't know" and "Don't know amount" may be categories, but they are no quantities.
    begun = any(_WORDINGS[0].match(part) or part.startswith(("refused ", "dk ")) for part in parts)
    return _Distance.ISOLATED if begun or any(likely) else None


def _parts(label: str) -> list[str]:
    """Split "8. (VOL.) Don't know/N.A." into "do not know" and "na"."""
    text = re.sub("['`\u00b4\u2018\u2019\x92\ufffd]", "", label[:_LONGEST_LABEL].casefold())
    text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    text = re.sub(r"^\W*\d+\W+", "", text.replace("_", " "))
    text = re.sub(r"\b([a-z])(?:/|\. ?)([a-z])\b", r"\1\2", text)
    text = re.sub(r"\b(do|did|does|have|has|could)n ?t\b", r"\1 not", text)
    text = re.sub(r"\bcan(t|not)\b", "can not", text)
    text = _FILLER.sub("", _FOR_INTERVIEWERS.sub("", re.sub(r"\bid\b", "would", text)))
    parts = (" ".join(re.findall(r"\w+", part)) for part in _BETWEEN_PARTS.split(text))
    return [part for part in parts if part and not part.isdigit()]


def _distance(code: float, answers: Set[float], all_labelled: bool) -> _Distance:
    n_neighbours = len(answers & {code - 1, code + 1})
    usual = code in CODES and (abs(code) > 9 or not any(answer < 0 for answer in answers))
    if not n_neighbours or (usual and (code < 0 or not all_labelled)):
        return _Distance.BEYOND if all_labelled else _Distance.ISOLATED
    # No list begins with a refusal, and "Approved" needs another answer beside it.
    if n_neighbours == 2 or code == 1 or len(answers) == 1:
        return _Distance.AMONG if all_labelled else _Distance.NEXT
    return _Distance.NEXT if all_labelled and code <= _LONGEST_LIST else _Distance.BEYOND
