"""Plots of a fitted default estimator, and of estimates. Each draws on `ax`, and returns that."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from pairlearn._classes.naming import Classes
from pairlearn._data.tables.table import Table
from pairlearn._diagnostics.chance import shown_interval
from pairlearn._diagnostics.curves import forecast
from pairlearn._diagnostics.record import Diagnostics
from pairlearn._estimators.base import result_of
from pairlearn._estimators.default import DefaultEstimator
from pairlearn._estimators.result import FitResult
from pairlearn._utils import checks
from pairlearn._utils.arrays import Floats
from pairlearn._utils.errors import InputError, count, listing, quote
from pairlearn._utils.figures import label, short

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = [
    "accuracy",
    "anchors",
    "calibration",
    "distribution",
    "estimates",
    "importance",
    "judges",
    "labels",
    "leaderboard",
    "learning_curve",
    "plan",
    "shape",
]

_T = TypeVar("_T")

_BLUE, _ORANGE, _GREY = "#1f63a8", "#c8551b", "#9aa3ad"
_SEGMENTS = (_BLUE, _ORANGE, "#2e8b6b", "#8a5fb0", "#b08900", "#c2407d", "#4d5560")
_CLASSES = (
    *_SEGMENTS,
    *("#35b5d4", "#8fbf3f", "#7a4420", "#f29ab8", "#14285c", "#f2b134", "#a11616", "#b9a3e3"),
    "#0c4d2c",
)
"""As many as the shapes of one model can show between them."""
_MOST_BARS, _MOST_CONFUSED, _MOST_LINES = 30, 10, 4
_MEASURES = {
    "reliability": "Reliability",
    "item_rmse": "An item's error\n(standard deviations)",
    "se_ratio": "A coefficient's error,\nover that with all labels",
}
_PERCENT = "{x:.0%}"
_ABOVE: Any = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "frameon": False}
_ABOVE |= {"handlelength": 1.4, "handletextpad": 0.4}


def accuracy(model: Any, ax: Axes | None = None) -> Axes:
    """Plot the share of held-out answers that a model predicts.

    Beside it stand chance and, where pairs were answered twice, the judges' agreement with each
    other. The model's bar has its 95% interval.

    Parameters
    ----------
    model : PairRegressor or PairClassifier
        Fitted, or loaded.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure of pyplot's.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import numpy as np
    >>> from matplotlib.figure import Figure
    >>> from pairlearn import Comparisons, PairRegressor, plots
    >>> X = np.random.default_rng(0).normal(size=(100, 2))
    >>> y = 3 * X[:, 0] + X[:, 1]
    >>> pairs = Comparisons.simulate(y, 400, noise=0.5, random_state=0)
    >>> model = PairRegressor(y, model="linear", random_state=0).fit(X, pairs)
    >>> ax = plots.accuracy(model, ax=Figure().add_subplot())
    >>> float(ax.patches[1].get_width())  # Chance
    0.5
    """
    result, diagnostics = _diagnosed(model)
    bars = {"This model": diagnostics.accuracy.value, "Chance": result.summary["chance_accuracy"]}
    if diagnostics.agreement:
        bars["Judges with\neach other"] = diagnostics.agreement.share
    ax = _bars(ax, list(bars), list(bars.values()), [_BLUE, _GREY, _GREY][: len(bars)])
    if interval := shown_interval(result.summary, diagnostics):
        value, lower, upper = interval
        ax.errorbar(value, 0, xerr=[[value - lower], [upper - value]], color="black", capsize=4)
    for row, share in enumerate(bars.values()):
        ax.text(0.02, row, f"{share:.0%}", va="center", color="black" if row else "white")
    ax.set(xlim=(0, 1), xlabel="Answers predicted correctly")
    ax.xaxis.set_major_formatter(_PERCENT)
    return ax


def calibration(model: Any, ax: Axes | None = None) -> Axes:
    """Plot how often held-out answers came out as predicted, against the chance predicted.

    A model that knows when it is sure lies on the diagonal. A larger point stands for more pairs.

    Parameters
    ----------
    model : PairRegressor or PairClassifier
        Fitted, or loaded.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure of pyplot's.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import numpy as np
    >>> from matplotlib.figure import Figure
    >>> from pairlearn import Comparisons, PairRegressor, plots
    >>> X = np.random.default_rng(0).normal(size=(100, 2))
    >>> y = 3 * X[:, 0] + X[:, 1]
    >>> pairs = Comparisons.simulate(y, 400, noise=0.5, random_state=0)
    >>> model = PairRegressor(y, model="linear", random_state=0).fit(X, pairs)
    >>> ax = plots.calibration(model, ax=Figure().add_subplot())
    >>> ax.get_ylabel()
    'The favourite won'
    """
    result, diagnostics = _diagnosed(model)
    predicted, observed, n_pairs = diagnostics.reliability
    _required(len(n_pairs), "calibration plot", "It needs more answers.")
    ax, alike = _axes(ax), result.has_classes
    low = 0.0 if alike else 0.5
    ax.plot([low, 1], [low, 1], color=_GREY, linestyle="--", linewidth=1)
    ax.plot(predicted, observed, color=_BLUE, linewidth=1)
    sizes = 15 + 110 * n_pairs / n_pairs.max()
    ax.scatter(predicted, observed, sizes, color=_BLUE, zorder=3, clip_on=False)
    if alike:
        ax.set(xlabel='The model\'s chance of "same"', ylabel='Answered "same"')
    else:
        ax.set(xlabel="The model's chance for its favourite", ylabel="The favourite won")
    ax.set(xlim=(low, 1.01), ylim=(max(min(low, observed.min() - 0.03), 0), 1.01))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(_PERCENT)
    return ax


def labels(model: Any, ax: Axes | None = None) -> Axes:
    """Plot a fit's labels against what the answers alone say.

    For values, each point is the mean of five or more labels, with their standard deviation, and
    the fit needs 10. For classes it is a table of counts, and the fit needs 20 random labels.

    Parameters
    ----------
    model : PairRegressor or PairClassifier
        Fitted, or loaded.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure of pyplot's.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import numpy as np
    >>> from matplotlib.figure import Figure
    >>> from pairlearn import Comparisons, PairRegressor, plots
    >>> X = np.random.default_rng(0).normal(size=(100, 2))
    >>> y = 3 * X[:, 0] + X[:, 1]
    >>> pairs = Comparisons.simulate(y, 400, noise=0.5, random_state=0)
    >>> model = PairRegressor(y, model="linear", random_state=0)
    >>> model = model.fit(X, pairs, labels=dict(enumerate(y[:15])))
    >>> ax = plots.labels(model, ax=Figure().add_subplot())
    >>> ax.get_xlabel()
    'Estimate from the answers alone'
    """
    result, diagnostics = _diagnosed(model)
    if diagnostics.confusion is not None:
        return _confusion(_axes(ax), diagnostics.confusion, result.output.names)
    need = "20 random labels" if result.has_classes else "10 labels"
    points = _required(diagnostics.labels, "plot of labels", f"It needs {need} or more.")
    (estimates, corrected, means, deviations), ax = points, _axes(ax)
    ends = [estimates.min(), estimates.max()]
    ax.plot(ends, ends, color=_GREY, linestyle="--", linewidth=1, label="Valid judges")
    if not np.array_equal(estimates, corrected):
        ax.plot(estimates, corrected, color=_ORANGE, label="Corrected")
    ax.errorbar(estimates, means, deviations, fmt="o", color=_BLUE, elinewidth=0.8, label="Labels")
    ax.set_xlabel("Estimate from the answers alone")
    ax.set_ylabel(_with_unit(result, "True value"), parse_math=False)
    for axis in (ax.xaxis, ax.yaxis):
        _numbers(axis, False)
    ax.legend(ncols=3, columnspacing=0.8, **_ABOVE)
    return ax


def _confusion(ax: Axes, counts: Any, names: Any) -> Axes:
    """Draw the counts of labels by class. Of many classes, show those that are confused most."""
    wrong = counts.sum(axis=0) + counts.sum(axis=1) - 2 * counts.diagonal()
    shown = np.sort(np.argsort(-wrong, kind="stable")[:_MOST_CONFUSED])
    counts, names = counts[np.ix_(shown, shown)], [label(name, 12) for name in names[shown]]
    edges = np.arange(len(shown) + 1) - 0.5
    ax.pcolormesh(edges, edges, counts, cmap="Blues", vmin=0)
    for row, column in zip(*counts.nonzero(), strict=True):
        colour = "white" if counts[row, column] > 0.55 * counts.max() else "black"
        ax.text(column, row, f"{counts[row, column]:.0f}", ha="center", va="center", color=colour)
    _name_rows(ax, names)
    rotation = 90 if len("".join(names)) > 30 else 0
    ax.set_xticks(range(len(names)), names, parse_math=False, rotation=rotation)
    ax.set(xlabel="Class from the answers", ylabel="Label")
    return ax


def learning_curve(model: Any, ax: Axes | None = None) -> Axes:
    """Plot the error to expect from fewer answers, and a forecast for twice as many.

    The forecast is for more pairs like those that were asked, about the same items.

    Parameters
    ----------
    model : PairRegressor or PairClassifier
        Fitted, or loaded.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure of pyplot's.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import numpy as np
    >>> from matplotlib.figure import Figure
    >>> from pairlearn import Comparisons, PairRegressor, plots
    >>> X = np.random.default_rng(0).normal(size=(100, 2))
    >>> y = 3 * X[:, 0] + X[:, 1]
    >>> pairs = Comparisons.simulate(y, 400, noise=0.5, random_state=0)
    >>> model = PairRegressor(y, model="linear", random_state=0).fit(X, pairs)
    >>> ax = plots.learning_curve(model, ax=Figure().add_subplot())
    >>> [entry.get_text() for entry in ax.get_legend().get_texts()]
    ['Refitted', 'Forecast']
    """
    result, diagnostics = _diagnosed(model)
    curve = _required(diagnostics.curve, "learning curve", "It needs folds, and 45 distinct pairs.")
    ax, n_answers, times = _axes(ax), result.summary["n_pairs"], np.linspace(1, 2, 12)
    ax.plot(n_answers * curve.fractions, curve.errors, "o-", color=_BLUE, label="Refitted")
    ahead = n_answers * times, forecast(curve, times)
    ax.plot(*ahead, "o--", markevery=[-1], color=_ORANGE, label="Forecast")
    ax.set(xlabel="Answers", xlim=(0, 2.1 * n_answers))
    error = "Items in the wrong class" if result.has_classes else _with_unit(result, "Error")
    ax.set_ylabel(error, parse_math=False)
    ax.set_ylim(0, 1.15 * curve.errors.max() or 0.01)
    _numbers(ax.xaxis, False)
    _numbers(ax.yaxis, _in_shares(result))
    ax.legend(ncols=2, **_ABOVE)
    return ax


def importance(model: Any, ax: Axes | None = None) -> Axes:
    """Plot how far a prediction moves, on average, when a feature is shuffled.

    The strongest feature comes first. Features that copy each other share the credit.

    Parameters
    ----------
    model : PairRegressor or PairClassifier
        Fitted, or loaded.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure of pyplot's.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import numpy as np
    >>> from matplotlib.figure import Figure
    >>> from pairlearn import Comparisons, PairRegressor, plots
    >>> X = np.random.default_rng(0).normal(size=(100, 2))
    >>> y = 3 * X[:, 0] + X[:, 1]
    >>> pairs = Comparisons.simulate(y, 400, noise=0.5, random_state=0)
    >>> model = PairRegressor(y, model="linear", random_state=0).fit(X, pairs)
    >>> ax = plots.importance(model, ax=Figure().add_subplot())
    >>> [name.get_text() for name in ax.get_yticklabels()]
    ['0', '1']
    """
    result, diagnostics = _diagnosed(model)
    effects = _required(diagnostics.effects, "features", "It was fitted to the answers alone.")
    ax = _bars(
        ax, [label(effect.name) for effect in effects], [effect.change for effect in effects]
    )
    moved = "the classes' chances" if result.has_classes else _with_unit(result, "a prediction")
    ax.set_xlabel(f"How far it moves {moved}", parse_math=False)
    _numbers(ax.xaxis, _in_shares(result))
    return ax


def shape(model: Any, feature: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot the mean prediction across the values of one feature.

    It shows real rows, and so includes whatever goes with the feature. For classes, it shows the
    chances of up to four that the feature moves most.

    Parameters
    ----------
    model : PairRegressor or PairClassifier
        Fitted, or loaded.
    feature : str, optional
        One of the four strongest features. By default, the strongest.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure of pyplot's.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import numpy as np
    >>> from matplotlib.figure import Figure
    >>> from pairlearn import Comparisons, PairRegressor, plots
    >>> X = np.random.default_rng(0).normal(size=(100, 2))
    >>> y = 3 * X[:, 0] + X[:, 1]
    >>> pairs = Comparisons.simulate(y, 400, noise=0.5, random_state=0)
    >>> model = PairRegressor(y, model="linear", random_state=0).fit(X, pairs)
    >>> ax = plots.shape(model, "0", ax=Figure().add_subplot())
    >>> predictions = ax.lines[0].get_ydata()
    >>> bool(predictions[0] < predictions[-1])
    True
    """
    result, diagnostics = _diagnosed(model)
    shapes = {effect.name: effect.shape for effect in diagnostics.effects if effect.shape}
    name = next(iter(shapes), "") if feature is None else str(feature)
    what = "shape" if feature is None else f"shape of {quote(name)}"
    kept = f"It keeps those of {listing(shapes) or 'no feature'}."
    (kind, values, predictions), ax = _required(shapes.get(name), what, kept), _axes(ax)
    colours, title = _outputs_to_show(result, predictions)
    if kind in ("number", "date"):
        across, along = _curves(ax, kind, values, predictions, colours)
    else:
        across, along = _dots(ax, values, predictions, colours)
    suffix = ": with the word" if kind == "words" else ""
    across.set_label_text(label(name) + suffix, parse_math=False)
    along.set_label_text(title, parse_math=False)
    _numbers(along, _in_shares(result))
    if len(colours) > 1:
        # A legend hides a name that begins with an underscore.
        names = [f" {label(result.output.names[k], 12)}" for k in colours]
        n_columns = 4 if max(map(len, names)) < 8 else 2
        for text in ax.legend(
            ax.lines[-len(names) :], names, ncols=n_columns, **_ABOVE
        ).get_texts():
            text.set_parse_math(False)
    return ax


