"""Plots of a fitted default estimator, and of estimates. Each draws on `ax`, and returns that."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from pairlearn._classes.naming import Classes
from pairlearn._diagnostics.chance import shown_interval
from pairlearn._diagnostics.curves import forecast
from pairlearn._diagnostics.record import Diagnostics
from pairlearn._estimators.base import result_of
from pairlearn._estimators.default import DefaultEstimator
from pairlearn._estimators.result import FitResult
from pairlearn._utils.errors import InputError, listing, quote
from pairlearn._utils.figures import label, short
from pairlearn._utils.types import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = [
    "accuracy",
    "calibration",
    "distribution",
    "estimates",
    "importance",
    "judges",
    "labels",
    "leaderboard",
    "learning_curve",
    "shape",
]

_BLUE, _ORANGE, _GREY = "#1f63a8", "#c8551b", "#9aa3ad"
_SEGMENTS = (_BLUE, _ORANGE, "#2e8b6b", "#8a5fb0", "#b08900", "#c2407d", "#4d5560")
_CLASSES = (
    *_SEGMENTS,
    *("#35b5d4", "#8fbf3f", "#7a4420", "#f29ab8", "#14285c", "#f2b134", "#a11616", "#b9a3e3"),
    "#0c4d2c",
)
"""As many as the shapes of one model can show between them."""
_MOST_BARS, _MOST_CONFUSED, _MOST_LINES = 30, 10, 4
_PERCENT = "{x:.0%}"
_ABOVE: Any = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "frameon": False}
_ABOVE |= {"handlelength": 1.4, "handletextpad": 0.4}


def accuracy(model: Any, ax: Axes | None = None) -> Axes:
    """The share of held-out answers that is predicted, beside chance and the judges' agreement."""
    result, found = _diagnosed(model)
    bars = {"This model": found.accuracy.value, "Chance": result.summary["chance_accuracy"]}
    if found.agreement:
        bars["Judges with\neach other"] = found.agreement.share
    ax = _bars(ax, list(bars), list(bars.values()), [_BLUE, _GREY, _GREY][: len(bars)])
    if interval := shown_interval(result.summary, found):
        value, lower, upper = interval
        ax.errorbar(value, 0, xerr=[[value - lower], [upper - value]], color="black", capsize=4)
    for row, share in enumerate(bars.values()):
        ax.text(0.02, row, f"{share:.0%}", va="center", color="black" if row else "white")
    ax.set(xlim=(0, 1), xlabel="Answers predicted correctly")
    ax.xaxis.set_major_formatter(_PERCENT)
    return ax


def calibration(model: Any, ax: Axes | None = None) -> Axes:
    """How often held-out answers came out as predicted, by the chance that they were given."""
    result, found = _diagnosed(model)
    predicted, observed, n_pairs = found.reliability
    _require(len(n_pairs), "calibration plot", "It needs more answers.")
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
    """The labels against what the answers say: in groups for values, and as counts for classes."""
    result, found = _diagnosed(model)
    if found.confusion is not None:
        return _confusion(_axes(ax), found.confusion, result.output.names)
    need = "20 random labels" if result.has_classes else "10 labels"
    _require(found.labels, "plot of labels", f"It needs {need} or more.")
    assert found.labels is not None
    (estimates, corrected, means, deviations), ax = found.labels, _axes(ax)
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
    """Of many classes, show those that are confused most."""
    wrong = counts.sum(axis=0) + counts.sum(axis=1) - 2 * counts.diagonal()
    shown = np.sort(np.argsort(-wrong, kind="stable")[:_MOST_CONFUSED])
    counts, names = counts[np.ix_(shown, shown)], [label(name, 12) for name in names[shown]]
    edges = np.arange(len(shown) + 1) - 0.5
    ax.pcolormesh(edges, edges, counts, cmap="Blues", vmin=0)
    for row, column in zip(*counts.nonzero(), strict=True):
        colour = "white" if counts[row, column] > 0.55 * counts.max() else "black"
        ax.text(column, row, f"{counts[row, column]:.0f}", ha="center", va="center", color=colour)
    _name_rows(ax, names)
    ax.set_xticks(
        range(len(names)), names, parse_math=False, rotation=90 * (len("".join(names)) > 30)
    )
    ax.set(xlabel="Class from the answers", ylabel="Label")
    return ax


