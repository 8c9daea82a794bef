"""A fit's result to bytes, and back."""
