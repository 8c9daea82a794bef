"""The chance that a judge picks the first of two new rows.

    P(the first is picked) = lapse/2 + (1 − lapse)·Φ((s − s′)/√2)

The score s is that of the judges' consensus, before any label or validity has corrected it. The
judge is one of those who answered, careless ones too, before any answer is flipped for privacy. A
tie counts as half a pick, and sides and controls as even.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from pairlearn._judges.answer_model import SCALE, AnswerModel
from pairlearn._score.bases import Score
from pairlearn._utils.arrays import Floats
from pairlearn._values.fit import ValueFit
from pairlearn._values.posterior import likeliest_lapse


@dataclass(frozen=True)
class Picks:
    score: Score
    lapse: float = 0.0
    across_groups: bool = True
    """Whether the score knows how groups with targets of their own compare."""

    @classmethod
    def of(cls, fit: ValueFit, most_pairs: int = 20_000, least_across: float = 0.05) -> "Picks":
        """The score suits the answers as the fit counted them. Weighed ones need it fitted anew."""
        data, latent, flip = fit.data, fit.consensus.latent, fit.answers.flip
        factor, lapse, across_groups = 1.0, 0.0, True
        if fit.answers.weighed and data.encoder.features:
            given = data.counts.where(data.random).to_effective_size(flip).thinned(most_pairs)
            factor, lapse, _ = likeliest_lapse(given, latent.scores[data.rows], flip, 0.99)
        if data.groups:
            group = data.groups.of_rows[data.sample.rows[data.rows]]
            across = group[data.counts.first] != group[data.counts.second]
            across_groups = bool(across.mean() >= least_across)
        return cls(latent.score * factor, lapse, across_groups)

    def chance(self, gaps: Floats) -> Floats:
        """Take the first rows' leads in the score."""
        return AnswerModel(lapse=self.lapse).chance(gaps)

    @staticmethod
    def gaps_for(larger: Floats, spread: float) -> Floats:
        """Return the leads that go with these chances of the larger value, within one group."""
        return ndtri(np.clip(larger, 1e-4, 1 - 1e-4)) * SCALE * spread