def _outputs_to_show(result: FitResult[Any], predictions: Floats) -> tuple[dict[int, str], str]:
    """Return the colour of each output that a shape shows, and the title of their axis."""
    if not result.has_classes:
        return {0: _BLUE}, _with_unit(result, "Mean prediction")
    shown, colours = _shown_classes(predictions), _class_colours(result)
    title = "Mean chance" if len(shown) > 1 else f"Chance of {label(result.output.names[shown[0]])}"
    return {k: colours[k] for k in shown}, title


def _curves(
    ax: Axes, kind: str, values: Any, predictions: Floats, colours: dict[int, str]
) -> tuple[Any, Any]:
    """Draw a shape over numbers or dates. Return the feature's axis, and the predictions'."""
    x = np.array(values, float).astype("datetime64[s]") if kind == "date" else np.array(values)
    for k, colour in colours.items():
        ax.plot(x, predictions[:, k], color=colour, marker="o" if len(x) < 9 else "")
    if kind == "date":
        _dates(ax.xaxis)
    else:
        _numbers(ax.xaxis, False)
    return ax.xaxis, ax.yaxis


def _dots(ax: Axes, values: Any, predictions: Floats, colours: dict[int, str]) -> tuple[Any, Any]:
    """Draw a shape over levels or words. Return the feature's axis, and the predictions'."""
    order = np.argsort(-predictions[:, next(iter(colours))], kind="stable")
    for k, colour in colours.items():
        ax.plot(predictions[order, k], range(len(values)), "o", color=colour)
    _name_rows(ax, [label(values[row]) for row in order])
    ax.grid(axis="y", color="#e4e8ec")
    return ax.yaxis, ax.xaxis


