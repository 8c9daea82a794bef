"""Losses: scores in; value, gradient and curvature out. No features and no I/O."""
