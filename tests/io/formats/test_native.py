"""The process in which the native readers run."""

import multiprocessing
import sys

import pytest

from pairlearn import InputError
from pairlearn._io.formats import native
from tests.io.forms import parquet

ROWS = [["id", "x"], ["a", "1"], ["b", "2"]]


@pytest.mark.parametrize(
    ("program", "error", "message"),
    [
        ("import os; os._exit(134)", InputError, "t can't be read as a Parquet.*reader crashed"),
        ("import fastexcel_is_missing", ImportError, "fastexcel_is_missing"),
    ],
)
def test_a_reader_that_ends_is_reported(monkeypatch, program, error, message):
    native.close_idle()
    monkeypatch.setattr(native, "_PROGRAM", [sys.executable, "-c", program])
    with pytest.raises(error, match=message):
        native.read("parquet", "t", bytes(2**20), 10)


def test_no_process_stays_after_a_whole_file():
    shape, frame = native.read("parquet", "t", parquet(ROWS), 4)
    assert (shape, frame["x"].to_list(), native._IDLE) == ((2, 2), [1, 2], [])


@pytest.mark.slow
def test_a_daemonic_worker_can_read():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(native.read, ("parquet", "t", parquet(ROWS), 3)) == ((2, 2), None)
