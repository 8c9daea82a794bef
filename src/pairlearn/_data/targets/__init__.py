"""The distribution of the values to predict."""
