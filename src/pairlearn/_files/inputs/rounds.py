"""ITEMS, and the answers in one or more files or folders."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np

from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.answers.one_sided import OneSided
from pairlearn._data.answers.similarities import Similarities
from pairlearn._data.encoders.photo import warn_of_unread
from pairlearn._data.layouts.inline import Items, merged
from pairlearn._data.layouts.reader import Reading
from pairlearn._data.layouts.search import UnansweredError
from pairlearn._files.formats.sources import STANDARD, name_of
from pairlearn._files.formats.tables import question_in
from pairlearn._files.inputs.copies import refuse_copies
from pairlearn._files.inputs.files import Answers, AnyItems, Inputs
from pairlearn._files.inputs.folders import expanded
from pairlearn._files.inputs.photos import FORM
from pairlearn._utils.errors import InputError, count
from pairlearn._utils.warnings import Private, holding, warn

_MOST_TOLD = 4


def items_and_pairs(
    files: Inputs,
    paths: Sequence[Path],
    id_column: str | None,
    ignore: Sequence[str],
    categorical: Sequence[str],
) -> tuple[AnyItems, Answers]:
    """Read ITEMS and then PAIRS. If that fails and the first file holds pairs, all are PAIRS."""
    if len(paths) > 1:
        items = None
        with holding() as warnings:
            try:
                items = files.items(paths[0], id_column, ignore, categorical)
                pairs = pairs_about(files, paths[1:], items)
            except InputError:
                if not (files.glimpse and files.reads_as_pairs(files.glimpse, items is not None)):
                    raise
                warnings.clear()
                files.start_again()
            else:
                _warn_if_pairs(files)
                _warn_if_unread(files)
                return items, pairs
    return pairs_with_items(files, paths, id_column, ignore, categorical)


def _warn_if_pairs(files: Inputs) -> None:
    if (
        (table := files.glimpse)
        and files.reads_as_pairs(table, True)
        and files.reads_as_pairs(table.take(slice(0, 1_000)), False)
    ):
        table.warn("items_or_pairs", "{where} is read as ITEMS, though it looks like PAIRS.")


def _warn_if_unread(files: Inputs) -> None:
    if (table := files.glimpse) and table.dialect.description == FORM and not files.photo_column:
        warn_of_unread(table, None)


def pairs_about(files: Inputs, paths: Sequence[Path], items: AnyItems) -> Answers:
    found = _each(files, paths, lambda path: (files.pairs(path, items), None))
    return _joined(files, {path: pairs for path, (pairs, _) in found.items()})


def pairs_with_items(
    files: Inputs,
    paths: Sequence[Path],
    id_column: str | None = None,
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
) -> tuple[Items, Answers]:
    """Take the items from the tables of answers, with any features that they hold."""
    found = _each(files, paths, lambda p: files.pairs_with_items(p, id_column, ignore, categorical))
    return _with_items(files, found)


def pairs_as_read(files: Inputs, paths: Sequence[Path]) -> tuple[Items, Answers, list[Reading]]:
    """The same, with each file's reading in the order of the answers."""
    found = _each(files, paths, files.pairs_as_read)
    items, pairs = _with_items(
        files, {path: (own, read.items) for path, (own, read) in found.items()}
    )
    return items, pairs, [read for _, read in found.values()]


def _with_items(files: Inputs, found: dict[Path, tuple[Any, Items]]) -> tuple[Items, Answers]:
    if len(found) == 1:
        return next(iter(found.values()))[::-1]
    items, places = merged([own for _, own in found.values()])
    moved = {
        path: pairs._moved(place.take, len(items.ids))
        for (path, (pairs, _)), place in zip(found.items(), places, strict=True)
    }
    return items, _joined(files, moved)


def _each(files: Inputs, paths: Sequence[Path], read: Callable[[Path], Any]) -> dict[Path, Any]:
    if len(paths := expanded(paths)) == 1:
        return {paths[0]: read(paths[0])}
    found: dict[Path, Any] = {}
    times = Counter(path.resolve() for path in paths)
    for k, path in enumerate(paths):
        if times[path.resolve()] > 1:
            raise InputError(f"{path} is given twice, so its answers would be too. Give it once.")
        try:
            found[path] = read(path)
        except UnansweredError:
            if not found and k == len(paths) - 1:
                raise
            warn(
                "unanswered_file",
                "{where} has no answer yet, so it is left out.",
                where=Private.file(name_of(path)),
            )
            continue
        if isinstance(pairs := found[path][0], OneSided):
            raise InputError(f"{path} has one side of each pair, so it must be the only PAIRS.")
        told = {f"{title} {k + 1}": files.account.pop(title) for title in ("Pairs", "Example")}
        files.account |= told if k < _MOST_TOLD else {}
        if pairs.judge is None:
            files.account["Judges"] = "A file with no column of judges is one judge, by its name."
    if len(paths) > _MOST_TOLD:
        files.account["Others"] = f"And {count(len(paths) - _MOST_TOLD, 'more file')}."
    if len(found) == 1:
        files.account.pop("Judges", None)
    return found


def refuse_mixing(files: Inputs, answers: Mapping[Path, Any]) -> None:
    """Refuse studies of different questions, and files that hold the same answers twice."""
    if len(answers) < 2:
        return
    questions = {}
    for path in answers:
        content = files._standard if path == STANDARD else path
        if content and (question := question_in(content, name_of(path))):
            questions[path] = question
    by_wording = {
        " ".join(normalize("NFC", question).casefold().split()): path
        for path, question in questions.items()
    }
    if len(by_wording) > 1:
        one, other = (f"{name_of(p)} asks {questions[p]!r}" for p in list(by_wording.values())[:2])
        raise InputError(
            f"{one}, but {other}. Give studies of one question. If both mean the same, export "
            "each with pairlearn study FILE -o PAIRS, and give the exports."
        )
    refuse_copies(answers)


def _joined(files: Inputs, found: dict[Path, Any]) -> Answers:
    if len(found) == 1:
        return next(iter(found.values()))
    kinds = {type(pairs): path for path, pairs in reversed(found.items())}
    if len(kinds) > 1:
        raise InputError(
            f"{kinds[Comparisons]} holds comparisons, and {kinds[Similarities]} "
            "similarities. Give files that answer one question."
        )
    refuse_mixing(files, found)
    for pairs, name in zip(found.values(), _names(list(found)), strict=True):
        if pairs.judge is None:
            pairs._judge = np.full(pairs.n_pairs, name, dtype=object)
    return next(iter(kinds)).concatenate(found.values())


def _names(paths: list[Path]) -> list[str]:
    """Take as little of each path as tells it from the others, since the model keeps it."""
    stems = [Path(name_of(path).removesuffix(".gz")).stem for path in paths]
    within = [f"{path.absolute().parent.name}/{path.name}" for path in paths]
    numbered = [f"{stem} {k}" for k, stem in enumerate(stems, 1)]
    return next(names for names in (stems, within, numbered) if len(set(names)) == len(names))
