"""The columns that hold the answers, where each row has a pair.

Whether several columns of answers are judges of one question, by their names.

A judge who was asked about each pair in both orders, with a column for each verdict.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from pairlearn._data.tables.notation import read_numbers
from pairlearn._layouts import names, sides, words
from pairlearn._layouts.meanings import AnswerCells, read_answers
from pairlearn._layouts.names import SIDES
from pairlearn._layouts.rank_breaking import by_row
from pairlearn._layouts.ranks import read_scores
from pairlearn._layouts.search import Layout, Search, either
from pairlearn._utils.errors import InputError, count, listing, quote
from pairlearn._utils.types import Bools, Floats
from pairlearn._utils.warnings import collecting

_JUDGES = {*names.ROLES["judge"], "expert", "human", "observer", "grader", "marker", "panelist"}
_MODELS = {"gpt", "claude", "gemini", "llama", "mistral", "mixtral", "qwen", "deepseek", "llm"}
_NUMBERED = {"j", "r", "w", "a", "ann", "vote", "label", "annotation", "judgment", "judgement"}
"""Stems that a number makes a judge of."""
_ACCOUNT = re.compile(r".+@.+|(?=.*\d.*\d)(?=.*[A-Za-z])[A-Za-z0-9]{10,}")
_QUESTIONS = {
    *names.ROLES["winner"],
    *names.ROLES["answer"],
    *names.ROLES["same"],
    *("q", "question", "more", "less", "most", "least", "which", "is", "half", "full", "final"),
    *("ht", "ft", "time", "overall", "control", "check", "key", "reference", "true", "predicted"),
    *("prediction", "confidence", "taste", "price", "cost", "size", "style", "colour", "color"),
    *("value", "look", "looks", "grammar", "content", "tone", "before", "after", "pre", "post"),
}
_QUALITY = re.compile(r".{2,}(er|est|ness|ity|ty|ncy|acy|nce|ion|ful|ive|al|ing|ous|ble|thy)")
"""How an adjective, or the noun for one, ends."""
_CRITERION = re.compile(
    r".{3,}(ful|ness|ility|ality|able|ible|ous|less|ative|itive|ctive|sive|ency|ence|acy|thy|tion)"
    r"|(safe|concise|clear|accurate|correct|honest|fluent|coherent|relevant|complete|polite|toxic"
    r"|brief|short|long|simple|easy|fun|funny|fair|fresh|sweet|salty|sour|bitter|spicy|tasty|crisp"
    r"|cheap|fast|quick|sharp|bright|loud|clean|warm|soft|smooth|strong|natural|formal|friendly"
    r"|lively|boring|pretty|modern|novel|original|factual|verbose|detailed|engaging|interesting"
    r"|convincing|realistic|aesthetic|good|nice|calm|happy)(r|er|ly|ty)?"
    r"|clarity|brevity|beauty|harm|humou?r|length|depth|speed|logic|format|fidelity|quality|aroma"
    r"|smell|odou?r|flavou?r|texture|appearance|comfort|design|structure|coverage|noise|trust"
)
"""What things are commonly judged on. One such name among the columns shows them to be criteria."""


def are_named_as_judges(columns: Sequence[str]) -> bool:
    """Accept rater_1 and rater_2, gpt4 and claude, or two accounts; but not FTR and HTR."""
    if all(map(_ACCOUNT.fullmatch, columns)) and not any(
        _QUESTIONS.intersection(names.tokens(name)) - {"q"} for name in columns
    ):
        return True
    words, own = [names.tokens(name) for name in columns], _own_words(columns)
    if any(map(_QUESTIONS.intersection, own)):
        return False
    if all(map(has_judge_word, columns)):
        # In rater1_clear and rater1_short, one judge answers two questions.
        numbers = [word for each in own for word in each if word.isdigit()]
        return len(set(numbers)) == len(numbers) or any(map(_MODELS.intersection, words))
    shared = set(words[0]).intersection(*words)
    return all(word.isdigit() for each in own for word in each) and set() < shared <= _NUMBERED


def may_be_people(columns: Sequence[str]) -> bool:
    """Accept ann, bo and cy; but not safer, livelier and richer, or helpful, safe and concise."""
    own = _own_words(columns)
    bare = ["".join(each) for each in own]
    if len(columns) < 3 or all(map(has_judge_word, columns)) or all(map(str.isdigit, bare)):
        return False
    if any(word in _QUESTIONS or _CRITERION.fullmatch(word) for each in own for word in each):
        return False
    qualities = sum(bool(_QUALITY.fullmatch(name)) for name in bare)
    return 2 * qualities < len(columns) and len({name[-2:] for name in bare}) > 1


def has_judge_word(name: str) -> bool:
    return bool((_JUDGES | _MODELS).intersection(names.tokens(name)))


def _own_words(columns: Sequence[str]) -> list[list[str]]:
    """Return the words of each name that not all the names have."""
    words = [names.tokens(name) for name in columns]
    shared = set(words[0]).intersection(*words)
    return [[word for word in each if word not in shared] for each in words]


_SWAPPED = {
    *("ba", "21", "rl", "swapped", "swap", "switched", "reversed", "reverse", "rev", "flipped"),
    *("flip", "backward", "backwards", "bwd", "mirrored", "mirror", "inverted", "inverse"),
}
_UNSWAPPED = {
    *("ab", "12", "lr", "original", "orig", "forward", "forwards", "fwd", "normal", "unswapped"),
    *("straight", "direct", "standard", "order"),
}
_TURNS = {"g", "game", "order", "ordering", "permutation", "perm"}
"""With a number, as in g1 and g2, these name the two orders."""
_PLAINLY = 2.5
"""In standard errors."""


def find_orders(search: Search, ids: tuple[str, ...]) -> tuple[str, str] | None:
    """Return two columns of answers whose names differ only as those of two orders do."""
    twins = names.find_twins(search.free, (("1", "2"), ("0", "1"), ("a", "b"), ("first", "second")))
    found = [each.columns for each in twins if _TURNS.intersection(names.tokens(each.stem))]
    for swapped in (name for name in search.free if _SWAPPED.intersection(names.tokens(name))):
        stem = set(names.tokens(swapped)) - _SWAPPED - _UNSWAPPED
        found += [
            (name, swapped) for name in search.free if set(names.tokens(name)) - _UNSWAPPED == stem
        ]
    found = [two for two in found if _share_their_answers(search, two, ids)]
    return found[0] if len(found) == 1 else None


def _share_their_answers(search: Search, columns: tuple[str, str], ids: tuple[str, ...]) -> bool:
    """A flag that says whether the sides were swapped is no second verdict."""
    one, other = (search.table.text(name).drop_nulls() for name in columns)
    shared = 2 * other.is_in(one.unique().implode()).sum() > len(other)
    worded = not search.choices.means and AnswerCells(search, columns, ids).are_answers(False)
    coded = bool(search.choices.means) or names.speaks_of_answers(columns[1])
    return shared and (worded or (coded and AnswerCells(search, columns, ids).are_answers(True)))


def both_orders(search: Search, columns: tuple[str, str], ids: tuple[str, ...]) -> Layout:
    """Make one answer of the two verdicts, which is a tie unless they favour the same item."""
    cells = AnswerCells(search, columns, ids)
    if "swapped" in search.named:
        search.keep("answer", columns[:1])
        search.keep("swapped", columns[1:])
    else:
        search.keep("orders", columns)
    alike, outcomes = read_answers(cells, "answer")
    one, other = outcomes.reshape(2, -1)
    if "swapped" in search.named or not (
        "orders" in search.named or alike or _orders_agree(cells, one, other)
    ):
        other = 1 - other
        search.notes.append(f"In {quote(columns[1])} the two sides are swapped.")
    one, other = np.where(np.isnan(one), other, one), np.where(np.isnan(other), one, other)
    differ = (np.sign(one - 0.5) != np.sign(other - 0.5)) & ~np.isnan(one)
    search.notes.append(f"The orders differ in {count(int(differ.sum()), 'row')}, each a tie.")
    title = "One judge's verdicts in both orders in each row"
    layout = by_row(search, title, alike, np.where(differ, 0.5, (one + other) / 2))
    if n_silent := int(np.isnan(one).sum()):
        search.left_out.append(f"{count(n_silent, 'row')} with no answer")
    return replace(layout, sided=False)


def _orders_agree(cells: AnswerCells, one: Floats, other: Floats) -> bool:
    """Return whether the second column names the row's own sides, and not the swapped ones.

    A lean to one side moves the two columns' means, but not the sign of their correlation.
    """
    search, both = cells.search, ~np.isnan(one + other)
    if np.mean(~np.isnan(cells.by_id) & np.isnan(cells.codes)[cells.at]) > 0.5:
        return True
    products = (
        (one[both] - one[both].mean()) * (other[both] - other[both].mean()) if both.any() else 0
    )
    evidence = np.sum(products) / max(np.sqrt(np.sum(np.square(products))), 1e-9)
    if abs(evidence) >= _PLAINLY:
        return bool(evidence > 0)
    first, second = cells.columns
    raise InputError(
        f"{search.table.source}: {listing(cells.columns)} hold the verdicts in two orders, but "
        f"don't show which side {quote(second)} calls the first. If it is the row's first, give "
        f"{search.option(orders=[first, second])}. If it is the row's second, give "
        f"{search.option(answer=first, swapped=second)}."
    )


ANSWERS = ("winner", "outcome", "same", "different", "answer")
_SCORES = ("first_score", "second_score")
_NO_JUDGES = ("majority", "consensus", "gold", "truth", "expected", "agreement", "correct")
_ABOUT_ANSWERS = {*names.ROLES["judge"], "winner", "vote", "answer", "result", "verdict"}
_MOST_JUDGES, _MOST_OFFERED = 2_000, 6
_WHOLE = 0.9
"""A reading must explain this share of its cells to stand against one that explains them all."""


@dataclass(frozen=True)
class _Rival:
    """One reading of the answers."""

    roles: dict[str, str]
    """The column for each role, as the user would name them to get this reading."""
    explained: float = 1.0
    """The share of those columns' filled cells that it makes sense of."""


