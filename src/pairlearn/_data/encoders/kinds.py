"""Moved."""

from pairlearn._data.encoders.encoder import ENCODERS, WIDEST

__all__ = [
    "ENCODERS",
    "WIDEST",
]
