"""Moved."""

from pairlearn._score.blend import blend_for
from pairlearn._score.fit_data import MODELS

LEARNERS = MODELS
__all__ = ["LEARNERS", "blend_for"]
