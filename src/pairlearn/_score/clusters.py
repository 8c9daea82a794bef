"""Moved."""

from pairlearn._classes.clusters import Clusters
from pairlearn._classes.mixture import MOST_AXES, Projection

__all__ = ["MOST_AXES", "Clusters", "Projection"]