def learning_curve(model: Any, ax: Axes | None = None) -> Axes:
    """The error to expect from fewer answers, and a forecast for twice as many."""
    result, found = _diagnosed(model)
    _require(curve := found.curve, "learning curve", "It needs folds, and 45 distinct pairs.")
    assert curve is not None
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
    """How far a prediction moves, on average, when a feature is shuffled among the rows."""
    result, found = _diagnosed(model)
    _require(effects := found.effects, "features", "It was fitted to the answers alone.")
    ax = _bars(ax, [label(each.name) for each in effects], [each.change for each in effects])
    moved = "the classes' chances" if result.has_classes else _with_unit(result, "a prediction")
    ax.set_xlabel(f"How far it moves {moved}", parse_math=False)
    _numbers(ax.xaxis, _in_shares(result))
    return ax


def shape(model: Any, feature: str | None = None, ax: Axes | None = None) -> Axes:
    """The mean prediction across one of the four strongest features; by default, the strongest."""
    result, found = _diagnosed(model)
    shapes = {each.name: each.shape for each in found.effects if each.shape}
    name = next(iter(shapes), "") if feature is None else str(feature)
    kept = f"It keeps those of {listing(shapes) or 'no feature'}."
    _require(name in shapes, "shape" + f" of {quote(name)}" * (feature is not None), kept)
    (kind, values, predictions), ax = shapes[name], _axes(ax)
    across: Any
    along: Any
    if alike := result.has_classes:
        shown, what, colours = _shown_classes(predictions), "Mean chance", _class_colours(result)
        if len(shown) == 1:
            what = f"Chance of {label(result.output.names[shown[0]])}"
    else:
        shown, what, colours = [0], _with_unit(result, "Mean prediction"), [_BLUE]
    if kind in ("number", "date"):
        x = (
            np.array(values)
            if kind == "number"
            else np.array(values, float).astype("datetime64[s]")
        )
        lines = [
            ax.plot(x, predictions[:, k], color=colours[k], marker="o" if len(x) < 9 else "")[0]
            for k in shown
        ]
        across, along = ax.xaxis, ax.yaxis
        _numbers(across, False) if kind == "number" else _dates(across)
    else:
        order = np.argsort(-predictions[:, shown[0]], kind="stable")
        lines = [
            ax.plot(predictions[order, k], range(len(values)), "o", color=colours[k])[0]
            for k in shown
        ]
        _name_rows(ax, [label(values[row]) for row in order])
        ax.grid(axis="y", color="#e4e8ec")
        across, along = ax.yaxis, ax.xaxis
    across.set_label_text(label(name) + ": with the word" * (kind == "words"), parse_math=False)
    along.set_label_text(what, parse_math=False)
    _numbers(along, _in_shares(result))
    if alike and len(shown) > 1:
        # A legend hides a name that begins with an underscore.
        names = [f" {label(result.output.names[k], 12)}" for k in shown]
        legend = ax.legend(lines, names, ncols=4 if max(map(len, names)) < 8 else 2, **_ABOVE)
        for text in legend.get_texts():
            text.set_parse_math(False)
    return ax


def _shown_classes(predictions: Floats) -> list[int]:
    """Return the classes whose chances a feature moves most. Of two, one tells all."""
    if predictions.shape[1] == 2:
        return [1]
    return sorted(np.argsort(-np.ptp(predictions, axis=0))[:_MOST_LINES].tolist())


def _class_colours(result: FitResult[Any]) -> list[str]:
    """Give each class its colour for all plots. Those in a shape come first, as colours run out."""
    effects = result.diagnostics.effects if result.diagnostics else []
    shown = {k for each in effects if each.shape for k in _shown_classes(each.shape.predictions)}
    classes = range(len(result.output.names))
    colours = dict(zip(sorted(classes, key=lambda k: k not in shown), _CLASSES, strict=False))
    return [colours.get(k, _GREY) for k in classes]