def read_answer_columns(search: Search, ids: tuple[str, ...]) -> Layout | None:
    """Read the columns that the user named, or else those with the surest names that fit."""
    if "judges" in search.named:
        return _by_judge(search, search.lists["judges"], ids)
    if "first_score" in search.named:
        named = {role: search.named.get(role, "") for role in _SCORES}
        return _read(search, _Rival(named), ids) if all(named.values()) and ids else None
    for read in (_orders, _tidy_answer, _counts, _usual_answer, _any_answer):
        if layout := read(search, ids):
            return layout
    return None


def _chosen(search: Search, rivals: list[_Rival], ids: tuple[str, ...]) -> Layout:
    """Take the reading that explains its columns. If several do, ask for one."""
    whole = [each for each in rivals if each.explained >= _WHOLE] or rivals
    if len(whole) == 2 and _SCORES[0] in whole[1].roles and _agree(search, whole, ids):
        whole = whole[:1]
    if len(whole) > 1:
        raise several_readings(search, [each.roles for each in whole])
    return _read(search, whole[0], ids)


def _agree(search: Search, rivals: list[_Rival], ids: tuple[str, ...]) -> bool:
    """Return whether two readings give nearly every row the same winner."""
    outcomes = np.full((2, search.table.n_rows), np.nan)
    with suppress(InputError), collecting():
        for k, rival in enumerate(rivals):
            layout = _read(search.branch(), rival, ids)
            outcomes[k, layout.first] = np.nan if layout.alike else layout.answer
    gaps = np.abs(outcomes[0] - outcomes[1])
    return bool((gaps <= 0.25).sum() > _WHOLE * (gaps >= 0).sum())


