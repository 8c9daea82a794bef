"""The demo's simulated flats, which anyone can compare by their likely rent."""

import shlex
from pathlib import Path

import numpy as np

from pairlearn._files.formats.output import write_whole
from pairlearn._files.formats.writers import table_bytes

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


def write(folder: Path) -> str:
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
