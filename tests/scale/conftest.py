import pytest

from pairlearn._data.tables import rows
from pairlearn._fit import sample


@pytest.fixture
def small_samples(monkeypatch):
    """Make a table of a few thousand rows count as large."""
    monkeypatch.setattr(sample, "FEWEST_DRAWN", 500)
    monkeypatch.setattr(sample, "MOST_DRAWN", 500)
    monkeypatch.setattr(rows, "_MOST_ROWS", 700)
    monkeypatch.setattr(rows, "_FEWEST_ROWS", 700)
