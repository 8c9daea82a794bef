"""The pickles of release ed34fe9, in which an estimator has its fitted state as attributes."""

from typing import Any

from pairlearn._classes.naming import Classes, Sign
from pairlearn._data.tables.table import Table
from pairlearn._estimators.result import ByLevel, ByRank, Direct, FitResult


def take_result(state: dict[str, Any], estimator: str) -> FitResult[Any]:
    """Move those attributes out of an estimator's `state`, and into a result."""
    take = state.pop
    for derived in ("n_features_in_", "feature_names_in_"):
        take(derived, None)
    if items := take("_items", None):
        state["item_estimates_"] = items | {"estimate": state["classes_"][items["estimate"]]}
    if "item_estimates_" in state:
        state["item_estimates_"] = Table(state["item_estimates_"])
    output: Any
    if "classes_" in state:
        sign = (
            Sign._make([*take("_lean").tolist(), take("_labelled")]) if "_lean" in state else None
        )
        names, shares = take("classes_"), take("class_shares_")
        output = Classes(names, shares, take("_named"), take("_confidence", 1.0), sign)
    elif "_link" in state:
        output = take("_link")
    elif "_bounds" in state:
        kind = Direct if estimator == "RiskApproximationRegressor" else ByLevel
        output = kind(take("_quantiles"), take("_bounds"))
    else:
        output = ByRank(take("_quantiles"), take("_rank_scores"), take("_rank_levels"))
    judges = Table(take("judges_")) if "judges_" in state else None
    findings = judges, take("_diagnostics", None), take("_warnings", None)
    return FitResult(take("_encoder"), take("_score"), output, take("summary_"), *findings)
