"""ITEMS, and the answers of one or more rounds."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.answers.one_sided import OneSided
from pairlearn._data.answers.similarities import Similarities
from pairlearn._data.layouts.reader import UnansweredError
from pairlearn._files.formats.sources import name_of
from pairlearn._files.inputs.files import Answers, AnyItems, Inputs
from pairlearn._utils.errors import InputError
from pairlearn._utils.warnings import Private, warn


def items_and_pairs(
    files: Inputs,
    paths: Sequence[Path],
    id_column: str | None,
    ignore: Sequence[str],
    categorical: Sequence[str],
) -> tuple[AnyItems, Answers]:
    """Read ITEMS and then PAIRS of one or more files, or one file that holds both."""
    if len(paths) == 1:
        return files.pairs_with_items(paths[0], id_column, ignore, categorical)[::-1]
    items = files.items(paths[0], id_column, ignore, categorical)
    return items, _joined(files, paths[1:], items) if paths[2:] else files.pairs(paths[1], items)


def _joined(files: Inputs, paths: Sequence[Path], items: AnyItems) -> Answers:
    found: dict[type[Any], tuple[Path, list[Any]]] = {}
    for k, path in enumerate(paths):
        if path.resolve() in [other.resolve() for other in paths[:k]]:
            raise InputError(f"{path} is given twice, so its answers would be too. Give it once.")
        try:
            pairs = files.pairs(path, items)
        except UnansweredError:
            if not found and k == len(paths) - 1:
                raise
            warn(
                "unanswered_file",
                "{where} has no answer yet, so it is left out.",
                where=Private.file(name_of(path)),
            )
            continue
        if isinstance(pairs, OneSided):
            raise InputError(f"{path} has one side of each pair, so it must be the only PAIRS.")
        found.setdefault(type(pairs), (path, []))[1].append(pairs)
        for title in ("Pairs", "Example"):
            files.account[f"{title} {k + 1}"] = files.account.pop(title)
    if len(found) > 1:
        raise InputError(
            f"{found[Comparisons][0]} holds comparisons, and {found[Similarities][0]} "
            "similarities. Give files that answer one question."
        )
    ((kind, (_, parts)),) = found.items()
    return kind.concatenate(parts)
