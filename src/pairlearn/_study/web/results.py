"""The organiser's tables, rounded once, so that the page and the workbook agree."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from pairlearn._io.formats.study import answer_columns, check_columns, comment_columns
from pairlearn._io.formats.study_database import PERSON, Study
from pairlearn._io.writers import workbook_bytes
from pairlearn._study.items import ShownItems
from pairlearn._study.status import status
from pairlearn._study.web.cards import glimpses
from pairlearn._study.web.refits import Review
from pairlearn._study.web.site import Site

_ID = "The item's id."
_OF_ITEMS = {
    "id": _ID,
    "shown": "A little of what the judges saw, from where it differs from the other items.",
    "answers": "How many answers the item is in.",
}
_OF_PAIRS = {
    "judge": "Who answered.",
    "first": "The item that was shown as A. For named replies, it is the name.",
    "second": "The item that was shown as B.",
}
_MEANINGS = {
    "Ranking": _OF_ITEMS
    | {
        "place": "1 is the item that the judges choose most. Equal percentiles share a place.",
        "percentile": "The estimated share of the items, in percent, that stand below this one.",
        "lower": "The lower bound of the percentile. It lies between the two 90% of the time.",
        "upper": "The upper bound of the percentile.",
    },
    "Classes": _OF_ITEMS
    | {
        "class": "Items with the same number are estimated to be alike.",
        "probability": "The chance, in percent, that the item is in this class.",
    },
    "Answers": _OF_PAIRS
    | {
        "outcome": "1 if the judge chose the first, 0 for the second, and 0.5 for about equal.",
        "same": "1 if the judge called the two the same, and 0 if different.",
        "sampling": "Whether the pair was random, or was targeted by the answers before it.",
        "id_a": "The id of the first reply.",
        "id_b": "The id of the second reply.",
    },
    "Judges": {
        "judge": "The judge's name or code.",
        "kind": "A person, a model or a function.",
        "answers": "How many pairs the judge answered, without skips and checks.",
        "skipped": "How many pairs the judge skipped.",
        "pace": "The median time for a pair, in seconds.",
        "left": "The share of the answers, in percent, that went to A. 50 is no lean.",
        "checks": "How many pairs with a known answer the judge has done, with any skips.",
        "checks_right": "How many of those had the known answer. It is no ground to reject work.",
        "verdict": "Whether the judge agrees with the others. It is unsure until enough shows.",
        "reliability": "1 for a sound judge, 0 for guesses, and -1 for answers that run backwards.",
    },
    "Comments": {"id": _ID, "judge": "Who wrote the comment.", "comment": "What they wrote."},
    "Checks": _OF_PAIRS
    | {
        "expected": "The known answer, in the form of the sheet Answers.",
        "given": "The judge's answer. It is empty for a skip.",
    },
}


def estimate_table(review: Review, kind: str) -> dict[str, Any]:
    """Return the judged items in order, each by its `row`."""
    estimates = review.estimates
    if kind == "same":
        # No class is ever certain.
        figures = {
            "class": estimates["estimate"],
            "probability": np.round(100 * np.minimum(estimates["probability"], 0.99)),
        }
    else:
        percentile = np.round(100 * estimates["estimate"], 1)
        figures = {
            "place": 1 + np.searchsorted(-percentile, -percentile),
            "percentile": percentile,
            **{bound: np.round(100 * estimates[bound]) for bound in ("lower", "upper")},
        }
    return {"row": estimates["row"], **figures, "answers": estimates["answers"]}


def judge_rows(site: Site, facts: dict[str, Any], review: Review | None) -> list[dict[str, Any]]:
    """Return a row for each judge who has replied, and then for the rest of the roster."""
    rows = [_judge_row(judge, review) for judge in facts["judges"]]
    replied = {row["judge"].casefold() for row in rows}
    blank = dict.fromkeys(_MEANINGS["Judges"]) | {"kind": PERSON, "answers": 0, "skipped": 0}
    invited = (judge.name for judge in site.settings.invited or ())
    return rows + [blank | {"judge": name} for name in invited if name.casefold() not in replied]


def _judge_row(judge: dict[str, Any], review: Review | None) -> dict[str, Any]:
    verdict, reliability = None, None
    if review and judge["judge"] in review.judges:
        verdict, reliability = review.judges[judge["judge"]]
        if not (review.summary["better_than_chance"] or review.summary["tastes_differ"]):
            verdict = "unsure"
    bias, has_checks = judge["side_bias"], judge["n_checks"] > 0
    return {
        "judge": judge["judge"],
        "kind": judge["kind"],
        "answers": judge["n_answers"],
        "skipped": judge["n_skipped"],
        "pace": round(judge["median_seconds"], 1),
        "left": None if bias is None else round(100 * (0.5 + bias)),
        "checks": judge["n_checks"] if has_checks else None,
        "checks_right": judge["n_checks_right"] if has_checks else None,
        "verdict": verdict,
        "reliability": None
        if reliability is None or verdict == "unsure"
        else round(reliability, 2),
    }


def workbook(site: Site, study: Study, review: Review | None) -> bytes:
    """Return all the results, with a last sheet that explains each column."""
    kind, judges = site.settings.kind, judge_rows(site, status(study), review)
    sheets = {
        "Classes" if kind == "same" else "Ranking": _with_ids(review, site.items, kind),
        "Answers": answer_columns(study),
        "Judges": {name: [row[name] for row in judges] for name in _MEANINGS["Judges"]},
        "Comments": comment_columns(study),
    }
    if len((checks := check_columns(study))["judge"]):
        sheets["Checks"] = checks
    else:
        del sheets["Judges"]["checks"], sheets["Judges"]["checks_right"]
    # The answers about named replies hold their whole texts too, which a cell may have no room for.
    sheets["Answers"] = {k: v for k, v in sheets["Answers"].items() if k in _MEANINGS["Answers"]}
    lines: list[Any] = [
        (name, k, _MEANINGS[name][k]) for name, columns in sheets.items() for k in columns
    ]
    lines += [(None, None, note) for note in _notes(site, review)]
    sheets["About"] = dict(
        zip(("sheet", "column", "meaning"), map(list, zip(*lines, strict=True)), strict=True)
    )
    return workbook_bytes(sheets, Path("results.xlsx"))


def _with_ids(review: Review | None, items: ShownItems, kind: str) -> dict[str, Any]:
    if not review:
        return {"id": []}
    columns = estimate_table(review, kind)
    rows = columns.pop("row").tolist()
    shown = glimpses(items, rows)
    return (
        {"id": [items.ids[row] for row in rows]}
        | columns
        | ({"shown": shown} if any(shown) else {})
    )


def _notes(site: Site, review: Review | None) -> Iterable[str]:
    """Yield what the page says around its tables, without which they could mislead."""
    yield f"The question: {site.settings.question}"
    if not review:
        return
    summary = review.summary
    yield f"The estimates are from {review.n_answers:,} answers. An item with none is left out."
    if not summary["better_than_chance"]:
        yield "So far the estimates could be luck."
    elif summary["n_groups"] > 1 and not review.with_features:
        yield f"The items are in {summary['n_groups']:,} sets that no answer connects."
    if summary["n_turned_round"]:
        yield "The estimates turn a reversed judge round. The sheet Answers has all as given."
