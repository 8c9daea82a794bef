"""The compared items' values, the split of the noise, and the link to the target."""
