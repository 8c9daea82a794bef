import subprocess
import sys
from pathlib import Path

import pytest

import pairlearn


def test_every_public_name_loads_and_no_private_one_is_exposed():
    assert all(getattr(pairlearn, name) is not None for name in pairlearn.__all__)
    assert {name for name in vars(pairlearn) if name[0] != "_"} <= {*pairlearn.__all__, "torch"}
    assert issubclass(pairlearn.InputError, ValueError)


def test_the_changelog_and_the_citation_are_of_this_version():
    root, version = Path(__file__).parents[1], pairlearn.__version__
    assert (root / "CHANGELOG.md").read_text("utf-8").startswith(f"# Changelog\n\n## {version}\n")
    assert f"\nversion: {version}\n" in (root / "CITATION.cff").read_text("utf-8")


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
