"""A fit for the trusted judges, which a fit to the cheap answers guides.

The cheap answers give a score g, and a residual r for each item that they are about. Then

    z = a·g(x) + δ(x) + c·r + ε

is fitted to the trusted answers alone. δ mends what the cheap judges overrate or overlook. Where
they tell nothing, a and c are 0. Every figure and bound of the fit then rests on trusted answers
about held-out items.
"""

from dataclasses import dataclass, replace

import numpy as np

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._judges.regression import linear_fit
from pairlearn._score.blend import Blend, blend_for
from pairlearn._score.cross_fit import Task
from pairlearn._score.fit_data import FitData, Options
from pairlearn._score.learning import Learned
from pairlearn._utils.arrays import Floats, Ints
from pairlearn._utils.threads import one_blas_thread
from pairlearn._values.consensus import Consensus, find_consensus
from pairlearn._values.posterior import ValuePosterior

_LEAST_FACTOR = 1e-6
"""A score with no skill still orders the items."""


@dataclass(frozen=True)
class Guide:
    """The fit to the cheap answers. Its sample of rows is that of the trusted fit."""

    learned: Learned[ValuePosterior]
    consensus: Consensus

    @classmethod
    def of(cls, learned: Learned[ValuePosterior], community: Ints) -> "Guide":
        return cls(learned, find_consensus(learned, community))

    def blend(self, data: FitData, task: Task, options: Options, answers: PairCounts) -> Blend:
        """Fit a·g + δ. δ is learned beside a first a, and held-out answers then weigh the two."""
        latent, cheap = self.consensus.latent, self.learned.blend
        if cheap.is_constant:
            return blend_for(data, task, options, answers)
        guide, counts = latent.scores[data.rows, None], answers.to_effective_size(task.flip)
        leads = (guide[answers.first] - guide[answers.second])[:, 0]
        with one_blas_thread():
            slope = linear_fit(replace(counts, covariates=leads[:, None]), data.designs.linear)[1][
                0
            ]
        # Trees and networks need more answers than the trusted have.
        model = options.model if options.model in ("auto", "scores") else "linear"
        rest = replace(answers, offset=answers.offsets + max(slope, 0) * leads)
        own = blend_for(data, task, replace(options, model=model, network=None), rest)

        def weighed(held_out: Floats) -> tuple[Floats, Floats]:
            factors = task.calibrate(counts, [guide, held_out]).factors + _LEAST_FACTOR
            return factors, task.centre(factors[0] * guide + factors[1] * held_out)

        factors, held_out = weighed(own.held_out)
        spreads = factors * [guide.std(), own.held_out.std()]
        parts: dict[str, float] = {}
        for blend, share in zip((cheap, own), spreads / spreads.sum(), strict=True):
            for name, weight in blend.blend_weights.items():
                parts[name] = parts.get(name, 0.0) + float(share * weight)
        return replace(
            own,
            score=latent.score * factors[0] + own.score * factors[1],
            held_out=held_out,
            blend_weights=parts,
            rounds=cheap.rounds + own.rounds,
            converged=cheap.converged and own.converged,
            with_less=lambda: {part: weighed(less)[1] for part, less in own.with_less().items()},
        )

    def informed(
        self, learned: Learned[ValuePosterior], consensus: Consensus, most_explained: float = 0.9
    ) -> Consensus:
        """Add c·r to the items' priors, up to the share `most_explained` of their variance."""
        cheap, latent, posterior = self.consensus.latent, consensus.latent, consensus.posterior
        rows, rho = learned.data.rows, posterior.item_variance
        residuals = cheap.mean - cheap.scores
        columns = [posterior.prior[:, None], residuals[rows, None]]
        factor = learned.task.calibrate(learned.answers.effective, columns).factors[1]
        # The factor is for a noise of 1 beside r, and the fit's scale has that with r in it.
        slope = factor / np.sqrt(1 + factor**2 * residuals[rows].var())
        known = np.maximum(cheap.spread**2 - cheap.variance, 0)
        slope = min(slope, np.sqrt(most_explained * rho / max(known.max(), 1e-12)))
        mean, variance = latent.scores + slope * residuals, rho - slope**2 * known
        moved = posterior.given(posterior.prior + slope * residuals[rows], variance[rows])
        mean[rows], variance[rows] = moved.mean, moved.variance
        posterior = replace(moved, prior=posterior.prior)
        of_item = np.maximum(latent.extra.of_item, -variance / 2)
        # The cheap answers link what the few trusted ones leave apart.
        extra = replace(cheap.extra, of_item=of_item, log_spread=latent.extra.log_spread)
        extra = replace(extra, shift=slope * extra.shift, of_level=slope**2 * extra.of_level)
        latent = replace(latent, mean=mean, variance=variance, extra=extra)
        return Consensus(latent, posterior, consensus.community, np.zeros(len(rows), bool))
