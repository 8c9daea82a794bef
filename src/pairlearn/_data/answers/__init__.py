"""Answers about pairs, as given and merged, and labels."""
