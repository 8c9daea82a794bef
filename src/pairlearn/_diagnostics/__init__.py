"""What a fit can show of itself with no label. No summary holds a row or an id."""
