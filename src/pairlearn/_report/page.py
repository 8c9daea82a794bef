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
from pairlearn._data.tables.contacts import aliased
from pairlearn._diagnosis.effects import MOST_TRIED
from pairlearn._estimators.base import Estimator, result_of
from pairlearn._files.formats.output import write_whole
from pairlearn._fit import units
from pairlearn._fit.advice import sound_curve
from pairlearn._fit.chance import shown_interval
from pairlearn._fit.result import FitResult
from pairlearn._report import checking, wording
from pairlearn._report.drawing import svg
from pairlearn._report.grades import blind_error
from pairlearn._report.verdict import verdict
from pairlearn._utils.errors import InputError, count
from pairlearn._utils.figures import label, rounded
from pairlearn._version import __version__

_MOST_JUDGES = 15


def report(model: Any, path: str | PathLike[str] | None = None, *, title: str | None = None) -> str:
    """Return a page about a fitted model, as HTML that needs no other file, and write it to `path`.

    It is made from summaries that the model file keeps, so a loaded model gives the same page.
    """
    from jinja2 import Environment, StrictUndefined
    from markupsafe import Markup

    if (result := result_of(model)) is None:
        what = "an unfitted" if isinstance(model, Estimator) else "a"
        raise InputError(
            f"report takes a fitted pairlearn model, not {what} {type(model).__name__}."
        )
    numbers = counter()

    def picture(name: str, height: float, *given: Any) -> Markup:
        plot: Callable[..., Any] = partial(getattr(plots, name), result, *given)
        return Markup(svg(plot, height, str(next(numbers))))

    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters |= {
        "percent": lambda share, digits=0: f"{share:.{digits}%}",
        "count": count,
        "rounded": rounded,
        "amount": partial(units.amount, result),
        "label": partial(label, most=80),
    }
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    page = template.render(_facts(result), title=title, picture=picture, version=__version__)
    if path is not None:
        write_whole(Path(path), encoded(page))
    return page


def encoded(page: str) -> bytes:
    return page.encode(errors="backslashreplace")


def _facts(result: FitResult[Any]) -> dict[str, Any]:
    default, alike = result.is_default, result.has_classes
    return {
        "estimator": result.estimator,
        "summary": result.summary,
        "verdict": verdict(result),
        "older_format": result.warnings is None,
        "found": result.diagnostics,
        "checked": checking.is_checked(result),
        "interval": shown_interval(result.summary, result.diagnostics) if default else None,
        "curve": sound_curve(result) if default else None,
        "blind_error": blind_error(result) if default else None,
        "unit": units.unit(result) if default else None,
        "n_classes": len(result.output.names) if alike else 0,
        "named": alike and result.output.named,
        "percentiles": default and not alike and result.output.in_percentiles,
        "groups": result.groups,
        "n_features": len(result.encoder.spans),
        "screened": result.encoder.is_sparse or len(result.encoder.spans) > MOST_TRIED,
        "most_tried": MOST_TRIED,
        "has_folds": result.has_folds,
        "controls": result.effects._rows() if result.effects else None,
        "embedded": any(each.holds == "text" for each in result.encoder.pretrained),
        "texts": wording.lists(result),
        "judges": _judges(result.judges) if result.judges else None,
    }


def _judges(table: dict[str, Any]) -> dict[str, Any]:
    """List those who stand out first, then the least reliable, and then the unsure."""
    table = table | {"judge": aliased(table["judge"].tolist())}
    unsure = table["verdict"] == "unsure"
    usual = unsure | (table["verdict"] == "sound")
    order = np.lexsort((table["reliability"], usual))
    rows = [{name: column[k] for name, column in table.items()} for k in order[:_MOST_JUDGES]]
    counts = {"n": len(usual), "n_unusual": int((~usual).sum()), "n_unsure": int(unsure.sum())}
    return counts | {"rows": rows}