def _shown_classes(predictions: Floats) -> list[int]:
    """Return the classes whose chances a feature moves most. Of two, one tells all."""
    if predictions.shape[1] == 2:
        return [1]
    return sorted(np.argsort(-np.ptp(predictions, axis=0))[:_MOST_LINES].tolist())


def _class_colours(result: FitResult[Any]) -> list[str]:
    """Give each class its colour for all plots. Those in a shape come first, as colours run out."""
    effects = result.diagnostics.effects if result.diagnostics else []
    shapes = [effect.shape for effect in effects if effect.shape]
    shown = {k for shape in shapes for k in _shown_classes(shape.predictions)}
    classes = range(len(result.output.names))
    colours = dict(zip(sorted(classes, key=lambda k: k not in shown), _CLASSES, strict=False))
    return [colours.get(k, _GREY) for k in classes]


def distribution(model: Any, ax: Axes | None = None) -> Axes:
    """Plot the spread of the predictions beside the target's, or the sizes of the classes.

    Both are over the fit's own rows. Predictions lie closer together than the values do, because an
    unsure model stays near the average.

    Parameters
    ----------
    model : PairRegressor, or any of pairlearn's classifiers
        Fitted, or loaded.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure of pyplot's.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import numpy as np
    >>> from matplotlib.figure import Figure
    >>> from pairlearn import Comparisons, PairRegressor, plots
    >>> X = np.random.default_rng(0).normal(size=(100, 2))
    >>> y = 3 * X[:, 0] + X[:, 1]
    >>> pairs = Comparisons.simulate(y, 400, noise=0.5, random_state=0)
    >>> model = PairRegressor(y, model="linear", random_state=0).fit(X, pairs)
    >>> ax = plots.distribution(model, ax=Figure().add_subplot())
    >>> [entry.get_text() for entry in ax.get_legend().get_texts()]
    ['The target', 'Predictions']
    """
    if (result := result_of(model)) and isinstance(classes := result.output, Classes):
        order = np.argsort(-classes.shares, kind="stable")[:_MOST_BARS]
        names, colours = [label(name) for name in classes.names[order]], _class_colours(result)
        ax = _bars(ax, names, classes.shares[order], [colours[k] for k in order])
        ax.set_xlabel("Share of the items")
        _numbers(ax.xaxis, True)
        return ax
    result, diagnostics = _diagnosed(model)
    spread, ax = _required(diagnostics.spread, "distribution", "Fit it again."), _axes(ax)
    ax.stairs(spread.target, spread.edges, fill=True, color="#cfd5db", label="The target")
    ax.stairs(spread.predicted, spread.edges, color=_BLUE, linewidth=2, label="Predictions")
    values = "Percentile" if _in_shares(result) else label(result.value_name or "Value", 40)
    ax.set_xlabel(values, parse_math=False)
    ax.set_ylabel("Share of the items")
    _numbers(ax.xaxis, _in_shares(result))
    _numbers(ax.yaxis, True)
    ax.legend(ncols=2, **_ABOVE)
    return ax


