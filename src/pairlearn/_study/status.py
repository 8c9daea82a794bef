"""How far a study has come, and what its replies show of each judge."""

import sys
import weakref
from collections import Counter
from functools import cached_property
from os import PathLike
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Any

import numpy as np

from pairlearn._data.tables.table import Table
from pairlearn._io.formats import sources
from pairlearn._io.formats.study import (
    StudyPairs,
    answer_columns,
    check_columns,
    comment_columns,
    log_odds,
    reply_columns,
)
from pairlearn._io.formats.study_database import Study
from pairlearn._utils.errors import InputError, count
from pairlearn._utils.significance import LIKELY, PLAIN
from pairlearn._utils.warnings import Private, warn

if TYPE_CHECKING:
    from pairlearn._data.answers.comparisons import Comparisons
    from pairlearn._data.answers.similarities import Similarities

_SIDES = "side_bias", "side_bias_se", "order_agreement", "order_correlation"
_JUDGE_COLUMNS = (
    *("judge", "kind", "n_answers", "n_skipped", "n_pending", "n_rounds", "n_replies"),
    *("input_tokens", "output_tokens", *_SIDES, "median_seconds", "n_checks", "n_checks_right"),
)


def read_study(path: str | PathLike[str]) -> "StudyContents":
    """Read what `pairlearn study` shows and exports, even while answers are arriving.

    Parameters
    ----------
    path : path
        A study that `ask` or `collect` wrote. It is left as it is.

    Returns
    -------
    dict
        The facts that `pairlearn study --json` prints, such as `question`, `n_answers` and
        `n_pending`. It has these too, all from one moment:

        - `.judges`, a `Table` of each judge's counts, side bias and pace;
        - `.answers`, a `Table` of `first`, `second`, `outcome` or `same`, `judge` and `sampling`;
        - `.replies`, a `Table` of every reply as it came, with skips, times and tokens;
        - `.comments`, a `Table` of `id`, `judge` and `comment`, item by item;
        - `.checks`, a `Table` of the replies to pairs with a known answer, which no fit reads;
        - `.ids`, the items' ids;
        - `.pairs(ids=None)`, the answers as `Comparisons` or `Similarities`, for a table whose
          rows have these ids. By default they are `.ids`.

    Examples
    --------
    >>> from pairlearn import ask, read_study
    >>> def longer(first, second):
    ...     return len(first) > len(second)
    >>> _ = ask(["fig", "pear", "apple"], longer, 3, study="fruit.db", question="Which is longer?")
    >>> study = read_study("fruit.db")
    >>> study["question"], study["n_answers"], study.judges["judge"].tolist()
    ('Which is longer?', 3, ['longer'])
    >>> list(study.answers), len(study.replies["answer"]), study.pairs().n_pairs
    (['first', 'second', 'outcome', 'judge', 'sampling'], 6, 3)
    """
    if not isinstance(path, str | PathLike):
        raise InputError(f"path is a {type(path).__name__}. Give the name of a study's file.")
    path = Path(path)
    return StudyContents(Study.read(sources.path_or_input(path), sources.name_of(path)))


class StudyContents(dict[str, Any]):
    """What `read_study` returns. It keeps a copy of the study, and makes each table on demand."""

    def __init__(self, study: Study) -> None:
        self._study = study
        weakref.finalize(self, study.close)
        super().__init__(status(study))

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_bytes, (self._study.content(), self._study.source)

    @cached_property
    def judges(self) -> Table:
        def cells(name: str) -> list[Any]:
            return [np.nan if judge[name] is None else judge[name] for judge in self["judges"]]

        return Table({name: cells(name) for name in _JUDGE_COLUMNS})

    @cached_property
    def answers(self) -> Table:
        return Table(answer_columns(self._study))

    @cached_property
    def replies(self) -> Table:
        return Table(reply_columns(self._study))

    @cached_property
    def comments(self) -> Table:
        return Table(comment_columns(self._study))

    @cached_property
    def checks(self) -> Table:
        return Table(check_columns(self._study))

    @property
    def ids(self) -> list[str]:
        return list(self._study.ids().values())

    def pairs(self, ids: Any = None) -> "Comparisons | Similarities":
        from pairlearn._data.answers.comparisons import Comparisons
        from pairlearn._data.answers.similarities import Similarities
        from pairlearn._io.formats.study import study_table

        kind = Similarities if self["kind"] == "same" else Comparisons
        return kind.from_frame(study_table(self._study), self.ids if ids is None else ids)


def _from_bytes(content: bytes, source: str) -> StudyContents:
    return StudyContents(Study.in_memory(content, source))


def status(study: Study) -> dict[str, Any]:
    """Return the facts that `pairlearn study --json` prints."""
    with study.transaction(writing=False):
        heading, pairs = study.heading(), StudyPairs.of(study)
        n_items, named, efforts = len(study.ids()), study.judges(), study.efforts()
        checks, n_comments = study.checks(), len(study.comments())
    n_checks = Counter(name for name, *_ in checks)
    n_right = Counter(name for name, *_, expected, given in checks if given == expected)
    by_judge, judges = pairs.by_judge(), []
    for number, effort in sorted(efforts.items()):
        judged, name = by_judge.get(number) or pairs.take(np.arange(0)), named[number].name
        judges.append(
            {
                "judge": name,
                "kind": named[number].kind,
                **_sizes(judged),
                "n_replies": len(effort.seconds),
                "input_tokens": effort.input_tokens,
                "output_tokens": effort.output_tokens,
                **_sides(judged, heading.kind),
                "skipped": dict(effort.reasons.most_common()),
                "median_seconds": median(effort.seconds),
                "n_checks": n_checks[name],
                "n_checks_right": n_right[name],
            }
        )
    return {
        "format": study.format,
        "question": heading.question,
        "kind": heading.kind,
        "columns": list(heading.columns),
        "n_items": n_items,
        "n_judges": len(judges),
        **_sizes(pairs),
        "n_comments": n_comments,
        "judges": judges,
    }


