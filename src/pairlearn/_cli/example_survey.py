"""The demo's simulated survey: a stratified sample of workers, and published brackets of wages."""

import shlex
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._files.formats.output import write_whole
from pairlearn._files.formats.work import Work
from pairlearn._files.formats.writers import table_bytes

_REGIONS = np.array(["North", "East", "South", "West"])
_SHARES, _PREMIUMS = np.array([0.4, 0.3, 0.2, 0.1]), np.array([0, 0.1, -0.2, -0.05])
_EDGES = [200, 300, 400, 500, 650, 800, 1_000, 1_500]
_N_AREAS, _A_SAMPLE, _N_PAIRS, _N_LABELS = 100, 20, 4_000, 200
FORMULA = "log(value) ~ education + experience + region"


def write(folder: Path) -> str:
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
