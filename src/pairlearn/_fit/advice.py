"""Whether more answers would help, in a sentence."""

from typing import Any

from pairlearn._diagnosis.curve import forecast
from pairlearn._fit.result import FitResult

_WORTH_IT, _NOTICEABLE = 0.05, 0.02
"""Shares of the error that twice the answers would remove."""


def advice(result: FitResult[Any]) -> str | None:
    """Say whether twice the answers would help."""
    if not (curve := result.diagnostics and result.diagnostics.curve):
        return None
    if not result.summary["better_than_chance"]:
        return "Until the model beats chance, the curve can't say whether more answers would help."
    gain = 1 - float(forecast(curve)) / curve.errors[-1] if curve.errors[-1] else 0.0
    if gain < _NOTICEABLE:
        more = "Try better features, or more items." if result.encoder.features else ""
        return f"Twice the answers about these items would hardly help. {more}".strip()
    how = "help" if gain >= _WORTH_IT else "help a little"
    return f"Twice the answers would {how}, and make the error about {gain:.0%} smaller."