def several_readings(search: Search, readings: list[dict[str, str]], more: str = "") -> InputError:
    """Return the refusal that gives the option for each reading. `more` ends its first sentence."""
    columns = [name for roles in readings if len(roles) == 1 for name in roles.values()]
    scores = [f" and the scores {listing(roles.values())}" for roles in readings if len(roles) > 1]
    readings = sorted(readings, key=len, reverse=True)  # The one with the most columns is first.
    text = (
        f"{search.table.source}: each of {listing(columns)}{''.join(scores)} could hold the "
        f"answers{more}. Name the one that is meant, with "
        f"{either(search.option(**roles) for roles in readings[:_MOST_OFFERED])}."
    )
    if len(columns) == 2:
        text += (
            " If they are one judge's verdicts in both orders, give "
            f"{search.option(orders=columns)}."
        )
    if len(columns) > 1 and not (search.candidates("judge") or "judge" in search.taken):
        text += f" If each is one judge's, give {search.option(judges=columns)}."
    return InputError(text)


def _read(search: Search, rival: _Rival, ids: tuple[str, ...]) -> Layout:
    if len(rival.roles) == 1:
        return _single(search, *next(iter(rival.roles.items())), ids)
    for role, name in rival.roles.items():
        search.keep(role, [name])
    first, second = read_scores(search, list(rival.roles.values())).reshape(2, -1)
    title = "Two scores in each row, of which the higher wins"
    return by_row(search, title, False, (1 + np.sign(first - second)) / 2)


