"""Moved."""

from pairlearn._score.fit_data import Options

__all__ = ["Options"]
