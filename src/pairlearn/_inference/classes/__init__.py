"""The compared items' classes."""
