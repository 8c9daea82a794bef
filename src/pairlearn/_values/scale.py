"""The distribution F of the values, from the target and the labels together.

With a target, labels move it if they show that it has drifted, and a gap past any drift is refused
as a mistake in the input.

With none, the labels give F: the k-th lowest belongs at the k-th quantile of the labelled rows'
latent values. So they need not be a fair sample. A tail rests on several labels, and a wild one is
left out.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, stdtr
from scipy.stats import rankdata

from pairlearn._data.answers.labels import KnownLabels
from pairlearn._data.tables.missing_codes import missing_codes, warn_if_coded
from pairlearn._data.tables.rows import effective_rows
from pairlearn._data.targets.target import Atoms, Target, of_sample
from pairlearn._score.fit_data import FitData, Options
from pairlearn._utils.arrays import Bools, Floats, Ints, midpoints
from pairlearn._utils.errors import InputError, count, listing, quote
from pairlearn._utils.figures import rounded
from pairlearn._utils.significance import CLEAR
from pairlearn._utils.warnings import Private, item_name, warn
from pairlearn._values.communities import split_by_component
from pairlearn._values.consensus import Consensus, Latent
from pairlearn._values.correction import LabelledRows
from pairlearn._values.drift import Drift, Drifts, Placed
from pairlearn._values.link import Link
from pairlearn._values.representativeness import design_effect, find_clusters

_FEWEST = 10
"""Fewer labels show no tail, and no drift of their own group."""


class Scale(NamedTuple):
    target: Target | None
    """As the labels have moved it, or have given it. With None, the units are percentiles."""
    link: Link
    """From the judges' consensus to that target."""
    known: KnownLabels | None
    """The labels that the fit learns from, which leaves out any wild one."""
    drifts: Drifts


def settle_scale(data: FitData, consensus: Consensus, options: Options) -> tuple[FitData, Scale]:
    """Also return the data, with the labels' clusters and the groups' targets as they moved."""
    latent, known, target = consensus.latent, data.known, options.target
    drifts: Drifts = ()
    if known:
        data = data.updated(clusters=find_clusters(_factors(data, consensus, options), known.rows))
        if target is None:
            target, known = _from_labels(data, known, latent, options.validity)
        else:
            data, target, drifts = _from_target(data, known, latent, target)
    return data, Scale(target, latent.link(target), known, drifts)


def _factors(data: FitData, consensus: Consensus, options: Options) -> Iterator[Floats]:
    """Yield each way of clustering the rows by which the labels may have been drawn."""
    if options.clusters is not None:
        yield options.clusters[data.sample.rows].astype(float)
    community = np.full(len(data.sample.rows), np.nan)
    community[data.rows] = split_by_component(data.counts, consensus.community)
    yield community
    yield from (codes.astype(float) for codes in data.prompts.codes)
    for feature, position in zip(data.encoder.features, data.encoder.positions, strict=True):
        if feature.holds == "category" and not data.encoder.is_sparse:
            yield data.features[:, position].astype(float)


def _from_target(
    data: FitData, known: KnownLabels, latent: Latent, given: Target
) -> tuple[FitData, Target, Drifts]:
    """Move each target that has drifted. Without groups, the one target is that of group 0."""
    groups = data.groups
    targets = list(groups.targets) if groups else [given]
    names = [f" of the group {quote(name)}" for name in groups.names] if groups else [""]
    placed = _placed(data, known, latent, targets)
    drifts = _find_drifts(placed, len(targets))
    for drift, members in drifts:
        if drift.is_a_mistake:
            largest = max(members, key=lambda k: len(placed[k].labels) if k in placed else 0)
            raise _contradiction(placed[largest], names[largest])
        targets = _followed(drift, members, placed, targets)
    for k, group in placed.items():
        if _lie_outside(group.labels, targets[k]):
            raise _contradiction(group, names[k])

    target, moved = given, sorted(k for _, members in drifts for k in members)
    if moved and groups:
        groups = replace(groups, targets=tuple(targets))
        data, target = data.updated(groups=groups), groups.pooled(data.weights)
        _warn_of_move(given, target, [groups.names[k] for k in moved])
    elif moved:
        target = targets[0]
        _warn_of_move(given, target, [])
    _warn_of_strays(target, known.labels, data.sample.rows[known.rows])
    return data, target, drifts


