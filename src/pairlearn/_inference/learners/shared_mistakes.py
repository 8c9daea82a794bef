"""How far to trust an embedding's own clusters over the model that best predicts the judges.

Judges who err often tend to err alike, and the model that best predicts them learns those mistakes.
Nothing in the answers tells such mistakes from the truth, so this is a belief and not a finding.
"""

import numpy as np

from pairlearn._inference.classes.belief_propagation import propagate
from pairlearn._inference.crossfit.cross_fit import Candidate, CrossFit
from pairlearn._losses.same_class import chance_loss
from pairlearn._losses.softmax import logits
from pairlearn._utils.types import Floats

_EXPLAINED = 0.5, 0.65
"""Clusters that explain less of what the blend does are not what the answers are about."""
_CAREFUL = 0.54, 0.62
"""Judges whose two rates of "same" are further apart make too few mistakes to matter."""


def trust_in_clusters(
    mixture: Candidate, cross: CrossFit, loss: float, held_out: Floats, careless: bool
) -> float:
    """Return the mixture's weight, from 0 to 1, beside a blend with this loss and these scores."""
    nothing, counts = chance_loss(cross.counts), cross.training[-1]
    explained = (nothing - mixture.calibration.loss) / max(nothing - loss, 1.0)
    if not (trust := float(np.interp(explained, _EXPLAINED, (0, 1)))) or careless:
        return trust
    low, high = propagate(counts.summing_to(len(counts.first)), logits(held_out)).rates
    return trust * float(np.interp((high - low) / (1 - 2 * cross.task.flip), _CAREFUL, (1, 0)))
