"""Leaderboards: Bradley-Terry scores of the items, for all the judges or by segment."""