def _sizes(pairs: StudyPairs) -> dict[str, Any]:
    return {
        "n_answers": int(pairs.answered.sum()),
        "n_skipped": int(pairs.skipped.sum()),
        "n_pending": int((~pairs.finished).sum()),
        "n_rounds": len(set(pairs.round[pairs.finished].tolist())),
    }


def _sides(pairs: StudyPairs, kind: str) -> dict[str, float | None]:
    """Measure how the order of the items sways a judge. A figure is None where nothing shows it."""
    facts: dict[str, float | None] = dict.fromkeys(_SIDES)
    straight, swapped = pairs.by_order[:, pairs.answered]
    twice = ~np.isnan(swapped)
    if kind == "larger" and len(straight):
        leanings = pairs.leanings
        facts["side_bias"] = float(leanings.mean())
        # Were there no bias, each pair's leaning would as likely have had the other sign.
        facts["side_bias_se"] = float(np.linalg.norm(leanings) / len(leanings))
    if twice.any():
        odds = log_odds(np.stack([straight, swapped])[:, twice])
        facts["order_agreement"] = float(np.mean(np.sign(odds[0]) == np.sign(odds[1])))
        if np.ptp(odds, axis=1).all():  # A side bias leaves this correlation as it is.
            facts["order_correlation"] = float(np.corrcoef(odds).flat[1])
    return facts


def warn_of_judge(
    judge: dict[str, Any],
    least_bias: float = 0.1,
    least_agreement: float = 0.6,
    fewest_pairs: int = 20,
) -> None:
    """Warn of the skips of one of the status's judges, a side bias, and orders that disagree.

    A bias under `least_bias` costs little, however sure it is. Agreement under `least_agreement` is
    near a coin's, which fewer than `fewest_pairs` can't show.
    """
    name, n_answers = Private.cell(judge["judge"]), judge["n_answers"]
    if n_skipped := judge["n_skipped"]:
        reason, n_times = next(iter(judge["skipped"].items()))
        warn(
            "skipped_pairs",
            "{name} gave no answer for {pairs} of {n_all:,}, recorded as skipped. The commonest "
            "reason, in {n_times:,}: {reason}.",
            name=name,
            pairs=count(n_skipped, "pair"),
            n_all=n_skipped + n_answers,
            n_times=n_times,
            reason=Private(reason),
        )
    bias, agreement = judge["side_bias"], judge["order_agreement"]
    if bias and abs(bias) > max(least_bias, PLAIN.z * judge["side_bias_se"]):
        warn(
            "side_bias",
            "{name} has a side bias: it gives {share:.0%} to the item shown {side}. The two orders "
            "cancel that, but each answer tells less.",
            name=name,
            share=0.5 + abs(bias),
            side="first" if bias > 0 else "second",
        )
    if agreement is None or n_answers < fewest_pairs:
        return
    # A side bias caps how far letters correlate, so a stricter level would fail good judges.
    are_related = (judge["order_correlation"] or 0) * n_answers**0.5 > LIKELY.z
    if agreement < least_agreement and not are_related:
        warn(
            "orders_disagree",
            "{name} gives the same verdict in both orders for only {share:.0%} of the pairs, and "
            "one order's reply says little of the other's. It may be unable to judge this.",
            name=name,
            share=agreement,
        )


def describe_judge(judge: dict[str, Any]) -> str:
    """Put one of the status's judges into words."""
    sizes = [count(judge["n_answers"], "answer")]
    unanswered = {"skipped": judge["n_skipped"], "to come": judge["n_pending"]}
    sizes += [f"{n_pairs:,} {word}" for word, n_pairs in unanswered.items() if n_pairs]
    text = f"{judge['judge']}: {', '.join(sizes)}."
    if reasons := judge["skipped"]:
        text += f" Reasons: {', '.join(f'{why} ({n:,})' for why, n in reasons.items())}."
    if (bias := judge["side_bias"]) is not None:
        text += f" Side bias: {0.5 + bias:.0%} goes to the item shown first, where 50% is none."
    if (agreement := judge["order_agreement"]) is not None:
        text += f" The two orders agree on {agreement:.0%} of the pairs."
    if judge["kind"] == "person":
        text += f" Pace: {judge['median_seconds']:,.1f} seconds a pair."
    if judge["n_checks"]:
        text += f" Checks: {judge['n_checks_right']:,} of {judge['n_checks']:,} right."
    if judge["input_tokens"]:
        text += f" Tokens: {judge['input_tokens']:,} in, {judge['output_tokens']:,} out."
    return text


def say(text: str) -> None:
    """Tell the user how a run is going, with escapes for what could steer a terminal."""
    escaped = (letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
    print("".join(escaped), file=sys.stderr, flush=True)
