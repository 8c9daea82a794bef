import subprocess
import sys

import pytest

import pairlearn


def test_every_public_name_exists_and_no_other_is_invented():
    assert all(getattr(pairlearn, name) is not None for name in pairlearn.__all__)
    assert issubclass(pairlearn.InputError, ValueError)
    assert not hasattr(pairlearn, "Tally")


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
