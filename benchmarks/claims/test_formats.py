"""The readers on many more damaged files than the tests try, and under a cap on memory."""

import gzip
import os
import subprocess
import sys
from pathlib import Path

import pytest


def test_ten_times_as_many_files():
    fuzzers = ["tests/io/test_any_bytes.py", "tests/io/formats/test_tables.py", "-k", "test_any_"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", *fuzzers],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"PAIRLEARN_EFFORT": "10"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory")
def test_eight_gigabytes_of_gzip_are_refused_within_one(tmp_path):
    (tmp_path / "t").write_bytes(gzip.compress(b"1,2\n" * 2**20) * 2_000)
    capped = (
        "import resource; resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30)); "
        "from pairlearn._cli.main import main; main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", capped, "fit", "t", "-o", "m"],
        cwd=tmp_path,
        env={"OPENBLAS_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode, "more than the limit" in done.stderr) == (2, True), done.stderr
