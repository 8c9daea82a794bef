"""Frames, arrays and files as one kind of table, and visits to its rows."""
