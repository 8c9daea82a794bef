"""Moved."""

from pairlearn._data.encoders.text import MEASURES, Style

__all__ = [
    "MEASURES",
    "Style",
]
