"""Moved."""

from pairlearn._data.targets.target import Atoms, Quantiles

__all__ = [
    "Atoms",
    "Quantiles",
]
