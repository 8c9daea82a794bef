"""The stage that settles the values' distribution, from the target and the labels together.

Labels move a target that they show to have drifted. With no target, they give the scale alone.

The population's distribution, from labels alone, where there is no target.

The k-th lowest label belongs at the k-th quantile of the labelled rows' latent values. So the
labels need not be a fair sample. A tail rests on several labels, and never on the last one alone.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, ndtri, stdtr
from scipy.stats import rankdata

from pairlearn._data.answers.labels import KnownLabels
from pairlearn._data.tables.rows import effective_rows
from pairlearn._data.targets.quantiles import Atoms
from pairlearn._data.targets.target import Target, of_sample
from pairlearn._score.fit_data import FitData
from pairlearn._score.options import Options
from pairlearn._utils.errors import InputError, count, listing, quote
from pairlearn._utils.figures import rounded
from pairlearn._utils.types import Bools, Floats, Ints
from pairlearn._utils.warnings import Private, item_name, warn
from pairlearn._values.calibration import warn_of_strays
from pairlearn._values.consensus import Consensus
from pairlearn._values.drift import Drift, Drifts, Placed
from pairlearn._values.groups import linked_groups
from pairlearn._values.latent import Latent
from pairlearn._values.link import Link
from pairlearn._values.validity import design_effect, find_clusters

FEWEST_FOR_TAILS = 10
_N_CAPPED, _STEEPEST = 2, 1.4
"""The last labels count as at most so many times further out than the tail before them implies."""
_BASES, _BEYOND = (1.6, 0.8), 1.5
"""A tail has the lesser of its slopes over so many normal deviations, and goes on for so many."""
_MOST_WILD, _APART = 0.02, 1.5
"""Beside the capped ones, this share may be wild, if so many times further out than all others."""
_BEYOND_NORMAL = 4.5
"""A wild label also lies so many robust standard deviations out, where no normal value does."""
_DEGREES, _FALSE_ALARMS = 8, 0.1
"""Even on a log scale, real tails are as heavy as Student's with these degrees of freedom."""


def target_from(labels: Floats, mean: Floats, variance: Floats, percentiles: Link) -> Target:
    """Infer the distribution. `mean` and `variance` are of the labelled rows' latent values."""
    n, values = len(labels), np.sort(labels)
    if values[0] == values[-1]:
        raise InputError(
            "With no target the labels give the scale, so they need two different values or more. "
            "Add labels, or give a target."
        )
    if len(np.unique(values)) < min(n / 2, 30):  # Ratings and counts keep their own values.
        edges = percentiles.level(_latent_at(np.arange(1, n) / n, mean, variance, percentiles))
        return of_sample(values, np.maximum(np.diff(edges, prepend=0, append=1), 1e-9))
    latent = _latent_at((np.arange(n) + 0.5) / n, mean, variance, percentiles)
    levels = percentiles.level(latent) + 1e-12 * np.arange(n)
    places = np.unique(np.linspace(0, n - 1, min(n, 3 + 2 * int(np.sqrt(n)))).round()).astype(int)
    if n < FEWEST_FOR_TAILS:
        return Target.from_quantiles(levels[places], values[places])
    points = np.array([ndtri(levels), values])
    inner = points[:, places[(places >= _N_CAPPED) & (places < n - _N_CAPPED)]]
    scores, values = np.hstack([_tail(points[:, ::-1], -1)[:, ::-1], inner, _tail(points, 1)])
    return Target.from_quantiles(ndtr(scores), values)


def find_wild(labels: Floats, mean: Floats, variance: Floats, percentiles: Link) -> Bools:
    """Find labels that lie far from all others, on rows that the answers don't place so far out.

    A typing error is such a label. The top of a true heavy tail belongs to a row that ranks high.
    """
    n, wild = len(labels), np.zeros(len(labels), bool)
    for sign in (1, -1) if n >= FEWEST_FOR_TAILS else ():
        if not (apart := _apart(sign * labels)).any():
            continue
        degrees = 1 / (1 / _DEGREES + 2 / n)  # Few labels show their own spread only roughly.
        beyond = stdtr(degrees, -_deviations(sign * labels, sign * labels[apart]))
        beyond = np.minimum(beyond, (rankdata(-sign * labels)[apart] - 0.5) / n)
        latent = _latent_at(0.5 + sign * (0.5 - beyond), mean, variance, percentiles)
        wild[apart] = (
            n * ndtr(sign * (mean[apart] - latent) / variance[apart] ** 0.5) < _FALSE_ALARMS
        )
    return wild


