"""A fitted model in plain words, and as JSON."""

import textwrap
from typing import Any

from pairlearn._data.features import Category
from pairlearn._errors import count, listing, quote
from pairlearn._estimators.classifier import PairClassifier
from pairlearn._estimators.regressor import PairRegressor
from pairlearn._files.model_file import Model

_QUARTILES = (0.25, 0.5, 0.75)


def facts(model: Model) -> dict[str, Any]:
    columns = _columns(model)
    known: dict[str, Any] = {
        "estimator": type(model).__name__,
        **model.summary_,
        "columns": columns,
    }
    if isinstance(model, PairClassifier):
        known |= {"classes": model.classes_.tolist(), "classes_named": model._named}
        return known | {"class_shares": model.class_shares_.tolist()}
    target = model._link.target()
    return known | {"target_quartiles": None if target is None else target.ppf(_QUARTILES).tolist()}


def describe(model: Model) -> str:
    summary, columns = model.summary_, _columns(model)
    if isinstance(model, PairRegressor):
        answers = f"{count(summary['n_pairs'], 'comparison')} ({count(summary['n_ties'], 'tie')})"
        own, chance = _regressor_lines(model), "chance"
    else:
        answers = f'{count(summary["n_pairs"], "answer")} ({summary["n_same"]:,} "same")'
        own, chance = _classifier_lines(model), "always giving the commoner answer"
    kinds = list(columns.values())
    features = f"{kinds.count('number'):,} numeric, {kinds.count('category'):,} categorical"
    if unused := [name for name, kind in columns.items() if kind == "unused"]:
        features += f"; nothing to learn from {listing(unused, 4)}"
    held_out = (
        f"{summary['held_out_accuracy']:.1%} of untied answers about unseen items are predicted "
        f"correctly ({chance}: {summary['chance_accuracy']:.1%})."
    )
    if not summary["better_than_chance"]:
        held_out += " That is no better than chance, allowing for luck."
    return _table(
        {
            "Read": f"{answers} about {summary['n_compared']:,} of {summary['n_items']:,} items.",
            "Features": f"{features}.",
            "Chose": _choice(summary),
            "Held out": held_out,
            **own,
        }
    )


def list_columns(model: Model) -> str:
    columns = _columns(model)
    lines = {}
    for title, kind in (("Numbers", "number"), ("Categories", "category")):
        if names := [name for name in columns if columns[name] == kind]:
            lines[title] = listing(names, 30)
    return _table(lines)


def _columns(model: Model) -> dict[str, str]:
    kinds = dict.fromkeys(model._encoder.names, "unused")
    for feature in model._encoder.features:
        kinds[feature.name] = "category" if isinstance(feature, Category) else "number"
    return kinds


def _choice(summary: dict[str, Any]) -> str:
    words = {
        "linear": "a linear model",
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


def _regressor_lines(model: PairRegressor) -> dict[str, str]:
    lines = {}
    if noise := model.summary_["judge_noise"]:
        lines["Noise"] = (
            f"{noise:.0%} of what the features leave unexplained comes from the judges' slips and "
            "ties. Intervals leave that part out."
        )
    if (target := model._link.target()) is None:
        return lines | {"Predicts": "Percentiles from 0 to 1, as no target was given."}
    low, median, high = (f"{value:,.10g}" for value in map(_rounded, target.ppf(_QUARTILES)))
    return lines | {"Predicts": f"The target's units: median {median}, quartiles {low} and {high}."}


def _classifier_lines(model: PairClassifier) -> dict[str, str]:
    summary = model.summary_
    method = (
        "with no label. That assumes randomly drawn pairs, and is too high if answers are mistaken"
        if len(model.classes_) == 2
        else "with no label, under the model"
    )
    lines = {"Error": f"{summary['estimated_error']:.1%} of new items, estimated {method}."}
    sizes = sorted(zip(model.class_shares_, model.classes_, strict=True), key=lambda x: -x[0])
    classes = ", ".join(f"{quote(name)}\xa0{share:.0%}" for share, name in sizes)
    advice = "" if model._named else " They are numbered by size; --labels names them."
    return lines | {"Classes": f"{classes}.{advice}"}


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")


def _table(lines: dict[str, str]) -> str:
    filled = (
        textwrap.fill(text, 88, initial_indent=f"{title:<12}", subsequent_indent=" " * 12)
        for title, text in lines.items()
    )
    # A no-break space keeps a class and its share on one line.
    return "\n".join(filled).replace("\xa0", " ")
