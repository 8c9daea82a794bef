"""The training file of the library dedupe: pairs of records, under "match" and "distinct"."""

from typing import Any

from pairlearn._utils.errors import InputError, count
from pairlearn._utils.warnings import Private, warn

_ANSWERS = {"match": "yes", "distinct": "no"}
SAME = "same"


def is_training_file(document: Any) -> bool:
    if not isinstance(document, dict) or not set(document) & set(_ANSWERS):
        return False
    return all(isinstance(each, list) for each in document.values())


def as_records(document: dict[str, list[Any]], source: str) -> list[dict[str, Any]]:
    """Return a record for each pair, with each field twice, as name_a and name_b."""
    records = []
    for key, pairs in document.items():
        if key not in _ANSWERS and pairs:
            warn(
                "rows_left_out",
                "{where}: left out {pairs} under {key}.",
                where=Private.file(source),
                pairs=count(len(pairs), "pair"),
                key=Private.cell(key),
            )
        for k, two in enumerate(map(_untagged, pairs if key in _ANSWERS else ()), 1):
            if not (isinstance(two, list) and [type(each) for each in two] == [dict, dict]):
                raise InputError(f"{source}: entry {k} of '{key}' is not two records. Correct it.")
            fields = dict.fromkeys([*two[0], *two[1]])
            cells = {
                f"{field}_{side}": _cell(record.get(field))
                for side, record in zip("ab", two, strict=True)
                for field in fields
            }
            records.append(cells | {SAME: _ANSWERS[key]})
    return records


def _untagged(value: Any) -> Any:
    """dedupe writes a tuple or a set as its class and its value."""
    tagged = isinstance(value, dict) and "__class__" in value and "__value__" in value
    return value["__value__"] if tagged else value


def _cell(value: Any) -> Any:
    value = _untagged(value)
    return " ".join(map(str, value)) if isinstance(value, list) else value
