import re
import subprocess
import sys
from pathlib import Path

import pytest

import pairlearn


def test_the_reference_has_every_public_name_and_no_private_one_is_exposed():
    reference = (Path(__file__).parents[1] / "docs" / "reference.md").read_text("utf-8")
    for name in {*pairlearn.__all__} - {"__version__"}:
        assert re.search(rf"`(pairlearn\.)?{name}\b", reference), name
        assert getattr(pairlearn, name) is not None
    assert {name for name in vars(pairlearn) if name[0] != "_"} <= {*pairlearn.__all__, "torch"}
    assert issubclass(pairlearn.InputError, ValueError)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["-m", "pairlearn", "--help"], {"lightgbm", "sklearn", "numpy", "polars"}),
        (["-c", "from pairlearn import *"], {"lightgbm"}),
    ],
)
def test_heavy_libraries_load_only_when_needed(arguments, unwanted):
    command = [sys.executable, "-X", "importtime", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "pairlearn" in loaded
    assert not loaded & (unwanted | {"dask", "torch", "matplotlib"})
