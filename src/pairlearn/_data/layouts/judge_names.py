"""Whether several columns of answers are judges of one question, by their names."""

import re
from collections.abc import Sequence

from pairlearn._data.layouts import names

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
