"""Plausible values (Mislevy, 1991): draws of every row's value from its posterior."""

from hashlib import sha256
from typing import Any

import numpy as np
from scipy.special import ndtri

from pairlearn._analysis.from_answers import N_CHAINS, FromAnswers, weakly_linked_sets
from pairlearn._analysis.from_labels import FromLabels
from pairlearn._analysis.predictors import Basis, Terms
from pairlearn._analysis.survey import Survey
from pairlearn._analysis.units import Stratum, Units
from pairlearn._fit.latent import Latent
from pairlearn._fit.state import Fit
from pairlearn._inference.values.gibbs.convergence import Convergence
from pairlearn._utils.progress import Progress
from pairlearn._utils.types import Floats
from pairlearn._utils.warnings import warn

_KEPT, _N_NODES = 3, 32


class Draws:
    """It draws again for terms that its model lacks, and keeps the last few sets."""

    def __init__(
        self, fit: Fit[Any], survey: Survey, terms: Terms, n_draws: int, size: Any
    ) -> None:
        """`size` replaces that of the sample behind each target."""
        assert fit.findings is not None
        findings, data, summary = fit.findings, fit.data, fit.result.summary
        self.known, self._terms, self._n_draws, self._seed = data.known, terms, n_draws, data.seed
        self.units, self.basis = _units(fit, survey.weights, size), Basis.of(fit, survey)
        self._found: dict[bytes, Floats] = {}
        self._validity = findings.validity
        self.convergence: Convergence | None = None
        self.predictions: Floats | None = None
        """If fair labels correct the judges: draws that owe nothing to a row's own label."""
        self._source: FromAnswers | FromLabels
        if (known := data.known) and summary["judge_validity_lower"] is not None:
            rng = np.random.default_rng([data.seed, 8])
            scores = self.units.normal_scores(_spread_out(findings.consensus, rng), rng)
            labels = self.units.of_labels(known.rows, known.labels, N_CHAINS, rng)
            doubt = np.log(scores.std(axis=1) + 0.05)
            sets = weakly_linked_sets(fit)
            self._source = FromLabels(known.rows, labels, scores.mean(axis=1), doubt, sets)
            if summary["checked"]:
                self.predictions = self.units.values(_spread_out(findings.truth, rng), rng, False)
        else:
            self._source = FromAnswers.of(fit)

    @property
    def from_labels(self) -> FromLabels | None:
        return self._source if isinstance(self._source, FromLabels) else None

    def holding(self, terms: Terms | None, progress: Progress) -> Floats:
        """Return draws from a model that holds these terms, with a column for each draw."""
        held = self._terms if self.from_labels else self._terms + self.basis.terms
        wanted = self._terms + terms if terms and held.lacks(terms) else self._terms
        key = sha256(
            b"".join(each.tobytes() for each in (wanted.columns, *wanted.factors))
        ).digest()
        if key not in self._found:
            if len(self._found) > _KEPT:  # The first is the analysis's own.
                del self._found[list(self._found)[1]]
            self._found[key] = self._draw(wanted, progress)
        return self._found[key]

    def _draw(self, terms: Terms, progress: Progress) -> Floats:
        rng, given = np.random.default_rng([self._seed, 9]), (self._n_draws, self._seed, progress)
        if isinstance(self._source, FromLabels):
            latent, convergence = self._source.draw(self.basis, terms, *given)
        else:
            latent, convergence = self._source.draw(self.basis.with_terms(terms), *given)
            if (r := self._validity) < 1:
                latent = r * self.units.normal_scores(latent, rng)
                latent += np.sqrt(1 - r**2) * rng.standard_normal(latent.shape)
        if not convergence.reached:
            warn(
                "chains_not_converged",
                f"The chains have not converged (R-hat {convergence.r_hat:.2f}, drift "
                f"{convergence.drift:.2f}), so estimates may be off and errors too small. Add "
                "pairs, above all between groups that have few, or leave out rare columns.",
            )
        self.convergence = self.convergence or convergence
        values = self.units.values(latent, rng)
        if self.known:
            values[self.known.rows] = self.known.labels[:, None]
        values.flags.writeable = False
        return values


def _spread_out(latent: Latent, rng: np.random.Generator) -> Floats:
    """Give each row the quantiles of its belief, in an order of its own."""
    nodes = np.tile(ndtri((np.arange(_N_NODES) + 0.5) / _N_NODES), (len(latent.mean), 1))
    spreads = np.sqrt(latent.variance + latent.doubt.own + latent.doubt.variance)
    return latent.mean[:, None] + spreads[:, None] * rng.permuted(nodes, axis=1)


def _units(fit: Fit[Any], weights: Floats, size: float | None) -> Units:
    assert fit.findings is not None
    groups = fit.data.groups
    targets = groups.targets if groups else [fit.findings.target]
    of_rows, strata = groups.of_rows if groups else np.zeros(len(weights)), []
    for k, target in enumerate(targets):
        rows, own = np.flatnonzero(of_rows == k), target._size if target else None
        if size is not None and target:
            own = size * weights[rows].sum() / weights.sum() if np.isfinite(size) else None
        strata.append(Stratum(rows, weights[rows], target, own))
    return Units(strata, fit.findings.drifts)
