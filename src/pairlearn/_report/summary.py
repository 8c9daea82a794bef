"""A fitted model as text for a terminal, and as JSON."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from pairlearn._data.tables.table import Table
from pairlearn._estimators.base import Estimator, result_of
from pairlearn._estimators.result import FitResult
from pairlearn._judges.verdicts import standing_out
from pairlearn._report import titled
from pairlearn._report.verdict import verdict
from pairlearn._utils.errors import InputError, count, listing, quote
from pairlearn._utils.figures import rounded
from pairlearn._utils.significance import PLAIN

_QUARTILES = (0.25, 0.5, 0.75)
_SLIGHT_LEAN = 0.03
"""A lean towards the first item is not worth a sentence unless it is plainly more than this."""
_KINDS = {"number": "Numbers", "category": "Categories", "text": "Text", "photo": "Photos"}
_LEARNERS = {
    "linear": "a linear model",
    "clusters": "a vote of clusters",
    "diffusion": "a model that is smooth along the clusters",
    "mixture": "Gaussian classes",
    "neural": "a neural network, trained for {epochs}",
    "ranks": "the given scores' ranks",
    "scores": "the given scores",
    "smooth": "a smooth nonlinear model",
    "trees": "{rounds} of boosted trees",
}
_METHODS = {
    "RiskApproximationRegressor": "Risk approximation (Xu et al. 2019)",
    "TargetTransformRegressor": "Target transformation (Xu et al. 2019)",
    "RankMatchRegressor": "RankSVM, matched to the target's quantiles (Xu et al. 2019)",
    "CIPSClassifier": "CIPS (Bao et al. 2022)",
    "SDClassifier": "An unbiased risk (Shimada et al. 2021)",
    "SLLCClassifier": "SLLC (Bellet et al. 2012)",
}


def describe(model: Any) -> str:
    """Say what a model was fitted on, what it chose, and how far to trust it.

    This is the summary that ``pairlearn fit`` prints, less the lines on how each file was read.

    Parameters
    ----------
    model : estimator
        Any of pairlearn's estimators, fitted or loaded.

    Returns
    -------
    str
        Paragraphs of at most 88 columns, each with a title. The verdict comes last.

    See Also
    --------
    report : The same verdict as a page, with plots.
    evaluate : Measure the model on other answers, or against the truth.

    Examples
    --------
    >>> import numpy as np
    >>> from pairlearn import Comparisons, PairRegressor, describe
    >>> X = np.random.default_rng(0).normal(size=(100, 2))
    >>> y = X.sum(axis=1)
    >>> pairs = Comparisons.simulate(y, 400, noise=0.3, random_state=0)
    >>> model = PairRegressor(y, model="linear", random_state=0).fit(X, pairs)
    >>> print(describe(model))
    Read        400 comparisons (0 ties) about 100 of 100 items.
    Features    2 numeric, 0 categorical.
    ...
    Verdict     This model predicts the judges well, and is unchecked against the truth.
    ...
    """
    result = fitted_result(model, "describe")
    said = verdict(result)
    if result.is_default:
        method = {
            "Chose": _blend(result.summary),
            "Judges": _judges(result),
            "Slips": said.slips,
            "Controls": _controls(result.effects) if result.effects else None,
        }
    else:
        method = {"Method": _published_method(result), "Err": _bias_bound(result.summary)}
    output = {"Classes": _classes(result)} if result.has_classes else {"Predicts": _values(result)}
    paragraphs = {
        "Read": _answers(result.summary),
        "Features": _features(result),
        "Prompt": _prompts(result),
        "Embeddings": _embeddings(result),
        **method,
        **output,
    }
    about_fit = titled({title: text for title, text in paragraphs.items() if text})
    return f"{about_fit}\n\n{titled({'Verdict': said.headline, **said.findings})}"


def fitted_result(model: Any, caller: str) -> FitResult[Any]:
    """Return a model's result, and refuse anything that has none."""
    if (result := result_of(model)) is None:
        article = "an unfitted" if isinstance(model, Estimator) else "a"
        raise InputError(
            f"{caller} takes a fitted pairlearn model, not {article} {type(model).__name__}."
        )
    return result


