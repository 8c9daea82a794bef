"""`report`: the page, from the model's summaries."""

from collections.abc import Callable
from functools import partial
from importlib.resources import files
from itertools import count as counter
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from pairlearn import plots
from pairlearn._diagnosis.effects import MOST_TRIED
from pairlearn._diagnosis.figures import label
from pairlearn._estimators.base import Estimator
from pairlearn._estimators.classes import Classifier
from pairlearn._estimators.default import DefaultEstimator
from pairlearn._files.formats.output import write_whole
from pairlearn._inference.evaluation.proportions import unflipped
from pairlearn._report import verdict
from pairlearn._report.drawing import svg
from pairlearn._utils.errors import InputError, count
from pairlearn._version import __version__

_MOST_JUDGES = 15


def report(model: Any, path: str | PathLike[str] | None = None, *, title: str | None = None) -> str:
    """Return a page about a fitted model, as HTML that needs no other file, and write it to `path`.

    It is made from summaries that the model file keeps, so a loaded model gives the same page.
    """
    from jinja2 import Environment, StrictUndefined
    from markupsafe import Markup

    if not isinstance(model, Estimator) or not hasattr(model, "summary_"):
        what = "an unfitted" if isinstance(model, Estimator) else "a"
        raise InputError(
            f"report takes a fitted pairlearn model, not {what} {type(model).__name__}."
        )
    numbers = counter()

    def picture(name: str, height: float, *given: Any) -> Markup:
        plot: Callable[..., Any] = partial(getattr(plots, name), model, *given)
        return Markup(svg(plot, height, str(next(numbers))))

    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters |= {
        "percent": lambda share, digits=0: f"{share:.{digits}%}",
        "count": count,
        "amount": partial(verdict.amount, model),
        "label": partial(label, most=80),
    }
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    page = template.render(_facts(model), title=title, picture=picture, version=__version__)
    if path is not None:
        write_whole(Path(path), encoded(page))
    return page


def encoded(page: str) -> bytes:
    return page.encode(errors="backslashreplace")


def _facts(model: Any) -> dict[str, Any]:
    default, alike = isinstance(model, DefaultEstimator), isinstance(model, Classifier)
    flip, summary = model._flip if default else 0.0, model.summary_
    return {
        "estimator": type(model).__name__,
        "summary": summary,
        "verdict": verdict.verdict(model),
        "warnings": model._warnings,
        "default": default,
        "found": model._diagnostics if default else None,
        "errors": verdict.errors(model),
        "advice": verdict.advice(model) if default else None,
        "n_classes": len(model.classes_) if alike else 0,
        "named": alike and model._named,
        "percentiles": default and not alike and model._link.in_percentiles,
        "n_features": len(model._encoder.features),
        "screened": model._encoder.is_sparse or len(model._encoder.features) > MOST_TRIED,
        "most_tried": MOST_TRIED,
        "has_folds": default and model.n_folds != 0,
        "flip": flip,
        "unflipped": float(unflipped(summary["held_out_accuracy"], flip)) if flip else None,
        "judges": _judges(model.judges_) if hasattr(model, "judges_") else None,
    }


def _judges(table: dict[str, Any]) -> dict[str, Any]:
    """List those who stand out first, and then the least reliable."""
    order = np.lexsort((table["reliability"], sound := table["verdict"] == "sound"))
    rows = [{name: column[k] for name, column in table.items()} for k in order[:_MOST_JUDGES]]
    return {"n": len(sound), "n_unsound": int((~sound).sum()), "rows": rows}