def _orders(search: Search, ids: tuple[str, ...]) -> Layout | None:
    """Take the verdicts in both orders, unless another column holds the final one."""
    named = search.named
    if "orders" in named:
        if len(columns := search.lists["orders"]) != 2:
            raise InputError(f"The orders are {listing(columns)}. Name two columns, one for each.")
        return both_orders(search, (columns[0], columns[1]), ids)
    if {"answer", "swapped"} <= set(named):
        return both_orders(search, (named["answer"], named["swapped"]), ids)
    if {*ANSWERS, "first_wins", "n_same"} & set(named) or not (found := find_orders(search, ids)):
        return None
    others = (n for role in ("winner", "answer") for n in search.candidates(role) if n not in found)
    final = any(AnswerCells(search, [name], ids).are_answers(False) for name in others)
    return None if final else both_orders(search, found, ids)


def _tidy_answer(search: Search, ids: tuple[str, ...]) -> Layout | None:
    """Take the column that the user named, or one called winner, outcome or same."""
    found = {role: search.named[role] for role in ANSWERS if role in search.named}
    if not found and not {"first_wins", "n_same"} & set(search.named):
        free = search.table.without(search.named.values())
        # Elsewhere than in the tidy layout, an outcome of 1 need not be the first item's.
        tidy = "first" in search.named or [name.casefold() for name in ids] == ["first", "second"]
        roles = ["winner", "outcome"][: 1 + tidy] + ["same"] * (not free.find("different"))
        found = {role: name for role in _wanted(search, roles) if (name := free.find(role))}
        if "same" in found and len(found) > 1:
            raise InputError(
                f"{search.table.source} has the columns {listing(found.values())}, so it could "
                "hold comparisons or similarities. Name one, with "
                f"{either(search.option(**{role: name}) for role, name in found.items())}."
            )
    return _single(search, *next(iter(found.items())), ids) if found else None


def _usual_answer(search: Search, ids: tuple[str, ...]) -> Layout | None:
    """Take a column with a usual name whose cells could be answers."""
    specific = [
        (role, name)
        for role in _wanted(search, ["winner", "same", "different"])
        for name in search.candidates(role)
    ]
    specific += [(role, name) for name in search.free if (role := _one_sided(name))]
    generic = [("answer", name) for name in search.candidates("answer")]
    for found in (specific, generic):
        rivals = [
            _Rival({role: n}, AnswerCells(search, [n], ids).explained(True)) for role, n in found
        ]
        if rivals := [each for each in rivals if each.explained > 0.5]:
            # A name such as `type` is too vague to overrule two scores.
            vague = found is generic and not any(names.speaks_of_answers(n) for _, n in found)
            return _chosen(search, rivals + (_scores(search, ids) if vague else []), ids)
    return None


