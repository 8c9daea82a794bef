"""A fitted model in plain words, and as JSON."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np

from pairlearn._data.encoders.columns import Category, Number
from pairlearn._data.targets.target import Target
from pairlearn._diagnosis.figures import rounded
from pairlearn._estimators.classes import Classifier
from pairlearn._estimators.default import DefaultEstimator
from pairlearn._estimators.regressor import PairRegressor
from pairlearn._estimators.uncoupled import UncoupledRegressor
from pairlearn._files.model_file import Model
from pairlearn._inference.judges.dawid_skene import VERDICTS
from pairlearn._utils.errors import count, listing, quote

_QUARTILES = (0.25, 0.5, 0.75)
_KINDS = {Number: "number", Category: "category"}
_METHODS = {
    "RiskApproximationRegressor": "Risk approximation (Xu et al. 2019)",
    "TargetTransformRegressor": "Target transformation (Xu et al. 2019)",
    "RankMatchRegressor": "RankSVM, matched to the target's quantiles (Xu et al. 2019)",
    "CIPSClassifier": "CIPS (Bao et al. 2022)",
    "SDClassifier": "An unbiased risk (Shimada et al. 2021)",
    "SLLCClassifier": "SLLC (Bellet et al. 2012)",
}


def facts(model: Model) -> dict[str, Any]:
    columns = _columns(model)
    known: dict[str, Any] = {
        "estimator": type(model).__name__,
        **model.summary_,
        "columns": columns,
    }
    if isinstance(model, Classifier):
        known |= {"classes": model.classes_.tolist(), "classes_named": model._named}
        return known | {"class_shares": model.class_shares_.tolist()}
    target = _target(model)
    return known | {"target_quartiles": None if target is None else target.ppf(_QUARTILES).tolist()}


def describe(model: Model, files: Mapping[str, str] | None = None) -> str:
    """`files` says how each input of the fit was read."""
    columns = _columns(model)
    kinds = list(columns.values())
    features = f"{kinds.count('number'):,} numeric, {kinds.count('category'):,} categorical"
    if "text" in kinds:
        features += f", {kinds.count('text'):,} of free text"
    if not kinds:
        features = "None, so only the compared items have estimates: see --item-estimates"
    if unused := [name for name, kind in columns.items() if kind == "unused"]:
        features += f"; nothing to learn from {listing(unused, 4)}"
    fit = _default_lines(model) if isinstance(model, DefaultEstimator) else _published_lines(model)
    output = _class_lines(model) if isinstance(model, Classifier) else _value_lines(model)
    read = {"Read": _read(model.summary_), "Features": f"{features}."}
    return table({**(files or {}), **read, **fit, **output})


def list_columns(model: Model) -> str:
    columns = _columns(model)
    lines = {}
    for title, kind in (("Numbers", "number"), ("Categories", "category"), ("Text", "text")):
        if names := [name for name in columns if columns[name] == kind]:
            lines[title] = listing(names, 30)
    return table(lines)


def _columns(model: Model) -> dict[str, str]:
    if model._encoder.is_sparse:
        return dict.fromkeys(model._encoder.names, "number")
    kinds = dict.fromkeys(model._encoder.names, "unused")
    for feature in model._encoder.features:
        kinds[feature.name] = _KINDS.get(type(feature), "text")
    return kinds


def _choice(summary: dict[str, Any]) -> str:
    words = {
        "linear": "a linear model",
        "mixture": "a mixture of clusters",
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
    return f"{answers} about {summary['n_compared']:,} of {summary['n_items']:,} items{labels}."


def _default_lines(model: DefaultEstimator) -> dict[str, str]:
    summary = model.summary_
    chance = "always giving the commoner answer" if isinstance(model, Classifier) else "chance"
    which = "about unseen items" if summary["parts"] else "left out one at a time"
    which = "that the fit saw, as it had no folds," if model.n_folds == 0 else which
    held_out = (
        f"{summary['held_out_accuracy']:.1%} of untied answers {which} are predicted "
        f"correctly ({chance}: {summary['chance_accuracy']:.1%})."
    )
    if not summary["better_than_chance"]:
        held_out += " That is no better than chance, allowing for luck."
    lines = {"Chose": _choice(summary)} if summary["parts"] else {}
    if n_targeted := model._diagnostics and model._diagnostics.n_targeted:
        held_out += f" The {count(n_targeted, 'answer')} that a model asked for don't count here."
    if flip := model._flip:
        held_out += f" With {flip:.0%} of them flipped, no model can pass {1 - flip:.0%}."
    lines["Held out"] = held_out
    if judges := _judges(model):
        lines["Judges"] = judges
    if (
        max(rates := [summary.get(f"false_{word}_rate", 0) for word in ("same", "different")])
        > 0.03
    ):
        lines["Mistakes"] = (
            f'About {rates[0]:.0%} of unlike pairs were answered "same", and {rates[1]:.0%} of '
            'like pairs "different".'
        )
    if noise := summary.get("judge_noise"):
        lines["Noise"] = (
            f"{noise:.0%} of what the features leave unexplained comes from the judges' slips and "
            "ties. Intervals leave that part out."
        )
    if isinstance(model, Classifier):
        method = (
            "with no label. That assumes randomly drawn pairs, and is an upper bound if answers "
            "are mistaken"
            if len(model.classes_) == 2 and summary["parts"]
            else "with no label. That allows for slips, but is too low if judges err alike"
        )
        items = "new items" if summary["parts"] else "the items"
        lines["Error"] = f"{summary['estimated_error']:.1%} of {items}, estimated {method}."
    elif "estimated_rmse" in summary:
        items = "new items" if summary["parts"] else "the compared items"
        lines["Error"] = (
            f"A root mean squared error of {rounded(summary['estimated_rmse'])} on {items}, "
            "estimated with no label."
        )
    return lines


def _judges(model: DefaultEstimator) -> str:
    """Name the judges who stand out, and any lean of the whole crowd."""
    if not hasattr(model, "judges_"):
        return ""
    table = model.judges_
    names, parts = table["judge"], []
    if len(names) > 1:
        for verdict in VERDICTS[1:]:
            if len(found := names[table["verdict"] == verdict]):
                parts.append(f"{verdict.capitalize()}: {listing(found, 5)}.")
        parts = [f"{len(names):,}." if parts else f"{len(names):,}, and none stands out.", *parts]
    sided = ~np.isnan(table["bias"])
    if not isinstance(model, Classifier) and (n := table["answers"][sided].sum()):
        lean = table["bias"][sided] @ table["answers"][sided] / n
        if abs(lean) > 0.03 + 1.5 / np.sqrt(n):
            parts.append(f"Between equal items, the first is picked {0.5 + lean:.0%} of the time.")
    return " ".join(parts)


def _published_lines(model: Model) -> dict[str, str]:
    summary = model.summary_
    method = _METHODS[type(model).__name__]
    if "risk" in summary:
        method += f", {summary['risk'].upper()}"
    penalty = f"a penalty of {summary['penalty']:.3g}" if summary["penalty"] else "no penalty"
    stopped = "" if summary.get("converged", True) else " The solver did not converge."
    lines = {"Method": f"{method}: a linear model with {penalty}.{stopped}"}
    if "training_accuracy" in summary:
        answers = "untied answers" if "n_pairs" in summary else "labels"
        lines["Fitted"] = (
            f"{summary['training_accuracy']:.1%} of the fit's own {answers} are predicted "
            "correctly. For an honest figure, run evaluate on other items."
        )
    if "err" in summary:
        lines["Err"] = (
            f"{rounded(summary['err'], 4)} in the target's units. The bound on the method's "
            "bias is proportional to it, and it is 0 for a uniform target."
        )
    return lines


def _target(model: PairRegressor | UncoupledRegressor) -> Target | None:
    return (model._link if isinstance(model, PairRegressor) else model._quantiles).target()


def _value_lines(model: PairRegressor | UncoupledRegressor) -> dict[str, str]:
    if (target := _target(model)) is None:
        return {"Predicts": "Percentiles from 0 to 1, as no target was given."}
    low, median, high = (rounded(value, 4) for value in target.ppf(_QUARTILES))
    return {"Predicts": f"The target's units: median {median}, quartiles {low} and {high}."}


def _class_lines(model: Classifier) -> dict[str, str]:
    sizes = sorted(zip(model.class_shares_, model.classes_, strict=True), key=lambda x: -x[0])
    classes = ", ".join(f"{quote(name)}\xa0{share:.0%}" for share, name in sizes)
    rule = "size" if getattr(model, "prior", None) is None else "the prior"
    advice = "" if model._named else f" They are numbered by {rule}; --labels names them."
    return {"Classes": f"{classes}.{advice}"}


def table(lines: dict[str, str]) -> str:
    filled = (
        textwrap.fill(
            text,
            88,
            initial_indent=f"{title:<12}",
            subsequent_indent=" " * 12,
            break_on_hyphens=False,
            break_long_words=False,
        )
        for title, text in lines.items()
    )
    # A no-break space keeps a class and its share on one line.
    return "\n".join(filled).replace("\xa0", " ")