def list_warnings(result: FitResult[Any]) -> list[str]:
    return [titled({"Warning": text}) for text in result.warnings or []]


def list_columns(result: FitResult[Any]) -> str:
    """Name the columns that the model needs, by what they hold."""
    kinds, paragraphs = _kinds_of_columns(result), {}
    for kind, title in _KINDS.items():
        if names := [name for name in kinds if kinds[name] == kind]:
            paragraphs[title] = listing(names, 30)
    return titled(paragraphs)


def facts(result: FitResult[Any]) -> dict[str, Any]:
    """Return what `inspect --json` prints."""
    said = verdict(result)
    record = {
        "estimator": result.estimator,
        **result.summary,
        "columns": _kinds_of_columns(result),
        "verdict": {"grade": said.grade, "headline": said.headline, "warnings": said.warnings},
    }
    if result.has_classes:
        return record | {
            "classes": result.output.names.tolist(),
            "classes_named": result.output.named,
            "class_shares": result.output.shares.tolist(),
        }
    if result.effects:
        record["effects"] = result.effects._rows()
    target = result.output.target()
    record["target_quartiles"] = None if target is None else target.ppf(_QUARTILES).tolist()
    return record


def _kinds_of_columns(result: FitResult[Any]) -> dict[str, str]:
    if result.encoder.is_sparse:
        return dict.fromkeys(result.encoder.names, "number")
    kinds = dict.fromkeys(result.encoder.names, "unused")
    for feature in reversed(result.encoder.features):
        kinds[feature.name] = feature.holds
    return kinds


def _answers(summary: Mapping[str, Any]) -> str:
    if "n_pairs" not in summary:
        return f"The labels of {count(summary['n_items'], 'item')}."
    if "n_same" in summary:
        answers = f'{count(summary["n_pairs"], "answer")} ({summary["n_same"]:,} "same")'
    elif (seen := summary.get("seen", "both")) != "both":
        answers = f"{count(summary['n_pairs'], 'comparison')} (the {seen} alone)"
    else:
        answers = f"{count(summary['n_pairs'], 'comparison')} ({count(summary['n_ties'], 'tie')})"
    labels = f", and {count(summary['n_labels'], 'label')}" if summary.get("n_labels") else ""
    text = f"{answers} about {summary['n_compared']:,} of {summary['n_items']:,} items{labels}."
    if "n_effective" in summary:
        text += f" With their weights, the items count as {summary['n_effective']:,.0f}."
    return text


def _features(result: FitResult[Any]) -> str | None:
    if not (kinds := _kinds_of_columns(result)):
        return None
    sizes = Counter(kinds.values())
    text = f"{sizes['number']:,} numeric, {sizes['category']:,} categorical"
    if sizes["text"]:
        text += f", {sizes['text']:,} of free text"
    if sizes["photo"]:
        text += f", {sizes['photo']:,} of photos"
    if unused := [name for name, kind in kinds.items() if kind == "unused"]:
        text += f"; nothing to learn from {listing(unused, 4)}"
    return f"{text}."


def _prompts(result: FitResult[Any]) -> str | None:
    if not result.encoder.prompts:
        return None
    return (
        f"{listing(result.encoder.prompts, 4)}, which the two items of a pair share. Predictions "
        "compare the replies to one prompt."
    )


def _embeddings(result: FitResult[Any]) -> str | None:
    revisions = {encoder.model: encoder.revision for encoder in result.encoder.pretrained}
    names = [f"{name} (revision {at[:7]})" if at else name for name, at in revisions.items()]
    return f"{' and '.join(names)}." if names else None