def judges(model: Any, ax: Axes | None = None) -> Axes:
    """Plot the number of judges at each reliability, by their verdict.

    Reliability is 1 for a sound judge, 0 for a coin, and −1 for one who has the question backwards.
    Judges with the verdict "unsure" have none, and are left out.

    Parameters
    ----------
    model : PairRegressor or PairClassifier
        Fitted, or loaded.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure of pyplot's.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import numpy as np
    >>> from matplotlib.figure import Figure
    >>> from pairlearn import Comparisons, PairRegressor, plots
    >>> X = np.random.default_rng(0).normal(size=(100, 2))
    >>> y = 3 * X[:, 0] + X[:, 1]
    >>> pairs = Comparisons.simulate(y, 400, noise=0.5, random_state=0)
    >>> model = PairRegressor(y, model="linear", random_state=0).fit(X, pairs)
    >>> ax = plots.judges(model, ax=Figure().add_subplot())
    >>> ax.get_xlabel()
    'Reliability'
    """
    table = _required(_diagnosed(model)[0].judges, "judges", "Fit it again.")
    ax = _axes(ax)
    verdicts = "sound", "reversed", "careless", "one-sided", "differs"
    colours = dict(zip(verdicts, _SEGMENTS, strict=False))
    shown = [verdict for verdict in colours if (table["verdict"] == verdict).any()] or ["sound"]
    ax.hist(
        [table["reliability"][table["verdict"] == verdict].clip(-1, 1) for verdict in shown],
        np.linspace(-1, 1, 21).tolist(),
        stacked=True,
        rwidth=0.9,
        color=[colours[verdict] for verdict in shown],
        label=[verdict.capitalize() for verdict in shown],
    )
    ax.set(xlabel="Reliability", ylabel="Judges", xlim=(-1, 1), xticks=np.linspace(-1, 1, 5))
    ax.locator_params("y", integer=True, nbins=5)
    ax.legend(ncols=4 if len(shown) < 5 else 3, columnspacing=0.8, **_ABOVE)
    return ax


