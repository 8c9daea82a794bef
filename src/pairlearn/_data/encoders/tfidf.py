"""Moved."""

from pairlearn._data.encoders.text import Tfidf

__all__ = [
    "Tfidf",
]