def _blend(summary: Mapping[str, Any]) -> str | None:
    if not summary["parts"]:
        return None
    lengths = {f"{noun}s": count(summary["rounds"], noun) for noun in ("epoch", "round")}
    words = {kind: text.format(**lengths) for kind, text in _LEARNERS.items()}
    # Parts that would show as 0% are left to --json.
    shares = {words.get(kind, kind): x for kind, x in summary["parts"].items() if round(x, 2) > 0}
    if len(shares) <= 1:
        text = "".join(shares).capitalize()
    else:
        *most, last = (f"{name} ({share:.0%})" for name, share in shares.items())
        text = f"A blend of {', '.join(most)} and {last}"
    return f"{text}.{_convergence(summary)}"


def _convergence(summary: Mapping[str, Any]) -> str:
    return "" if summary.get("converged", True) else " The solver did not converge."


def _judges(result: FitResult[Any]) -> str | None:
    """Name the judges who stand out, and any lean of the whole crowd."""
    if not (judges := result.judges):
        return None
    sentences = []
    if (n_judges := len(judges["judge"])) > 1:
        unusual = standing_out(judges)
        sentences += [f"{n_judges:,}." if unusual else f"{n_judges:,}, and none stands out."]
        sentences += unusual
        if n_unsure := np.count_nonzero(judges["verdict"] == "unsure"):
            sentences.append(f"For {n_unsure:,}, the answers don't show enough for a verdict.")
        if result.summary.get("tastes_differ"):
            sentences.append("They differ in taste, so every answer counts as it was given.")
    sided = ~np.isnan(judges["bias"])
    if not result.has_classes and (n_answers := judges["answers"][sided].sum()):
        lean = judges["bias"][sided] @ judges["answers"][sided] / n_answers
        if abs(lean) > _SLIGHT_LEAN + PLAIN.z * np.sqrt(0.25 / n_answers):
            sentences.append(
                f"Between equal items, the first is picked {0.5 + lean:.0%} of the time."
            )
    return " ".join(sentences)


def _controls(effects: Table) -> str:
    terms = (
        f"{quote(row['term'])} {rounded(row['estimate'])} ({rounded(row['lower'])} to "
        f"{rounded(row['upper'])})"
        for row in effects._rows()
    )
    return (
        "A unit of each sways a judge as much as so many standard deviations of the value, with "
        f"95% bounds: {', '.join(terms)}. Predictions leave that out. The held-out accuracy and "
        "chance both count it."
    )


def _published_method(result: FitResult[Any]) -> str:
    summary, method = result.summary, _METHODS[result.estimator]
    if "risk" in summary:
        method += f", {summary['risk'].upper()}"
    penalty = f"a penalty of {summary['penalty']:.3g}" if summary["penalty"] else "no penalty"
    return f"{method}: a linear model with {penalty}.{_convergence(summary)}"


def _bias_bound(summary: Mapping[str, Any]) -> str | None:
    if "err" not in summary:
        return None
    return (
        f"{rounded(summary['err'], 4)} in the target's units. The bound on the method's bias is "
        "proportional to it, and it is 0 for a uniform target."
    )


def _values(result: FitResult[Any]) -> str:
    if (target := result.output.target()) is None:
        return "Percentiles from 0 to 1, as no target was given."
    low, median, high = (rounded(value, 4) for value in target.ppf(_QUARTILES))
    what = f"{quote(result.value_name)}, in the" if result.value_name else "The"
    text = f"{what} target's units: median {median}, quartiles {low} and {high}."
    if groups := result.groups:
        text += (
            f" Each of {count(len(groups.names), 'group')} in {quote(groups.column)} has its own."
        )
    return text


def _classes(result: FitResult[Any]) -> str:
    names, shares = result.output.names, result.output.shares
    largest_first = np.argsort(-shares, kind="stable")
    sizes = ", ".join(f"{quote(names[k])}\xa0{shares[k]:.0%}" for k in largest_first)
    if result.output.named:
        return f"{sizes}."
    rule = "size" if result.parameters.get("prior") is None else "the prior"
    return f"{sizes}. They are numbered by {rule}; --labels names them."
