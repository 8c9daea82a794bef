"""Moved."""

from pairlearn._data.answers.comparisons import Losers, OneSided, Winners

__all__ = [
    "Losers",
    "OneSided",
    "Winners",
]
