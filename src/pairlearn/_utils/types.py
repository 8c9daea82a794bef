"""Moved."""

from pairlearn._utils.arrays import Bools, Complex, Floats, Ints, Names, Seed, Singles

__all__ = [
    "Bools",
    "Complex",
    "Floats",
    "Ints",
    "Names",
    "Seed",
    "Singles",
]