def _one_sided(name: str) -> str | None:
    """Return the role of a column such as left_won."""
    words = [word for word in names.tokens(name) if word not in (*names.ITEMS, "is")]
    verbs = ("win", "wins", "won", "chosen", "selected", "preferred", "better", "larger")
    for family in SIDES[:3]:
        for role, marker in zip(("first_wins", "second_wins"), family, strict=True):
            if len(words) == 2 and marker in words and set(words) & set(verbs):
                return role
    return None


def _single(search: Search, role: str, name: str, ids: tuple[str, ...]) -> Layout:
    search.keep(role, [name])
    if role == "winner" and (tied := flagged_as_ties(search)).any():
        search.table = search.table.with_columns(
            {name: search.table.text(name).set(pl.Series(tied), "tie")}
        )
    return by_row(
        search, "One answer in each row", *read_answers(AnswerCells(search, [name], ids), role)
    )


def flagged_as_ties(search: Search) -> Bools:
    """Beside the winner, a column such as `draw` may say that there was none."""
    tied = np.zeros(search.table.n_rows, bool)
    for name in search.candidates("ties"):
        if (flags := words.flags(search.table.text(name))) is not None:
            search.keep("ties", [*search.taken.get("ties", []), name])
            tied |= flags == 1
    return tied


def _any_answer(search: Search, ids: tuple[str, ...]) -> Layout | None:
    """With no usual name to go by, weigh every column of answers, and any two scores."""
    cells, scores = _spare_columns(search, ids), _scores(search, ids)
    found = {name: cells[name].explained(False) for name in cells}
    coded = max(found.values(), default=0) <= 0.5
    if coded or search.choices.means:
        # Nearly any table has a column of a few numbers, so these need a name to rival the scores.
        found |= {
            name: cells[name].explained(True)
            for name in cells
            if (coded or found[name] > 0) and (not scores or names.speaks_of_answers(name))
        }
    columns = [name for name in found if found[name] > 0.5]
    amounts = (
        coded and not search.choices.means and any(len(cells[n].distinct) > 2 for n in columns)
    )
    if panel := _panel(search, columns, by_first_name=not amounts):
        return _by_judge(search, panel, ids)
    if amounts and len(columns) > 1 and not scores:
        return None  # They are likelier counts or scores.
    # A column that often names neither of the row's items, as a host does, is no answer.
    columns = [name for name in columns if found[name] >= _WHOLE or not cells[name].are_ids]
    rivals = [_Rival({"answer": name}, found[name]) for name in columns]
    if not rivals:  # The reader of a column with a usual name will say what is wrong with it.
        usual = search.candidates("winner") + search.candidates("answer")
        few = (
            n for n in usual if names.speaks_of_answers(n) and search.table.text(n).n_unique() < 8
        )
        rivals = [_Rival({"answer": name}) for name in [*(few if scores else usual)][:1]]
    return _chosen(search, rivals + scores, ids) if rivals or scores else None


def _spare_columns(search: Search, ids: tuple[str, ...]) -> dict[str, AnswerCells]:
    """Return the cells of the columns that play no other part, and that copy neither side."""
    others = {name for role in ("judge", "weight", "group") for name in search.candidates(role)[:1]}
    others |= {name for each in _score_twins(search) for name in each.columns}
    if search.ids is None:
        others |= {
            name
            for each in sides.feature_twins(search, SIDES)
            for name in each.columns
            if each.stem.casefold() != "j"
            and not _ABOUT_ANSWERS.intersection(names.tokens(each.stem))
        }
    free = [
        n for n in search.free if n not in others and not set(names.tokens(n)) & set(_NO_JUDGES)
    ]
    cells = {name: AnswerCells(search, [name], ids) for name in free[: _MOST_JUDGES + 1]}
    return {
        name: each
        for name, each in cells.items()
        if names.speaks_of_answers(name) or not each.are_ids or np.nanstd(each.by_id) > 0
    }


