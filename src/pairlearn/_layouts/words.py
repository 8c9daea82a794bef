"""The words in which people answer, as shares of yes."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from pairlearn._layouts.names import ITEMS, SIDES, find_twins, phrases, tokens
from pairlearn._layouts.search import as_number
from pairlearn._utils.arrays import Floats

SLIGHT, PLAIN = 0.8, 0.95
"""What a mild grade is worth, and a plain one on a scale that has a stronger."""


def _set(text: str) -> frozenset[str]:
    return frozenset(phrases(text))


def _outcomes(yes: str, no: str) -> dict[str, float]:
    return dict.fromkeys(_set(yes), 1.0) | dict.fromkeys(_set(no), 0.0)


TIDY = {"first": 1.0, "second": 0.0, "tie": 0.5}
YES_NO = _outcomes("yes y true t", "no n false f")
FLAGS = YES_NO | _outcomes("1 1.0", "0 0.0")
_ALIKE = _outcomes(
    "same the_same same_class similar alike identical equal must_link mustlink ml duplicate "
    "duplicates dup match matched matching",
    "different not_same not_the_same different_class diff dissimilar not_similar unlike not_alike "
    "distinct cannot_link cannotlink can_t_link cl not_duplicate non_duplicate not_a_duplicate "
    "no_match non_match nonmatch not_a_match not_match mismatch unmatched",
)
EVEN = _set(
    "tie tied draw equal even same the_same similar about_the_same about_equal both neither = == "
    "both_bad both_good bothbad tie_bothbad tie_both_bad tie_both_good both_are_bad neutral "
    "equally_good equally_bad no_preference no_difference indifferent 1_2_1_2 no_winner "
    "tievote bothbad_vote bothgood"
)
_LEVEL = _set("tie tied draw equal equally both bothbad neither same")
_EITHER_WAY = _set("it s its a is are they about vote good bad poor better quality win responses")
NO_ANSWER = _set(
    "skip skipped pass unsure not_sure don_t_know dont_know do_not_know can_t_tell cannot_tell "
    "can_t_decide can_t_choose unknown unclear refused no_answer error invalid n_a na none null"
)
CHOSEN = YES_NO | _outcomes(
    "x chosen selected picked won win winner w best most preferred",
    "not_chosen not_selected rejected lost loss lose loser l",
)
CHOSEN |= dict.fromkeys(EVEN, 0.5) | dict.fromkeys(("worst", "least"), -1.0)
_UP = _set("more larger bigger greater higher better > wins win won prefer preferred")
_DOWN = _set("less fewer smaller lower worse < loses lost")
_MILD = _set("slightly somewhat marginally little bit probably")
_STRONG = _set("much far lot strongly significantly clearly definitely very >> <<")
_FILLERS = _set("is the one response answer side assistant vote") | set(ITEMS)
_AGAINST = _set("than over to")
_ARTICLE = re.compile(r"(^A|\ba) (?!is |was |has |wins)(?=[a-z])")
_DENIALS = _set("not no never t reject rejected against dislike disliked worst least")
_THINGS = _set(
    "text sentence passage paragraph essay review tweet post comment statement argument summary "
    "translation output completion reply story headline title caption picture clip video audio "
    "recording voice version variant design brand policy program programme choice face"
)


def phrase(cell: str) -> str:
    """Reduce a cell to its words and signs, in lower case."""
    words = re.findall(r"[^\W\d_]+|\d+|[<>=]+", cell.lower())
    text = re.sub(r"\b(left|right)vote\b", r"\1", " ".join(words))
    return re.sub(r"\ba (little|bit|lot)\b", r"\1", text)


def extreme(cell: str) -> float | None:
    """Read "Best" or "Most important" as 1, and "Worst" or "Like least" as -1."""
    words = set(phrase(cell).split()) if _is_word(cell) else set()
    top, bottom = (bool(words & end) for end in ({"most", "best"}, {"least", "worst"}))
    return float(top - bottom) if top != bottom else None


def choice(cell: str) -> float | None:
    """Read whether an item was chosen: 1 if so, 0 if not, 0.5 for a tie and -1 for the worst."""
    return CHOSEN.get(phrase(cell), extreme(cell))


def declines(cell: str) -> bool:
    """Read "skip" or "don't know"."""
    return phrase(cell[:100]) in NO_ANSWER


def flags(text: pl.Series) -> Floats | None:
    """Read a column of yes and no, or of 1 and 0, with NaN for an empty cell. Else return None."""
    if not text.head(100).drop_nulls().str.to_lowercase().is_in(list(FLAGS)).all():
        return None
    read = text.str.to_lowercase().replace_strict(FLAGS, default=None, return_dtype=pl.Float64)
    return read.cast(pl.Float64).to_numpy() if read.count() == text.count() else None


def is_even(cell: str) -> bool:
    """Read "draw", "both are equally bad" or "tie (inconsistent)"."""
    if not _is_word(cell):
        return False
    words = set((text := phrase(cell)).split())
    level = bool(words & _LEVEL) and words <= _LEVEL | _EITHER_WAY
    return text in EVEN or level or bool(re.fullmatch(r"(?i)tie ?\(.*\)", cell))


def likeness(cell: str) -> float | None:
    """Read "same", "cannot-link" or "somewhat similar"."""
    words = phrase(cell[:100]).split()
    outcome = _ALIKE.get(" ".join(word for word in words if word not in _MILD | _STRONG))
    if outcome is None or _MILD.isdisjoint(words):
        return outcome
    return SLIGHT if outcome else 1 - SLIGHT


def among_ids(cell: str) -> float | None:
    """Read the few words that may stand in a column of the winners' ids."""
    return TIDY.get(cell.lower(), 0.5 if is_even(cell) else None)


