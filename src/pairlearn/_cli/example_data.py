"""The demo's simulated flats, which anyone can compare by their likely rent.

The demo's simulated battles between language models, before judges who like long replies.

The demo's simulated survey: a stratified sample of workers, and published brackets of wages.
"""

import shlex
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit

from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._io.output import Work, write_whole
from pairlearn._io.writers import table_bytes

QUESTION = "Which flat would cost more to rent?"
_PLACES = {"City centre": 0.3, "By the park": 0.15, "Suburb": -0.1, "By the ring road": -0.3}
_SENTENCES = (
    {
        "Newly renovated, with oak floors.": 0.15,
        "Clean and in good repair.": 0.0,
        "The kitchen and bathroom are dated.": -0.1,
        "Needs work, and has some damp.": -0.25,
    },
    {
        "A roof terrace looks over the town.": 0.15,
        "A balcony gets the evening sun.": 0.06,
        "The windows face a quiet yard.": 0.0,
        "It is in the basement, with little daylight.": -0.2,
    },
    {
        "Comes with a garage.": 0.07,
        "Two minutes from the station.": 0.05,
        "Shops are a short walk away.": 0.0,
        "The last bus leaves at eight.": -0.07,
    },
)
"""Each with its effect on the logarithm of the rent."""
_N_ITEMS, _N_NEW = 60, 10


def write_flats(folder: Path) -> str:
    """Write the files, and return a command that serves the page."""
    rng, n_rows = np.random.default_rng(0), _N_ITEMS + _N_NEW
    rooms = rng.integers(1, 6, n_rows)
    area = np.rint((14 + 19 * rooms) * rng.lognormal(0, 0.15, n_rows)).astype(int)
    log_rent, words = 3.9 + 0.7 * np.log(area) + rng.normal(0, 0.08, n_rows), []
    for effects in (_PLACES, *_SENTENCES):
        words.append(drawn := rng.choice(list(effects), n_rows))
        log_rent += [effects[each] for each in drawn]
    ids, rent = np.array([f"flat{k + 1:02d}" for k in range(n_rows)]), np.exp(log_rent).round(-1)
    about = np.array([" ".join(each) for each in zip(*words[1:], strict=True)])
    flats = {"id": ids, "place": words[0], "rooms": rooms, "square metres": area, "about": about}
    tables = {
        "items": {name: column[:_N_ITEMS] for name, column in flats.items()},
        "new_items": {name: column[_N_ITEMS:] for name, column in flats.items()},
        "target": {"rent": np.sort(rent[:_N_ITEMS]).astype(int)},
        "truth": {"id": ids, "rent": rent.astype(int)},
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, columns in tables.items():
        write_whole(folder / f"{name}.csv", table_bytes(columns))
    items, study = (shlex.quote(str(folder / name)) for name in ("items.csv", "study.db"))
    return f'pairlearn collect {items} --question "{QUESTION}" --study {study} --show-all'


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


def write_battles(folder: Path) -> str:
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


_REGIONS = np.array(["North", "East", "South", "West"])
_SHARES, _PREMIUMS = np.array([0.4, 0.3, 0.2, 0.1]), np.array([0, 0.1, -0.2, -0.05])
_EDGES = [200, 300, 400, 500, 650, 800, 1_000, 1_500]
_N_AREAS, _A_SAMPLE, _N_PAIRS, _N_LABELS = 100, 20, 4_000, 200
FORMULA = "log(value) ~ education + experience + region"


def write_survey(folder: Path) -> str:
    """Write the files, and return a command that analyses them. Regions have equal samples."""
    rng = np.random.default_rng(0)
    area = np.arange(_N_AREAS).repeat(_A_SAMPLE)
    region = area % len(_REGIONS)
    people, wages = _workers(region, rng.normal(0, 0.1, _N_AREAS)[area], rng)
    people = {"id": 1 + np.arange(len(area)), "area": 1 + area, **people}
    people["weight"] = 2_000 * _SHARES[region]
    everyone = rng.choice(len(_REGIONS), 200_000, p=_SHARES)
    population = _workers(everyone, rng.normal(0, 0.1, len(everyone)), rng)[1]
    counts = np.histogram(population, [0, *_EDGES, np.inf])[0]
    names = map("${:,} to ${:,}".format, _EDGES, np.subtract(_EDGES[1:], 1))
    pairs = Comparisons.simulate(wages, _N_PAIRS, random_state=rng)
    labelled = np.sort(rng.choice(len(wages), _N_LABELS, replace=False))
    tables = {
        "people": people,
        "pairs": {
            "first": pairs.first + 1,
            "second": pairs.second + 1,
            "winner": np.array(["second", "tie", "first"])[(2 * pairs.outcome).astype(int)],
        },
        "brackets": {
            "weekly wage": [f"Under ${_EDGES[0]}", *names, f"${_EDGES[-1]:,} or more"],
            "percent": np.round(100 * counts / counts.sum(), 1),
        },
        "labels": {"id": labelled + 1, "wage": wages[labelled]},
        "truth": {"id": people["id"], "wage": wages},
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, columns in tables.items():
        write_whole(folder / f"{name}.csv", table_bytes(columns))
    if find_spec("pandas"):  # It comes with the extra that reads Stata files.
        _write_stata(people | {"region": 1 + region}, folder / "people.dta")
    files = [str(folder / f"{name}.csv") for name in ("people", "pairs", "brackets")]
    options = ["--row-weight", "weight", "--cluster", "area", "--formula", FORMULA]
    return shlex.join(["pairlearn", "analyze", *files[:2], "--target", files[2], *options])


def _workers(region: Any, of_area: Any, rng: np.random.Generator) -> tuple[dict[str, Any], Any]:
    education, experience = (
        8 + rng.binomial(10, 0.5, len(region)),
        rng.integers(41, size=len(region)),
    )
    logs = 4.9 + 0.08 * education + 0.015 * experience + _PREMIUMS[region] + of_area
    wages = np.exp(logs + rng.normal(0, 0.45, len(region))).round()
    return {"region": _REGIONS[region], "education": education, "experience": experience}, wages


def _write_stata(people: dict[str, Any], path: Path) -> None:
    import io

    import pandas as pd

    labels = {"region": dict(enumerate(_REGIONS.tolist(), 1))}
    pd.DataFrame(people).to_stata(file := io.BytesIO(), write_index=False, value_labels=labels)
    write_whole(path, file.getvalue(), [Work.FILLED_IN])  # Its date sets it apart from the last.
