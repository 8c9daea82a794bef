"""One family of layouts a file."""
