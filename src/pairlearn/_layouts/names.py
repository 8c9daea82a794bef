"""The usual names of columns, in any letter case, and the columns that come in twos or more."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

Family = tuple[str, str]
"""The two markers that tell a pair's columns apart, as in model_a and model_b."""


def _phrases(text: str) -> tuple[str, ...]:
    return tuple(phrase.replace("_", " ") for phrase in text.split())


def _families(text: str) -> tuple[Family, ...]:
    return tuple((each.split("/")[0], each.split("/")[1]) for each in text.split())


_PICKED = ("chosen", "selected", "preferred", "picked")
SIDES = _families(
    "first/second a/b left/right 1/2 i/j l/r one/two 0/1 home/away white/black x/y "
    "ltable/rtable source/target"
)
OWNER_FIRST = _families("row/col row/column team/opponent player/opponent item/opponent")
"""Sides only beside counts, where the wins and the losses are those of the first."""
WINNER_FIRST = _families(
    "winner/loser chosen/rejected winning/losing won/lost better/worse best/worst larger/smaller "
    "higher/lower more/less preferred/other preferred/rejected preferred/dispreferred "
    "selected/rejected accepted/rejected "
    + " ".join(f"{word}/{no}{word}" for word in _PICKED for no in ("not", "non", "un"))
)
_SERIES = (
    [str(k) for k in range(1, 1_000)],
    [str(k) for k in range(1_000)],
    list("abcdefgh"),
    _phrases("first second third fourth fifth sixth seventh eighth ninth tenth"),
)
ITEMS = _phrases(
    "id qid item model player team document doc option alternative alt stimulus object candidate "
    "image img photo product person record entity system script sample name file index idx node "
    "profile concept"
)
RACERS = _phrases("driver rider athlete runner horse competitor skier swimmer sailor boat")
RACES = _phrases("race heat regatta grand_prix gp event stage contest competition")
GROUPINGS = (*RACES, *_phrases("block season year date session version page"))
"""Columns that may tell groups apart, but may as well describe an item."""
_NUMBERED = _phrases("id no nr num number name code key idx")

ROLES = {
    "first": (),
    "second": (),
    "winner": _phrases(
        "winner chosen choice selected selection preferred preference pick picked better best "
        "larger vote won"
    ),
    "loser": _phrases("loser"),
    "outcome": (),
    "same": _phrases(
        "same same_class same_cluster same_person same_entity duplicate dup match matched similar "
        "alike must_link mustlink constraint constraint_type link clerical_match_score z_is_match"
    ),
    "different": _phrases("different dissimilar cannot_link cannotlink distinct"),
    "answer": _phrases(
        "answer label response result outcome decision verdict judgment judgement comparison "
        "relation rating grade type y"
    ),
    "first_wins": _phrases("wins win won n_wins"),
    "second_wins": _phrases("losses loss lost n_losses"),
    "first_score": (),
    "second_score": (),
    "ties": _phrases(
        "ties tie draws draw drawn n_ties n_draws winner_tie equal tied both_equal "
        "winner_tie_bothbad winner_tie_both_bad winner_both_bad winner_bothbad tie_bothbad "
        "tie_both_bad both_bad bothbad both_good"
    ),
    "n_same": _phrases("n_same same_votes votes_same same_count count_same n_yes yes same"),
    "n_different": _phrases(
        "n_different different_votes votes_different different_count count_different n_no no "
        "different"
    ),
    "group": _phrases(
        "comparison pair task set group question trial list round screen battle match game query "
        "qid chid race choice_set choice_task choice_situation ranking z_cluster obsnum "
        "obs"
    ),
    "item": ITEMS,
    "chosen": _phrases(
        "chosen choice selected selection picked preferred winner won win result outcome response "
        "answer label best_worst y"
    ),
    "best": _phrases("best most best_item"),
    "worst": _phrases("worst least worst_item"),
    "rank": _phrases(
        "rank ranking place placing finishing_position finish_position final_position "
        "position_order finish_pos"
    ),
    "score": _phrases("score rating relevance grade points"),
    "pile": _phrases("pile cluster"),
    "ranking": _phrases(
        "ranking ranked rank ranks ranked_list ranked_items place choice preference"
    ),
    "shown": _phrases("shown items options alternatives choices"),
    "weight": _phrases("weight weights count freq frequency"),
    "judge": _phrases(
        "judge worker annotator rater respondent resp participant subject assessor evaluator "
        "labeler labeller coder reviewer voter user performer taster panelist panellist "
        "judge_model judge_llm grader_model evaluator_model annotator_model"
    ),
    "judges": (),
    "orders": (),
    "swapped": (),
    "questions": (),
    "features": (),
    "prompt": (),
    "valid": _phrases("valid usable approved include included"),
}
"""For each part that a column can play, its usual names, from the surest down."""
_PROMPTS = {"prompt", "question", "query", "instruction", "context", "input", "topic"}
_TASKS = {"prompt", "question", "query", "qid", "instruction", "task", "topic", "problem"}
_OF_ANSWERS = {
    *ROLES["judge"],
    *ROLES["winner"],
    *("answer", "result", "outcome", "verdict", "decision", "label", "judgment", "judgement"),
    *("human", "expert", "pref", "win", "ftr"),
}
SEVERAL = ("judges", "orders", "questions", "features", "group", "ranking", "shown")
"""The roles that more than one column can play."""


