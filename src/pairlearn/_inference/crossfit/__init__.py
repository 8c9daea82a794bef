"""Folds of items, and what the two tasks do differently on them."""
