"""The demo's simulated battles between language models, before judges who like long replies."""

import shlex
from pathlib import Path

import numpy as np
from scipy.special import expit

from pairlearn._files.formats.output import write_whole
from pairlearn._files.formats.writers import table_bytes

_MODELS = {
    "large-brief": (1.2, 250),
    "large-wordy": (0.6, 900),
    "medium-brief": (0.2, 300),
    "medium-wordy": (-0.3, 1_000),
    "small-brief": (-0.6, 250),
    "small-wordy": (-1.1, 800),
}
"""Each one's quality, and the usual length of its replies."""
_N_PROMPTS, _N_BATTLES = 120, 3_000


def write(folder: Path) -> str:
    """Write the file, and return a command that ranks the models."""
    rng, names = np.random.default_rng(0), np.array(list(_MODELS))
    quality, usual = np.array(list(_MODELS.values())).T
    shape = _N_PROMPTS, len(names)
    lengths = np.rint(usual * rng.lognormal(0, 0.4, shape)).astype(int)
    appeal = quality + rng.normal(0, 0.5, shape) + 0.8 * np.log(lengths)
    prompt, a = (rng.integers(size, size=_N_BATTLES) for size in shape)
    b = (a + rng.integers(1, len(names), _N_BATTLES)) % len(names)
    chance, lot = expit(appeal[prompt, a] - appeal[prompt, b]), rng.random(_N_BATTLES)
    winner = np.where(np.abs(lot - chance) < 0.05, 2, lot > chance)
    columns = {
        "model_a": names[a],
        "model_b": names[b],
        "winner": np.array(["model_a", "model_b", "tie"])[winner],
        "prompt": 1 + prompt,
        "category": np.array(["code", "writing"])[prompt % 2],
        "length_a": lengths[prompt, a],
        "length_b": lengths[prompt, b],
    }
    folder.mkdir(parents=True, exist_ok=True)
    write_whole(path := folder / "battles.csv", table_bytes(columns))
    return f"pairlearn leaderboard {shlex.quote(str(path))} --cluster prompt --control length"