def _placed(
    data: FitData, known: KnownLabels, latent: Latent, targets: Sequence[Target]
) -> dict[int, Placed]:
    """Sort the labels by the group whose target they have, and weigh them as their draw asks."""
    group = np.zeros(len(latent.mean), np.intp)
    if data.groups:
        group = data.groups.of_rows[data.sample.rows]
    ranks, columns = rankdata(known.labels), np.vander(latent.mean[known.rows], 2)
    unexplained_ranks = ranks - columns @ np.linalg.lstsq(columns, ranks)[0]
    weights = np.ones(len(known.rows)) if known.weights is None else known.weights
    weights = weights / weights.sum() * effective_rows(weights)
    weights /= design_effect(unexplained_ranks, data.clusters_of(known))

    consensus, placed = np.array([latent.mean, latent.variance + latent.extra.of_item]), {}
    for k in np.intersect1d(group[known.rows], group[latent.population]).tolist():
        inside = group[known.rows] == k
        placed[k] = Placed(
            known.labels[inside],
            weights[inside],
            targets[k],
            data.sample.source.n_rows * np.mean(group == k),
            consensus[:, known.rows[inside]],
            consensus[:, latent.population[group[latent.population] == k]],
        )
    return placed


def _find_drifts(placed: dict[int, Placed], n_groups: int) -> Drifts:
    """A group with enough labels may have a drift of its own, and the rest share one."""
    large = [k for k, group in placed.items() if len(group.labels) >= _FEWEST and n_groups > 1]
    tested = [(Drift.of([placed[k]], len(large)), [k]) for k in large]
    drifts = [(drift, members) for drift, members in tested if drift.is_shown]
    rest = sorted(set(range(n_groups)) - {k for _, (k,) in drifts})
    labelled = [placed[k] for k in rest if k in placed]
    if labelled and (shared := Drift.of(labelled)).is_shown:
        drifts.append((shared, rest))
    return tuple(drifts)


def _followed(
    drift: Drift,
    members: list[int],
    placed: dict[int, Placed],
    targets: list[Target],
    most_moves: int = 4,
) -> list[Target]:
    """Move these members' targets. A skewed one may take several moves to reach the labels."""
    targets, labelled = targets.copy(), [k for k in members if k in placed]
    labels = np.concatenate([placed[k].labels for k in labelled])
    for _ in range(most_moves):
        for k in members:
            targets[k] = drift.moved(targets[k], labels)
        drift = Drift.of([replace(placed[k], target=targets[k]) for k in labelled])
        if not drift.is_shown:
            break
    return targets


def _lie_outside(labels: Floats, target: Target) -> bool:
    """Whether clearly over a tenth do, as with ratings out of ten against five stars."""
    low, high = target.ppf(np.array([0.001, 0.999]))
    outside = np.abs(labels - np.clip(labels, low, high)) > (high - low) / 10
    allowed = len(labels) / 10
    return bool(outside.sum() > allowed + CLEAR.z * np.sqrt(allowed) + 0.5)


