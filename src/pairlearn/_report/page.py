"""`report`: the page, from the model's summaries.

A plot as inline SVG, whose text stays text.

The words and the traits that the report lists for each text.
"""

import io
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.resources import files
from itertools import count as counter
from os import PathLike
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from pairlearn import plots
from pairlearn._data.tables.contacts import aliased
from pairlearn._diagnostics import advice
from pairlearn._diagnostics.advice import sound_curve
from pairlearn._diagnostics.chance import shown_interval
from pairlearn._diagnostics.importance import MOST_TRIED
from pairlearn._diagnostics.record import Wording
from pairlearn._estimators.base import Estimator, result_of
from pairlearn._estimators.result import FitResult
from pairlearn._io.output import write_whole
from pairlearn._report import verdict as checking
from pairlearn._report.verdict import blind_error, verdict
from pairlearn._utils.errors import InputError, count
from pairlearn._utils.figures import label, rounded
from pairlearn._version import __version__

_DRAWING = Lock()
"""Styles and warning filters are the whole process's, so threads would restore each other's."""
_WIDTH = 4.4
"""In inches. At this size the type is still legible on a phone."""
_STYLE = {
    "svg.fonttype": "none",
    "font.size": 10,
    "axes.edgecolor": "#6b7480",
    "xtick.color": "#3d4650",
    "ytick.color": "#3d4650",
}


@contextmanager
def drawing(width: float, height: float, name: str) -> Iterator[Any]:
    """Yield a figure in our style. `name` keeps its ids apart from those of others on a page."""
    from matplotlib import style
    from matplotlib.figure import Figure

    own = style.context(["default", _STYLE | {"svg.hashsalt": name}])
    with _DRAWING, own, warnings.catch_warnings():
        yield Figure((width, height), layout="constrained")


def svg(plot: Callable[..., Any], height: float, name: str) -> str:
    with drawing(_WIDTH, height, name) as figure:
        # The reader's browser draws the letters, so Matplotlib's fonts need not have them.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        plot(ax=figure.add_subplot())
        blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(file := io.StringIO(), format="svg", transparent=True, metadata=blank)
    text = file.getvalue()
    size = re.search(r'viewBox="[^"]*"', text)
    assert size is not None
    body = re.sub(r'<g id="[^"]*"', "<g", text[text.index(">", size.end()) + 1 :])
    # Its style sheet would apply to the whole page.
    return f"<svg {size[0]}>" + re.sub(r"<style[^>]*>[^<]*</style>", "", body)


_MOST_TERMS, _MOST_CLASSES, _SLIGHT = {"words": 10, "style": 4}, 12, 0.05


class Listed(NamedTuple):
    title: str
    terms: dict[str, list[tuple[str, float]]]
    """For the words and for the style: each term and its change, the largest first."""


def lists(result: FitResult[Any]) -> dict[str, list[Listed]]:
    """For each text, what raises and what lowers a value, or what speaks for each class."""
    if result.has_classes:
        largest = np.sort(np.argsort(-result.output.shares, kind="stable")[:_MOST_CLASSES])
        sides = [(f"Class {label(result.output.names[k], 40)}", k, 1) for k in largest]
    else:
        sides = [("Raise the prediction", 0, 1), ("Lower the prediction", 0, -1)]
    found: dict[str, list[Listed]] = {}
    for each in (every := result.diagnostics.wordings if result.diagnostics else ()):
        least = _SLIGHT * max(np.abs(one.changes).max() for one in every if one.name == each.name)
        own = found.setdefault(each.name, [Listed(title, {}) for title, *_ in sides])
        for listed, (_, output, sign) in zip(own, sides, strict=True):
            listed.terms[each.kind] = _largest(each, output, sign, least)
    return found


def _largest(wording: Wording, output: int, sign: int, least: float) -> list[tuple[str, float]]:
    changes = wording.changes[:, output]
    order = np.argsort(-sign * changes, kind="stable")[: _MOST_TERMS[wording.kind]]
    return [(wording.terms[k], float(changes[k])) for k in order if sign * changes[k] > least]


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
        "amount": partial(advice.amount, result),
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
        "unit": advice.unit(result) if default else None,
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
        "texts": lists(result),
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
