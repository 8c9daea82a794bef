"""From comparisons to values."""
