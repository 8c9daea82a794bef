"""Summaries by which to judge a fit with no label. None holds a row or an id."""