def distribution(model: Any, ax: Axes | None = None) -> Axes:
    """The predictions beside the target's distribution or, for any classifier, the class sizes."""
    if (result := result_of(model)) and isinstance(classes := result.output, Classes):
        order = np.argsort(-classes.shares, kind="stable")[:_MOST_BARS]
        names, colours = [label(name) for name in classes.names[order]], _class_colours(result)
        ax = _bars(ax, names, classes.shares[order], [colours[k] for k in order])
        ax.set_xlabel("Share of the items")
        _numbers(ax.xaxis, True)
        return ax
    result, found = _diagnosed(model)
    _require(spread := found.spread, "distribution", "Fit it again.")
    assert spread is not None
    ax = _axes(ax)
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
    """The number of judges at each reliability, by their verdict. The unsure ones have none."""
    table: Any = (result := result_of(model)) and result.judges
    _require(table, "judges", "Fit a PairRegressor or a PairClassifier.")
    ax = _axes(ax)
    verdicts = "sound", "reversed", "careless", "one-sided", "differs"
    colours = dict(zip(verdicts, _SEGMENTS, strict=False))
    found = [verdict for verdict in colours if (table["verdict"] == verdict).any()] or ["sound"]
    ax.hist(
        [table["reliability"][table["verdict"] == verdict].clip(-1, 1) for verdict in found],
        np.linspace(-1, 1, 21).tolist(),
        stacked=True,
        rwidth=0.9,
        color=[colours[verdict] for verdict in found],
        label=[verdict.capitalize() for verdict in found],
    )
    ax.set(xlabel="Reliability", ylabel="Judges", xlim=(-1, 1), xticks=np.linspace(-1, 1, 5))
    ax.locator_params("y", integer=True, nbins=5)
    ax.legend(ncols=4 if len(found) < 5 else 3, columnspacing=0.8, **_ABOVE)
    return ax


def estimates(table: Any, ax: Axes | None = None) -> Axes:
    """Each term's estimate and its bounds, from an `Analysis` or a table of effects."""
    return _intervals(table, "term", "estimate", ax)


def leaderboard(table: Any, ax: Axes | None = None) -> Axes:
    """Each item's score and its bounds, from `leaderboard`. Each segment has a colour."""
    return _intervals(table, "name", "score", ax)


def _intervals(table: Any, name: str, value: str, ax: Axes | None) -> Axes:
    try:
        names, *figures = (np.asarray(table[k]) for k in (name, value, "lower", "upper"))
    except (KeyError, TypeError, IndexError):
        raise InputError(
            f"This plot needs a table with {name}, {value}, lower and upper."
        ) from None
    ax, (values, lower, upper) = _axes(ax), figures
    groups = np.asarray(table["group"]) if "group" in table else [None] * len(names)
    segment = np.asarray(table["segment"]) if "segment" in table else np.ones(len(names), int)
    # An item's segments share one row.
    keys = list(zip(groups, names, names if "segment" in table else range(len(names)), strict=True))
    places = {key: row for row, key in enumerate(dict.fromkeys(keys))}
    rows, segments = np.array([places[key] for key in keys]), np.unique(segment)
    for k, each in enumerate(segments):
        own, colour = segment == each, _SEGMENTS[k % len(_SEGMENTS)]
        heights = rows[own] + 0.7 * (k - (len(segments) - 1) / 2) / len(segments)
        ax.hlines(heights, lower[own], upper[own], color=colour, linewidth=2)
        marker = "osD^v"[k % 5]
        ax.plot(values[own], heights, marker, color=colour, label=f"Segment {each}")
    if len(segments) > 1:
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, handletextpad=0.2)
        for row in range(0, len(places), 2):
            ax.axhspan(row - 0.5, row + 0.5, color="#f1f3f5", linewidth=0, zorder=-1)
    if (lower < 0).any():
        ax.axvline(0, color=_GREY, linestyle="--", linewidth=1, zorder=0)
    labels = [(f"{label(k)}: " if k is not None else "") + label(each, 40) for k, each, _ in places]
    _name_rows(ax, labels)
    _numbers(ax.xaxis, False)
    return ax


def _diagnosed(model: Any) -> tuple[FitResult[Any], Diagnostics]:
    result = result_of(model)
    if result is None or not result.is_default:
        what = "an unfitted" if isinstance(model, DefaultEstimator) else "a"
        raise InputError(
            f"This plot needs a fitted PairRegressor or PairClassifier, not {what} "
            f"{type(model).__name__}."
        )
    _require(result.diagnostics, "summaries to plot", "Its file is of an older format. Fit again.")
    assert result.diagnostics is not None
    return result, result.diagnostics


def _require(present: object, what: str, why: str) -> None:
    if not present:
        raise InputError(f"The model has no {what}. {why}")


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