def _panel(search: Search, columns: list[str], by_first_name: bool) -> list[str]:
    """Return those of the columns of answers that are each a judge's, if there are several."""
    if search.candidates("judge") or len(columns) < 2:
        return []
    if len(search.free) > _MOST_JUDGES:
        raise InputError(
            f"{search.table.source} has more than the limit of {_MOST_JUDGES:,} columns of judges. "
            "Give each answer its own row, with a column 'judge'."
        )
    named = list(filter(has_judge_word, columns))
    numbered = [name for name in columns if name in named or name[-1].isdigit()]
    for panel in (columns, numbered, named):
        # Columns such as `turn` beside them explain less. Another verdict may be the real answer.
        rest = [name for name in columns if name not in panel]
        strays = not any(
            names.speaks_of_answers(name) or not AnswerCells(search, [name]).are_codes
            for name in rest
        )
        if len(panel) > max(len(rest), 1) and strays and are_named_as_judges(panel):
            return panel
    return columns if by_first_name and may_be_people(columns) else []


def _by_judge(search: Search, found: list[str], ids: tuple[str, ...]) -> Layout:
    search.keep("judges", found)
    alike, outcomes = read_answers(AnswerCells(search, found, ids), "answer")
    judges = np.array(found, dtype=object)
    return by_row(search, "A column for each judge", alike, outcomes, judges=judges)


def _counts(search: Search, ids: tuple[str, ...]) -> Layout | None:
    tallies = filter(sides.counts_wins, names.find_twins(search.free, SIDES))
    twins = next((t for t in tallies if not _has_words(search, t.columns[0])), None)
    for alike, roles in ((False, ("first_wins", "second_wins")), (True, ("n_same", "n_different"))):
        found = [search.candidates(role)[:1] for role in roles]
        if twins and not alike and not set(roles) & set(search.named):
            # Beside a column of answers, votes_a and votes_b may be features.
            if search.candidates("winner") and not set(names.tokens(twins.stem)) & {"win", "wins"}:
                continue
            found = [[name] for name in twins.columns]
        if search.choices.alike not in (None, alike) or not all(found):
            continue
        if not set(roles) & set(search.named) and _has_words(search, found[0][0]):
            continue
        for role, columns in zip(roles, found, strict=True):
            search.keep(role, columns)
        search.keep("ties", ties := _counts_of_ties(search))
        columns = [found[0][0], found[1][0], *ties]
        votes = np.concatenate([search.table.counts(name, filled=False) for name in columns])
        outcomes = np.repeat([1.0, 0.0] + [0.5] * len(ties), search.table.n_rows)
        outcomes[votes == 0] = np.nan
        # A column called n or count is then their total, and no weight.
        if "weight" not in search.named:
            totals = search.candidates("weight", lambda name: "weight" not in name.casefold())
            search.keep("total", totals)
        return by_row(search, "Counts of the answers in each row", alike, outcomes, votes)
    return None


def _has_words(search: Search, name: str) -> bool:
    return bool(read_numbers(search.table.columns[name][:100]).words.mean() > 0.5)


def _counts_of_ties(search: Search) -> list[str]:
    """An arena counts "both are bad" apart from its other ties."""
    found = search.candidates("ties")
    return found[:1] + [
        name for name in found[1:] if {"bad", "bothbad", "good"} & set(names.tokens(name))
    ]


def _score_twins(search: Search) -> list[names.Twins]:
    twins = names.find_twins(search.free, SIDES)
    return [each for each in twins if names.standing(each.stem, sides.SCORES) is not None]


def _scores(search: Search, ids: tuple[str, ...]) -> list[_Rival]:
    """Return the reading in which the higher of two scores wins, if the table has just two."""
    twins = _score_twins(search) if ids and not search.choices.alike else []
    return [_Rival(dict(zip(_SCORES, twins[0].columns, strict=True)))] if len(twins) == 1 else []


def _wanted(search: Search, roles: list[str]) -> list[str]:
    alike = search.choices.alike
    return [role for role in roles if alike in (None, role in ("same", "different"))]