def estimates(table: Any, ax: Axes | None = None) -> Axes:
    """Plot each term's estimate, with its bounds.

    A dashed line marks 0 if any bound lies below it.

    Parameters
    ----------
    table : Table, dict or data frame
        With the columns `term`, `estimate`, `lower` and `upper`, as from an `Analysis`, `effects_`
        or a leaderboard's `effects`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure of pyplot's.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from pairlearn import Table, plots
    >>> table = Table(term=["age", "school"], estimate=[1, 4], lower=[-1, 3], upper=[3, 5])
    >>> ax = plots.estimates(table, ax=Figure().add_subplot())
    >>> [name.get_text() for name in ax.get_yticklabels()]
    ['age', 'school']
    """
    return _intervals(table, "term", "estimate", ax)


def leaderboard(table: Any, ax: Axes | None = None) -> Axes:
    """Plot each item's score, with its bounds.

    Each segment of the judges has a colour, and an item's segments share one row.

    Parameters
    ----------
    table : Table, dict or data frame
        With the columns `name`, `score`, `lower` and `upper`, and perhaps `group` and `segment`, as
        from `pairlearn.leaderboard`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure of pyplot's.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import polars as pl
    >>> from matplotlib.figure import Figure
    >>> from pairlearn import leaderboard, plots
    >>> winners, losers = ["cola"] * 30 + ["tea"] * 10, ["tea"] * 30 + ["cola"] * 10
    >>> table = leaderboard(pl.DataFrame({"winner": winners, "loser": losers}))
    >>> ax = plots.leaderboard(table, ax=Figure().add_subplot())
    >>> [name.get_text() for name in ax.get_yticklabels()]
    ['cola', 'tea']
    """
    return _intervals(table, "name", "score", ax)