def _apart(values: Floats) -> Bools:
    """Return the highest values, down to the last wide gap among them."""
    excess = values - np.median(values)
    most = min(_N_CAPPED + int(_MOST_WILD * len(values)), len(values) // FEWEST_FOR_TAILS)
    top = np.sort(excess)[::-1][: most + 1]
    # Where most values are equal, a gap must also be wide beside those below them.
    gaps = top[:-1] > _APART * np.maximum(top[1:], 0 if top[-1] else -excess.min())
    gaps &= top[:-1] > _BEYOND_NORMAL * np.abs(np.quantile(excess, [0.1, 0.9])).max() / ndtri(0.9)
    return excess >= top[:-1][gaps].min(initial=np.inf)


def _deviations(values: Floats, highest: Floats) -> Floats:
    """Return how many robust standard deviations they lie above the middle, in logs if possible."""
    if np.quantile(values, 0.1) >= 0:
        values, highest = np.log(values[values > 0]), np.log(highest)
    low, middle, high = np.quantile(values, [0.1, 0.5, 0.9])
    spread = (high - middle or middle - low) / ndtri(0.9)
    return (highest - middle) / (spread or np.abs(values - middle).mean() or 1.0)


def _tail(points: Floats, sign: int) -> Floats:
    """Return the normal scores and values of the last label, capped, and of a point beyond it.

    `points` has those of all labels, in order towards the tail. `sign` is -1 for the lower one.
    """
    reach = sign * (points[0, -1 - _N_CAPPED] - points[0])
    used = (reach <= _BASES[0]) | (np.arange(len(reach)) >= len(reach) - _N_CAPPED - 3)
    logarithmic = points[1, used].min() > 0
    scores = sign * points[0, used]
    values = sign * (np.log(points[1, used]) if logarithmic else points[1, used])

    last, tied = -1 - _N_CAPPED, values[-1] == values[-2]  # A tie is a floor or a top code.
    steepness = _slope(scores[:-_N_CAPPED], values[:-_N_CAPPED])
    caps = values[last] + _STEEPEST * steepness * (scores[last:] - scores[last])
    values[last:] = values[last:] if tied else np.minimum(values[last:], caps)
    onward = 0.0 if tied else _slope(scores, values)
    ends = sign * (np.array([[scores[-1]], [values[-1]]]) + np.outer([1, onward], [0, _BEYOND]))
    floor = 0 if points[1].min() >= 0 else -np.inf
    ends[1] = np.exp(ends[1]) if logarithmic else np.maximum(ends[1], floor)
    # Rounding in the log must not put the ends inside the labels before them.
    ends[1] = points[1, -1] if tied else sign * np.maximum(sign * ends[1], sign * points[1, last])
    return np.asarray(ends)


def _slope(scores: Floats, values: Floats) -> float:
    """Return how fast the values rise with the scores, towards their end."""
    stretches = [scores >= min(scores[-1] - base, scores[-3]) for base in _BASES]
    unit = np.abs(values).max() or 1.0  # Squares of extreme values overflow.
    return float(unit * min(np.std(values[k] / unit) / scores[k].std() for k in stretches))


def _latent_at(levels: Floats, mean: Floats, variance: Floats, percentiles: Link) -> Floats:
    """Return the quantiles of the labelled rows' latent values."""
    grid = percentiles.grid[:: max(1, len(percentiles.grid) // 1_000)]
    some = slice(None, None, max(1, len(mean) // 2_000))
    among_labelled = ndtr((grid[:, None] - mean[some]) / np.sqrt(variance[some])).mean(axis=1)
    return np.interp(levels, among_labelled, grid)


_FEWEST_FOR_GROUP = 10
"""A group with fewer labels can only share the drift of the others."""
_MOST_OUTSIDE, _MOST_MOVES = 0.1, 4


@dataclass(frozen=True)
class Scale:
    data: FitData
    """With the labels' clusters, and with the groups' targets as they were moved."""
    target: Target | None
    known: KnownLabels | None
    """The labels that the fit learns from, which leaves out any wild one."""
    drifts: Drifts = ()


def settle_scale(data: FitData, consensus: Consensus, options: Options) -> Scale:
    if not (known := data.known):
        return Scale(data, options.target, None)
    data = data.updated(clusters=find_clusters(_factors(data, consensus, options), known.rows))
    if options.target is None:
        return _from_labels(data, known, consensus.latent, options.validity)
    return _from_target(data, known, consensus.latent, options.target)


def _factors(data: FitData, consensus: Consensus, options: Options) -> Iterator[Floats]:
    """Yield each way of grouping the rows by which the labels may have been drawn."""
    if options.clusters is not None:
        yield options.clusters[data.sample.rows].astype(float)
    compared_among = np.full(len(data.sample.rows), np.nan)
    compared_among[data.rows] = linked_groups(data.counts, consensus.group)
    yield compared_among
    yield from (codes.astype(float) for codes in data.prompts.codes)
    for feature, position in zip(data.encoder.features, data.encoder.positions, strict=True):
        if feature.holds == "category" and not data.encoder.is_sparse:
            yield data.features[:, position].astype(float)


def _from_labels(
    data: FitData, known: KnownLabels, consensus: Latent, validity: float | None
) -> Scale:
    def places(latent: Latent, labels: KnownLabels) -> tuple[Floats, Floats, Floats, Link]:
        rows = labels.rows
        return labels.labels, latent.mean[rows], latent.variance[rows], latent.link(None)

    if validity is None and data.can_check(known):
        # Poor judges say less of where in the population the labelled rows lie.
        link = consensus.link(target_from(*places(consensus, known)))
        validity = consensus.labelled(known, link).validity.expected()[0]
    truth = consensus.attenuated(1.0 if validity is None else validity)
    warn_of_strays(None, known.labels, data.sample.rows[known.rows])
    wild = find_wild(*places(truth, known))
    if wild.any() and np.ptp(known.labels[~wild]):
        _warn_of_wild(data.sample.rows[known.rows[wild]], known.labels[wild])
        known = known.where(~wild)
    target = target_from(*places(truth, known))
    target._size = len(known.rows) / design_effect(rankdata(known.labels), data.clusters_of(known))
    if len(known.rows) < FEWEST_FOR_TAILS:
        warn(
            "few_labels",
            f"The scale rests on only {len(known.rows)} labels, so it is rough. Add labels, or "
            "give a target.",
        )
    return Scale(data, target, known)


def _warn_of_wild(rows: Ints, labels: Floats) -> None:
    named = [f"{label:.15g} for {item_name(row)}" for row, label in zip(rows, labels, strict=True)]
    warn(
        "wild_labels",
        "{n} far from all the others, and from where the answers put the row{named}. Such a label "
        "stays its row's estimate, but sets neither the scale nor the stated error. Check for a "
        "typing error, or another unit.",
        n=count(len(rows), "label lies", "labels lie"),
        named=Private(f": {', '.join(named[:3])}{', and more' * (len(named) > 3)}", ""),
    )


def _from_target(data: FitData, known: KnownLabels, latent: Latent, given: Target) -> Scale:
    groups = data.groups
    targets, placed = (
        list(groups.targets if groups else [given]),
        _placed(data, known, latent, given),
    )
    names = [f" of the group {quote(name)}" for name in groups.names] if groups else [""]
    drifts = _find_drifts(placed, len(targets))
    for drift, members in drifts:
        if drift.is_a_mistake:
            largest = max(members, key=lambda k: len(placed[k].labels) if k in placed else 0)
            raise _contradiction(placed[largest], names[largest])
        for k, moved_target in _followed(drift, members, placed, targets).items():
            targets[k] = moved_target
    for k, group in placed.items():
        if _lie_outside(group.labels, targets[k]):
            raise _contradiction(group, names[k])
    target, moved = targets[0], sorted(k for _, members in drifts for k in members)
    if groups:
        groups = replace(groups, targets=tuple(targets))
        data, target = data.updated(groups=groups), groups.pooled(data.weights) if moved else given
    if moved:
        _warn_of_move(given, target, [groups.names[k] for k in moved] if groups else [])
    warn_of_strays(target, known.labels, data.sample.rows[known.rows])
    return Scale(data, target, known, drifts)


def _placed(data: FitData, known: KnownLabels, latent: Latent, given: Target) -> dict[int, Placed]:
    """Sort the labels by the group whose target they have."""
    group = np.zeros(len(latent.mean), np.intp)
    if data.groups:
        group = data.groups.of_rows[data.sample.rows]
    consensus = np.array([latent.mean, latent.variance + latent.doubt.own])
    weights = np.ones(len(known.rows)) if known.weights is None else known.weights
    weights = weights / weights.sum() * effective_rows(weights)
    weights /= design_effect(_residuals(known, latent), data.clusters_of(known))
    n_rows, placed = data.sample.source.n_rows, {}
    for k in np.intersect1d(group[known.rows], group[latent.population]).tolist():
        rows = known.rows[inside := group[known.rows] == k]
        target = data.groups.targets[k] if data.groups else given
        placed[k] = Placed(
            known.labels[inside],
            weights[inside],
            target,
            n_rows * np.mean(group == k),
            consensus[:, rows],
            consensus[:, latent.population[group[latent.population] == k]],
        )
    return placed


def _residuals(known: KnownLabels, latent: Latent) -> Floats:
    """Return what the consensus leaves unexplained of the labels' ranks."""
    ranks, columns = rankdata(known.labels), np.vander(latent.mean[known.rows], 2)
    return np.asarray(ranks - columns @ np.linalg.lstsq(columns, ranks)[0])


def _find_drifts(placed: dict[int, Placed], n_groups: int) -> Drifts:
    """A group with enough labels may have a drift of its own, and the rest share one."""
    large = [k for k, group in placed.items() if len(group.labels) >= _FEWEST_FOR_GROUP]
    tested = {k: Drift.of([placed[k]], len(large)) for k in large if n_groups > 1}
    drifts = [(drift, [k]) for k, drift in tested.items() if drift.is_shown]
    rest = sorted(set(range(n_groups)) - {k for _, (k,) in drifts})
    if (groups := [placed[k] for k in rest if k in placed]) and (
        drift := Drift.of(groups)
    ).is_shown:
        drifts.append((drift, rest))
    return tuple(drifts)


def _followed(
    drift: Drift, members: list[int], placed: dict[int, Placed], targets: list[Target]
) -> dict[int, Target]:
    """Move these groups' targets. A skewed one may take several steps to reach the labels."""
    moved = {k: targets[k] for k in members}
    labelled = [k for k in members if k in placed]
    labels = np.concatenate([placed[k].labels for k in labelled])
    for _ in range(_MOST_MOVES):
        moved = {k: drift.moved(target, labels) for k, target in moved.items()}
        drift = Drift.of([replace(placed[k], target=moved[k]) for k in labelled])
        if not drift.is_shown:
            break
    return moved


def _lie_outside(labels: Floats, target: Target) -> bool:
    """Return whether plainly many do, as with ratings out of ten against a target of five stars."""
    low, high = target.ppf(np.array([0.001, 0.999]))
    outside = np.abs(labels - np.clip(labels, low, high)) > (high - low) / 10
    allowed = _MOST_OUTSIDE * len(labels)
    return bool(outside.sum() > allowed + 2 * np.sqrt(allowed) + 1)


def _contradiction(group: Placed, name: str) -> InputError:
    levels = np.array([0.1, 0.5, 0.9])
    of_labels, of_target = np.quantile(group.labels, levels), group.target.ppf(levels)
    labels, target = (
        "a median of {1}, and mostly run from {0} to {2}".format(*(rounded(x, 3) for x in figures))
        for figures in (of_labels, of_target)
    )
    return InputError(
        f"The labels and the target{name} can't describe the same population. The labels have "
        f"{labels}. The target's values have {target}. Check that both measure the same thing in "
        "the same unit, and not yearly against monthly pay, say. Then correct one of them, or fit "
        "without it."
    )


def _warn_of_move(given: Target, moved: Target, groups: Sequence[str]) -> None:
    old, new = Atoms.of(given), Atoms.of(moved)
    warn(
        "target_moved",
        "The labels show that these rows differ from the target{groups}, so the fit follows the "
        "labels. The target's mean moves from {old} to {new}, and its standard deviation from "
        "{old_spread} to {new_spread}. If the target is right, check how the labels were measured "
        "and chosen.",
        groups=Private(f" of {listing(groups, 3)}" if groups else "", ""),
        old=rounded(old.mean, 4),
        new=rounded(new.mean, 4),
        old_spread=rounded(old.spread, 3),
        new_spread=rounded(new.spread, 3),
    )