def _is_word(cell: str) -> bool:
    return len(cell) < 100 and math.isnan(as_number(cell))


class Grade(NamedTuple):
    side: float
    """1 if it favours the first item, 0 the second, and 0.5 neither."""
    strength: int = 0
    """-1 for slightly, and 1 for much."""
    names_a_side: bool = True


class SideWords:
    """The words for the two items of a pair, given the names of their columns."""

    def __init__(self, columns: Sequence[str]) -> None:
        self.markers = _outcomes("a left 1 l", "b right 2 r")
        self._fillers = _FILLERS | _THINGS
        self._names = {phrase(name): 1.0 - k for k, name in enumerate(columns)}
        self.placed = not columns
        """Whether the columns' names say which is which."""
        for twins in find_twins(columns, SIDES)[:1]:
            first, second = twins.family
            if first == "0":
                del self.markers["2"]
            if first == "home":  # Here A is the away side.
                self.markers = _outcomes("h 1", "a 2")
                self._names["d"] = 0.5
            self.markers |= {first: 1.0, second: 0.0}
            if twins.columns[0] != columns[0]:
                self.markers = {word: 1 - outcome for word, outcome in self.markers.items()}
            self._fillers |= set(tokens(twins.stem))
            self.placed = True
        self.markers |= {"first": 1.0, "second": 0.0}

    def outcome(self, cell: str) -> float | None:
        """Return which side a word favours, whatever its strength."""
        named = self.by_name(cell)
        return getattr(self.graded(cell), "side", None) if named is None else named

    def by_name(self, cell: str) -> float | None:
        """Read a tie, or the name of the winner's column."""
        words = phrase(cell)
        if words in ("first", "second") or not _is_word(cell):
            return None
        return 0.5 if is_even(cell) else self._names.get(words)

    def mentioned(self, cell: str) -> float | None:
        """Return the one side that a cell of unknown words speaks of, as "I liked B" does."""
        words = phrase(_ARTICLE.sub("", cell)).split() if _is_word(cell) else []
        marks = [word for word in words if word in self.markers]
        if len(marks) != 1 or _DENIALS.intersection(words):
            return None
        side = self.markers[marks[0]]
        return 1 - side if _DOWN.intersection(words) else side

    def graded(self, cell: str) -> Grade | None:
        """Read "B", "A >> B" or "slightly less"."""
        words = phrase(cell).split() if _is_word(cell) else []
        if words in (["1", "0"], ["0", "1"]) and "-" in cell:  # As in chess.
            return Grade(self.markers["1"] if words[0] == "1" else 1 - self.markers["1"])
        subject, up, against, directed = None, True, False, False
        for word in words:
            if word in self.markers:
                if subject is None:
                    subject = 1 - self.markers[word] if against else self.markers[word]
                elif not (against or directed) or self.markers[word] == subject:
                    return None
            elif word == "=":
                return Grade(0.5) if subject is not None else None
            elif word in _UP | _DOWN or word in (">>", "<<"):
                up &= word not in _DOWN and word != "<<"
                against, directed = against or word[0] in "<>", True
            elif word in _AGAINST:
                against = True
            elif word not in _MILD | _STRONG | self._fillers:
                return None
        if subject is None and not directed:
            return None
        side = 1.0 if subject is None else subject
        strength = -1 if _MILD & set(words) else int(bool(_STRONG & set(words)))
        return Grade(side if up else 1 - side, strength, subject is not None or cell[0] in "<>")
