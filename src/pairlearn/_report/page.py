"""The report: one HTML page, from the summaries that a model keeps. `page.html` is its template."""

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
from pairlearn._diagnostics.chance import shown_interval
from pairlearn._diagnostics.importance import MOST_TRIED
from pairlearn._diagnostics.record import Wording
from pairlearn._estimators.result import FitResult
from pairlearn._io.output import write_whole
from pairlearn._report.advice import sound_curve
from pairlearn._report.grades import blind_error, is_checked
from pairlearn._report.summary import fitted_result
from pairlearn._report.verdict import amount, unit, verdict
from pairlearn._utils.errors import count
from pairlearn._utils.figures import label, rounded
from pairlearn._version import __version__

_MOST_JUDGES, _MOST_CLASSES = 15, 12
_MOST_TERMS = {"words": 10, "style": 4}
_SLIGHT = 0.05
"""A term is not listed if it changes less than this share of what a text's strongest does."""
_WIDTH = 4.4
"""A picture's, in inches. At this size the type is still legible on a phone."""
_STYLE = {
    "svg.fonttype": "none",
    "font.size": 10,
    "axes.edgecolor": "#6b7480",
    "xtick.color": "#3d4650",
    "ytick.color": "#3d4650",
}
_DRAWING = Lock()
"""Styles and warning filters are the whole process's, so threads would restore each other's."""


def report(model: Any, path: str | PathLike[str] | None = None, *, title: str | None = None) -> str:
    """Make a page that says how far to trust a model.

    The page is one HTML file that opens offline, and holds no row or id. It is made from summaries
    that the model file keeps, so a loaded model gives the same page.

    Parameters
    ----------
    model : estimator
        Any of pairlearn's estimators, fitted or loaded.
    path : str or path, optional
        Where to write the page. A study or a person's work is never replaced.
    title : str, optional
        A name for the page.

    Returns
    -------
    str
        The page's HTML.

    See Also
    --------
    describe : The same verdict as text.

    Examples
    --------
    >>> import numpy as np
    >>> from pairlearn import Comparisons, PairRegressor, report
    >>> y = np.arange(30)
    >>> model = PairRegressor(y).fit(None, Comparisons.simulate(y, 150, random_state=0))
    >>> page = report(model, "report.html", title="Thirty essays")
    >>> "The ranking of these 30 items is good" in page
    True
    """
    from jinja2 import Environment, StrictUndefined
    from markupsafe import Markup

    result, numbers = fitted_result(model, "report"), counter()

    def picture(name: str, height: float, *arguments: Any) -> Markup:
        plot = partial(getattr(plots, name), result, *arguments)
        return Markup(svg(plot, height, str(next(numbers))))

    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters |= {
        "percent": lambda share, digits=0: f"{share:.{digits}%}",
        "count": count,
        "rounded": rounded,
        "amount": partial(amount, result),
        "label": partial(label, most=80),
    }
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    page = template.render(_facts(result), title=title, picture=picture, version=__version__)
    if path is not None:
        write_whole(Path(path), encoded(page))
    return page


def encoded(page: str) -> bytes:
    """Return a page's bytes. A title from the command line may be no valid Unicode."""
    return page.encode(errors="backslashreplace")


def _facts(result: FitResult[Any]) -> dict[str, Any]:
    """Return the template's variables."""
    encoder, has_classes = result.encoder, result.has_classes
    facts = {
        "estimator": result.estimator,
        "summary": result.summary,
        "verdict": verdict(result),
        "diagnostics": result.diagnostics,
        "checked": is_checked(result),
        "n_classes": len(result.output.names) if has_classes else 0,
        "named": has_classes and result.output.named,
        "groups": result.groups,
        "n_features": len(encoder.spans),
        "screened": encoder.is_sparse or len(encoder.spans) > MOST_TRIED,
        "most_tried": MOST_TRIED,
        "has_folds": result.has_folds,
        "controls": result.effects._rows() if result.effects else None,
        "embedded": any(pretrained.holds == "text" for pretrained in encoder.pretrained),
        "texts": _term_lists(result),
        "judges": _judges(result.judges) if result.judges else None,
    }
    if not result.is_default:
        return facts
    return facts | {
        "interval": shown_interval(result.summary, result.diagnostics),
        "curve": sound_curve(result),
        "blind_error": blind_error(result),
        "unit": unit(result),
        "percentiles": not has_classes and result.output.in_percentiles,
    }


class _TermList(NamedTuple):
    title: str
    terms: dict[str, list[tuple[str, float]]]
    """For the words and for the style: each term and its change, the largest first."""


def _term_lists(result: FitResult[Any]) -> dict[str, list[_TermList]]:
    """For each text, list what raises and what lowers a value, or what speaks for each class."""
    if result.has_classes:
        largest = np.sort(np.argsort(-result.output.shares, kind="stable")[:_MOST_CLASSES])
        sides = [(f"Class {label(result.output.names[k], 40)}", k, 1) for k in largest]
    else:
        sides = [("Raise the prediction", 0, 1), ("Lower the prediction", 0, -1)]
    by_text: dict[str, list[Wording]] = {}
    for wording in result.diagnostics.wordings if result.diagnostics else ():
        by_text.setdefault(wording.name, []).append(wording)
    return {
        name: [_term_list(wordings, *side) for side in sides] for name, wordings in by_text.items()
    }


def _term_list(wordings: list[Wording], title: str, output: int, sign: int) -> _TermList:
    """List the terms of one text that move one output furthest in one direction."""
    least = _SLIGHT * max(np.abs(wording.changes).max() for wording in wordings)
    terms = {}
    for wording in wordings:
        changes = wording.changes[:, output]
        order = np.argsort(-sign * changes, kind="stable")[: _MOST_TERMS[wording.kind]]
        listed = order[sign * changes[order] > least]
        terms[wording.kind] = [(wording.terms[k], float(changes[k])) for k in listed]
    return _TermList(title, terms)


def _judges(judges: dict[str, Any]) -> dict[str, Any]:
    """List those who stand out first, then the least reliable, and then the unsure."""
    columns = judges | {"judge": aliased(judges["judge"].tolist())}
    unsure = judges["verdict"] == "unsure"
    usual = unsure | (judges["verdict"] == "sound")
    order = np.lexsort((judges["reliability"], usual))[:_MOST_JUDGES]
    return {
        "n": len(usual),
        "n_unusual": int((~usual).sum()),
        "n_unsure": int(unsure.sum()),
        "rows": [{name: column[k] for name, column in columns.items()} for k in order],
    }


def svg(plot: Callable[..., Any], height: float, name: str) -> str:
    """Draw a plot as inline SVG, whose text stays text."""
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


@contextmanager
def drawing(width: float, height: float, name: str) -> Iterator[Any]:
    """Yield a figure in our style. `name` keeps its ids apart from those of others on a page."""
    from matplotlib import style
    from matplotlib.figure import Figure

    our_style = style.context(["default", _STYLE | {"svg.hashsalt": name}])
    with _DRAWING, our_style, warnings.catch_warnings():
        yield Figure((width, height), layout="constrained")
