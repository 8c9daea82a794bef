"""The pages on which people answer pairs, and what serves them."""
