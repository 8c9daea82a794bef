"""Simulated battles between models, for the tests and the claims."""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

from pairlearn import leaderboard

N = 8
NAMES = np.array([f"m{k}" for k in range(N)])
QUALITY = np.linspace(1, -1, N)
Z = stats.norm.ppf(0.975)


def battles(seed, n=2_000, by_prompt=0.0, sway=0.0, side=0.0, ties=0.0):
    """The worse models are the wordier."""
    rng = np.random.default_rng(seed)
    a, prompt = rng.integers(N, size=n), rng.integers(100, size=n)
    b = (a + rng.integers(1, N, n)) % N
    values = QUALITY + by_prompt * rng.normal(size=(100, N))
    lengths = np.exp(6 - 0.5 * QUALITY[[a, b]] + rng.uniform(-0.6, 0.6, (2, n))).round()
    lead = values[prompt, a] - values[prompt, b] + sway * np.log(lengths[0] / lengths[1]) + side
    winner = np.where(rng.random(n) < expit(lead), "model_a", "model_b")
    frame = pd.DataFrame({"model_a": NAMES[a], "model_b": NAMES[b], "winner": winner, "p": prompt})
    frame.loc[rng.random(n) < ties, "winner"] = "tie"
    return frame.assign(size_a=lengths[0], size_b=lengths[1])


def board(frame, **options):
    return pd.DataFrame(leaderboard(frame, **options)).set_index("name").sort_index()


def results(*rows):
    """Each row has two items, and the wins of the first, those of the second, and the ties."""
    return pd.DataFrame(rows, columns=["player1", "player2", "win1", "win2", "ties"])


def places(frame):
    return [NAMES.searchsorted(frame[side]) for side in ("model_a", "model_b")]
