"""Pairs, targets and features: checked once here, then trusted."""
