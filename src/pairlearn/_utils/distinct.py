"""Moved."""

from pairlearn._utils.arrays import distinct

__all__ = [
    "distinct",
]
