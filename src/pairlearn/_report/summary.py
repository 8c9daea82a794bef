"""A fitted model in plain words, and as JSON."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pairlearn._cli.terminal import table
from pairlearn._data.tables.table import Table
from pairlearn._estimators.result import FitResult
from pairlearn._judges.verdicts import standing_out
from pairlearn._report.verdict import Verdict, verdict
from pairlearn._utils.errors import count, listing, quote
from pairlearn._utils.figures import rounded

_QUARTILES = (0.25, 0.5, 0.75)
_METHODS = {
    "RiskApproximationRegressor": "Risk approximation (Xu et al. 2019)",
    "TargetTransformRegressor": "Target transformation (Xu et al. 2019)",
    "RankMatchRegressor": "RankSVM, matched to the target's quantiles (Xu et al. 2019)",
    "CIPSClassifier": "CIPS (Bao et al. 2022)",
    "SDClassifier": "An unbiased risk (Shimada et al. 2021)",
    "SLLCClassifier": "SLLC (Bellet et al. 2012)",
}


def facts(result: FitResult[Any]) -> dict[str, Any]:
    columns = _columns(result)
    known: dict[str, Any] = {"estimator": result.estimator, **result.summary, "columns": columns}
    said = verdict(result)
    known["verdict"] = {"grade": said.grade, "headline": said.headline, "warnings": said.warnings}
    if result.has_classes:
        known |= {"classes": result.output.names.tolist(), "classes_named": result.output.named}
        return known | {"class_shares": result.output.shares.tolist()}
    if result.effects:
        known["effects"] = result.effects._rows()
    target = result.output.target()
    return known | {"target_quartiles": None if target is None else target.ppf(_QUARTILES).tolist()}


def describe(result: FitResult[Any], files: Mapping[str, str] | None = None) -> str:
    """`files` says how each input of the fit was read."""
    columns = _columns(result)
    kinds = list(columns.values())
    features = f"{kinds.count('number'):,} numeric, {kinds.count('category'):,} categorical"
    if "text" in kinds:
        features += f", {kinds.count('text'):,} of free text"
    if "photo" in kinds:
        features += f", {kinds.count('photo'):,} of photos"
    if unused := [name for name, kind in columns.items() if kind == "unused"]:
        features += f"; nothing to learn from {listing(unused, 4)}"
    said = verdict(result)
    fit = _default_lines(result, said) if result.is_default else _published_lines(result)
    output = _class_lines(result) if result.has_classes else _value_lines(result)
    read = {"Read": _read(result.summary)} | ({"Features": f"{features}."} if kinds else {})
    model = {**(files or {}), **read, **_text_lines(result), **fit, **output}
    return f"{table(model)}\n\n{table({'Verdict': said.headline, **said.findings})}"


def list_warnings(result: FitResult[Any]) -> list[str]:
    return [table({"Warning": text}) for text in verdict(result).warnings]


def _text_lines(result: FitResult[Any]) -> dict[str, str]:
    lines = {}
    if prompts := result.encoder.prompts:
        lines["Prompt"] = (
            f"{listing(prompts, 4)}, which the two items of a pair share. Predictions compare "
            "the replies to one prompt."
        )
    if models := {each.model: each.revision for each in result.encoder.pretrained}:
        named = (f"{name} (revision {at[:7]})" if at else name for name, at in models.items())
        lines["Embeddings"] = f"{' and '.join(named)}."
    return lines


def list_columns(result: FitResult[Any]) -> str:
    columns = _columns(result)
    lines = {}
    titles = {"number": "Numbers", "category": "Categories", "text": "Text", "photo": "Photos"}
    for kind, title in titles.items():
        if names := [name for name in columns if columns[name] == kind]:
            lines[title] = listing(names, 30)
    return table(lines)


def _columns(result: FitResult[Any]) -> dict[str, str]:
    if result.encoder.is_sparse:
        return dict.fromkeys(result.encoder.names, "number")
    kinds = dict.fromkeys(result.encoder.names, "unused")
    for feature in reversed(result.encoder.features):
        kinds[feature.name] = feature.holds
    return kinds


def _choice(summary: dict[str, Any]) -> str:
    words = {
        "linear": "a linear model",
        "clusters": "a vote of clusters",
        "diffusion": "a model that is smooth along the clusters",
        "mixture": "Gaussian classes",
        "neural": f"a neural network, trained for {count(summary['rounds'], 'epoch')}",
        "ranks": "the given scores' ranks",
        "scores": "the given scores",
        "smooth": "a smooth nonlinear model",
        "trees": f"{count(summary['rounds'], 'round')} of boosted trees",
    }
    # Parts that would show as 0% are left to --json.
    parts = {kind: share for kind, share in summary["parts"].items() if share > 0.005}
    if len(parts) <= 1:
        text = "".join(words.get(kind, kind) for kind in parts).capitalize()
    else:
        *most, last = (f"{words.get(kind, kind)} ({share:.0%})" for kind, share in parts.items())
        text = f"A blend of {', '.join(most)} and {last}"
    return f"{text}." + ("" if summary["converged"] else " The solver did not converge.")


def _read(summary: dict[str, Any]) -> str:
    if "n_pairs" not in summary:
        return f"The labels of {count(summary['n_items'], 'item')}."
    if "n_same" in summary:
        answers = f'{count(summary["n_pairs"], "answer")} ({summary["n_same"]:,} "same")'
    elif (seen := summary.get("seen", "both")) != "both":
        answers = f"{count(summary['n_pairs'], 'comparison')} (the {seen} alone)"
    else:
        answers = f"{count(summary['n_pairs'], 'comparison')} ({count(summary['n_ties'], 'tie')})"
    labels = f", and {count(summary['n_labels'], 'label')}" if summary.get("n_labels") else ""
    read = f"{answers} about {summary['n_compared']:,} of {summary['n_items']:,} items{labels}."
    if "n_effective" in summary:
        read += f" With their weights, the items count as {summary['n_effective']:,.0f}."
    return read


def _default_lines(result: FitResult[Any], said: Verdict) -> dict[str, str]:
    lines = {
        "Chose": _choice(result.summary) if result.summary["parts"] else None,
        "Judges": _judges(result),
        "Slips": said.slips,
        "Controls": _controls(result.effects) if result.effects else None,
    }
    return {title: text for title, text in lines.items() if text}


def _controls(effects: Table) -> str:
    parts = (
        f"{quote(row['term'])} {rounded(row['estimate'])} ({rounded(row['lower'])} to "
        f"{rounded(row['upper'])})"
        for row in effects._rows()
    )
    return (
        "A unit of each sways a judge as much as so many standard deviations of the value, with "
        f"95% bounds: {', '.join(parts)}. Predictions leave that out. The held-out accuracy and "
        "chance both count it."
    )


def _judges(result: FitResult[Any]) -> str:
    """Name the judges who stand out, and any lean of the whole crowd."""
    if not (table := result.judges):
        return ""
    names, parts = table["judge"], []
    if len(names) > 1:
        parts = standing_out(table)
        parts = [f"{len(names):,}." if parts else f"{len(names):,}, and none stands out.", *parts]
        if n_unsure := np.count_nonzero(table["verdict"] == "unsure"):
            parts.append(f"For {n_unsure:,}, the answers don't show enough for a verdict.")
        if result.summary.get("tastes_differ"):
            parts.append("They differ in taste, so every answer counts as it was given.")
    sided = ~np.isnan(table["bias"])
    if not result.has_classes and (n := table["answers"][sided].sum()):
        lean = table["bias"][sided] @ table["answers"][sided] / n
        if abs(lean) > 0.03 + 1.5 / np.sqrt(n):
            parts.append(f"Between equal items, the first is picked {0.5 + lean:.0%} of the time.")
    return " ".join(parts)


def _published_lines(result: FitResult[Any]) -> dict[str, str]:
    summary = result.summary
    method = _METHODS[result.estimator]
    if "risk" in summary:
        method += f", {summary['risk'].upper()}"
    penalty = f"a penalty of {summary['penalty']:.3g}" if summary["penalty"] else "no penalty"
    stopped = "" if summary.get("converged", True) else " The solver did not converge."
    lines = {"Method": f"{method}: a linear model with {penalty}.{stopped}"}
    if "err" in summary:
        lines["Err"] = (
            f"{rounded(summary['err'], 4)} in the target's units. The bound on the method's "
            "bias is proportional to it, and it is 0 for a uniform target."
        )
    return lines


def _value_lines(result: FitResult[Any]) -> dict[str, str]:
    if (target := result.output.target()) is None:
        return {"Predicts": "Percentiles from 0 to 1, as no target was given."}
    low, median, high = (rounded(value, 4) for value in target.ppf(_QUARTILES))
    what = f"{quote(result.value_name)}, in the" if result.value_name else "The"
    text = f"{what} target's units: median {median}, quartiles {low} and {high}."
    if groups := result.groups:
        text += (
            f" Each of {count(len(groups.names), 'group')} in {quote(groups.column)} has its own."
        )
    return {"Predicts": text}


def _class_lines(result: FitResult[Any]) -> dict[str, str]:
    sizes = sorted(zip(result.output.shares, result.output.names, strict=True), key=lambda x: -x[0])
    classes = ", ".join(f"{quote(name)}\xa0{share:.0%}" for share, name in sizes)
    rule = "size" if result.parameters.get("prior") is None else "the prior"
    advice = "" if result.output.named else f" They are numbered by {rule}; --labels names them."
    return {"Classes": f"{classes}.{advice}"}
