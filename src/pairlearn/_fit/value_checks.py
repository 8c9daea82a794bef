"""What a few true values show of the judges and of themselves, before any correction."""

import numpy as np

from pairlearn._data.answers.labels import KnownLabels
from pairlearn._data.targets.target import Target
from pairlearn._fit.consensus import Consensus
from pairlearn._fit.data import FitData
from pairlearn._fit.options import Options
from pairlearn._inference.evaluation.proportions import Estimate
from pairlearn._inference.labels import fairness, known_values
from pairlearn._inference.labels.clusters import FEWEST_CLUSTERS
from pairlearn._inference.values.link import Link
from pairlearn._utils.errors import count
from pairlearn._utils.warnings import warn

_POOR = 0.3


def check_labels(
    data: FitData, known: KnownLabels, consensus: Consensus, link: Link, options: Options
) -> tuple[Estimate | None, bool]:
    """Return the judges' validity if the labels are enough, and whether they are a fair sample.

    `link` takes the consensus to the labels' units.
    """
    latent, rows, labels = consensus.latent, known.rows, known.labels
    enough = data.can_check(known)
    corrected = enough and options.validity is None
    backwards = known_values.warn_if_order_is_reversed(latent.mean[rows], labels, corrected)
    if not enough:
        return None, False
    validity = latent.labelled(known, link).validity.measured(data.clusters_of(known))
    found = (
        f"{validity.value:.2f}, with 90% bounds of {validity.lower:.2f} and {validity.upper:.2f}"
    )
    if options.validity is not None and not validity.lower <= options.validity <= validity.upper:
        warn(
            "assumed_validity",
            f"The judges' validity is assumed to be {options.validity:g}, but the labels measure "
            f"{found}. Leave the assumption out, and the labels will correct the fit.",
        )
    elif validity.upper < _POOR and not backwards:
        warn(
            "invalid_judges",
            f"The answers say little or nothing of the labels: the judges' validity is {found}. "
            "Check that the pairs point at the right rows, and ask about what the labels measure.",
        )
    return validity, _is_fair(data, known, consensus, options.target)


def _is_fair(
    data: FitData, known: KnownLabels, consensus: Consensus, target: Target | None
) -> bool:
    rows, mean, clusters = known.rows, consensus.latent.mean, data.clusters_of(known)
    n_drawn = len(rows if clusters is None else np.unique(clusters))
    if n_drawn < FEWEST_CLUSTERS:
        fairness.warn_of_unfair(f"they come from only {count(n_drawn, 'group')} of rows")
        return False
    traits = {
        "what the answers say of them": fairness.of_numbers(mean[rows], mean[data.sample.fair])
    }
    if target is not None and known.weights is None:
        traits["their values"] = fairness.of_labels(known.labels, target)
    if len(groups := consensus.group[np.isin(data.rows, rows)]) == len(rows):
        traits["their groups"] = fairness.of_levels(groups, consensus.group)
    columns = fairness.of_features(data.encoder, data.features, rows, data.sample.fair)
    return fairness.warn_if_unfair(n_drawn, traits, columns)