def anchors(table: Any, ax: Axes | None = None) -> Axes:
    """Plot what was known of a leaderboard's anchors, against their scores and bounds.

    With marks, a line shows the mark that each score gets.

    Parameters
    ----------
    table : Table
        From `pairlearn.leaderboard`, with `anchors`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure of pyplot's.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import numpy as np
    >>> from matplotlib.figure import Figure
    >>> from pairlearn import Comparisons, leaderboard, plots
    >>> pairs = Comparisons.simulate(np.arange(20), 300, noise=1, random_state=0)
    >>> table = leaderboard(pairs, anchors={2: 40, 7: 50, 12: 60, 17: 70})
    >>> plots.anchors(table, ax=Figure().add_subplot()).get_ylabel()
    'Known mark'
    """
    if not (isinstance(table, Table) and "anchor" in table and table.summary):
        raise InputError("This plot needs the Table that leaderboard returned, with anchors.")
    ax, grades = _axes(ax), table._facts["grades"]
    for k, part in enumerate(table._parts("group", "segment").values()):
        colour, known = _SEGMENTS[k % len(_SEGMENTS)], part["anchor"]
        if "mark" in part:
            ax.plot(part["score"], part["mark"], color=colour, linewidth=1, alpha=0.6)
        else:
            known = np.array([grades.index(grade) if grade else np.nan for grade in known], float)
            known += 0.12 * (np.cumsum(np.isfinite(known)) % 5 - 2)  # So that the bounds all show
        at = np.isfinite(known)
        ax.hlines(known[at], part["lower"][at], part["upper"][at], colour, linewidth=0.8, alpha=0.5)
        ax.plot(part["score"][at], known[at], "o", color=colour, markersize=5)
    ax.set(
        xlabel="Score from the judges", ylabel="Known mark" if "mark" in table else "Known grade"
    )
    if "mark" not in table:
        ax.set_yticks(range(len(grades)), map(label, grades), parse_math=False)
    return ax


def plan(table: Any, measure: str = "reliability", ax: Axes | None = None) -> Axes:
    """Plot a plan's designs by their cost, with a line for each number of labels.

    A ring marks the chosen design, and a dashed line the reliability that was the goal.

    Parameters
    ----------
    table : Table
        From `pairlearn.plan`.
    measure : {"reliability", "item_rmse", "se_ratio"}
        The column to show.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure of pyplot's.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from pairlearn import plan, plots
    >>> plots.plan(plan(30), ax=Figure().add_subplot()).get_ylabel()
    'Reliability'
    """
    title = _MEASURES[checks.choice(measure, "measure", _MEASURES)]
    if not (isinstance(table, Table) and "chosen" in table):
        raise InputError("This plot needs the Table that plan returned.")
    ax, cost, values, chosen = _axes(ax), table["cost"], table[measure], table["chosen"]
    for k, n_labels in enumerate(counts := np.unique(table["n_labels"]).tolist()):
        at, colour = table["n_labels"] == n_labels, _CLASSES[k % len(_CLASSES)]
        ax.plot(
            cost[at], values[at], "o-", color=colour, markersize=4, label=count(n_labels, "label")
        )
    ax.plot(cost[chosen], values[chosen], "o", color="black", fillstyle="none", markersize=12)
    if measure == "reliability" and (goal := table._facts.get("goal")):
        ax.axhline(goal, color=_GREY, linestyle="--", linewidth=1, zorder=0)
    if len(counts) > 1:
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    ax.set(xlabel="Cost", ylabel=title, xlim=(0, None))
    _numbers(ax.xaxis, False)
    return ax


