"""How far a study has come, and what its replies show of each judge."""

from collections import Counter, defaultdict
from statistics import median
from typing import Any

import numpy as np

from pairlearn._io.formats.study import VERSION, Study, StudyPairs, log_odds
from pairlearn._utils.errors import count
from pairlearn._utils.types import Floats
from pairlearn._utils.warnings import Private, warn

_LEANING, _STANDARD_ERRORS = 0.1, 3.0
_LEAST_AGREEMENT, _FEWEST_PAIRS = 0.6, 20
_RELATED = 1.645
"""In standard errors. A side bias caps how far letters correlate, so more fails good judges."""
_OTHER_PAIRS = {"n_skipped": "skipped", "n_pending": "to come"}
_OF_REPLIES = "FROM replies JOIN pairs ON number = pair"


def status(study: Study) -> dict[str, Any]:
    with study.transaction(writing=False):
        heading, pairs = study.heading(), StudyPairs.of(study)
        ((n_items,),) = study.rows("SELECT count(*) FROM items")
        named = study.rows("SELECT number, name, kind FROM judges ORDER BY number")
        sums = "count(*), sum(input_tokens), sum(output_tokens)"
        used = {k: own for k, *own in study.rows(f"SELECT judge, {sums} {_OF_REPLIES} GROUP BY 1")}
        reasons: dict[int, Counter[str]] = defaultdict(Counter)
        for k, reason in study.rows(
            f"SELECT judge, min(reason) {_OF_REPLIES} WHERE reason IS NOT NULL GROUP BY pair"
        ):
            reasons[k][reason] += 1
        seconds = defaultdict(list)
        for k, own in study.rows(f"SELECT judge, seconds + 0 {_OF_REPLIES}"):
            seconds[k].append(own)
    by_judge = pairs.by_judge()
    judges = [
        {"judge": name, "kind": kind}
        | _sizes(by_judge[k])
        | dict(zip(("n_replies", "input_tokens", "output_tokens"), used[k], strict=True))
        | _sides(by_judge[k], heading.kind)
        | {"skipped": dict(reasons[k].most_common()), "median_seconds": median(seconds[k])}
        for k, name, kind in named
        if k in used
    ]
    return {
        "format": VERSION,
        "question": heading.question,
        "kind": heading.kind,
        "columns": list(heading.columns),
        "n_items": n_items,
        "n_judges": len(judges),
        **_sizes(pairs),
        "judges": judges,
    }


def _sizes(pairs: StudyPairs) -> dict[str, Any]:
    return {
        "n_answers": int(pairs.answered.sum()),
        "n_skipped": int(pairs.skipped.sum()),
        "n_pending": int((~pairs.finished).sum()),
        "n_rounds": len(set(pairs.round[pairs.finished].tolist())),
    }


def _sides(pairs: StudyPairs, kind: str) -> dict[str, Any]:
    """`side_bias` is the share of the replies that go to the item shown first, less a half."""
    one, other = pairs.by_order[:, pairs.answered]
    if not len(one):
        return dict.fromkeys(("side_bias", "side_bias_se", "order_agreement", "order_correlation"))
    twice = ~np.isnan(other)
    leanings = np.where(twice, (one - other) / 2, one - 0.5)
    agree = (np.sign(one - 0.5) == np.sign(other - 0.5))[twice]
    sided = kind == "larger"
    return {
        "side_bias": float(leanings.mean()) if sided else None,
        # Were there no bias, each pair's leaning would as likely have had the other sign.
        "side_bias_se": float(np.linalg.norm(leanings) / len(one)) if sided else None,
        "order_agreement": float(agree.mean()) if twice.any() else None,
        "order_correlation": _correlation(one[twice], other[twice]),
    }


def _correlation(one: Floats, other: Floats) -> float | None:
    """That of the log odds, which a side bias leaves as it is. None where one does not vary."""
    odds = log_odds(np.stack([one, other]))
    return float(np.corrcoef(odds).flat[1]) if len(one) and np.ptp(odds, axis=1).all() else None


def warn_of_judge(judge: dict[str, Any]) -> None:
    """`judge` is one of the status's."""
    name, bias, agreement = (
        Private.cell(judge["judge"]),
        judge["side_bias"],
        judge["order_agreement"],
    )
    if n_skipped := judge["n_skipped"]:
        reason, n_times = next(iter(judge["skipped"].items()))
        warn(
            "skipped_pairs",
            "{name} gave no answer for {pairs} of {n_all:,}, recorded as skipped. The commonest "
            "reason, in {n_times:,}: {reason}.",
            name=name,
            pairs=count(n_skipped, "pair"),
            n_all=n_skipped + judge["n_answers"],
            n_times=n_times,
            reason=Private(reason),
        )
    if bias and abs(bias) > max(_LEANING, _STANDARD_ERRORS * judge["side_bias_se"]):
        warn(
            "side_bias",
            "{name} has a side bias: it gives {share:.0%} to the item shown {side}. The two orders "
            "cancel that, but each answer tells less.",
            name=name,
            share=0.5 + abs(bias),
            side="first" if bias > 0 else "second",
        )
    if agreement is None or (n_answers := judge["n_answers"]) < _FEWEST_PAIRS:
        return
    related = (judge["order_correlation"] or 0) * n_answers**0.5 > _RELATED
    if agreement < _LEAST_AGREEMENT and not related:
        warn(
            "orders_disagree",
            "{name} gives the same verdict in both orders for only {share:.0%} of the pairs, and "
            "one order's reply says little of the other's. It may be unable to judge this.",
            name=name,
            share=agreement,
        )


def describe_judge(judge: dict[str, Any]) -> str:
    words = [count(judge["n_answers"], "answer")]
    words += [f"{judge[k]:,} {w}" for k, w in _OTHER_PAIRS.items() if judge[k]]
    text = f"{judge['judge']}: {', '.join(words)}."
    if reasons := judge["skipped"]:
        text += f" Reasons: {', '.join(f'{why} ({n:,})' for why, n in reasons.items())}."
    if (bias := judge["side_bias"]) is not None:
        text += f" Side bias: {0.5 + bias:.0%} goes to the item shown first, where 50% is none."
    if (agreement := judge["order_agreement"]) is not None:
        text += f" The two orders agree on {agreement:.0%} of the pairs."
    if judge["kind"] == "person":
        text += f" Pace: {judge['median_seconds']:,.1f} seconds a pair."
    if judge["input_tokens"]:
        text += f" Tokens: {judge['input_tokens']:,} in, {judge['output_tokens']:,} out."
    return text
