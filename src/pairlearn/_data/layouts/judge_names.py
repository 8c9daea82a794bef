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


def are_judges(columns: Sequence[str], by_first_name: bool = True) -> bool:
    """Accept rater_1 and rater_2, or ann, bo and cy; but not FTR and HTR, or safer and livelier."""
    if all(map(_ACCOUNT.fullmatch, columns)) and not any(
        _QUESTIONS.intersection(names.tokens(name)) - {"q"} for name in columns
    ):
        return True
    words = [names.tokens(name) for name in columns]
    shared = set(words[0]).intersection(*words)
    own = [[word for word in each if word not in shared] for each in words]
    if any(map(_QUESTIONS.intersection, own)):
        return False
    if all((_JUDGES | _MODELS).intersection(each) for each in words):
        # In rater1_clear and rater1_short, one judge answers two questions.
        numbers = [word for each in own for word in each if word.isdigit()]
        return len(set(numbers)) == len(numbers) or any(map(_MODELS.intersection, words))
    if all(word.isdigit() for each in own for word in each):
        return bool(shared) and shared <= _NUMBERED
    bare = ["".join(each) for each in own]
    qualities = sum(bool(_QUALITY.fullmatch(name)) for name in bare)
    rhyme = len({name[-2:] for name in bare}) == 1
    return by_first_name and len(columns) > 2 and 2 * qualities < len(columns) and not rhyme
