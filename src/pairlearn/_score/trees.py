"""Moved."""

from pairlearn._score.bases import Trees

__all__ = ["Trees"]