def _intervals(table: Any, name: str, value: str, ax: Axes | None) -> Axes:
    try:
        names, *figures = (np.asarray(table[k]) for k in (name, value, "lower", "upper"))
    except (KeyError, TypeError, IndexError):
        raise InputError(
            f"This plot needs a table with {name}, {value}, lower and upper."
        ) from None
    ax, (values, lower, upper) = _axes(ax), figures
    titles = [np.asarray(table[key]) for key in ("question", "group") if key in table]
    groups = list(zip(*titles, strict=True)) or [()] * len(names)
    prefixes = ["".join(f"{label(title)}: " for title in group) for group in groups]
    segment = np.asarray(table["segment"]) if "segment" in table else np.ones(len(names), int)
    # An item's segments share one row.
    distinct = names if "segment" in table else range(len(names))
    keys = list(zip(groups, prefixes, names, distinct, strict=True))
    places = {key: row for row, key in enumerate(dict.fromkeys(keys))}
    rows, segments = np.array([places[key] for key in keys]), np.unique(segment)
    for k, number in enumerate(segments):
        at, colour = segment == number, _SEGMENTS[k % len(_SEGMENTS)]
        heights = rows[at] + 0.7 * (k - (len(segments) - 1) / 2) / len(segments)
        ax.hlines(heights, lower[at], upper[at], color=colour, linewidth=2)
        marker = "osD^v"[k % 5]
        ax.plot(values[at], heights, marker, color=colour, label=f"Segment {number}")
    if len(segments) > 1:
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, handletextpad=0.2)
        for row in range(0, len(places), 2):
            ax.axhspan(row - 0.5, row + 0.5, color="#f1f3f5", linewidth=0, zorder=-1)
    if (lower < 0).any():
        ax.axvline(0, color=_GREY, linestyle="--", linewidth=1, zorder=0)
    _name_rows(ax, [prefix + label(item, 40) for _, prefix, item, _ in places])
    _numbers(ax.xaxis, False)
    return ax


def _diagnosed(model: Any) -> tuple[FitResult[Any], Diagnostics]:
    result = result_of(model)
    if result is None or result.diagnostics is None:
        what = "an unfitted" if isinstance(model, DefaultEstimator) else "a"
        raise InputError(
            f"This plot needs a fitted PairRegressor or PairClassifier, not {what} "
            f"{type(model).__name__}."
        )
    return result, result.diagnostics


def _required(part: _T | None, what: str, why: str) -> _T:
    if not part:
        raise InputError(f"The model has no {what}. {why}")
    return part


def _in_shares(result: FitResult[Any]) -> bool:
    return result.has_classes or result.output.in_percentiles


def _with_unit(result: FitResult[Any], what: str) -> str:
    """Add the unit of a value to the title of an axis."""
    name = "percentiles" if result.output.in_percentiles else result.value_name
    return f"{what}\n({label(name or 'units of the target')})"


def _axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _bars(ax: Axes | None, names: list[str], lengths: Any, colours: Any = _BLUE) -> Axes:
    ax = _axes(ax)
    ax.barh(range(len(names)), lengths, 0.65, color=colours)
    _name_rows(ax, names)
    return ax


def _name_rows(ax: Axes, names: list[str]) -> None:
    ax.set_yticks(range(len(names)), names, parse_math=False)
    ax.tick_params(axis="y", length=0)
    ax.set_ylim(len(names) - 0.4, -0.6)


def _numbers(axis: Any, shares: bool) -> None:
    axis.get_major_locator().set_params(nbins=5, steps=[1, 2, 5, 10])
    axis.set_major_formatter(lambda x, _: f"{round(100 * x, 6):g}%" if shares else short(x))


def _dates(axis: Any) -> None:
    from matplotlib import dates

    library: Any = dates
    axis.set_major_locator(locator := library.AutoDateLocator(minticks=2, maxticks=6))
    axis.set_major_formatter(library.ConciseDateFormatter(locator))
