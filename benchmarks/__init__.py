"""Each module is a command that writes some of the tables in docs/evidence/results."""
