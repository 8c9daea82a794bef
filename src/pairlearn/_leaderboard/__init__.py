"""Leaderboards: Bradley-Terry scores of the items, with errors and ranges of rank."""
