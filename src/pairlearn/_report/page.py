"""`report`: one HTML page about a model or a leaderboard, and the drawing of its pictures."""

import io
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count as counter
from os import PathLike
from pathlib import Path
from threading import Lock
from typing import Any

from pairlearn import plots
from pairlearn._data.tables.table import Table
from pairlearn._io.output import write_whole
from pairlearn._report.leaderboard_page import leaderboard_facts
from pairlearn._report.model_page import model_facts
from pairlearn._report.summary import fitted_result
from pairlearn._report.verdict import amount
from pairlearn._utils.errors import count
from pairlearn._utils.figures import label, rounded
from pairlearn._version import __version__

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
    """Make a page that says how far to trust a model or a leaderboard.

    The page is one HTML file that opens offline. A model's holds no row or id. It is made from
    summaries that the model file keeps, so a loaded model gives the same page. A leaderboard's
    names every item, with its place and any mark or grade.

    Parameters
    ----------
    model : estimator or Table
        Any of pairlearn's estimators, fitted or loaded; or what `leaderboard` returned.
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
    if isinstance(model, Table):
        page = _render("leaderboard", model, leaderboard_facts(model), title or "Leaderboard")
    else:
        result = fitted_result(model, "report")
        in_units = partial(amount, result)
        page = _render(
            "model", result, model_facts(result), title or "Model report", amount=in_units
        )
    if path is not None:
        write_whole(Path(path), encoded(page))
    return page


def _render(template: str, subject: Any, facts: dict[str, Any], title: str, **filters: Any) -> str:
    """Fill in a template. Its pictures are plots of the `subject`."""
    from jinja2 import Environment, PackageLoader, StrictUndefined
    from markupsafe import Markup

    numbers = counter()

    def picture(name: str, height: float, *arguments: Any) -> Markup:
        plot = partial(getattr(plots, name), subject, *arguments)
        return Markup(svg(plot, height, str(next(numbers))))

    loader = PackageLoader("pairlearn", "_report")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters |= filters | {
        "percent": lambda share, digits=0: f"{share:.{digits}%}",
        "count": count,
        "rounded": rounded,
        "label": partial(label, most=80),
    }
    page = environment.get_template(f"{template}.html")
    return page.render(facts, title=title, picture=picture, version=__version__)


def encoded(page: str) -> bytes:
    """Return a page's bytes. A title from the command line may be no valid Unicode."""
    return page.encode(errors="backslashreplace")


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