@dataclass(frozen=True)
class Twins:
    """Two columns whose names differ only by a marker."""

    family: Family
    stem: str
    columns: tuple[str, str]
    plain: int
    """How plainly the marker is one: 1 if it ends the name, and 2 more if it is set apart."""


_TOKEN = re.compile(
    rf"(?i:(?:not|non|un)[ _.-]?(?:{'|'.join(_PICKED)}))|"
    r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+(?:st|nd|rd|th)?(?![a-z]{2})|\d+"
)


@lru_cache(maxsize=4_096)
def tokens(name: str) -> tuple[str, ...]:
    """Split ModelA, model_a and MODEL A alike."""
    return tuple(_token(match) for match in _TOKEN.finditer(name))


def _token(match: re.Match[str]) -> str:
    return re.sub(r"(?<=\d)\D+|[ _.-]", "", match[0].casefold())  # 2nd is 2.


def standing(name: str, usual: Sequence[str]) -> int | None:
    """Return the name's place among the usual ones, allowing for is_same and worker_id."""
    words = tokens(name)
    words = words[1:] if words[:1] == ("is",) else words
    forms = [" ".join(words), "".join(words).removesuffix("id")]
    if len(words) > 1 and words[-1] in _NUMBERED:
        forms.append(" ".join(words[:-1]))
    places = [usual.index(form) for form in forms if form in usual]
    return min(places, default=None)


def names_items(stem: str) -> int | None:
    """Return how surely columns with this stem hold ids, from 0 down, or None."""
    if not (words := tokens(stem)):
        return 0
    return 1 if words[-1] == "id" else None if (k := standing(stem, ITEMS)) is None else k + 1


def find_twins(columns: Iterable[str], families: Sequence[Family]) -> list[Twins]:
    """Return the twins in the order of the families. Those with a third sibling are a series."""
    found = _by_stem(columns)
    return [
        Twins(family, marked[family[0]][1], (marked[family[0]][0], marked[family[1]][0]), plain)
        for family in families
        for (_, _, plain), marked in found.items()
        if set(family) <= set(marked)
        and not any(set(family) == set(run[:2]) and run[2] in marked for run in _SERIES)
        and not (family == ("1", "2") and "0" in marked)
    ]


def find_series(columns: Iterable[str]) -> dict[str, list[str]]:
    """Return, by stem, the runs of three or more columns such as item1, item2, item3."""
    runs: dict[str, list[str]] = {}
    for marked in _by_stem(columns).values():
        for markers in _SERIES if len(marked) > 2 else ():
            length = next((k for k, each in enumerate(markers) if each not in marked), len(markers))
            if length > 2:
                runs[marked[markers[0]][1]] = [marked[each][0] for each in markers[:length]]
    return runs


def _by_stem(
    columns: Iterable[str],
) -> dict[tuple[tuple[str, ...], int, int], dict[str, tuple[str, str]]]:
    """Take each token of each name in turn as its marker. Keep the column and its spelled stem."""
    found: dict[tuple[tuple[str, ...], int, int], dict[str, tuple[str, str]]] = {}
    for name in columns:
        words = tokens(name)
        for k, match in enumerate(_TOKEN.finditer(name) if len(words) < 20 else ()):
            before, after = name[: match.start()], name[match.end() :]
            plain = (k == len(words) - 1) + 2 * (not (before[-1:] + after[:1]).isalnum())
            stem = (before.rstrip("_-. (") + after.lstrip(")")).strip("_-. ")
            marked = found.setdefault((words[:k] + words[k + 1 :], k, plain), {})
            marked[words[k]] = name, stem
    return found


def is_prompt(name: str) -> bool:
    """Whether a column is called prompt or question_text, say, but not prompt_id."""
    words = [word for word in tokens(name) if word not in ("text", "title", "body")]
    return bool(words) and words[-1].removesuffix("s") in _PROMPTS


def may_be_prompt(name: str) -> bool:
    """Whether a column may tell the prompts apart, as question_id does and judge_prompt doesn't."""
    words = set(tokens(name))
    of_judges = words & {"judge", "grader", "evaluator", "annotator", "rater", "system", "template"}
    return bool(words & _TASKS and not of_judges)


def speaks_of_answers(name: str) -> bool:
    """Whether a column's name has a word such as winner, verdict or rater in it."""
    return bool(_OF_ANSWERS.intersection(tokens(name)))