def _contradiction(group: Placed, name: str) -> InputError:
    levels = np.array([0.1, 0.5, 0.9])
    labels, target = (
        "a median of {1}, and mostly run from {0} to {2}".format(*(rounded(x, 3) for x in figures))
        for figures in (np.quantile(group.labels, levels), group.target.ppf(levels))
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


def _warn_of_strays(target: Target, labels: Floats, rows: Ints) -> None:
    """Warn of labels that lie far outside the target, or look like codes for "no answer"."""
    low, high = target.ppf(np.array([1e-6, 1 - 1e-6]))
    far = np.abs(labels - np.clip(labels, low, high)) > high - low
    warn_if_coded(labels, missing_codes(labels) & ~far, "labels")
    if far.any():
        warn(
            "stray_labels",
            "The target's range is {low:,.6g} to {high:,.6g}, and {n} far outside it{first}. That "
            "raises the stated error. Check for a typing error, another unit, or a code such as "
            '-99 for "no answer".',
            low=low,
            high=high,
            n=count(int(far.sum()), "label lies", "labels lie"),
            first=Private(f", first that of {item_name(rows[far.argmax()])}", ""),
        )


def _from_labels(
    data: FitData, known: KnownLabels, consensus: Latent, validity: float | None
) -> tuple[Target, KnownLabels]:
    """Return the target that the labels give, and those of them that are not wild."""
    if validity is None and data.can_check(known):
        # Poor judges say less of where in the population the labelled rows lie.
        link = consensus.link(LabelScale.of(known, consensus).target())
        validity = LabelledRows.of(known, consensus, link).validity.expected()[0]
    truth = consensus.attenuated(1.0 if validity is None else validity)
    warn_if_coded(known.labels, missing_codes(known.labels), "labels")
    wild = LabelScale.of(known, truth).wild()
    if wild.any() and np.ptp(known.labels[~wild]):
        _warn_of_wild(data.sample.rows[known.rows[wild]], known.labels[wild])
        known = known.where(~wild)

    target = LabelScale.of(known, truth).target()
    target._size = len(known.rows) / design_effect(rankdata(known.labels), data.clusters_of(known))
    if len(known.rows) < _FEWEST:
        warn(
            "few_labels",
            f"The scale rests on only {len(known.rows)} labels, so it is rough. Add labels, or "
            "give a target.",
        )
    return target, known


def _warn_of_wild(rows: Ints, labels: Floats) -> None:
    named = [f"{label:.15g} for {item_name(row)}" for row, label in zip(rows, labels, strict=True)]
    shown = named if len(named) <= 3 else [*named[:3], "and more"]
    warn(
        "wild_labels",
        "{n} far from all the others, and from where the answers put the row{named}. Such a label "
        "stays its row's estimate, but sets neither the scale nor the stated error. Check for a "
        "typing error, or another unit.",
        n=count(len(rows), "label lies", "labels lie"),
        named=Private(f": {', '.join(shown)}", ""),
    )


@dataclass(frozen=True)
class LabelScale:
    """Labels, with the mean and the variance of their rows' latent values."""

    labels: Floats
    mean: Floats
    variance: Floats
    percentiles: Link
    n_capped: int = 2
    steepest: float = 1.4
    """The last labels count as at most so many times further out than the tail before implies."""
    reach: float = 1.6
    """A tail's slope is the lesser of those over so many normal deviations, and over half that."""
    gap: float = 1.5
    """A wild label is so many times further out than all the others."""
    tail_degrees: int = 8
    """Even on a log scale, real tails are as heavy as Student's with these degrees of freedom."""
    false_alarms: float = 0.1
    """How seldom the answers may misplace a true label as far as they do a wild one."""

    @classmethod
    def of(cls, known: KnownLabels, latent: Latent) -> "LabelScale":
        rows = known.rows
        return cls(known.labels, latent.mean[rows], latent.variance[rows], latent.link(None))

    def target(self) -> Target:
        n, values = len(self.labels), np.sort(self.labels)
        if values[0] == values[-1]:
            raise InputError(
                "With no target the labels give the scale, so they need two different values or "
                "more. Add labels, or give a target."
            )
        if len(np.unique(values)) < min(n / 2, 30):  # Ratings and counts keep their own values.
            edges = self.percentiles.level(self._latent_at(np.arange(1, n) / n))
            return of_sample(values, np.maximum(np.diff(edges, prepend=0, append=1), 1e-9))
        levels = self.percentiles.level(self._latent_at(midpoints(n)))
        levels += 1e-12 * np.arange(n)
        knots = np.unique(np.linspace(0, n - 1, min(n, 3 + 2 * int(n**0.5))).round()).astype(int)
        if n < _FEWEST:
            return Target.from_quantiles(levels[knots], values[knots])
        points = np.array([ndtri(levels), values])
        inner = points[:, knots[(knots >= self.n_capped) & (knots < n - self.n_capped)]]
        lower, upper = self._tail(points[:, ::-1], -1)[:, ::-1], self._tail(points, 1)
        scores, values = np.hstack([lower, inner, upper])
        return Target.from_quantiles(ndtr(scores), values)

    def wild(self) -> Bools:
        """Find labels far from all others, on rows that the answers don't place so far out.

        A typing error is such a label. The top of a true heavy tail is on a row that ranks high.
        """
        n, wild = len(self.labels), np.zeros(len(self.labels), bool)
        for sign in (1, -1):
            values = sign * self.labels
            if n < _FEWEST or not (apart := self._apart(values)).any():
                continue
            degrees = 1 / (1 / self.tail_degrees + 2 / n)  # Few labels show a spread roughly.
            beyond = stdtr(degrees, -_robust_deviations(values, values[apart]))
            beyond = np.minimum(beyond, (rankdata(-values)[apart] - 0.5) / n)
            short = sign * (self.mean[apart] - self._latent_at(0.5 + sign * (0.5 - beyond)))
            wild[apart] = n * ndtr(short / self.variance[apart] ** 0.5) < self.false_alarms
        return wild

    def _latent_at(self, levels: Floats) -> Floats:
        """Return the quantiles of the labelled rows' latent values."""
        grid = self.percentiles.grid[:: max(1, len(self.percentiles.grid) // 1_000)]
        used = slice(None, None, max(1, len(self.mean) // 2_000))
        below = ndtr((grid[:, None] - self.mean[used]) / np.sqrt(self.variance[used])).mean(axis=1)
        return np.interp(levels, below, grid)

    def _apart(self, values: Floats) -> Bools:
        """Find the highest few values, down to the last wide gap past any normal value."""
        excess = values - np.median(values)
        most = min(self.n_capped + len(values) // 50, len(values) // _FEWEST)
        top = np.sort(excess)[::-1][: most + 1]
        # Where most values are equal, a gap must also be wide beside those below them.
        after_gap = top[:-1] > self.gap * np.maximum(top[1:], 0 if top[-1] else -excess.min())
        deviation = np.abs(np.quantile(excess, [0.1, 0.9])).max() / ndtri(0.9)
        return excess >= top[:-1][after_gap & (top[:-1] > 4.5 * deviation)].min(initial=np.inf)

    def _tail(self, points: Floats, sign: int) -> Floats:
        """Return the normal scores and values of the last label, capped, and of a point beyond it.

        `points` has those of all labels, in order towards the tail. `sign` is -1 for the lower one.
        """
        last = -1 - self.n_capped
        used = sign * (points[0, last] - points[0]) <= self.reach
        used[last - 2 :] = True
        logarithmic = points[1, used].min() > 0
        scores = sign * points[0, used]
        values = sign * (np.log(points[1, used]) if logarithmic else points[1, used])
        end_scores = sign * (scores[-1] + np.array([0, 1.5]))
        if values[-1] == values[-2]:  # A tie is a floor or a top code.
            return np.array([end_scores, np.full(2, points[1, -1])])

        steepness = self.steepest * self._slope(scores[: last + 1], values[: last + 1])
        caps = values[last] + steepness * (scores[last:] - scores[last])
        values[last:] = np.minimum(values[last:], caps)
        ends = sign * (values[-1] + self._slope(scores, values) * (sign * end_scores - scores[-1]))
        if logarithmic:
            ends = np.exp(ends)
        elif points[1].min() >= 0:
            ends = np.maximum(ends, 0)
        # Rounding in the log must not put the ends inside the labels before them.
        return np.array([end_scores, sign * np.maximum(sign * ends, sign * points[1, last])])

    def _slope(self, scores: Floats, values: Floats) -> float:
        """Return how fast the values rise with the scores, towards their end."""
        stretches = [scores >= min(scores[-1] - self.reach / k, scores[-3]) for k in (1, 2)]
        unit = np.abs(values).max() or 1.0  # Squares of extreme values overflow.
        return float(unit * min(np.std(values[k] / unit) / scores[k].std() for k in stretches))


def _robust_deviations(values: Floats, highest: Floats) -> Floats:
    """Return how many robust standard deviations they lie above the middle, in logs if possible."""
    if np.quantile(values, 0.1) >= 0:
        values, highest = np.log(values[values > 0]), np.log(highest)
    low, middle, high = np.quantile(values, [0.1, 0.5, 0.9])
    spread = (high - middle or middle - low) / ndtri(0.9)
    return (highest - middle) / (spread or np.abs(values - middle).mean() or 1.0)
